#pragma once

#include <cstdint>

#include "gemm/cuda/job.hpp"
#include "gemm/cuda/short_divisor.hpp"

namespace warpwright::detail::gemm::gpu {

/// One tile of one piece of one matrix.
struct tile_place {
  int outer;
  int batch;
  /// In place of `batch`, for the output; see `gemm_job::pieces`.
  int layer;
  int row;
  /// Where the rows of the matrix, or of the group, end.
  int row_end;
  int column;
  std::int64_t first_k;
  std::int64_t depth;
};

/// The first item of a tile's matrix of A or B.
template <class Item>
__device__ const Item* matrix_at(const gemm_operand& source, const tile_place& tile) {
  return static_cast<const Item*>(source.data) + (tile.outer * source.outer_stride) +
         (tile.batch * source.batch_stride);
}

/// With Hopper's widest tiles, one wave of blocks covers about this many rows and columns of C.
inline constexpr int band_rows = 2048;
/// A few tiles all run at about one time. Then a low band is up to a tenth quicker.
inline constexpr int few_tiles = 256;
inline constexpr int low_band_rows = 512;

/// Numbers a job's tiles so that tiles that run together cover a squarish part of C, and find each
/// other's operands in L2. The order goes down a band of rows first, then across, and back across
/// the next band. A small product's time is mostly the path to its first load, so the mapping takes
/// few instructions.
class tile_order {
 public:
  tile_order(const gemm_job& job, int tile_rows, int tile_columns)
      : k_(job.k),
        piece_depth_(job.piece_depth),
        m_(job.output.m),
        rows_(tile_rows),
        columns_(tile_columns),
        down_(((job.output.m - 1) / tile_rows) + 1),
        across_(divide_up(job.output.n, tile_columns)),
        count_(down_ * across_ * job.outers * job.pieces *
               (job.groups.cuts == group_axis::rows ? 1 : job.batches)),
        pieces_(job.pieces),
        per_outer_(job.batches * job.pieces),
        per_layer_(down_ * across_),
        height_(divide_up(
            down_,
            divide_up(down_, divide_up(down_ * across_ > few_tiles ? band_rows : low_band_rows,
                                       tile_rows)))),
        last_height_(((down_ - 1) % height_.value) + 1),
        per_band_(height_.value * across_) {}

  __host__ __device__ int count() const { return count_; }
  __host__ __device__ int across() const { return across_; }

  __device__ tile_place operator[](int index) const {
    int layer = per_layer_.take_from(index);
    const int outer = per_outer_.take_from(layer);
    const int band = per_band_.take_from(index);
    const int top = band * height_.value;
    const short_divisor full = height_;
    const short_divisor last = last_height_;
    const int step = (top + full.value <= down_ ? full : last).take_from(index);
    int piece = layer;
    const int batch = pieces_.take_from(piece);
    const std::int64_t first_k = static_cast<unsigned>(piece) * piece_depth_;
    return {outer,   batch,
            layer,   (top + index) * rows_,
            m_,      ((band & 1) == 0 ? step : across_ - 1 - step) * columns_,
            first_k, smaller(piece_depth_, k_ - first_k)};
  }

 private:
  std::int64_t k_;
  std::int64_t piece_depth_;
  int m_;
  int rows_;
  int columns_;
  int down_;
  int across_;
  int count_;
  short_divisor pieces_;
  short_divisor per_outer_;
  short_divisor per_layer_;
  short_divisor height_;
  short_divisor last_height_;
  short_divisor per_band_;
};

/// A group's share of the axis that the offsets cut. Bad offsets are reported, and give an empty
/// range.
__device__ inline row_range group_range(const offset_table& offsets, int group) {
  const row_range given{offsets[group], offsets[group + 1]};
  return offsets.check(group, given.begin, given.end) ? given : row_range{0, 0};
}

/// For offsets that cut k: narrows a tile to its group's share. Returns false if that group is
/// another job's.
__device__ inline bool narrow_to_group(const gemm_job& job, tile_place& tile) {
  const row_range share = group_range(job.groups.offsets, tile.batch);
  tile.first_k = share.begin;
  tile.depth = smaller(share.end - share.begin, job.k);  // With an alpha of 0, k is 0.
  return tile.depth >= job.least_group_depth && tile.depth <= job.most_group_depth;
}

}  // namespace warpwright::detail::gemm::gpu
