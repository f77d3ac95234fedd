#pragma once

#include <cstdint>

#include "sort/cuda/passes.cuh"

namespace warpwright::detail::gpu {

inline constexpr int finish_threads = 256;

/// A block's view of one tile of keys that are in order of their top bits, with enough more on each
/// side to hold the runs of equal tops that reach into it.
class run_window {
 public:
  static constexpr int items = 8;
  static constexpr int length = finish_threads * items;
  /// The longest run that is sorted. One word has a bit for each of its keys.
  static constexpr int margin = warp_width;

  struct storage {
    std::uint64_t codes[length + (2 * margin)];
    /// A bit for each code, set where a run starts.
    unsigned heads[(length / warp_width) + 2];
  };

  __device__ run_window(storage& memory, std::int64_t first, std::int64_t count)
      : codes_(memory.codes + margin),
        heads_(memory.heads),
        begin_(first == 0 ? 0 : -margin),
        end_(static_cast<int>(smaller<std::int64_t>(count - first, length + margin))) {}

  /// Of this thread's item `i` in the tile. The first two warps have one more, in a margin.
  __device__ static int place_of(int i) {
    const auto thread = static_cast<int>(threadIdx.x);
    if (i < items) return thread + (i * finish_threads);
    return thread + (thread < margin ? -margin : length - margin);
  }

  __device__ bool exists(int i) const {
    return (i < items || place_of(i) >= begin_) && place_of(i) < end_;
  }

  template <class CodeOf>
  __device__ __forceinline__ void fill(CodeOf code_of_item, std::uint64_t top_bits) const {
    __syncthreads();  // The last tile's window has been read.
#pragma unroll
    for (int i = 0; i <= items; ++i) {
      if (exists(i)) codes_[place_of(i)] = code_of_item(i);
    }
    __syncthreads();  // This one's codes are complete,
#pragma unroll
    for (int i = 0; i <= items; ++i) {
      const int place = place_of(i);
      const bool continues =
          place > begin_ && place < end_ && ((codes_[place - 1] ^ codes_[place]) & top_bits) == 0;
      const unsigned starts = ~__ballot_sync(all_lanes, continues ? 1 : 0);
      if (place < length + margin && threadIdx.x % warp_width == 0)
        heads_[(place + margin) / warp_width] = starts;
    }
    __syncthreads();  // and so are its heads.
  }

  /// Where item `i` belongs in its run. One in a longer run stays, and must already be in order.
  __device__ int sorted_place(int i, unsigned* unfinished) const {
    const int place = place_of(i);
    const unsigned* words = heads_ + (static_cast<unsigned>(place) / warp_width);
    const unsigned next = (threadIdx.x % warp_width) + 1;
    const int before = __clz(static_cast<int>(__funnelshift_rc(words[0], words[1], next)));
    const int after = __clz(static_cast<int>(__brev(__funnelshift_rc(words[1], words[2], next))));
    const std::uint64_t code = codes_[place];
    if (before + after >= margin) {
      if (before > 0 && codes_[place - 1] > code) *unfinished = 1;
      return place;
    }
    int moved = place;
#pragma unroll 1
    for (int gap = 1; gap <= larger(before, after); ++gap) {
      if (gap <= before && codes_[place - gap] > code) --moved;
      if (gap <= after && codes_[place + gap] < code) ++moved;
    }
    return moved;
  }

  __device__ __forceinline__ void move(const column_move& values, std::int64_t first,
                                       const int (&targets)[items]) const {
    with_unit(values.unit, [&]<class Unit>(Unit) {
      const int parts = values.item_bytes / static_cast<int>(sizeof(Unit));
#pragma unroll 1
      for (int part = 0; part < parts; ++part) {
        const std::int64_t start = (first * parts) + part;
        Unit loaded[items];
#pragma unroll
        for (int i = 0; i < items; ++i)
          loaded[i] =
              exists(i) ? static_cast<const Unit*>(values.from)[start + (place_of(i) * parts)] : 0;
#pragma unroll
        for (int i = 0; i < items; ++i) {
          if (exists(i)) static_cast<Unit*>(values.to)[start + (targets[i] * parts)] = loaded[i];
        }
      }
    });
  }

 private:
  std::uint64_t* codes_;
  unsigned* heads_;
  int begin_;
  int end_;
};

/// One array of 64-bit keys is in order of its top bits. Each key finds its place in its run of
/// equal tops by looking at the others, which is quick because few have any.
template <bool Stable>
__global__ void __launch_bounds__(finish_threads, Stable ? 4 : 5)
    finish_kernel(const __grid_constant__ pass_arguments<std::uint64_t> call) {
  constexpr int items = run_window::items;
  __shared__ run_window::storage memory;
  join_chain();
  const pass_step step = call.plan->finish;
  if (!step.runs) return;
  const column_move keys = call.keys.for_step(step);
  const column_move values = call.values.for_step(step);
  const std::int64_t count = call.segments.live.of(call.segments.row_length);
  const std::uint64_t top_bits = ~std::uint64_t{0} << call.plan->finish_shift;

  for (std::int64_t first = std::int64_t{blockIdx.x} * run_window::length; first < count;
       first += std::int64_t{gridDim.x} * run_window::length) {
    const run_window window(memory, first, count);
    std::uint64_t own[items + 1];
#pragma unroll
    for (int i = 0; i <= items; ++i)
      own[i] = window.exists(i)
                   ? static_cast<const std::uint64_t*>(keys.from)[first + run_window::place_of(i)]
                   : 0;
    window.fill([&](int i) { return code_of<Stable>(call.order, own[i]); }, top_bits);

    int targets[items];
#pragma unroll
    for (int i = 0; i < items; ++i) {
      targets[i] = window.exists(i) ? window.sorted_place(i, &call.plan->unfinished) : 0;
      __syncwarp();  // The lanes store together.
      if (window.exists(i)) static_cast<std::uint64_t*>(keys.to)[first + targets[i]] = own[i];
    }
    if (Stable && values.to != nullptr) window.move(values, first, targets);
  }
}

}  // namespace warpwright::detail::gpu
