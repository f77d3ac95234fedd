// Copies between an array of any strides and a dense one, through tiles in shared memory. A tile
// has the dense array's last axis and the strided array's closest, so both sides coalesce.

#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/staging.cuh>

#include "sort/job.hpp"

namespace warpwright::detail::sort::gpu {
namespace {

constexpr int threads = 256;
constexpr int tile_bits = 11;
constexpr int thread_items = (1 << tile_bits) / threads;

/// One side of a tile.
struct tile_axis {
  std::int64_t extent = 1;
  std::int64_t stride = 0;
  std::int64_t dense_stride = 0;
  int bits = 0;
  divisor tiles = {};
};

struct tiled_copy {
  strided_copy copy;
  tile_axis last;
  tile_axis across = {};
  /// The dense array's rows, of the last axis, in each step of `across`.
  divisor rows_between = {};
  /// The two axes are too short to fill a tile, so `last` stands for the whole array.
  bool is_flat = false;
};

/// `blockIdx.y` is the part of each item.
template <class Unit>
__global__ void __launch_bounds__(threads, 4) copy_kernel(const __grid_constant__ tiled_copy call) {
  // One item of padding for each row, or for each 32, spreads both directions over the banks.
  __shared__ Unit stage[(1 << tile_bits) / warp_width * (warp_width + 1)];
  const auto& [copy, last, across, rows_between, is_flat] = call;
  const std::int64_t strip = across.tiles.quotient(blockIdx.x);
  const std::int64_t plane = last.tiles.quotient(strip);
  const std::int64_t outer = rows_between.quotient(plane);
  const std::int64_t row = (blockIdx.x - (strip * across.tiles.value)) << across.bits;
  const std::int64_t column = (strip - (plane * last.tiles.value)) << last.bits;
  const std::int64_t first = (((outer * across.extent) + row) * across.dense_stride) +
                             ((plane - (outer * rows_between.value)) * last.extent) + column;
  const std::int64_t offset = copy.strided.locate(first).offset;
  const auto rows = static_cast<int>(smaller<std::int64_t>(across.extent - row, 1 << tile_bits));
  const auto columns =
      static_cast<int>(smaller<std::int64_t>(last.extent - column, 1 << tile_bits));
  wait_for_prior_grid();
  const row_range wanted = copy.items();

  // Calls `visit(i, staged, placed)` on this thread's items of one array.
  const auto for_each = [&](bool is_dense, auto visit) {
    Unit* data = static_cast<Unit*>(is_dense ? copy.dense : const_cast<void*>(copy.strided.data));
    const int bits = is_dense ? last.bits : across.bits;
#pragma unroll
    for (int i = 0; i < thread_items; ++i) {
      const int index = static_cast<int>(threadIdx.x) + (i * threads);
      const int fast = index & ((1 << bits) - 1);
      const int own_row = is_dense ? index >> bits : fast;
      const int own_column = is_dense ? fast : index >> bits;
      std::int64_t place = first + (own_row * across.dense_stride) + own_column;
      if (own_row >= rows || own_column >= columns || place < wanted.begin || place >= wanted.end)
        continue;
      if (!is_dense)
        place = is_flat ? copy.strided.locate(place).offset
                        : offset + (own_row * across.stride) + (own_column * last.stride);
      const int slot = (own_row << last.bits) + own_column;
      visit(i, stage + slot + (slot >> larger(last.bits, 5)),
            data + (place * gridDim.y) + blockIdx.y);
    }
  };
  const auto load = [&](bool is_dense) {
    if constexpr (sizeof(Unit) >= 4) {
      for_each(is_dense, [](int, Unit* staged, const Unit* placed) { stage_item(staged, placed); });
    } else {
      // `cp.async` moves nothing narrower than a word, so the loads wait together in registers.
      unsigned items[thread_items];
      Unit* slots[thread_items] = {};
      for_each(is_dense, [&](int i, Unit* staged, const Unit* placed) {
        items[i] = *placed;
        slots[i] = staged;
      });
#pragma unroll
      for (int i = 0; i < thread_items; ++i) {
        if (slots[i] != nullptr) *slots[i] = items[i];
      }
    }
  };
  const auto store = [](int, const Unit* staged, Unit* placed) { *placed = *staged; };
  copy.to_dense ? load(false) : load(true);
  finish_staging<threads>();
  copy.to_dense ? for_each(true, store) : for_each(false, store);
}

tiled_copy tiles_of(const strided_copy& copy) {
  const sequence& items = copy.strided;
  const int last = items.rank - 1;
  tiled_copy call{.copy = copy, .last = {items.shape[last].value, items.strides[last], 1}};
  call.across.dense_stride = call.last.extent;
  for (std::int64_t axis = last - 1, dense = call.last.extent; axis >= 0; --axis) {
    if (axis == last - 1 || std::abs(items.strides[axis]) < std::abs(call.across.stride))
      call.across = {items.shape[axis].value, items.strides[axis], dense};
    dense *= items.shape[axis].value;
  }
  if (call.last.extent * call.across.extent < 1 << (tile_bits - 1)) {
    call.last.extent = items.count;
    call.across = {.dense_stride = items.count};
    call.is_flat = true;
  }
  // The shorter axis gets up to half of the tile's bits.
  const auto bits_for = [](const tile_axis& axis) {
    return smaller(static_cast<int>(std::bit_width<std::uint64_t>(axis.extent - 1)), tile_bits / 2);
  };
  call.across.bits = call.across.extent <= call.last.extent ? bits_for(call.across)
                                                            : tile_bits - bits_for(call.last);
  call.last.bits = tile_bits - call.across.bits;
  for (tile_axis* axis : {&call.last, &call.across})
    axis->tiles = divisor(divide_up(axis->extent, std::int64_t{1} << axis->bits));
  call.rows_between = divisor(call.across.dense_stride / call.last.extent);
  return call;
}

}  // namespace

void run_copy(const context& ctx, const strided_copy& copy) {
  if (copy.strided.count == 0) return;
  const device_scope scope(ctx.device());
  const tiled_copy call = tiles_of(copy);
  const std::int64_t planes = copy.strided.count / (call.last.extent * call.across.extent);
  const auto start = [&]<class Unit>(Unit) {
    launch("sort", copy_kernel<Unit>,
           {.blocks = static_cast<int>(planes * call.last.tiles.value * call.across.tiles.value),
            .threads = threads,
            .dependent = true,
            .blocks_y = copy.item_bytes / static_cast<int>(sizeof(Unit))},
           ctx.stream(), call);
  };
  const std::uintptr_t sizes =
      reinterpret_cast<std::uintptr_t>(copy.strided.data) | copy.item_bytes;
  if (sizes % 4 == 0) return sizes % 8 == 0 ? start(std::uint64_t{}) : start(std::uint32_t{});
  sizes % 2 == 0 ? start(std::uint16_t{}) : start(std::uint8_t{});
}

}  // namespace warpwright::detail::sort::gpu
