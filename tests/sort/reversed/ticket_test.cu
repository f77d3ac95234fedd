// This program holds the sort's tests, and its radix kernels compiled with tickets in reverse
// order. Nearly every tile is then ranked out of order at first, so only the kernels' check and
// their retry with votes can pass those tests.

#include <warpwright/detail/sort/match_rank.cuh>

#include "tests/support/device_test.hpp"
#include "tests/support/guarded.hpp"

namespace warpwright::testing {
namespace {

using gpu_reversed_tickets = gpu_test;

__global__ void rank_equal_digits(int* found) {
  __shared__ unsigned counter;
  if (threadIdx.x == 0) counter = 0;
  __syncwarp();  // The counter is zero.
  int ranks[1];
  detail::sort::count_digits<1>(&counter, [](int) { return 0U; }, ranks, 1, 1, /*loosely=*/true);
  found[threadIdx.x] = ranks[0];
}

TEST_F(gpu_reversed_tickets, rank_equal_digits_in_the_wrong_order) {
  using ranks = std::array<int, 32>;
  const guarded found(context::cuda(), sizeof(ranks));
  rank_equal_digits<<<1, 32>>>(static_cast<int*>(found.data()));
  for (int wanted = 31; const int rank : found.value<ranks>()) EXPECT_EQ(rank, wanted--);
}

}  // namespace
}  // namespace warpwright::testing
