#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>

#include "reduce/indexed/cuda/item_loops.cuh"

// Moves each item to its part's stretch of scratch. No fold depends on the items' order, so ranks
// within a tile, and each tile's room in a part, simply come from atomic counters.

namespace warpwright::detail::reduce::indexed::gpu {

template <class Value>
inline constexpr int bytes_of_value = std::is_same_v<Value, no_value> ? 0 : sizeof(Value);

template <class T, int Count>
struct alignas(smaller<std::size_t>(sizeof(T) * Count, vector_bytes)) packed {
  T of[Count];
};

template <class Reading>
__global__ void __launch_bounds__(partition_threads, 2)
    partition_kernel(const __grid_constant__ Reading reading,
                     const __grid_constant__ partition_job job) {
  using value = typename Reading::value;
  constexpr int value_bytes = bytes_of_value<value>;
  constexpr int turns = partition_items(value_bytes) / quad;
  __shared__ block_storage<unsigned, partition_threads> scan_storage;
  auto* const cells = reinterpret_cast<unsigned*>(dynamic_shared());
  auto* const values = reinterpret_cast<value*>(cells + job.tile_items);
  auto* const buckets = cells + (job.tile_items * (1 + (value_bytes / 4)));
  auto* const moves = reinterpret_cast<std::int64_t*>(buckets + job.buckets + quad);
  // Neighbouring quads count in different copies of a part's bucket.
  const auto bucket_of = [&](unsigned cell, unsigned place) {
    return buckets + ((cell >> job.part_bits << job.copy_bits) |
                      ((place / quad) & ((1U << job.copy_bits) - 1)));
  };
  const int thread = static_cast<int>(threadIdx.x);
  const std::int64_t begin = std::int64_t{blockIdx.x} * job.tile_items;
  const auto count =
      static_cast<int>(smaller<std::int64_t>(job.source.map.positions() - begin, job.tile_items));

  for (int i = thread; i < job.buckets; i += partition_threads) buckets[i] = 0;
  if (thread < (-count & (quad - 1))) cells[count + thread] = no_cell;
  if (job.source.map.edges) load_bin_guess(job.source);
  __syncthreads();  // The buckets are empty.
  for_each_item<partition_threads, value_bytes == 8 ? 1 : 2, /*IsLong=*/false>(
      job.source, reading, begin, begin + count,
      [&]<int Count>(const cells_and_values<value, Count>& read, int place) {
        *reinterpret_cast<packed<unsigned, Count>*>(cells + place) =
            bit_cast<packed<unsigned, Count>>(read.cells);
        if constexpr (value_bytes > 0)
          *reinterpret_cast<packed<value, Count>*>(values + place) =
              bit_cast<packed<value, Count>>(read.values);
#pragma unroll
        for (const unsigned cell : read.cells) {
          if (cell != no_cell) atomicAdd(bucket_of(cell, place), 1);
        }
      });
  __syncthreads();  // The items are staged and counted.

  const int own_buckets = job.buckets / partition_threads;
  unsigned* const own = buckets + (thread * own_buckets);
  unsigned own_items = 0;
  for (int i = 0; i < own_buckets; ++i) own_items += own[i];
  auto [start, kept] = block_exclusive_scan(
      own_items, [](unsigned a, unsigned b) { return a + b; }, 0U, scan_storage);
  for (int i = 0; i < own_buckets; ++i) {
    const unsigned items = own[i];
    own[i] = start;
    start += items;
  }
  if (thread == 0) buckets[job.buckets] = kept;
  __syncthreads();  // Each bucket holds its start.

  for (int part = thread; part < job.parts; part += partition_threads) {
    const unsigned first = buckets[part << job.copy_bits];
    if (const unsigned items = buckets[(part + 1) << job.copy_bits] - first; items > 0)
      moves[part] = static_cast<std::int64_t>(atomicAdd(job.cursors + part, items)) - first;
  }
  packed<unsigned, quad> own_cells[turns];
  packed<value, quad> own_values[turns];
#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    const int place = smaller(((turn * partition_threads) + thread) * quad, (count - 1) & -quad);
    own_cells[turn] = *reinterpret_cast<const packed<unsigned, quad>*>(cells + place);
    if constexpr (value_bytes > 0)
      own_values[turn] = *reinterpret_cast<const packed<value, quad>*>(values + place);
  }
  __syncthreads();  // The items are in registers, and the starts have been read.

#pragma unroll
  for (int turn = 0; turn < turns; ++turn) {
    const int place = ((turn * partition_threads) + thread) * quad;
    if (place >= count) break;
    unsigned ranks[quad];
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      const unsigned cell = own_cells[turn].of[i];
      ranks[i] = cell != no_cell ? atomicAdd(bucket_of(cell, place), 1) : 0;
    }
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      if (own_cells[turn].of[i] == no_cell) continue;
      cells[ranks[i]] = own_cells[turn].of[i];
      if constexpr (value_bytes > 0) values[ranks[i]] = own_values[turn].of[i];
    }
  }
  __syncthreads();  // The tile is in order of part.

#pragma unroll 4
  for (unsigned place = thread; place < kept; place += partition_threads) {
    const unsigned cell = cells[place];
    const std::int64_t to = moves[cell >> job.part_bits] + place;
    job.cells[to] = static_cast<std::uint16_t>(cell & ((1U << job.part_bits) - 1));
    if constexpr (value_bytes > 0) static_cast<value*>(job.values)[to] = values[place];
  }
}

}  // namespace warpwright::detail::reduce::indexed::gpu
