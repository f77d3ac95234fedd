// The benchmark harness, on rows that are made to be wrong.

#include <gtest/gtest.h>

#include <memory>

#include "cli/bench/small_result.hpp"
#include "cli/bench/workload.hpp"

namespace warpwright::cli::bench {
namespace {

/// Ours should write 1, and does `write(output, calls so far)`.
row row_that(const char* title, void (*write)(float&, int)) {
  return {title, [write] {
            const small_result result(context::cpu(), {reference::scalar::of(1.F)});
            auto* output = static_cast<float*>(result.view().data);
            contest entrants;
            entrants.ours = result.entrant(
                "ours", [=, calls = std::make_shared<int>()] { write(*output, (*calls)++); });
            entrants.work.bytes = 4;
            return entrants;
          }};
}

const family registered("faulty", [](workload&) {
  return std::vector{
      row_that("wrong", [](float& output, int) { output = 1.5F; }),
      row_that("silent", [](float&, int) {}),
      row_that("fickle", [](float& output, int calls) { output = calls < 3 ? 1 : 2; }),
      row_that("right", [](float& output, int) { output = 1; })};
});

TEST(harness, a_wrong_result_shows_no_time_and_fails_the_run) {
  bench_arguments arguments;
  arguments.device = "cpu";
  testing::internal::CaptureStdout();
  const int status = run_bench(arguments);
  const std::string table = testing::internal::GetCapturedStdout();

  EXPECT_EQ(status, 1);
  for (const std::string title : {"wrong", "silent", "fickle", "right"}) {
    const std::size_t start = table.find("faulty/" + title);
    ASSERT_NE(start, std::string::npos) << table;
    const std::string line = table.substr(start, table.find('\n', start) - start);
    EXPECT_EQ(line.find("WRONG RESULT") == std::string::npos, title == "right") << line;
    EXPECT_EQ(line.find(" us ") != std::string::npos, title == "right") << line;
  }
}

}  // namespace
}  // namespace warpwright::cli::bench
