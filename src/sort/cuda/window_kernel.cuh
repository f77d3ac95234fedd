#pragma once

#include <cstdint>

#include <warpwright/detail/sort/count_scan.cuh>

#include "sort/cuda/lists.cuh"
#include "sort/cuda/passes.cuh"

namespace warpwright::detail::sort::gpu {

inline constexpr int window_threads = 512;

/// A block's sort of a window, in place. The range of the window's codes is cut into as many
/// buckets as a window can have keys, so one counting sort by bucket leaves few keys in each
/// bucket. Each key then finds its rank by comparing itself with its neighbours. Ties go by
/// original position, so the order of atomics does not matter.
template <class Word, bool Stable>
class window_sorter {
  static constexpr int threads = window_threads;
  static constexpr int items = longest_medium / threads;
  static constexpr int bucket_bits = log2_up(longest_medium);
  /// Detects a count of 32 or more in either half of a word. Comparing with that many neighbours is
  /// slower than a radix sort.
  static constexpr unsigned crowd_bits = 0xffe0ffe0;
  /// A key compares itself with this many neighbours on each side before it checks whether its
  /// bucket extends further, which is rare.
  static constexpr int reach = 4;
  using counter_run = aligned_run<unsigned, items / 2>;

 public:
  struct storage {
    /// Two buckets' counters to a word; later, the original position of the key at each rank.
    alignas(counter_run) unsigned counters[longest_medium / 2];
    count_scan_storage<threads> scan;
  };

  /// In a stable sort, shared memory starts with the codes' original positions. The codes follow,
  /// with a margin on each side, and their space is later reused to stage columns.
  static constexpr std::size_t place_bytes = Stable ? longest_medium * sizeof(std::uint16_t) : 0;
  static std::size_t shared_bytes(std::size_t value_unit) {
    return place_bytes + ((longest_medium + (2 * reach)) * larger(sizeof(Word), value_unit));
  }

  __device__ window_sorter(const pass_arguments<Word>& call, storage& memory, const key_span& span)
      : call_(call),
        memory_(memory),
        keys_(static_cast<Word*>(call.keys.at(ping_pong::output)) + span.begin),
        begin_(span.begin),
        count_(static_cast<int>(span.length)) {}

  /// False, with nothing written, if a bucket is crowded.
  __device__ __forceinline__ bool sort() {
    if (!line_up()) return false;
    const key_order<Word>& order = call_.order;
    const bool decodes = !Stable || (!order.merges_keys() && order.range() == ~Word{0});
    auto* sources = reinterpret_cast<std::uint16_t*>(memory_.counters);
#pragma unroll 2
    for (auto slot = static_cast<int>(threadIdx.x); slot < count_; slot += threads) {
      const Word code = codes()[slot];
      const int rank = rank_of(slot, code);
      if (decodes && call_.keys_wanted) keys_[rank] = order.decode(code + base_);
      if constexpr (Stable) sources[rank] = places()[slot];
    }
    if constexpr (Stable) {
      const column_mover<threads> mover{begin_, count_, dynamic_shared() + place_bytes};
#pragma unroll 1
      for (int column = decodes || !call_.keys_wanted ? 1 : 0; column < 2; ++column) {
        __syncthreads();  // The sources are complete, and the stage is free.
        mover.move(
            (column == 0 ? call_.keys : call_.values).between(ping_pong::output, ping_pong::output),
            0, [&](int rank) { return item_route{sources[rank], begin_ + rank}; });
      }
    }
    return true;
  }

 private:
  __device__ static std::uint16_t* places() {
    return reinterpret_cast<std::uint16_t*>(dynamic_shared());
  }
  __device__ static Word* codes() {
    return reinterpret_cast<Word*>(dynamic_shared() + place_bytes) + reach;
  }
  __device__ counter_run& own_counters() const {
    return reinterpret_cast<counter_run*>(memory_.counters)[threadIdx.x];
  }

  /// Puts the codes, less `base_`, in order of their buckets.
  __device__ __forceinline__ bool line_up() {
    const auto thread = static_cast<int>(threadIdx.x);
    const int rounds = divide_up<unsigned>(count_, threads);
    const int valid = items_from(thread, threads, count_);
    const Word first = keys_[0];
    const Word last = keys_[count_ - 1];
    Word own[items];
    load_codes<Stable>(call_.order, keys_, sizeof(Word), thread, threads, rounds, valid, own);
    const Word top_bits = ~Word{0} << call_.first_shift();
    base_ = code_of<Stable>(call_.order, first) & top_bits;
    const Word range = (code_of<Stable>(call_.order, last) | ~top_bits) - base_;
    shift_ = 64 - __clzll(static_cast<long long>(range)) - bucket_bits;

    // Calls `visit(i, count)` with the count that each key finds in its bucket, and adds one to it.
    const auto count_each = [&](auto visit) {
      for_each_round<items>(rounds, [&](int i) {
        if (i >= valid) return;
        const auto bucket = static_cast<unsigned>((own[i] - base_) >> shift_);
        const unsigned half = 16 * (bucket % 2);
        visit(i, atomicAdd(memory_.counters + (bucket / 2), 1U << half) >> half & 0xffff);
      });
    };
    own_counters() = {};
    if (thread < reach) {
      codes()[-1 - thread] = 0;
      codes()[count_ + thread] = ~Word{0};
    }
    __syncthreads();  // The counters are zero.
    count_each([](int, unsigned) {});
    __syncthreads();                                                   // They hold the counts,
    if (__syncthreads_or(scan_counters() ? 1 : 0) != 0) return false;  // and now the starts.
    count_each([&](int i, unsigned slot) {
      codes()[slot] = own[i] - base_;
      if constexpr (Stable) places()[slot] = thread + (i * threads);
    });
    __syncthreads();  // The line is complete.
    return true;
  }

  /// True if one of this thread's buckets is crowded.
  __device__ bool scan_counters() const {
    counter_run own = own_counters();
    unsigned sums = 0;
    unsigned any = 0;
#pragma unroll
    for (const unsigned pair : own.items) {
      sums += pair;
      any |= pair;
    }
    unsigned start = scan_counts((sums & 0xffff) + (sums >> 16), memory_.scan).earlier;
#pragma unroll
    for (unsigned& pair : own.items) {
      const unsigned both = (pair & 0xffff) + (pair >> 16);
      pair = (start * 0x10001) + (pair << 16);
      start += both;
    }
    own_counters() = own;
    return (any & crowd_bits) != 0;
  }

  /// Keys of other buckets are on the right side already, so comparing with them does no harm.
  __device__ int rank_of(int slot, Word code) const {
    Word left[reach];
    Word right[reach];
    int rank = slot;
    bool tied = false;
#pragma unroll
    for (int i = 0; i < reach; ++i) {
      left[i] = codes()[slot - 1 - i];
      right[i] = codes()[slot + 1 + i];
      if (left[i] > code) --rank;
      if (right[i] < code) ++rank;
      tied |= left[i] == code || right[i] == code;
    }
    if (Stable && tied) {
#pragma unroll
      for (int i = 0; i < reach; ++i) {
        if (left[i] == code && slot > i && comes_later(slot - 1 - i, slot)) --rank;
        if (right[i] == code && slot + 1 + i < count_ && comes_later(slot, slot + 1 + i)) ++rank;
      }
    }
    const auto shares_bucket = [&](Word other) { return (other ^ code) < Word{1} << shift_; };
    if (!shares_bucket(left[reach - 1]) && !shares_bucket(right[reach - 1])) return rank;

#pragma unroll 1
    for (int at = slot - reach - 1; at >= 0 && shares_bucket(codes()[at]); --at) {
      if (codes()[at] > code || (codes()[at] == code && comes_later(at, slot))) --rank;
    }
#pragma unroll 1
    for (int at = slot + reach + 1; at < count_ && shares_bucket(codes()[at]); ++at) {
      if (codes()[at] < code || (codes()[at] == code && comes_later(slot, at))) ++rank;
    }
    return rank;
  }

  /// Whether the key in slot `first` came after the key in slot `second` in the input. The two
  /// slots hold equal codes, and `first` is the lower slot.
  __device__ static bool comes_later(int first, int second) {
    return Stable && places()[first] > places()[second];
  }

  const pass_arguments<Word>& call_;
  storage& memory_;
  Word* keys_;
  std::int64_t begin_;
  int count_;
  Word base_ = 0;
  int shift_ = 0;
};

/// Sorts the windows, and lists the crowded ones for the medium kernel.
template <class Word, bool Stable>
__global__ void __launch_bounds__(window_threads, sizeof(Word) == 4 ? 3 : 2)
    window_kernel(const __grid_constant__ pass_arguments<Word> call) {
  __shared__ typename window_sorter<Word, Stable>::storage memory;
  wait_for_prior_grid();
  if (call.split_digit() == 0) return;
  const auto windows = static_cast<unsigned>(
      divide_up<std::int64_t>(call.segments.live.of(call.segments.row_length), window_step));
  const auto span_at = [&](unsigned index) {
    const window_bounds bounds = index < windows ? call.windows[index] : window_bounds{};
    return key_span{bounds.begin, bounds.end - bounds.begin};
  };
  const auto prefetch = [](const pass_column& column, const key_span& span) {
    const auto byte = static_cast<int>(threadIdx.x) * line_bytes;
    if (byte < span.length * column.item_bytes)
      prefetch_to_l2(static_cast<std::byte*>(column.at(ping_pong::output)) +
                     (span.begin * column.item_bytes) + byte);
  };

#pragma unroll 1
  for (unsigned index = blockIdx.x; index < windows; index += gridDim.x) {
    const key_span span = span_at(index);
    prefetch(call.keys, span_at(index + gridDim.x));
    if (span.length <= 0) continue;
    if constexpr (Stable) prefetch(call.values, span);
    if (!window_sorter<Word, Stable>(call, memory, span).sort() && threadIdx.x == 0)
      list_medium(call.segments, 1, span);
    __syncthreads();  // This window has left shared memory.
  }
}

}  // namespace warpwright::detail::sort::gpu
