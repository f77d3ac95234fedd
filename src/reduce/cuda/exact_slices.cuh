#pragma once

#include <cstdint>

#include "exact/estimate.hpp"
#include "exact/shared_state.hpp"
#include "reduce/cuda/stage.cuh"

// Sums slices in superaccumulators, item by item and whatever their dtype. It writes states, and it
// is the last resort for a result that no estimate could decide.

namespace warpwright::detail::reduce::gpu {

/// Shared memory has quick atomics for 32 bits only. The low half's old value shows the carry.
struct shared_addition {
  /// Returns what is left to add to the high half.
  __device__ static unsigned add_low(std::int64_t* word, std::int64_t term) {
    const auto low = static_cast<unsigned>(term);
    const unsigned carry = atomicAdd(reinterpret_cast<unsigned*>(word), low) > ~low ? 1 : 0;
    return static_cast<unsigned>(term >> 32) + carry;
  }
  __device__ static void add_high(std::int64_t* word, unsigned term) {
    atomicAdd(reinterpret_cast<unsigned*>(word) + 1, term);
  }
  __device__ static void add(std::int64_t* word, std::int64_t term) {
    if (term == 0) return;
    if (const unsigned high = add_low(word, term); high != 0) add_high(word, high);
  }

  /// Adds some finite floats to a sum's digits. No atomic on a low half waits for another.
  template <class Item, int Count>
  // NOLINTNEXTLINE(readability-non-const-parameter): it cannot see the atomics.
  __device__ static void add_together(std::int64_t* digits, int floor, const Item (&items)[Count]) {
    constexpr int touched = sizeof(Item) == 8 ? 3 : 2;
    std::int64_t* firsts[Count];
    unsigned highs[Count][touched];
#pragma unroll
    for (int i = 0; i < Count; ++i) {
      const exact::float_parts parts = exact::parts_of(items[i]);
      const auto position = static_cast<unsigned>(parts.exponent - floor);
      std::int64_t terms[3] = {};
      exact::digit_sink{terms, 0}.add(parts.negative, parts.significand,
                                      position % exact::digit_bits);
      firsts[i] = digits + (position / exact::digit_bits);
#pragma unroll
      for (int j = 0; j < touched; ++j) highs[i][j] = add_low(firsts[i] + j, terms[j]);
    }
#pragma unroll
    for (int i = 0; i < Count * touched; ++i)
      add_high(firsts[i / touched] + (i % touched), highs[i / touched][i % touched]);
  }
};

/// As many superaccumulators as fit in a warp's stage, up to one for each lane. Each starts with
/// its count of items. The whole warp calls every member function.
class exact_stage {
 public:
  __device__ exact_stage(const tile_job& job, int stage)
      : job_(job),
        shape_(exact::layout_for(
            job.slices.type,
            exact::moments_for(job.results.operation, job.slices.has(factors_role)))),
        words_(reinterpret_cast<std::int64_t*>(dynamic_shared() + stage)),
        stride_((1 + shape_.words()) | 1) {
    while ((warp_width >> lane_bits_) * stride_ * 8 > job.stage_bytes) ++lane_bits_;
  }

  __device__ exact::digit_layout shape() const { return shape_; }
  /// The smallest team that can have a superaccumulator to itself.
  __device__ int least_team_bits() const { return lane_bits_; }
  __device__ std::int64_t* words_of(int lane) const {
    return words_ + ((lane >> lane_bits_) * stride_);
  }

  /// Each team sums its part, into the superaccumulator of its first lane.
  __device__ void sum(const slice_part& part, int team_bits) const {
    const int lane = lane_index();
    const int size = 1 << team_bits;
    const int member = lane & (size - 1);
    __syncwarp();  // The stage has been read.
#pragma unroll 1
    for (int i = lane; i < (warp_width >> lane_bits_) * stride_; i += warp_width) words_[i] = 0;
    __syncwarp();  // The words are zero.
    if (member < part.length)
      job_.has_even_floats ? add_even_floats(part, member, size) : add_items(part, member, size);
    __syncwarp();  // The items are added.
    std::int64_t* total = words_of(lane - member);
#pragma unroll 1
    for (int i = member; i <= shape_.words(); i += size) {
      std::int64_t sum = 0;
#pragma unroll 1
      for (int copy = 0; copy < size >> lane_bits_; ++copy) sum += total[(copy * stride_) + i];
      total[i] = sum;
    }
    __syncwarp();  // The totals are stored.
  }

  /// Each lane with a `place` that is not negative writes the result of its superaccumulator.
  __device__ void write(std::int64_t place) const {
    const result_array& results = job_.results;
    std::int64_t* own = words_of(lane_index());
    if (place >= 0 && results.holds_states) {
      exact::carry(own + 1, shape_);
    } else if (place >= 0) {
      exact::write_rounded(own + 1, shape_, results.request(place, own[0]));
    }
    __syncwarp();  // The carries are stored.
    if (!results.holds_states) return;
#pragma unroll 1
    for (unsigned left = __ballot_sync(all_lanes, static_cast<int>(place >= 0)); left != 0;
         left &= left - 1) {
      const int owner = __ffs(static_cast<int>(left)) - 1;
      const std::int64_t* words = words_of(owner);
      auto* state =
          static_cast<std::int64_t*>(results.data) + (shuffle(place, owner) * results.width);
#pragma unroll 1
      for (int i = lane_index(); i < results.width; i += warp_width)
        state[i] = exact::shared_word(i, words + 1, shape_, words[0]);
    }
  }

 private:
  __device__ std::int64_t offset_of(role array, side which, std::int64_t index) const {
    const slicing& slices = job_.slices;
    std::int64_t offset = 0;
#pragma unroll 1
    for (role each = slices.gathers(array) && which == slices.take_side ? take_role : array;;
         each = array) {
      const std::int64_t term = slices.offset(each, which, index);
      if (each == array) return offset + term;
      offset = slices.take.checked(term, slices.take[term]) * slices.take_stride;
    }
  }

  struct even_items {
    const std::byte* next;
    std::int64_t stride;

    template <class Item, int Count>
    __device__ void load(Item (&items)[Count], int left) {
#pragma unroll
      for (int i = 0; i < Count; ++i, next += stride)
        items[i] = i < left ? __ldg(reinterpret_cast<const Item*>(next)) : 0;
    }
  };

  /// The usual items need far fewer instructions than items of any dtype and layout do.
  template <class Item>
  __device__ void add_floats(even_items items, even_items factors, int count) const {
    constexpr int batch = 4;
    const bool has_factors = job_.slices.has(factors_role);
    std::int64_t* digits = words_of(lane_index()) + 1;
    Item firsts[batch] = {};
    Item seconds[batch] = {};
    // Each turn adds one batch while the next is on its way.
#pragma unroll 1
    for (int left = count; left > -batch; left -= batch) {
      Item next_firsts[batch];
      Item next_seconds[batch];
      items.load(next_firsts, left);
      factors.load(next_seconds, has_factors ? left : 0);
      int waiting = left == count ? 0 : smaller(left + batch, batch);
      bool goes_together = waiting > 0 && !shape_.has_squares();
#pragma unroll
      for (const Item item : firsts) goes_together &= isfinite(item);
      if (goes_together) {
        shared_addition::add_together(digits + exact::digit_layout::sum_word, shape_.floor, firsts);
        waiting = 0;
      }
#pragma unroll 1
      for (; waiting > 0; --waiting) {
        exact::add_item<shared_addition>(digits, shape_, dtype_of<Item>,
                                         bit_cast<bits_of<Item>>(firsts[0]),
                                         bit_cast<bits_of<Item>>(seconds[0]), has_factors);
#pragma unroll
        for (int j = 1; j < batch; ++j) {
          firsts[j - 1] = firsts[j];
          seconds[j - 1] = seconds[j];
        }
      }
      memcpy(firsts, next_firsts, sizeof(firsts));
      memcpy(seconds, next_seconds, sizeof(seconds));
    }
  }

  __device__ void add_even_floats(const slice_part& part, int member, int step) const {
    const slicing& slices = job_.slices;
    const int bytes = job_.stages[items_role].item_bytes;
    const auto items_of = [&](role array) {
      const std::int64_t stride = slices.steps[array][reduced_side] * bytes;
      const std::int64_t start =
          slices.has(array) ? slices.offset(array, kept_side, part.slice) : 0;
      return even_items{slices.data[array] + (start * bytes) + ((part.first + member) * stride),
                        step * stride};
    };
    const int count = divide_up(static_cast<int>(part.length) - member, step);
    const even_items items = items_of(items_role);
    const even_items factors = items_of(factors_role);
    bytes == 8 ? add_floats<double>(items, factors, count)
               : add_floats<float>(items, factors, count);
    shared_addition::add(words_of(lane_index()), count);
  }

  __device__ void add_items(const slice_part& part, int member, int step) const {
    // Each load is used at once, so the items this many turns on are prefetched.
    constexpr int ahead = 4;
    const slicing& slices = job_.slices;
    std::int64_t starts[input_roles] = {};
#pragma unroll 1
    for (int each = 0; each < job_.inputs; ++each) {
      const std::int64_t start = offset_of(static_cast<role>(each), kept_side, part.slice);
#pragma unroll
      for (int i = 0; i < input_roles; ++i) starts[i] = i == each ? start : starts[i];
    }
    std::int64_t* words = words_of(lane_index());
    int kept = 0;
#pragma unroll 1
    for (int next = member; next < static_cast<int>(part.length); next += step) {
      std::uint64_t item = 0;
      std::uint64_t factor = 0;
      bool wanted = true;
#pragma unroll 1
      for (int each = 0; each < job_.inputs; ++each) {
        const auto array = static_cast<role>(each);
        if (!slices.has(array)) continue;
        std::int64_t start = starts[0];
#pragma unroll
        for (int i = 1; i < input_roles; ++i) start = i == each ? starts[i] : start;
        const int bytes = array == mask_role ? 1 : job_.stages[items_role].item_bytes;
        const std::byte* place =
            slices.data[array] +
            ((start + offset_of(array, reduced_side, part.first + next)) * bytes);
        if (const std::int64_t stride = slices.steps[array][reduced_side];
            stride > 0 && next + (ahead * step) < part.length)
          prefetch_to_l1(place + (stride * ahead * step * bytes));
        const std::uint64_t bits = load_bits(place, 0, bytes);
        if (array == items_role) item = bits;
        if (array != mask_role) factor = bits;
        wanted = array != mask_role || bits != 0;
      }
      if (!wanted ||
          (slices.skip_nan && (is_nan_bits(item, slices.type) || is_nan_bits(factor, slices.type))))
        continue;
      exact::add_item<shared_addition>(words + 1, shape_, slices.type, item, factor,
                                       slices.has(factors_role));
      ++kept;
    }
    shared_addition::add(words, kept);
  }

  const tile_job& job_;
  exact::digit_layout shape_;
  std::int64_t* words_;
  /// Odd, so that the copies of a word lie in different banks.
  int stride_;
  /// 2^lane_bits lanes share a superaccumulator.
  int lane_bits_ = 0;
};

/// Only bad offsets, whose segments overlap, can fill the list.
__device__ inline void list_slice(const tile_job& job, const slice_part& part) {
  const long_list& list = job.list;
  const auto chunks = static_cast<unsigned long long>(divide_up(part.length, list.chunk_items));
  const unsigned long long before =
      atomicAdd(&job.zeros->listed, (1ULL << long_list::chunk_bits) + chunks);
  const auto index = static_cast<std::int64_t>(before >> long_list::chunk_bits);
  if (index >= list.capacity) return;
  std::int64_t* entry = list.entries + (index * list.entry_words);
  entry[long_list::slice] = part.slice;
  entry[long_list::first] = part.first;
  entry[long_list::length] = part.length;
  entry[long_list::place] = part.place;
  entry[long_list::first_chunk] =
      static_cast<std::int64_t>(before) & ((1LL << long_list::chunk_bits) - 1);
#pragma unroll 1
  for (int i = long_list::ticket; i < list.entry_words; ++i) entry[i] = 0;
}

/// Leaves a segment's undecided result to the second kernel.
__device__ inline void defer_result(const tile_job& job, std::int64_t segment, std::int64_t slice,
                                    std::int64_t place) {
  const row_range rows = job.slices.offsets.bounds(segment);
  if (rows.end - rows.begin > job.list.longest_unlisted)
    return list_slice(job, {slice, rows.begin, rows.end - rows.begin, place});
  job.zeros->marked = 1;
}

/// Sums and writes the slice of each lane that `wanted` it, or lists it if it is long.
__device__ inline void finish_lanes(const tile_job& job, const exact_stage& sums, bool wanted,
                                    const slice_part& own) {
  // Segments of up to this length take about as long as each other.
  constexpr int short_segment = 256;
  if (wanted && own.length > job.list.longest_unlisted) {
    if (!job.defers) list_slice(job, own);
    wanted = false;
  }
  const bool is_uneven = wanted && job.slices.offsets && own.length > short_segment;
  const unsigned uneven = __ballot_sync(all_lanes, static_cast<int>(is_uneven));
#pragma unroll 1
  for (unsigned left = __ballot_sync(all_lanes, static_cast<int>(wanted)); left != 0;) {
    unsigned taken =
        (left & uneven) != 0 ? 1U << (__ffs(static_cast<int>(left & uneven)) - 1) : left;
    const int team_bits = larger(__clz(__popc(taken) - 1) - 27, sums.least_team_bits());
    int owner = -1;
#pragma unroll 1
    for (int team = 0; team < warp_width >> team_bits && taken != 0; ++team, taken &= taken - 1) {
      const int next = __ffs(static_cast<int>(taken)) - 1;
      if (team == lane_index() >> team_bits) owner = next;
      left &= ~(1U << next);
    }
    slice_part part = shuffle(own, owner);
    if (owner < 0) part.length = 0;
    sums.sum(part, team_bits);
    const bool leads = owner >= 0 && (lane_index() & ((1 << team_bits) - 1)) == 0;
    sums.write(leads ? part.place : -1);
  }
}

/// The results of some neighbouring slices, in each of some neighbouring segments.
struct result_block {
  std::int64_t first_segment;
  std::int64_t segments;
  std::int64_t first_slice;
  int slices;
};

/// Writes all of the block's states, or those of its results that are marked `undecided`. The whole
/// warp calls this, and it overwrites the stage. A kernel calls it last, when no value is live that
/// the call would force out of its register.
__device__ inline __noinline__ void finish_exactly(const tile_job& job, int stage,
                                                   result_block block) {
  const slicing& slices = job.slices;
  const result_array& results = job.results;
  const exact_stage sums(job, stage);
  const std::int64_t count = block.segments * block.slices;
  __syncwarp();  // The marks are stored.
#pragma unroll 1
  for (std::int64_t first = 0; first < count; first += warp_width) {
    const std::int64_t index = first + lane_index();
    bool wanted = index < count;
    const std::int64_t row = index / block.slices;
    const std::int64_t segment = block.first_segment + row;
    slice_part own{block.first_slice + index - (row * block.slices), 0, slices.counts[reduced_side],
                   0};
    own.place =
        (segment * slices.counts[kept_side]) + slices.offset(output_role, kept_side, own.slice);
    if (wanted && !results.holds_states) {
      wanted = load_bits(results.data, own.place * results.width, results.item_bytes) ==
               exact::undecided >> (64 - (8 * results.item_bytes));
    }
    if (wanted && slices.offsets) {
      own.first = slices.offsets[segment];
      const std::int64_t end = slices.offsets[segment + 1];
      wanted = slices.offsets.check(segment, own.first, end);
      own.length = wanted ? end - own.first : 0;
    }
    finish_lanes(job, sums, wanted, own);
  }
}

/// Starts the kernel that sums the listed and the deferred slices, if there can be any.
void sum_listed(const context& ctx, std::string_view title, const tile_job& job);

void write_states(const context& ctx, std::string_view title, const slicing& slices,
                  const result_array& results);

}  // namespace warpwright::detail::reduce::gpu
