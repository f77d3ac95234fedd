// The public warp and block reductions.

#include <warpwright/cuda/block/reduce.cuh>

#include "cli/benchmarks/reducers.hpp"
#include "tests/cuda/handles.cuh"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using cli::bench::rolling_hash;
using state = rolling_hash::state;

struct in_order {
  __device__ state operator()(state a, state b) const { return rolling_hash{}.combine(a, b); }
};

__global__ void hash_warp(const std::uint32_t* items, int lanes, std::uint32_t* hash) {
  const state total = warp_reduce(rolling_hash{}.lift(items[threadIdx.x]), in_order{}, lanes);
  if (threadIdx.x == 0) *hash = total.hash;
}

/// Reduces twice through one storage, and keeps the second result.
__global__ void hash_block(const std::uint32_t* items, std::uint32_t* hash) {
  __shared__ block_storage<state> storage;
  const unsigned thread = (((threadIdx.z * blockDim.y) + threadIdx.y) * blockDim.x) + threadIdx.x;
  block_reduce(rolling_hash{}.lift(thread), in_order{}, storage);
  __syncthreads();
  const state total = block_reduce(rolling_hash{}.lift(items[thread]), in_order{}, storage);
  if (thread == 0) *hash = total.hash;
}

class gpu_collectives : public gpu_test {
 protected:
  /// Whether `launch(items, hash)` hashes the first `count` items in order.
  template <class Launch>
  static bool hashes(unsigned count, Launch launch) {
    const dense_array items = generate(dtype::u32, 1024, distribution::gaussian);
    const guarded input(context::cuda(), items.bytes());
    const guarded output(context::cuda(), 4);
    launch(static_cast<std::uint32_t*>(input.data()), static_cast<std::uint32_t*>(output.data()));
    check(cudaGetLastError());
    std::uint32_t wanted = 0;
    for (const std::uint32_t item : items.items<std::uint32_t>().first(count))
      wanted = (wanted * 0x01000193) + item;
    return output.value<std::uint32_t>() == wanted;
  }
};

TEST_F(gpu_collectives, a_warp_reduces_its_first_lanes_in_order) {
  for (int lanes = 1; lanes <= warp_width; ++lanes) {
    EXPECT_TRUE(hashes(lanes, [&](auto* items, auto* hash) {
      hash_warp<<<1, warp_width>>>(items, lanes, hash);
    })) << lanes;
  }
}

TEST_F(gpu_collectives, a_block_of_any_shape_reduces_in_order) {
  for (const dim3 shape : {dim3(32), dim3(96), dim3(1024), dim3(16, 6), dim3(8, 4, 5)}) {
    const unsigned threads = shape.x * shape.y * shape.z;
    EXPECT_TRUE(hashes(threads, [&](auto* items, auto* hash) {
      hash_block<<<1, shape>>>(items, hash);
    })) << threads;
  }
}

}  // namespace
}  // namespace warpwright::testing
