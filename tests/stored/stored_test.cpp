// What released versions wrote, each in the folder of its version, must open whole for ever.

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/tuning_file.hpp"
#include "tests/golden/inputs.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(stored_states);

const std::string release = WARPWRIGHT_TESTS_DIR "/stored/0.2.0/";

std::vector<std::string> lines_of(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

void expect_whole(const tuning& read, const nlohmann::json& file) {
  EXPECT_EQ(read.gpu(), file["gpu"].get<std::string>());
  EXPECT_EQ(file["settings"].size(), 24);
  for (const auto& setting : file["settings"].items()) {
    if (detail::is_retired(detail::retired_settings(), setting.key(), setting.value())) continue;
    EXPECT_EQ(read.get(setting.key()), setting.value().get<int>()) << setting.key();
  }
}

TEST(stored_tunings, the_file_that_tune_wrote_opens_whole) {
  const std::string path = release + "tuning_h200.json";
  expect_whole(tuning::load(path), nlohmann::json::parse(std::ifstream(path)));
}

// So a setting or a choice cannot be taken away unless it is also listed as retired.
TEST(stored_tunings, every_released_choice_opens) {
  const std::vector<std::string> files = lines_of(release + "every_choice.jsonl");
  EXPECT_EQ(files.size(), 7);
  for (const std::string& file : files)
    expect_whole(tuning::parse(file), nlohmann::json::parse(file));
}

TEST(stored_tunings, retired_settings_and_choices_are_skipped_and_the_rest_are_kept) {
  constexpr std::string_view file = R"({"format": "warpwright-tuning", "version": 1, "gpu": "G",
      "settings": {"scan.old_depth": 3, "reduce.threads": 640, "reduce.waves": 4}})";
  const std::vector<detail::retired_setting> retired{{"scan.old_depth", std::nullopt},
                                                     {"reduce.threads", 640}};
  tuning wanted("G");
  wanted.set("reduce.waves", 4);
  EXPECT_EQ(detail::parse_tuning(file, retired).json(), wanted.json());

  const std::vector<detail::retired_setting> others{retired[0], {"reduce.threads", 896}};
  EXPECT_TRUE(refuses("reduce.threads is 640", [&] { detail::parse_tuning(file, others); }));
  EXPECT_TRUE(refuses("no setting 'scan.old_depth'",
                      [&] { detail::parse_tuning(file, std::span(retired).last(1)); }));
}

// A line has a dtype, a kind of data, and the word-by-word sum of two states that an H200 wrote for
// the two parts of 5003 such items.
TEST_P(stored_states, round_to_the_sum_of_their_items_and_take_more) {
  constexpr std::int64_t count = 5003;
  const std::map<std::string, golden::data> kinds{{"bell", golden::data::bell},
                                                  {"wide", golden::data::wide},
                                                  {"special", golden::data::special}};
  const std::vector<std::string> lines = lines_of(release + "sum_states.txt");
  EXPECT_EQ(lines.size(), 20);
  for (const std::string& line : lines) {
    std::istringstream fields(line);
    std::string type_name;
    std::string kind;
    std::array<std::int64_t, 73> words{};
    fields >> type_name >> kind;
    for (std::int64_t& word : words) fields >> word;
    const dtype type =
        *std::ranges::find(all_dtypes, type_name, [](dtype each) { return name(each); });
    const std::vector<std::byte> items = golden::make_items(type, 2 * count, kinds.at(kind), 1);

    const guarded state(ctx(), bytes_of(words));
    const auto expect_state_of = [&](std::int64_t first_items) {
      const guarded output(ctx(), sizeof(double));
      for (const op operation : {op::sum, op::mean}) {
        (operation == op::sum ? round_sum : round_mean)(ctx(), state.view<std::int64_t>(73),
                                                        output.view<double>(1));
        EXPECT_EQ(just(output.value<double>()),
                  reference::reduce({items.data(), type, first_items, device_kind::cpu}, operation,
                                    dtype::f64))
            << type_name << ' ' << kind;
      }
    };
    expect_state_of(count);
    const guarded later(ctx(), std::span(items).subspan(count * size_of(type)));
    accumulate(ctx(), later.view(type, count), state.view<std::int64_t>(73));
    expect_state_of(2 * count);
  }
}

/// The words of a state that are not zero, by their places.
using sparse_words = std::map<int, std::int64_t>;

std::vector<std::int64_t> all_words(int count, const sparse_words& given) {
  std::vector<std::int64_t> words(count);
  for (const auto& [place, word] : given) words.at(place) = word;
  return words;
}

/// With no `factors`, the state is of moments. The whole array and its one slice must agree.
template <class T>
void expect_words(const context& ctx, const std::vector<T>& items, const std::vector<T>& factors,
                  const sparse_words& wanted) {
  const int count = factors.empty() ? 211 : 142;
  const guarded first(ctx, bytes_of(items));
  const guarded second(ctx, bytes_of(factors));
  const array_view a = first.view<T>(std::ssize(items));
  const array_view b = second.view<T>(std::ssize(factors));
  for (const bool is_whole : {true, false}) {
    const guarded state(ctx, count * sizeof(std::int64_t));
    const output_view words = state.view<std::int64_t>(count);
    if (factors.empty()) {
      is_whole ? moments_state(ctx, a, words) : moments_state(ctx, a, axis{0}, words);
    } else {
      is_whole ? dot_state(ctx, a, b, words) : dot_state(ctx, a, b, axis{0}, words);
    }
    std::vector<std::int64_t> got(count);
    std::memcpy(got.data(), state.contents().data(), count * sizeof(std::int64_t));
    EXPECT_EQ(got, all_words(count, wanted));
  }
}

// Word i of the sum has weight 2^(32 (i - 38)), and of the squares 2^(32 (i - 141)).
TEST_P(stored_states, moments_have_the_documented_words) {
  expect_words<float>(
      ctx(), {3, -0.25, 0x1p32}, {},
      {{0, 3}, {37, -(1 << 30)}, {38, 3}, {39, 1}, {140, 1 << 28}, {141, 9}, {143, 1}});
  expect_words<double>(ctx(), {0x1p-1074, -0x1p1023}, {},
                       {{0, 2}, {4, 1 << 14}, {69, INT32_MIN}, {73, 1 << 28}, {204, 1 << 30}});
  expect_words<std::int8_t>(ctx(), {-3, 1}, {}, {{0, 2}, {38, -2}, {141, 10}});
  expect_words<double>(ctx(), {1, NAN, -HUGE_VAL}, {}, {{0, 3}, {1, 1}, {3, 1}});
}

// Word i has weight 2^(32 (i - 72)), and the flags are of the products.
TEST_P(stored_states, dot_products_have_the_documented_words) {
  expect_words<float>(ctx(), {3, -0.25, 0x1p32}, {2, 1, -0x1p32},
                      {{0, 3}, {71, -(1 << 30)}, {72, 6}, {74, -1}});
  expect_words<double>(ctx(), {0x1p-1074, 0x1p1023}, {0x1p-1074, -0x1p1023},
                       {{0, 2}, {4, 1 << 28}, {135, -(1 << 30)}});
  expect_words<std::int8_t>(ctx(), {-3, 1}, {4, 5}, {{0, 2}, {72, -7}});
  expect_words<double>(ctx(), {1, -HUGE_VAL, HUGE_VAL}, {1, -1, 0}, {{0, 3}, {1, 1}, {2, 1}});
}

// Merged states have digits that overlap.
TEST_P(stored_states, documented_words_round_to_their_values) {
  const auto rounded = [&](int count, const sparse_words& given, auto round, auto... ddof) {
    const std::vector<std::int64_t> words = all_words(count, given);
    const guarded state(ctx(), bytes_of(words));
    const guarded output(ctx(), sizeof(double));
    round(ctx(), state.view<std::int64_t>(count), output.view<double>(1), ddof...);
    return output.value<double>();
  };
  constexpr std::int64_t base = std::int64_t{1} << 32;
  const sparse_words of_1_3_5{{0, 3}, {37, base}, {38, 8}, {141, 35 - base}, {142, 1}};
  EXPECT_EQ(rounded(211, of_1_3_5, round_sum), 9);
  EXPECT_EQ(rounded(211, of_1_3_5, round_mean), 3);
  EXPECT_EQ(rounded(211, of_1_3_5, round_var, 0), 8.0 / 3);
  EXPECT_EQ(rounded(211, of_1_3_5, round_std, 1), 2);

  const sparse_words products{{0, 2}, {71, -base / 2}, {72, base + 6}, {73, -1}};
  EXPECT_EQ(rounded(142, products, round_sum), 5.5);
  EXPECT_EQ(rounded(142, products, round_mean), 2.75);
  EXPECT_EQ(rounded(142, {{0, 1}, {3, 2}}, round_sum), -HUGE_VAL);
}

}  // namespace
}  // namespace warpwright::testing
