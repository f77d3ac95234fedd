// The public warp and block reductions and scans.

#include <warpwright/cuda/block/reduce.cuh>
#include <warpwright/cuda/block/scan.cuh>

#include "cli/bench/cases/reducers.hpp"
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

struct scanned {
  std::uint32_t in_warp;
  std::uint32_t before_in_warp;
  std::uint32_t in_block;
  std::uint32_t before_in_block;
  std::uint32_t total;
};

__global__ void scan_hashes(const std::uint32_t* items, scanned* results) {
  __shared__ block_storage<state> storage;
  const unsigned thread = (threadIdx.y * blockDim.x) + threadIdx.x;
  const state mine = rolling_hash{}.lift(items[thread]);
  const state identity = rolling_hash{}.identity();
  const auto inclusive = block_inclusive_scan(mine, in_order{}, storage);
  __syncthreads();
  const auto exclusive = block_exclusive_scan(mine, in_order{}, identity, storage);
  results[thread] = {warp_inclusive_scan(mine, in_order{}).hash,
                     warp_exclusive_scan(mine, in_order{}, identity).hash, inclusive.prefix.hash,
                     exclusive.prefix.hash, exclusive.total.hash};
}

/// Only the odd warps shuffle, so a warp that read its neighbour's lanes would go wrong.
__global__ void shuffle_threads(int step, int* found) {
  const int thread = threadIdx.x;
  if (thread / warp_width % 2 == 0) return;
  int* own = found + (4 * lane_index());
  own[0] = shuffle(thread, thread + step);
  own[1] = shuffle_up(thread, step);
  own[2] = shuffle_down(thread, step);
  own[3] = shuffle_xor(thread, step);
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

TEST_F(gpu_collectives, shuffles_stay_within_their_warp) {
  using results = std::array<std::array<int, 4>, warp_width>;
  for (int step = 0; step < warp_width; ++step) {
    results wanted;
    for (int lane = 0; lane < warp_width; ++lane) {
      wanted[lane] = {(lane + step) % warp_width, lane >= step ? lane - step : lane,
                      lane + step < warp_width ? lane + step : lane, lane ^ step};
      for (int& thread : wanted[lane]) thread += warp_width;
    }
    const guarded found(context::cuda(), sizeof(results));
    shuffle_threads<<<1, 2 * warp_width>>>(step, found.view<int>(1).data);
    check(cudaGetLastError());
    EXPECT_EQ(found.value<results>(), wanted) << step;
  }
}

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

TEST_F(gpu_collectives, warps_and_blocks_scan_in_order) {
  const dense_array items = generate(dtype::u32, 1024, distribution::gaussian);
  const guarded input(context::cuda(), items.bytes());
  for (const dim3 shape : {dim3(32), dim3(16, 6), dim3(1024)}) {
    std::vector<scanned> wanted(shape.x * shape.y);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      const std::uint32_t item = items.items<std::uint32_t>()[i];
      wanted[i].before_in_warp = i % warp_width == 0 ? 0 : wanted[i - 1].in_warp;
      wanted[i].before_in_block = i == 0 ? 0 : wanted[i - 1].in_block;
      wanted[i].in_warp = (wanted[i].before_in_warp * 0x01000193) + item;
      wanted[i].in_block = (wanted[i].before_in_block * 0x01000193) + item;
    }
    for (scanned& each : wanted) each.total = wanted.back().in_block;
    const guarded output(context::cuda(), bytes_of(wanted).size());
    scan_hashes<<<1, shape>>>(static_cast<std::uint32_t*>(input.data()),
                              static_cast<scanned*>(output.data()));
    check(cudaGetLastError());
    EXPECT_TRUE(std::ranges::equal(output.contents(), bytes_of(wanted))) << wanted.size();
  }
}

}  // namespace
}  // namespace warpwright::testing
