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

}  // namespace
}  // namespace warpwright::testing
