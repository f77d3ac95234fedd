#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/strided/plan.hpp"

namespace warpwright::detail::gemm::gpu {

/// A `box_layout`, with what the threads need in order to share out its runs.
struct box_feed : box_layout {
  short_divisor k_runs{runs[k_axis]};
  short_divisor line_runs{runs[line_axis]};
  int all_runs = run_count();
  int shift = lane_shift();
};

/// The items of k that each unit has from some place on, up to `most`.
struct unit_depths {
  /// For the first unit. Slabs have `step` fewer for each further unit.
  int left;
  int step;
  int most;

  __device__ int operator[](int unit) const { return smaller(left - (unit * step), most); }
};

/// A block's view of one operand.
template <class Item>
struct operand_box {
  const box_feed& feed;
  /// The block's first item.
  const std::byte* first;
  /// Those inside the operand.
  int units;
  int lines;

  /// Starts to copy the box whose first k is `k`. A run's first vector may start before the
  /// operand, but not before its allocation, and the last is cut short.
  __device__ __forceinline__ void fetch(std::byte* stage, std::int64_t k,
                                        const unit_depths& depths) const {
    const std::byte* origin = first + (k * feed.strides[k_axis]);
    const int span = static_cast<int>(sizeof(Item)) + ((units - 1) * feed.spans[unit_axis]) +
                     ((lines - 1) * feed.spans[line_axis]);
    const int own = static_cast<int>(threadIdx.x & ((1U << feed.shift) - 1)) * vector_bytes;
#pragma unroll 1
    for (int run = static_cast<int>(threadIdx.x >> feed.shift); run < feed.all_runs;
         run += strided_threads >> feed.shift) {
      int run_k = run;
      int line = feed.k_runs.take_from(run_k);
      const int unit = feed.line_runs.take_from(line);
      const int depth = depths[unit];
      if (unit >= units || line >= lines || run_k >= depth) continue;
      const int place = offset(unit, line, run_k);
      const int lead = place % vector_bytes;
      const std::byte* from = origin + (unit * feed.strides[unit_axis]) +
                              (line * feed.strides[line_axis]) + (run_k * feed.strides[k_axis]) +
                              (own - lead);
      std::byte* to = stage + place + (own - lead);
      const int step = vector_bytes << feed.shift;
#pragma unroll 1
      for (int left = span + ((depth - 1) * feed.spans[k_axis]) + lead - own; left > 0;
           left -= step, from += step, to += step)
        copy_async_part(to, from, smaller(left, vector_bytes));
    }
  }

  /// Where an item lies in a stage. Every stage's depth is a whole number of vectors.
  __device__ int offset(int unit, int line, int k) const {
    return static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % vector_bytes) +
           (unit * feed.pitches[unit_axis]) + (line * feed.pitches[line_axis]) +
           (k * feed.pitches[k_axis]);
  }

  /// Lines past the operand's end repeat its last, and their sums are dropped.
  __device__ const std::byte* staged_line(const std::byte* stage, int unit, int line) const {
    return stage + offset(unit, smaller(line, lines - 1), 0);
  }

  __device__ Item staged_item(const std::byte* line, int k) const {
    return *reinterpret_cast<const Item*>(line + (k * feed.pitches[k_axis]));
  }

  /// The same line in global memory, from item `k` on.
  __device__ const Item* source_line(int unit, int line, std::int64_t k) const {
    return reinterpret_cast<const Item*>(first + (unit * feed.strides[unit_axis]) +
                                         (smaller(line, lines - 1) * feed.strides[line_axis]) +
                                         (k * feed.strides[k_axis]));
  }
};

}  // namespace warpwright::detail::gemm::gpu
