// Copies between an array of any strides and a dense one, through tiles in shared memory. A tile
// has the dense array's last axis and the strided array's closest, so both sides coalesce.

#include <bit>
#include <optional>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "sort/job.hpp"

namespace warpwright::detail::sort::gpu {
namespace {

constexpr int threads = 256;
constexpr int tile_bits = 11;
constexpr int tile_items = 1 << tile_bits;
constexpr int thread_items = tile_items / threads;

/// An item of a tile: its row and column, and its offsets in the stage and in one array.
struct tile_item {
  int row;
  int column;
  int slot;
  std::int64_t offset;
};

/// The order in which threads go through a tile in one array.
struct tile_walk {
  int row_bits;
  bool columns_first;
  /// In units, as are offsets.
  std::int64_t row_stride;
  std::int64_t column_stride;
  /// The item of index `i * threads`. Each member is a sum over the index's bits, so a thread adds
  /// these to its first item.
  tile_item steps[thread_items];

  WARPWRIGHT_HOST_DEVICE tile_item operator[](int index) const {
    const int column_bits = tile_bits - row_bits;
    const int row = columns_first ? index >> column_bits : index & ((1 << row_bits) - 1);
    const int column = columns_first ? index & ((1 << column_bits) - 1) : index >> row_bits;
    // One item of padding for each row, or for each 32, spreads both directions over the banks.
    const int slot = (row << column_bits) + column;
    return {row, column, slot + (slot >> larger(column_bits, 5)),
            (row * row_stride) + (column * column_stride)};
  }
};

struct tiled_copy {
  strided_copy copy;
  std::int64_t rows;
  std::int64_t columns;
  /// The dense items from one row to the next, and the same in whole rows.
  std::int64_t row_pitch;
  divisor rows_between;
  divisor row_tiles;
  divisor column_tiles;
  tile_walk from;
  tile_walk to;
};

/// The item at `offset`, or rather its part `blockIdx.y`.
template <class Unit>
__device__ Unit* part_at(const void* data, std::int64_t offset) {
  return static_cast<Unit*>(const_cast<void*>(data)) + (offset * gridDim.y) + blockIdx.y;
}

template <class Unit>
__global__ void __launch_bounds__(threads)
    tile_copy_kernel(const __grid_constant__ tiled_copy call) {
  __shared__ Unit stage[tile_items / warp_width * (warp_width + 1)];
  const strided_copy& copy = call.copy;
  const std::int64_t strip = call.row_tiles.quotient(blockIdx.x);
  const std::int64_t plane = call.column_tiles.quotient(strip);
  const std::int64_t outer = call.rows_between.quotient(plane);
  const std::int64_t row = (blockIdx.x - (strip * call.row_tiles.value)) << call.from.row_bits;
  const std::int64_t column = (strip - (plane * call.column_tiles.value))
                              << (tile_bits - call.from.row_bits);
  const std::int64_t first = (((outer * call.rows) + row) * call.row_pitch) +
                             ((plane - (outer * call.rows_between.value)) * call.columns) + column;
  Unit* const dense = part_at<Unit>(copy.dense, first);
  Unit* const strided = part_at<Unit>(copy.strided.data, copy.strided.locate(first).offset);
  const auto rows = static_cast<int>(smaller<std::int64_t>(call.rows - row, tile_items));
  const auto columns = static_cast<int>(smaller<std::int64_t>(call.columns - column, tile_items));

  // Calls `visit(i, staged, placed)` on this thread's items of one array.
  const auto for_each = [&](const tile_walk& walk, Unit* data, auto visit) {
    const tile_item own = walk[static_cast<int>(threadIdx.x)];
#pragma unroll
    for (int i = 0; i < thread_items; ++i) {
      const tile_item& step = walk.steps[i];
      if (step.row < rows - own.row && step.column < columns - own.column)
        visit(i, stage[own.slot + step.slot], (data + own.offset)[step.offset]);
    }
  };
  wait_for_prior_grid();
  Unit* const from = copy.to_dense ? strided : dense;
  Unit items[thread_items] = {};  // All the loads go out before the first is used.
  for_each(call.from, from,
           [&](int i, const Unit& /*staged*/, const Unit& placed) { items[i] = placed; });
  for_each(call.from, from,
           [&](int i, Unit& staged, const Unit& /*placed*/) { staged = items[i]; });
  __syncthreads();  // The tile is staged.
  for_each(call.to, copy.to_dense ? dense : strided,
           [](int /*i*/, const Unit& staged, Unit& placed) { placed = staged; });
}

/// For the arrays that have no two axes to fill a tile, or only some of whose items are wanted.
template <class Unit>
__global__ void __launch_bounds__(threads)
    item_copy_kernel(const __grid_constant__ strided_copy copy) {
  wait_for_prior_grid();
  const row_range wanted = copy.items();
  const std::int64_t first = wanted.begin + (std::int64_t{blockIdx.x} * tile_items) + threadIdx.x;
  Unit items[thread_items] = {};
  Unit* targets[thread_items] = {};
#pragma unroll
  for (int i = 0; i < thread_items; ++i) {
    const std::int64_t index = first + (i * threads);
    if (index >= wanted.end) break;
    Unit* const dense = part_at<Unit>(copy.dense, index);
    Unit* const strided = part_at<Unit>(copy.strided.data, copy.strided.locate(index).offset);
    items[i] = *(copy.to_dense ? strided : dense);
    targets[i] = copy.to_dense ? dense : strided;
  }
#pragma unroll
  for (int i = 0; i < thread_items; ++i) {
    if (targets[i] != nullptr) *targets[i] = items[i];
  }
}

std::optional<tiled_copy> tiles_of(const strided_copy& copy, int parts) {
  const sequence& items = copy.strided;
  const int last = items.rank - 1;
  if (last == 0 || copy.offsets || copy.live.data != nullptr) return std::nullopt;
  tiled_copy call{};
  call.copy = copy;
  call.columns = items.shape[last].value;
  int across = last - 1;
  for (std::int64_t axis = across, pitch = call.columns; axis >= 0;
       pitch *= items.shape[axis--].value) {
    if (axis != across && std::abs(items.strides[axis]) >= std::abs(items.strides[across]))
      continue;
    across = static_cast<int>(axis);
    call.row_pitch = pitch;
  }
  call.rows = items.shape[across].value;
  if (call.rows * call.columns < tile_items / 2) return std::nullopt;

  // The shorter axis gets up to half of the tile's bits.
  const auto short_bits =
      smaller(static_cast<int>(std::bit_width<std::uint64_t>(smaller(call.rows, call.columns) - 1)),
              tile_bits / 2);
  const int row_bits = call.rows <= call.columns ? short_bits : tile_bits - short_bits;
  call.rows_between = divisor(call.row_pitch / call.columns);
  call.row_tiles = divisor(divide_up(call.rows, std::int64_t{1} << row_bits));
  call.column_tiles = divisor(divide_up<std::int64_t>(call.columns, tile_items >> row_bits));
  const auto walk_of = [&](std::int64_t row_stride, std::int64_t column_stride) {
    tile_walk walk{row_bits,
                   std::abs(column_stride) <= std::abs(row_stride),
                   row_stride * parts,
                   column_stride * parts,
                   {}};
    for (int i = 0; i < thread_items; ++i) walk.steps[i] = walk[i * threads];
    return walk;
  };
  call.from = walk_of(items.strides[across], items.strides[last]);
  call.to = walk_of(call.row_pitch, 1);
  if (!copy.to_dense) std::swap(call.from, call.to);
  return call;
}

template <class Unit>
void copy_units(const context& ctx, const strided_copy& copy) {
  const std::int64_t count = copy.strided.count;
  launch_shape shape{.blocks = static_cast<int>(divide_up<std::int64_t>(count, tile_items)),
                     .threads = threads,
                     .dependent = true,
                     .blocks_y = copy.item_bytes / static_cast<int>(sizeof(Unit))};
  const std::optional<tiled_copy> call = tiles_of(copy, shape.blocks_y);
  if (!call) return launch("sort", item_copy_kernel<Unit>, shape, ctx.stream(), copy);
  shape.blocks = static_cast<int>(count / (call->rows * call->columns) * call->row_tiles.value *
                                  call->column_tiles.value);
  launch("sort", tile_copy_kernel<Unit>, shape, ctx.stream(), *call);
}

}  // namespace

void run_copy(const context& ctx, const strided_copy& copy) {
  if (copy.strided.count == 0) return;
  const device_scope scope(ctx.device());
  const std::uintptr_t sizes =
      reinterpret_cast<std::uintptr_t>(copy.strided.data) | copy.item_bytes;
  if (sizes % 4 == 0)
    return (sizes % 8 == 0 ? copy_units<std::uint64_t> : copy_units<std::uint32_t>)(ctx, copy);
  (sizes % 2 == 0 ? copy_units<std::uint16_t> : copy_units<std::uint8_t>)(ctx, copy);
}

}  // namespace warpwright::detail::sort::gpu
