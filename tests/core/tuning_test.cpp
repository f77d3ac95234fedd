#include <algorithm>

#include "tests/support/drawing.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

using gpu_tuning = gpu_test;

constexpr std::string_view version_1 = R"({
  "format": "warpwright-tuning", "version": 1, "gpu": "NVIDIA H200",
  "settings": {
    "reduce.single_block_tiles": 8, "reduce.small_threads": 128, "reduce.threads": 768,
    "reduce.waves": 4, "segmented.lane_bytes": 64, "segmented.batch_bytes": 4096,
    "segmented.piece_bytes": 8192, "segmented.few_waves": 1, "segmented.many_waves": 64,
    "scan.prefetch_percent": 0, "sort.tile_bytes": 32768, "sort.enough_tiles": 512,
    "sort.narrow_split_bits": 40, "sort.split_bits": 14, "gemm.stage_cycles": 100,
    "gemm.line_received": 200, "gemm.line_from_l2": 60, "gemm.tile_cycles": 600,
    "gemm.patch_cycles": 80, "gemm.cluster_cycles": 1000, "gemm.f32_medium_speed": 75,
    "gemm.f32_small_speed": 80, "gemm.f64_small_speed": 35, "gemm.mma_small_speed": 110
  }
})";

std::string edited(std::string_view from, std::string_view to) {
  std::string text(version_1);
  return text.replace(text.find(from), from.size(), to);
}

tuning any_tuning(const std::string& gpu) {
  tuning made(gpu);
  for (const tuning_setting& each : tuning_settings()) made.set(each.name, any_of(each.choices));
  return made;
}

TEST(tuning, reads_back_what_it_writes) {
  EXPECT_TRUE(rc::check([] {
    const tuning written = any_tuning("a \"GPU\"\n\\");
    const tuning read = tuning::parse(written.json());
    RC_ASSERT(read.gpu() == written.gpu());
    for (const tuning_setting& each : tuning_settings())
      RC_ASSERT(read.get(each.name) == written.get(each.name));
  }));
}

TEST(tuning, every_built_in_value_is_a_choice) {
  for (const tuning_setting& each : tuning_settings())
    EXPECT_EQ(std::ranges::count(each.choices, tuning("").get(each.name)), 1) << each.name;
}

TEST(tuning, a_file_as_an_editor_saves_it_is_the_same) {
  const std::string wanted = tuning::parse(version_1).json();
  for (const std::string& text : {"\xEF\xBB\xBF" + std::string(version_1), edited("\n", "\r\n\t"),
                                  edited("768", "768.0"), edited("{", R"({"note": [1],)")})
    EXPECT_EQ(tuning::parse(text).json(), wanted);
  EXPECT_EQ(tuning::parse(edited(R"("reduce.waves": 4,)", "")).get("reduce.waves"),
            tuning("").get("reduce.waves"));
}

TEST(tuning, damage_is_named) {
  const auto fails = [](std::string_view words, std::string_view text) {
    EXPECT_TRUE(refuses(words, [&] { tuning::parse(text); })) << words;
  };
  for (std::size_t length = 0; length < version_1.size(); ++length)
    fails("not JSON", version_1.substr(0, length));
  fails("not a tuning file", "[1]");
  fails("not a tuning file", edited("warpwright-tuning", "other"));
  fails("its version is 2", edited("\"version\": 1", "\"version\": 2"));
  fails("'gpu' is missing", edited("\"gpu\"", "\"cpu\""));
  fails("'gpu' has type number", edited("\"NVIDIA H200\"", "200"));
  fails("no setting 'reduce.treads'", edited("reduce.threads", "reduce.treads"));
  fails("reduce.threads is 770; it must be one of 256", edited("768", "770"));
  for (const char* value : {"768.5", "\"768\"", "null", "4294968064"})
    fails("'reduce.threads' must be a whole number", edited("768", value));
  fails("limit of 65536 bytes", std::string(65537, ' '));
  EXPECT_TRUE(refuses("cannot read /no/such/file", [] { tuning::load("/no/such/file"); }));
  EXPECT_TRUE(refuses("cannot read /", [] { tuning::load("/"); }));
}

TEST_F(gpu_tuning, one_for_another_gpu_is_refused) {
  EXPECT_TRUE(refuses("made for 'Another'", [] { context::cuda({.tuning = tuning("Another")}); }));
}

// `verify` tries random tunings on results that a reference fixes. These are the ones that round.
TEST_F(gpu_tuning, changes_no_bit_of_a_result_that_rounds) {
  const dense_array items = generate(dtype::f32, 1 << 22, distribution::gaussian);
  const buffer input(context::cuda(), items.bytes().size());
  input.upload(items.bytes().data(), input.bytes());
  const buffer output(context::cuda(), input.bytes());
  const auto results = [&](const context& ctx) {
    std::vector<std::byte> all;
    const auto keep = [&](const output_view& written) {
      const std::size_t bytes = written.layout.size() * size_of(written.type);
      all.resize(all.size() + bytes);
      output.download(&all[all.size() - bytes], bytes);
    };
    for (const std::int64_t count : {9000, 100000, 1 << 22}) {
      reduce(ctx, input.view<float>(count), output.view<float>(1), op::plain_sum);
      keep(output.view<float>(1));
      scan(ctx, input.view<float>(count), output.view<float>(count));
      keep(output.view<float>(count));
    }
    for (const bool portable : {false, true}) {
      const auto c = output.view<float>({300, 900});
      gemm(ctx, input.view<float>({300, 1000}), input.view<float>({1000, 900}), c,
           {.portable = portable});
      keep(c);
    }
    return all;
  };
  const std::vector<std::byte> wanted = results(context::cuda());
  const std::string gpu = gpus().front().name;
  for (int turn = 0; turn < 7; ++turn) {
    tuning tuned(gpu);
    for (const tuning_setting& each : tuning_settings())
      tuned.set(each.name, each.choices[turn % each.choices.size()]);
    EXPECT_TRUE(results(context::cuda({.tuning = tuned})) == wanted) << tuned.json();
  }
}

}  // namespace
}  // namespace warpwright::testing
