#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>

#include "gemm/cuda/split.cuh"
#include "gemm/cuda/strided/plan.hpp"

namespace warpwright::detail::gemm::gpu {

/// More than any stage or any block's slabs have.
inline constexpr int far_k = 1 << 30;

/// A `box_layout`, with the steps from a thread's first run to each of its others.
struct box_feed : box_layout {
  struct step {
    box_place place;
    int staged;
    std::int64_t source;
  };

  static constexpr int max_runs = 4;
  /// The items of k from one unit to the next.
  int unit_depth;
  step steps[max_runs] = {};

  box_feed(const box_layout& layout, const gemm_job& job, const strided_shape& shape)
      : box_layout(layout),
        unit_depth(shape.units_are_slabs ? static_cast<int>(job.order.slab_depth) : 0) {
    for (int i = 1; i < max_runs; ++i)
      steps[i] = step_to(i * strided_threads, size_of(job.a.type), job.how == method::bf16x6);
  }

  /// From run 0 to the run with this number. The parts of a split lie together for each 16 of k.
  __host__ __device__ step step_to(int number, std::size_t item_bytes, bool splits) const {
    const box_place place{unit_bits.of(number), line_bits.of(number),
                          k_bits.of(number) * run_items_of(item_bytes)};
    const int along =
        splits ? (place.k / 16 * 96) + (place.k % 16 * 2) : place.k * static_cast<int>(item_bytes);
    return {place, (place.unit * unit_pitch) + (place.line * line_pitch) + along,
            (place.unit * unit_stride) + (place.line * line_stride) + (place.k * k_stride)};
  }
};

/// A block's view of one operand.
struct operand_box {
  const box_feed& feed;
  /// The block's first item, and where its box lies in shared memory.
  const std::byte* first;
  std::byte* staged;
  /// The lines inside the operand. Those past its end repeat the last, and their sums are dropped.
  int lines;

  __device__ const std::byte* staged_line(int unit, int line) const {
    return staged + (unit * feed.unit_pitch) + (smaller(line, lines - 1) * feed.line_pitch);
  }

  __device__ const float* source_line(int unit, int line, std::int64_t k) const {
    return reinterpret_cast<const float*>(first + (unit * feed.unit_stride) +
                                          (smaller(line, lines - 1) * feed.line_stride) +
                                          (k * feed.k_stride));
  }
};

/// A thread's runs of one operand, on their way through its registers. Items past the end of k
/// become zeros, or -0 if `Negative`.
template <class Item, bool Splits, int Runs, bool Negative>
class run_loader {
 public:
  __device__ __forceinline__ run_loader(const operand_box& box, int units) : feed_(box.feed) {
    const auto thread = static_cast<int>(threadIdx.x);
    const box_feed::step own = feed_.step_to(thread, sizeof(Item), Splits);
    reach_ = ((feed_.k_bits.mask + 1) * run_items) + ((units - 1) * feed_.unit_depth);
    next_ = box.first + own.source;
    staged_ = box.staged + own.staged;
#pragma unroll
    for (int i = 0; i < Runs; ++i) {
      const box_place& step = feed_.steps[i].place;
      const int unit = own.place.unit + step.unit;
      const bool exists = thread + (i * strided_threads) < feed_.runs && unit < units &&
                          own.place.line + step.line < box.lines;
      starts_[i] = exists ? own.place.k + step.k + (unit * feed_.unit_depth) : far_k;
    }
  }

  /// Starts to load the next stage. `left` items of k remain from its start, and it has `depth`.
  __device__ __forceinline__ void load(int left, int depth) {
    const std::int64_t stride = feed_.k_stride;
    const auto for_each_run = [&](auto load_run) {
#pragma unroll
      for (int i = 0; i < Runs; ++i) {
        if (i > 0 && i * strided_threads >= feed_.runs) return;
        load_run(next_ + (i == 0 ? 0 : feed_.steps[i].source), words_[i], left - starts_[i]);
      }
    };
    const auto load_item = [](const std::byte* item) {
      return __ldg(reinterpret_cast<const bits*>(item));
    };
    if (left < reach_) {
      for_each_run([&](const std::byte* from, word(&run)[run_items], int count) {
#pragma unroll
        for (int j = 0; j < run_items; ++j, from += stride)
          run[j] = j < count ? load_item(from) : padding;
      });
    } else if (feed_.takes_vectors) {
      for_each_run([&](const std::byte* from, word(&run)[run_items], int count) {
        if (count > 0) load_vectors(from, run);
      });
    } else {
      for_each_run([&](const std::byte* from, word(&run)[run_items], int count) {
#pragma unroll
        for (int j = 0; j < run_items && count > 0; ++j, from += stride) run[j] = load_item(from);
      });
    }
    next_ += depth * stride;
  }

  /// Stores the stage that was loaded last. For a split, raises `peak` to its items' `peak_code`.
  __device__ __forceinline__ void store(std::uint32_t& peak) const {
#pragma unroll
    for (int i = 0; i < Runs; ++i) {
      if (starts_[i] == far_k) continue;
      auto* to = reinterpret_cast<uint4*>(staged_ + (i == 0 ? 0 : feed_.steps[i].staged));
      const auto& run = words_[i];
      if constexpr (Splits) {
        store_in_three(bit_cast<aligned_run<float, run_items>>(run).items, to, peak);
      } else if constexpr (sizeof(Item) == 2) {
        const auto pair = [&](int j) { return run[2 * j] + (run[(2 * j) + 1] << 16); };
        *to = {pair(0), pair(1), pair(2), pair(3)};
      } else {
        const auto vectors = bit_cast<two_vectors>(run);
        to[0] = vectors.first;
        to[1] = vectors.second;
      }
    }
  }

 private:
  static constexpr int run_items = run_items_of(sizeof(Item));
  using bits =
      std::conditional_t<sizeof(Item) == 8, unsigned long long, unsigned_of_size<sizeof(Item)>>;
  using word = std::conditional_t<sizeof(Item) == 2, std::uint32_t, bits>;
  static constexpr word padding = Negative ? word{1} << ((8 * sizeof(Item)) - 1) : 0;
  struct two_vectors {
    uint4 first;
    uint4 second;
  };

  /// Pairs of 16-bit items stay in the even words.
  __device__ static void load_vectors(const std::byte* from, word (&run)[run_items]) {
    const auto* vectors = reinterpret_cast<const uint4*>(from);
    two_vectors loaded{__ldg(vectors), {}};
    if constexpr (sizeof(Item) == 2) {
      loaded = {{loaded.first.x, 0, loaded.first.y, 0}, {loaded.first.z, 0, loaded.first.w, 0}};
    } else {
      loaded.second = __ldg(vectors + 1);
    }
    memcpy(run, &loaded, sizeof(run));
  }

  const box_feed& feed_;
  /// The items of k from a stage's start to the end of its last run.
  int reach_;
  const std::byte* next_;
  std::byte* staged_;
  /// Each run's first k, counted from the stage's; `far_k` if the run is outside the operand.
  int starts_[Runs];
  word words_[Runs][run_items];
};

}  // namespace warpwright::detail::gemm::gpu
