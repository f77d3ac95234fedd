#pragma once

#include <cstdint>

#include "exact/extraction.hpp"
#include "exact/terms.hpp"
#include "reduce/whole/cuda/block_state.cuh"

namespace warpwright::detail::reduce::gpu {

/// `Count` levels of `Bits` each in registers, the first one coarsest and the last with unit 2^low.
template <int Count, int Bits>
class level_stack {
 public:
  static constexpr int bits = Count * Bits;

  __device__ static bool exists_at(int low) { return exact::levels_exist(low, unit_of(0, low)); }

  __device__ void open(int low) {
#pragma unroll
    for (int i = 0; i < Count; ++i) levels_[i] = exact::level_anchor(unit_of(i, low));
  }

  /// For a term that lies within levels `First` to `Last`.
  template <int First = 0, int Last = Count - 1>
  __device__ void add(double term) {
#pragma unroll
    for (int i = First; i < Last; ++i) {
      const double before = levels_[i];
      levels_[i] += term;
      term -= levels_[i] - before;
    }
    levels_[Last] += term;
  }

  /// Moves the levels' contents to integer totals, which have room for 2^11 calls between flushes.
  __device__ void close(int low) {
#pragma unroll
    for (int i = 0; i < Count; ++i) totals_[i] += exact::level_total(levels_[i], unit_of(i, low));
  }

  __device__ void flush(int low, const column_sink& sink) {
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      exact::add_signed(sink, totals_[i], unit_of(i, low));
      totals_[i] = 0;
    }
  }

 private:
  __device__ static int unit_of(int level, int low) { return low + ((Count - 1 - level) * Bits); }

  double levels_[Count] = {};
  std::int64_t totals_[Count] = {};
};

}  // namespace warpwright::detail::reduce::gpu
