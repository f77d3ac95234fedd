#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "gemm/cuda/job.hpp"
#include "gemm/epilogue.hpp"

// The epilogue on a GPU, which takes any kernel's sums to a C of any layout. A warp passes a
// subtile through shared memory, so that its stores run along rows.

namespace warpwright::detail::gemm::gpu {

inline constexpr int subtile_items = subtile_rows * subtile_columns;

/// The swizzle keeps both ways of writing a subtile, and the reading of a row, free of bank
/// conflicts.
__device__ inline unsigned subtile_index(unsigned row, unsigned column) {
  return (row * subtile_columns) + (column ^ (row % 4 * 8));
}

/// Fills a subtile from a lane's 16 sums in four tensor-core results of 16 x 8 that lie side by
/// side.
template <class Sum>
__device__ __forceinline__ void stage_fragments(Sum* subtile, const Sum* sums) {
  const unsigned row = threadIdx.x % warp_width / 4;
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const unsigned column = (i / 2 * 8) + (threadIdx.x % 4 * 2);
    *reinterpret_cast<aligned_run<Sum, 2>*>(subtile + subtile_index(row + (i % 2 * 8), column)) = {
        sums[2 * i], sums[(2 * i) + 1]};
  }
}

/// The power of two by which `f16x3` scales a line, so that its peak is just under 2^15.
__device__ inline int f16x3_scale(std::uint32_t peak) {
  const int exponent = peak >= (1U << 23) ? static_cast<int>(peak >> 23) - 127 : -118 - __clz(peak);
  return 14 - exponent;
}

/// Called by the whole warp, if any lane has a mark.
__device__ inline void list_marks(const split_output& split, const subtile_place& place,
                                  unsigned marks) {
  unsigned index = 0;
  if (lane_index() == 0) {
    index = atomicAdd(split.marked_count, 1);
    split.marked[index].place = place;
  }
  split.marked[__shfl_sync(all_lanes, index, 0)].marks[lane_index()] = marks;
}

/// Undoes a split's scaling, and gives a bit for each sum that is not finite.
__device__ inline unsigned unscale(const job_output& output, const subtile_place& place,
                                   float (&sums)[subtile_rows]) {
  const split_output& split = output.split;
  if (split.row_peaks == nullptr) {
#pragma unroll
    for (float& sum : sums) sum *= split.scale;
  } else {
    const std::uint32_t* row_peaks =
        split.row_peaks + (std::int64_t{place.batch} * split.row_peak_step);
    const int column_scale =
        f16x3_scale(split.column_peaks[(std::int64_t{place.batch} * split.column_peak_step) +
                                       smaller(place.column + lane_index(), output.n - 1)]);
#pragma unroll
    for (int i = 0; i < subtile_rows; ++i) {
      const int row_scale = f16x3_scale(row_peaks[smaller(place.row + i, output.m - 1)]);
      sums[i] = scalbnf(sums[i], -row_scale - column_scale);
    }
  }
  unsigned failed = 0;
#pragma unroll
  for (int i = 0; i < subtile_rows; ++i) failed |= isfinite(sums[i]) ? 0 : 1U << i;
  return failed;
}

template <class Item>
__device__ Item* item_at(const destination& c, const subtile_place& place, int row, int column) {
  return static_cast<Item*>(c.data) + (place.batch * c.batch_stride) +
         ((place.row + row) * c.row_stride) + ((place.column + column) * c.column_stride);
}

/// Writes the rows that have a bit in `wanted`.
template <class Item, class Sum>
__device__ void write_column(const destination& c, Item* items, const Sum (&sums)[subtile_rows],
                             unsigned wanted) {
  const epilogue<Sum> last_step(c);
  Sum results[subtile_rows];
  if (!last_step.reads_c()) {
#pragma unroll
    for (int i = 0; i < subtile_rows; ++i) results[i] = last_step(sums[i]);
  } else {
    Item old[subtile_rows] = {};  // All loads go out before the first is used.
#pragma unroll
    for (int i = 0; i < subtile_rows; ++i) {
      if ((wanted >> i & 1) != 0) old[i] = items[i * c.row_stride];
    }
#pragma unroll
    for (int i = 0; i < subtile_rows; ++i) results[i] = last_step(sums[i], old[i]);
  }
#pragma unroll
  for (int i = 0; i < subtile_rows; ++i) {
    if ((wanted >> i & 1) != 0) items[i * c.row_stride] = to_output<Item>(results[i]);
  }
}

/// Each lane writes its column, whatever C's strides.
template <class Item, class Sum>
__device__ void write_columns(const job_output& output, const subtile_place& place,
                              const Sum* subtile, int rows, int columns) {
  const int lane = lane_index();

  Sum sums[subtile_rows];
#pragma unroll
  for (int i = 0; i < subtile_rows; ++i) sums[i] = subtile[subtile_index(i, lane)];
  unsigned wanted = lane < columns ? (1U << rows) - 1 : 0;
  if constexpr (std::is_same_v<Item, float>) {
    if (output.split.marked != nullptr) {
      const unsigned failed = unscale(output, place, sums) & wanted;
      if (__any_sync(all_lanes, failed != 0 ? 1 : 0) != 0) list_marks(output.split, place, failed);
      wanted ^= failed;
    }
  }
  write_column(output.c, item_at<Item>(output.c, place, 0, lane), sums, wanted);
}

/// The fast path, for an output that `takes_vectors`.
template <class Item, class Sum>
__device__ void write_vectors(const destination& c, const subtile_place& place, const Sum* subtile,
                              int rows, int columns) {
  constexpr int count = sizeof(uint4) / sizeof(Item);
  constexpr int row_lanes = subtile_columns / count;
  constexpr int rows_at_once = warp_width / row_lanes;
  const auto lane = static_cast<unsigned>(lane_index());
  const auto first_row = static_cast<int>(lane / row_lanes);
  const auto column = static_cast<int>(lane % row_lanes * count);
  const epilogue<Sum> last_step(c);
  Item* to = item_at<Item>(c, place, first_row, column);
#pragma unroll
  for (int row = 0; row < subtile_rows; row += rows_at_once, to += rows_at_once * c.row_stride) {
    const auto sums = *reinterpret_cast<const aligned_run<Sum, count>*>(
        subtile + subtile_index(first_row + row, column));
    aligned_run<Item, count> results;
#pragma unroll
    for (int i = 0; i < count; ++i) results.items[i] = to_output<Item>(last_step(sums.items[i]));
    if (first_row + row < rows && column < columns)
      *reinterpret_cast<uint4*>(to) = bit_cast<uint4>(results);
  }
}

/// Writes to C the first `width` columns of a subtile that the warp has just filled, clipped to C's
/// bounds. C's items are `Sum` or one of `Narrow`. The subtile may be refilled as soon as this
/// returns.
template <class Sum, class... Narrow>
__device__ void store_subtile(const job_output& output, const subtile_place& place,
                              const Sum* subtile, int width = subtile_columns) {
  const int rows = smaller(subtile_rows, output.m - place.row);
  const int columns = smaller(smaller(width, subtile_columns), output.n - place.column);
  const auto write_if = [&]<class Item>(Item*) {
    if (output.c.type != dtype_of<Item> || rows <= 0) return;
    if (output.takes_vectors && columns % 8 == 0) {
      write_vectors<Item>(output.c, place, subtile, rows, columns);
    } else {
      write_columns<Item>(output, place, subtile, rows, columns);
    }
  };
  __syncwarp();  // Orders the lanes' writes to the subtile before the reads.
  (write_if(static_cast<Narrow*>(nullptr)), ...);
  write_if(static_cast<Sum*>(nullptr));
  __syncwarp();  // Orders the reads before the next writes.
}

}  // namespace warpwright::detail::gemm::gpu
