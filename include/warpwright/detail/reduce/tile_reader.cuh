#pragma once

#include <cstdint>

#include <warpwright/detail/reduce/lane_tile.cuh>

namespace warpwright::detail::reduce {

/// Distributes a source's tiles among the warps of a one-dimensional grid. With `Ordered`, each
/// warp gets consecutive tiles, so that warp order is item order. Otherwise the warps take tiles in
/// turn.
template <class Item, bool Ordered>
class tile_reader {
 public:
  using tile_type = lane_tile<Item>;

  WARPWRIGHT_HOST_DEVICE static std::int64_t tile_count(const item_source<Item>& source) {
    return divide_up<std::int64_t>(source.end, tile_type::warp_items);
  }

  /// Starts the first load, which the caller's own set-up then overlaps.
  __device__ explicit tile_reader(const item_source<Item>& source)
      : source_(source), end_(tile_count(source)) {
    const unsigned warps = gridDim.x * (blockDim.x / warp_width);
    const unsigned warp = (blockIdx.x * (blockDim.x / warp_width)) + (threadIdx.x / warp_width);
    if constexpr (Ordered) {
      const auto share = divide_up<std::int64_t>(end_, warps);
      index_ = share * warp;
      end_ = smaller(end_, index_ + share);
      step_ = 1;
    } else {
      index_ = warp;
      step_ = warps;
    }
    if (index_ < end_) tile_.load(source_, index_);
  }

  /// Calls `visit(tile, tile_index)` on each of this warp's tiles, with the whole warp. Other warps
  /// keep memory busy meanwhile; loading ahead would cost registers and gain nothing.
  template <class Visit>
  __device__ void for_each(Visit visit) {
    while (index_ < end_) {
      visit(tile_, index_);
      index_ += step_;
      if (index_ < end_) tile_.load(source_, index_);
    }
  }

 private:
  const item_source<Item>& source_;
  std::int64_t end_;
  std::int64_t index_;
  unsigned step_;
  tile_type tile_;
};

}  // namespace warpwright::detail::reduce
