#pragma once

#include <cstddef>

#include "exact/extraction.hpp"
#include "exact/terms.hpp"
#include "reduce/whole/cuda/block_state.cuh"

namespace warpwright::detail::reduce::gpu {

/// Sums finite f32 of any mix of sizes at a fixed cost, in a thread's own bins in shared memory.
class exponent_bins : exact::f32_bins {
 public:
  static constexpr int bytes_per_thread = count * sizeof(double);

  /// The memory is left alone until the first `make_room`.
  __device__ explicit exponent_bins(std::byte* shared)
      : levels_(reinterpret_cast<double*>(shared) +
                (threadIdx.x / warp_width * count * warp_width) + lane_index()) {}

  /// Comes before `items` calls of `add`. The whole warp calls this, and `flush`.
  __device__ void make_room(int items, const column_sink& sink) {
    if (used_ + items > capacity) flush(sink);
    if (used_ == 0) {
#pragma unroll
      for (int bin = 0; bin < count; ++bin) level(bin) = exact::level_anchor(unit_of(bin));
    }
    used_ += items;
  }

  __device__ void add(float item) { level(__float_as_uint(item) >> shift & (count - 1)) += item; }

  __device__ void flush(const column_sink& sink) {
    if (used_ == 0) return;
    used_ = 0;
    unsigned filled = 0;
#pragma unroll
    for (int bin = 0; bin < count; ++bin)
      filled |= level(bin) != exact::level_anchor(unit_of(bin)) ? 1U << bin : 0;
    for (filled = __reduce_or_sync(all_lanes, filled); filled != 0; filled &= filled - 1) {
      const int bin = __ffs(static_cast<int>(filled)) - 1;
      exact::add_signed(sink, exact::level_total(level(bin), unit_of(bin)), unit_of(bin));
    }
  }

 private:
  __device__ double& level(unsigned bin) { return levels_[bin * warp_width]; }

  double* levels_;
  int used_ = 0;
};

}  // namespace warpwright::detail::reduce::gpu
