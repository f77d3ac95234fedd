// The reducer that custom_test.cu runs, from a file that nvcc never sees.

#include "cli/bench/cases/reducers.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(custom_from_cpp);

TEST_P(custom_from_cpp, runs_on_the_cpu_and_says_what_a_gpu_needs) {
  using cli::bench::rolling_hash;
  const guarded input(ctx(), bytes_of(std::array{1U, 2U}));
  const guarded output(ctx(), sizeof(rolling_hash::state));
  const auto call = [&] {
    reduce(ctx(), input.view<std::uint32_t>(2), output.view<rolling_hash::state>(1),
           rolling_hash{});
  };
  if (on_gpu()) {
    EXPECT_TRUE(refuses("<warpwright/cuda/reduce.cuh>", call));
  } else {
    call();
    EXPECT_EQ(output.value<rolling_hash::state>().hash, 0x01000193 + 2);
  }
}

}  // namespace
}  // namespace warpwright::testing
