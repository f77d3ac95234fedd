#pragma once

#include <cstdint>

#include <warpwright/detail/segmented/team.cuh>

#include "reduce/cuda/stage.cuh"

// What a lane folds at a time, and how the lanes' results meet.
//
// A fold has a `state`, which `state{}` leaves empty, and these members:
//
//   fold(run)                            the state of a `staged_run`
//   combine(a, b)                        in any order
//   result(state, count, results, place) writes a result, or marks it `undecided` and returns false
//                                        if the state is an estimate that cannot decide it
//   estimates                            whether that can happen
//   resident_blocks                      the most that leave it its registers

namespace warpwright::detail::reduce::gpu {

using segmented::team;

/// Tells the NaNs among items whose type is their dtype's, or is any integer.
struct nan_test {
  template <class Item>
  __device__ bool operator()(Item item) const {
    if constexpr (!floating<Item>) {
      return false;
    } else {
      return isnan(static_cast<std::conditional_t<sizeof(Item) == 8, double, float>>(item));
    }
  }
};

/// Consecutive items of one slice, in the stage. Lanes whose runs lie a power of two apart would
/// read from one bank, so each starts at another place in its run and wraps round.
class staged_run {
 public:
  /// A member's share of `count` items, from item `first` of the tile's slice `slice`. `index` is
  /// that item's index in the whole slice. `even_share` is the count over the team's size, rounded
  /// up.
  __device__ staged_run(const tile_job& job, const staged_tile& staged, int slice, int first,
                        int count, std::int64_t index, team lanes, int even_share)
      : job_(job), count_(count) {
    const auto place = [&](role array, int item) {
      const stage_plan& plan = job.stages[array];
      return staged.at[array] + (slice * plan.steps[kept_side]) + (item * plan.steps[reduced_side]);
    };
    int skipped = 0;
    if (lanes.size > 1) {
      // Shares are whole vectors, or else an odd number of items, which spreads them over the banks.
      const int grain = even_share >= job.grain ? job.grain : 1;
      const int early = ((place(items_role, first) & (vector_bytes - 1)) * grain) >> log2_up(vector_bytes);
      const int share = grain > 1 ? (even_share + (early > 0 ? 1 : 0) + grain - 1) & -grain
                                  : even_share | 1;
      const int reach = (lanes.member * share) - early;
      skipped = larger(reach, 0);
      count_ = larger((lanes.member + 1 == lanes.size ? count : smaller(reach + share, count)) - skipped, 0);
    }
    first_index_ = index + skipped;
#pragma unroll
    for (int array = 0; array < input_roles; ++array)
      at_[array] = place(static_cast<role>(array), first + skipped);
  }

  __device__ const tile_job& job() const { return job_; }
  __device__ int count() const { return count_; }
  /// The items that the last walk did not leave out.
  __device__ int kept() const { return kept_; }
  __device__ std::int64_t first_index() const { return first_index_; }

  /// Calls `visit(item, i)` for each item that is kept, in any order.
  template <class Item, class Visit, class IsNan = nan_test>
  __device__ void for_each(Visit visit, IsNan is_nan = {}) {
    if (job_.filters) return for_each_slowly<Item>(visit, is_nan);
    kept_ = count_;
    constexpr int length = vector_bytes / sizeof(Item);
    const int step = job_.stages[items_role].steps[reduced_side];
    int head = count_;
    int vectors = 0;
    if (step == sizeof(Item)) {
      head = smaller<int>((-at_[items_role] & (vector_bytes - 1)) / sizeof(Item), count_);
      vectors = static_cast<unsigned>(count_ - head) / length;
      for_each_in_vectors<Item>(head, vectors, visit);
      if (vectors * length == count_) return;
      if (vectors == 0) head = count_;
    }
#pragma unroll 1
    for (int i = 0, end = head; i < count_; i += vectors * length, end = count_) {
#pragma unroll 4
      for (int at = at_[items_role] + (i * step); i < end; ++i, at += step) visit(read<Item>(at), i);
    }
  }

  /// The same in less code, for walks that are rare.
  template <class Item, class Visit, class IsNan = nan_test>
  __device__ void for_each_slowly(Visit visit, IsNan is_nan = {}) {
    walk<Item, false>([&](Item item, Item /*same*/, int i) { visit(item, i); }, is_nan);
  }

  /// Calls `visit(item, factor)`. Without factors, each item is its own.
  template <class Item, class Visit>
  __device__ void for_each_pair(Visit visit) {
    walk<Item, true>([&](Item item, Item factor, int /*i*/) { visit(item, factor); }, nan_test{});
  }

 private:
  template <class T>
  __device__ static T read(int at) {
    return *reinterpret_cast<const T*>(dynamic_shared() + at);
  }

  /// Where to start among `count` units, of which `Banks` fit side by side in the banks.
  template <int Banks>
  __device__ static int rotation(int count) {
    constexpr unsigned lanes = smaller(Banks, warp_width);
    return static_cast<int>((lane_index() % lanes) * smaller(count & -count, Banks) / lanes);
  }

  template <class Item, class Visit>
  __device__ void for_each_in_vectors(int head, int vectors, Visit visit) const {
    constexpr int length = vector_bytes / sizeof(Item);
    const int first = at_[items_role] + (head * static_cast<int>(sizeof(Item)));
    int next = rotation<line_bytes / vector_bytes>(vectors);
#pragma unroll 1
    for (int left = vectors; left > 0; --left) {
      const auto vector = read<uint4>(first + (next * vector_bytes));
      Item items[length];
      memcpy(static_cast<void*>(items), &vector, vector_bytes);
#pragma unroll
      for (int i = 0; i < length; ++i) visit(items[i], head + (next * length) + i);
      next = next + 1 == vectors ? 0 : next + 1;
    }
  }

  template <class Item, bool Paired, class Visit, class IsNan>
  __device__ void walk(Visit visit, IsNan is_nan) {
    const auto step = [&](role array) { return job_.stages[array].steps[reduced_side]; };
    const bool skips_nan = job_.slices.skip_nan;
    const bool keeps_all = job_.stages[mask_role].kind == copy_kind::none;
    int i = step(items_role) == sizeof(Item) ? rotation<line_bytes / sizeof(Item)>(count_) : 0;
    kept_ = 0;
#pragma unroll 1
    for (int left = count_; left > 0; --left) {
      const auto of = [&](role array) { return at_[array] + (i * step(array)); };
      const auto item = read<Item>(of(items_role));
      const Item factor = Paired ? read<Item>(of(factors_role)) : item;
      const bool wanted = keeps_all || read<std::uint8_t>(of(mask_role)) != 0;
      if (wanted && !(skips_nan && (is_nan(item) || is_nan(factor)))) {
        visit(item, factor, i);
        ++kept_;
      }
      i = i + 1 == count_ ? 0 : i + 1;
    }
  }

  const tile_job& job_;
  int at_[input_roles];
  int count_;
  int kept_ = 0;
  std::int64_t first_index_;
};

/// A fold's state, and the number of items in it.
template <class Fold>
struct tally {
  typename Fold::state state{};
  std::int64_t count = 0;

  __device__ static tally of(const Fold& fold, staged_run run) {
    const typename Fold::state state = fold.fold(run);
    return {state, run.kept()};
  }

  __device__ tally operator+(const tally& other) const {
    return {Fold::combine(state, other.state), count + other.count};
  }

  /// Returns false if the result must be summed exactly.
  __device__ bool write(const Fold& fold, const result_array& results, std::int64_t place) const {
    if (count > 0) [[likely]]
      return fold.result(state, count, results, place);
    results.store(place, results.fill, results.fill);
    return true;
  }
};

/// Gives member 0 the total of its team, whose members are 2^spacing_bits lanes apart. No team is
/// larger than `largest`. The whole warp calls this.
template <class Fold>
__device__ tally<Fold> team_total(tally<Fold> own, team lanes, int largest, int spacing_bits = 0) {
#pragma unroll 1
  for (int distance = 1; distance < largest; distance *= 2) {
    const tally<Fold> later = shuffle_down(own, distance << spacing_bits);
    if (lanes.member + distance < lanes.size) own = own + later;
  }
  return own;
}

}  // namespace warpwright::detail::reduce::gpu
