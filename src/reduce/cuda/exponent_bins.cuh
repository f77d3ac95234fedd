#pragma once

#include <cstdint>

#include "core/exact/levels.hpp"
#include "core/exact/terms.hpp"
#include "reduce/cuda/block_state.cuh"

namespace warpwright::detail::gpu {

/// Sums finite f32 of any mix of sizes at a fixed cost: a thread has 16 levels in shared memory,
/// and the top four bits of an item's exponent choose the one that holds it exactly.
class exponent_bins {
  static constexpr int bins = 16;
  static constexpr int exponents_per_bin = 16;
  /// An item spans 24 + 15 bits of its level.
  static constexpr int capacity = 1 << 12;
  static_assert(level_bits(capacity) == 24 + exponents_per_bin - 1);

 public:
  static constexpr int bytes_per_thread = bins * sizeof(double);

  /// The memory is left alone until the first `make_room`.
  __device__ explicit exponent_bins(std::byte* shared)
      : levels_(reinterpret_cast<double*>(shared) + (threadIdx.x / warp_width * bins * warp_width) +
                lane_index()) {}

  /// Comes before `count` calls of `add`.
  __device__ void make_room(int count, const column_sink& sink) {
    if (used_ + count > capacity) flush(sink);
    if (used_ == 0) {
#pragma unroll
      for (int bin = 0; bin < bins; ++bin) level(bin) = level_anchor(unit_of(bin));
    }
    used_ += count;
  }

  __device__ void add(float item) { level(__float_as_uint(item) >> 27 & (bins - 1)) += item; }

  __device__ void flush(const column_sink& sink) {
    if (used_ == 0) return;
    used_ = 0;
#pragma unroll 1
    for (int bin = 0; bin < bins; ++bin) {
      add_signed(sink, level_total(level(bin), unit_of(bin)), unit_of(bin));
    }
  }

 private:
  /// The last bit of an f32 whose exponent field is the bin's least.
  __device__ static constexpr int unit_of(int bin) {
    return (bin * exponents_per_bin) + format_of<float>().min_exponent() - 1;
  }

  __device__ double& level(unsigned bin) { return levels_[bin * warp_width]; }

  double* levels_;
  int used_ = 0;
};

}  // namespace warpwright::detail::gpu
