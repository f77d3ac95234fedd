#pragma once

#include <cstdint>

#include "gemm/cuda/job.hpp"

namespace warpwright::detail::gemm::gpu {

/// One tile of one split-K part of one matrix.
struct tile_place {
  int batch;
  /// The output's matrix; see `gemm_job::k_parts`.
  int layer;
  int row;
  int column;
  std::int64_t first_k;
  std::int64_t depth;
};

/// Numbers a job's tiles so that tiles that run together cover a squarish part of C, and find each
/// other's operands in L2. The order goes down a band of rows first, then across, and back across
/// the next band. A small product's time is mostly the path to its first load, so the mapping takes
/// few instructions.
class tile_order {
 public:
  tile_order(const gemm_job& job, int tile_rows, int tile_columns)
      : k_(job.k),
        split_k_depth_(job.split_k_depth),
        rows_(tile_rows),
        columns_(tile_columns),
        down_(divide_up(job.output.m, tile_rows)),
        across_(divide_up(job.output.n, tile_columns)),
        count_(down_ * across_ * job.batches * job.k_parts),
        k_parts_(job.k_parts),
        per_layer_(down_ * across_),
        height_(divide_up(down_, divide_up(down_, divide_up(band_rows, tile_rows)))),
        last_height_(((down_ - 1) % height_.value) + 1),
        per_band_(height_.value * across_) {}

  __host__ __device__ int count() const { return count_; }

  __device__ tile_place operator[](int index) const {
    const int layer = per_layer_.take_from(index);
    const int band = per_band_.take_from(index);
    const int top = band * height_.value;
    const short_divisor full = height_;
    const short_divisor last = last_height_;
    const int step = (top + full.value <= down_ ? full : last).take_from(index);
    int k_part = layer;
    const int batch = k_parts_.take_from(k_part);
    const std::int64_t first_k = static_cast<unsigned>(k_part) * split_k_depth_;
    return {batch,
            layer,
            (top + index) * rows_,
            ((band & 1) == 0 ? step : across_ - 1 - step) * columns_,
            first_k,
            smaller(split_k_depth_, k_ - first_k)};
  }

 private:
  /// With Hopper's widest tiles, one wave of blocks covers about this many rows and columns of C.
  static constexpr int band_rows = 2048;

  /// Division of numbers under 2^31, by one multiplication and a shift.
  struct short_divisor {
    int value;
    int shift;
    unsigned multiplier;

    explicit short_divisor(int positive)
        : value(positive),
          shift(log2_up(positive)),
          multiplier(divide_up<std::uint64_t>(std::uint64_t{1} << (31 + shift), positive)) {}

    /// Gives the quotient, and leaves the remainder in `dividend`.
    __device__ int take_from(int& dividend) const {
      const auto quotient = static_cast<int>(__umulhi(2U * dividend, multiplier) >> shift);
      dividend -= quotient * value;
      return quotient;
    }
  };

  std::int64_t k_;
  std::int64_t split_k_depth_;
  int rows_;
  int columns_;
  int down_;
  int across_;
  int count_;
  short_divisor k_parts_;
  short_divisor per_layer_;
  short_divisor height_;
  short_divisor last_height_;
  short_divisor per_band_;
};

}  // namespace warpwright::detail::gemm::gpu
