#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/cuda/block/tile.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "gemm/cuda/job.hpp"
#include "gemm/cuda/scheduler.cuh"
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

/// Fills a subtile from a lane's sums in `Results` tensor-core results of 16 x 8 that lie side by
/// side.
template <int Results = 4, class Sum>
__device__ __forceinline__ void stage_fragments(Sum* subtile, const Sum* sums) {
  const unsigned row = threadIdx.x % warp_width / 4;
#pragma unroll
  for (int i = 0; i < 2 * Results; ++i) {
    const unsigned column = (i / 2 * 8) + (threadIdx.x % 4 * 2);
    *reinterpret_cast<aligned_run<Sum, 2>*>(subtile + subtile_index(row + (i % 2 * 8), column)) = {
        sums[2 * i], sums[(2 * i) + 1]};
  }
}

/// An item of a job's output.
struct item_place {
  int outer;
  int batch;
  int row;
  int column;

  __device__ item_place moved(int rows, int columns) const {
    return {outer, batch, row + rows, column + columns};
  }
};

__device__ inline item_place corner_of(const tile_place& tile) {
  return {tile.outer, tile.layer, tile.row, tile.column};
}

template <class Item>
__device__ Item* item_at(const destination& c, const item_place& place) {
  return static_cast<Item*>(c.data) +
         ((place.outer * c.outer_stride) + (place.batch * c.batch_stride) +
          (place.row * c.row_stride) + (place.column * c.column_stride));
}

/// Calls `visit` with a null pointer to the item type of this dtype, which is `Sum` or one of
/// `Narrow`.
template <class Sum, class... Narrow, class Visit>
__device__ __forceinline__ void with_item_type(dtype type, Visit visit) {
  if (!((type == dtype_of<Narrow> && (visit(static_cast<Narrow*>(nullptr)), true)) || ...))
    visit(static_cast<Sum*>(nullptr));
}

/// Likewise, for any dtype that a sum can be rounded to.
template <class Sum, class Visit>
__device__ __forceinline__ void with_any_item_type(dtype type, Visit visit) {
  if constexpr (std::is_same_v<Sum, float>) {
    with_item_type<float, bfloat16, float16>(type, visit);
  } else {
    with_item_type<Sum>(type, visit);
  }
}

__device__ inline std::int64_t bias_index(const bias_vector& bias, const item_place& place) {
  return (place.batch * bias.batch_stride) + (place.row * bias.row_stride) +
         (place.column * bias.column_stride);
}

/// The biases of the items at `place_of(i)`. Without a bias they are -0, which changes no bit.
template <class Sum, int Count, class PlaceOf>
__device__ __forceinline__ void load_biases(const bias_vector& bias, Sum (&biases)[Count],
                                            PlaceOf place_of) {
#pragma unroll
  for (Sum& each : biases) each = -Sum{0};
  if (bias.data == nullptr) [[likely]]
    return;
  using bits = unsigned_of_size<sizeof(Sum)>;
  const int item_bytes = bias.type == dtype_of<Sum> ? sizeof(Sum) : 2;
  bits loaded[Count];
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    const void* item =
        static_cast<const std::byte*>(bias.data) + (bias_index(bias, place_of(i)) * item_bytes);
    loaded[i] = item_bytes == 2 && sizeof(Sum) == 4 ? __ldg(static_cast<const std::uint16_t*>(item))
                                                    : __ldg(static_cast<const bits*>(item));
  }
#pragma unroll
  for (int i = 0; i < Count; ++i) {
    biases[i] = bit_cast<Sum>(loaded[i]);
    if constexpr (sizeof(Sum) == 4) {
      if (item_bytes == 2)
        biases[i] =
            bias.type == dtype::f16 ? half_to_float(loaded[i]) : __uint_as_float(loaded[i] << 16);
    }
  }
}

/// Finishes one item of C, if it is `wanted`.
template <class Sum>
__device__ void store_item(const destination& c, const item_place& place, Sum sum,
                           bool wanted = true) {
  Sum bias[1] = {};
  if (wanted) load_biases(c.bias, bias, [&](int /*index*/) { return place; });
  with_any_item_type<Sum>(c.type, [&]<class Item>(Item*) {
    if (wanted) epilogue<Sum>(c).write(&sum, +bias, item_at<Item>(c, place), 1, 0);
  });
}

/// Each lane writes its column, whatever C's strides.
template <class Item, class Sum>
__device__ void write_columns(const destination& c, const item_place& corner, const Sum* subtile,
                              int rows, int columns) {
  constexpr int at_once = 8;  // Loads of C in flight.
  const int lane = lane_index();
  const epilogue<Sum> last_step(c);
  // In the f32 kernels, this shorter way would cost the main loop more than it saves.
  if (sizeof(Item) == 2 && rows == subtile_rows && !last_step.reads_c() && c.bias.row_stride == 0)
      [[likely]] {
    if (lane >= columns) return;
    Sum bias[1];
    load_biases(c.bias, bias, [&](int /*i*/) { return corner.moved(0, lane); });
    Item* item = item_at<Item>(c, corner.moved(0, lane));
#pragma unroll at_once
    for (int row = 0; row < subtile_rows; ++row, item += c.row_stride)
      *item = to_output<Item>(last_step(subtile[subtile_index(row, lane)], bias[0]));
    return;
  }
#pragma unroll 1
  for (int first = 0; first < rows && lane < columns; first += at_once) {
    const int left = rows - first;
    Item* items = item_at<Item>(c, corner.moved(first, lane));
    Sum results[at_once];
    load_biases(c.bias, results,
                [&](int i) { return corner.moved(first + smaller(i, left - 1), lane); });
    const auto sum = [&](int i) {
      return subtile[subtile_index(i, lane) + (first * subtile_columns)];
    };
    if (last_step.reads_c()) {
      Item old[at_once] = {};
#pragma unroll
      for (int i = 0; i < at_once; ++i) {
        if (i < left) old[i] = items[i * c.row_stride];
      }
#pragma unroll
      for (int i = 0; i < at_once; ++i) results[i] = last_step(sum(i), results[i], old[i]);
    } else {
#pragma unroll
      for (int i = 0; i < at_once; ++i) results[i] = last_step(sum(i), results[i]);
    }
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      if (i < left) items[i * c.row_stride] = to_output<Item>(results[i]);
    }
  }
}

/// The fast path, for an output that `takes_vectors` and whose rows share a bias.
template <class Item, class Sum>
__device__ void write_vectors(const destination& c, const item_place& corner, const Sum* subtile,
                              int rows, int columns) {
  constexpr int count = sizeof(uint4) / sizeof(Item);
  constexpr int row_lanes = subtile_columns / count;
  constexpr int rows_at_once = warp_width / row_lanes;
  const auto lane = static_cast<unsigned>(lane_index());
  const auto first_row = static_cast<int>(lane / row_lanes);
  const auto column = static_cast<int>(lane % row_lanes * count);
  if (column >= columns) return;
  const epilogue<Sum> last_step(c);
  Sum biases[count];
  load_biases(c.bias, biases, [&](int i) { return corner.moved(0, column + i); });
  Item* to = item_at<Item>(c, corner.moved(first_row, column));
#pragma unroll
  for (int row = 0; row < subtile_rows; row += rows_at_once, to += rows_at_once * c.row_stride) {
    const auto sums = *reinterpret_cast<const aligned_run<Sum, count>*>(
        subtile + subtile_index(first_row + row, column));
    aligned_run<Item, count> results;
#pragma unroll
    for (int i = 0; i < count; ++i)
      results.items[i] = to_output<Item>(last_step(sums.items[i], biases[i]));
    if (first_row + row < rows) *reinterpret_cast<uint4*>(to) = bit_cast<uint4>(results);
  }
}

/// Writes to C the first `width` columns of a subtile that the warp has just filled, clipped to C's
/// columns and to `row_end`. C's items are `Sum` or one of `Narrow`. The subtile may be refilled as
/// soon as this returns.
template <class Sum, class... Narrow>
__device__ void store_subtile(const job_output& output, const item_place& corner, int row_end,
                              const Sum* subtile, int width = subtile_columns) {
  const int rows = smaller(subtile_rows, row_end - corner.row);
  const int columns = smaller(smaller(width, subtile_columns), output.n - corner.column);
  __syncwarp();  // Orders the lanes' writes to the subtile before the reads.
  with_item_type<Sum, Narrow...>(output.c.type, [&]<class Item>(Item*) {
    if (output.takes_vectors && columns % 8 == 0 && output.c.bias.row_stride == 0) {
      write_vectors<Item>(output.c, corner, subtile, rows, columns);
    } else {
      write_columns<Item>(output.c, corner, subtile, rows, columns);
    }
  });
  __syncwarp();  // Orders the reads before the next writes.
}

}  // namespace warpwright::detail::gemm::gpu
