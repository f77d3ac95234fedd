#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/scan/column_walk.cuh>

#include "scan/cuda/exact_totals.cuh"

// Correctly rounded running sums. A tile tries up to three ways, and keeps the first that decides
// all its results: an f64 interval, a `precise_interval`, and exact sums. Tiles pass on only
// precise intervals, so one tile's trouble never slows the others.

namespace warpwright::detail::scan::gpu {

using exact::precise_interval;

__device__ inline bool all_lanes_have(bool has) {
  return __all_sync(all_lanes, static_cast<int>(has)) != 0;
}

/// What a warp has learnt of its items by summing them. Each kind allows a quicker loop than the
/// next.
enum class difficulty : std::uint8_t {
  plain,    ///< They are finite, and one f64 holds the sum of each row exactly.
  finite,   ///< They are finite, and narrower than f64.
  precise,  ///< None is huge.
  huge,
};

struct add_intervals {
  bool tries_plain;

  /// The lesser sum's terms meet first. Its low term may be negative, and if that met a tie alone,
  /// the interval would lie across the tie.
  __device__ precise_interval operator()(const precise_interval& a,
                                         const precise_interval& b) const {
    const bool swaps = fabs(a.high) < fabs(b.high);
    return precise_interval{a.high, swaps ? b.low : a.low} +
           precise_interval{b.high, swaps ? a.low : b.low};
  }

  __device__ __forceinline__ precise_interval scan_lanes(const precise_interval& own,
                                                         int reach) const {
    if (tries_plain) {
      const exact::interval sum =
          scan::scan_lanes(own.low + own.high, reach, [](auto a, auto b) { return a + b; });
      if (all_lanes_have(sum.down == sum.up)) return {sum.up, {}};
    }
    return scan::scan_lanes(own, reach, *this);
  }
};

/// It is also a barrier.
__device__ inline bool any_thread(bool has) { return __syncthreads_or(static_cast<int>(has)) != 0; }

/// Turns the results of an inclusive scan into those of the scan that is wanted.
template <class Result>
struct delay {
  bool exclusive;
  /// The result before the next item.
  Result last;

  __device__ Result operator()(Result next, bool is_head) {
    const Result before = is_head ? Result{} : last;
    last = next;
    return exclusive ? before : next;
  }
};

// Each way leaves its results in the tile, and returns whether any of this thread's is undecided.

/// For a finite start and finite items.
template <class Tile>
__device__ __forceinline__ bool try_plain(const Tile& tile, exact::interval sum, bool exclusive) {
  using result = typename Tile::rows::result;
  bool undecided = false;
  delay<result> shown{exclusive, sum.round<result>(undecided)};
  undecided &= exclusive && tile.has_items();
  tile.walk([&](auto item, bool is_head) {
    if (is_head) sum = {};
    sum.add_finite(static_cast<float>(item));
    return shown(sum.round<result>(undecided), is_head);
  });
  return undecided;
}

/// Whether `try_plain` is likely to do. Near the start of a segment, a sum of unlike items is often
/// a tie plus a trifle, which one f64 cannot decide.
template <class Tile>
__device__ bool suits_plain(const Tile& tile, const precise_interval& start, difficulty found) {
  const bool is_under_way = tile.heads == 0 && start.high != 0;
  return sizeof(typename Tile::rows::result) < 8 && start.is_finite() &&
         (found == difficulty::plain || (found == difficulty::finite && is_under_way));
}

/// Takes in an item so scaled that only an infinity or a NaN can matter.
template <class Sum, class Item>
__device__ Sum plus_special(Sum sum, Item item) {
  return fma(static_cast<Sum>(item), Sum{0x1p-100}, sum);
}

/// For a row with no head, whose start is not finite.
template <class Tile>
__device__ __forceinline__ void write_specials(const Tile& tile, double start, bool exclusive) {
  using result = typename Tile::rows::result;
  auto sum = static_cast<std::conditional_t<sizeof(result) == 8, double, float>>(start);
  const auto shown_sum = [&] { return exact::with_usual_nan(exact::nearest<result>(sum)); };
  delay<result> shown{exclusive, shown_sum()};
  if (tile.has_items())
    Tile::rows::template walk<false, false>(0, [&](auto item, bool /*is_head*/) {
      sum = plus_special(sum, item);
      return shown(shown_sum(), false);
    });
}

/// With `Care`, it takes huge items and breaks ties, which puts branches between the items.
template <bool Care, class Tile>
__device__ __forceinline__ bool try_precise(const Tile& tile, precise_interval sum,
                                            bool exclusive) {
  using result = typename Tile::rows::result;
  bool undecided = false;
  delay<result> shown{exclusive, sum.round<result, Care>(undecided)};
  undecided &= exclusive && tile.has_items();
  bool is_finite = true;
  tile.template walk<sizeof(result) == 8 && !Care>([&](auto item, bool is_head) {
    if (is_head) {
      is_finite &= sum.is_finite();
      sum = {};
    }
    Care ? sum.add(item) : sum.add_small(static_cast<double>(item));
    return shown(sum.round<result, Care>(undecided), is_head);
  });
  if (tile.has_items() && !(is_finite && sum.is_finite()))
    Tile::rows::change_results(exact::with_usual_nan<result>);
  return undecided;
}

template <class Tile>
using notes_of = note<typename Tile::rows::item>*;

/// The last resort. Each thread sums its row exactly, the block scans those sums digit by digit,
/// and each thread runs through its row from its exact start. `rough_start` says if that is not
/// finite.
template <class Tile>
__device__ __forceinline__ void write_exact_results(const Tile& tile,
                                                    const typename Tile::plan& plan,
                                                    notes_of<Tile> notes, double rough_start) {
  using item = typename Tile::rows::item;
  using result = typename Tile::rows::result;
  __shared__ row_storage<std::int64_t> storage;
  const exact_totals<Tile> earlier(tile, plan, notes);
  if (plan.tree.levels() > 0) earlier.sum_earlier_tiles();

  exact::spilled_sum<item> rest;
  exact::running_sum<item> sum(rest);
  if (tile.has_items())
    Tile::rows::walk_singly(tile.heads, [&](item each, bool is_head) {
      if (is_head) sum.clear();
      sum.add(static_cast<double>(each));
    });
  sum.spill();

  bool follows_head = false;
#pragma unroll 1
  for (int index = 0; index < rest.digits; ++index) {
    const std::int64_t own = rest.digit(index);
    // The barrier also frees the storage of the last scan.
    if (!any_thread(own != 0) && index > 0) continue;
    const auto prefix =
        tile.before_row(own, [](auto a, auto b) { return a + b; }, std::int64_t{0}, storage);
    follows_head = prefix.has_head;
    rest.add_to_digit(index, prefix.state - own);
  }
  if (plan.tree.levels() > 0 && !follows_head && tile.has_items()) earlier.add_to(rest);

  sum.leading = {isfinite(rough_start) ? 0 : rough_start, 0, 0};
  sum.tighten();
  delay<result> shown{plan.task.exclusive, sum.template round<result>()};
  if (tile.has_items())
    Tile::rows::walk_singly(tile.heads, [&](item each, bool is_head) {
      if (is_head) sum.clear();
      sum.add(static_cast<double>(each));
      return shown(sum.template round<result>(), is_head);
    });
}

template <class Tile>
__device__ __forceinline__ void finish(const Tile& tile, const typename Tile::plan& plan) {
  const unsigned arrival = plan.tree.arrive();
  tile.store();
  plan.tree.leave(arrival);
}

/// The rest of the kernel for a tile whose first try has failed, or whose node needs a note. It is
/// a call that ends the kernel, so it takes no registers from the usual path.
template <class Tile>
__device__ __noinline__ void finish_with_care(const Tile tile, const typename Tile::plan& plan,
                                              notes_of<Tile> notes, const precise_interval start,
                                              const precise_interval row, difficulty found,
                                              bool needs_note) {
  if (needs_note) exact_totals<Tile>(tile, plan, notes).write_note(row);
  bool is_staged = needs_note;
  if constexpr (sizeof(typename Tile::rows::result) < 8) {
    if (needs_note && !any_thread(tile.has_items() && !suits_plain(tile, start, found))) {
      if (!any_thread(try_plain(tile, start.low + start.high, plan.task.exclusive)))
        return finish(tile, plan);
      is_staged = false;
    }
  }
  if (!is_staged) tile.reload();
  if (any_thread(try_precise<true>(tile, start, plan.task.exclusive))) {
    tile.reload();
    write_exact_results(tile, plan, notes, start.high);
  }
  finish(tile, plan);
}

/// The sum of this thread's row since its last head.
template <class Tile>
__device__ __forceinline__ precise_interval sum_row(const Tile& tile, difficulty& found) {
  using item = typename Tile::rows::item;
  found = difficulty::precise;
  if constexpr (sizeof(item) < 8) {
    exact::interval plain;
    float probe = 0;
    tile.walk([&](item each, bool is_head) {
      if (is_head) plain = {};
      plain.add_finite(static_cast<float>(each));
      probe = plus_special(probe, each);
    });
    if (all_lanes_have(isfinite(probe))) found = difficulty::finite;
    if (all_lanes_have(isfinite(probe) ? plain.is_exact() : tile.heads == 0)) {
      if (found == difficulty::finite) found = difficulty::plain;
      return {isfinite(probe) ? plain.up : probe, {}};
    }
  }
  precise_interval sum;
  std::uint32_t peak = 0;
  tile.template walk<sizeof(item) == 8>([&](item each, bool is_head) {
    if (is_head) sum = {};
    sum.add_small(static_cast<double>(each));
    if constexpr (sizeof(item) == 8) peak = larger(peak, exact::size_code(each));
  });
  if (sizeof(item) == 8 && !all_lanes_have(!exact::is_huge(peak))) found = difficulty::huge;
  if (sizeof(item) == 8 && exact::is_huge(peak)) [[unlikely]] {
    sum = {};
    Tile::rows::walk_singly(tile.heads, [&](item each, bool is_head) {
      if (is_head) sum = {};
      sum.add(each);
    });
  }
  return sum;
}

/// As `scan_kernel`. The items stay in global memory until all the tile's results are decided, so
/// each new try can stage them again.
template <class Tile>
__global__ void __launch_bounds__(scan_threads, 4)
    float_scan_kernel(const __grid_constant__ typename Tile::plan plan, notes_of<Tile> notes) {
  using result = typename Tile::rows::result;
  __shared__ typename Tile::shared_memory shared;
  __shared__ bool needs_note[max_linked_columns];
  Tile tile(plan);
  if (!tile.exists()) return plan.tree.leave(plan.tree.arrive());
  tile.load();

  difficulty found{};
  const precise_interval row = sum_row(tile, found);
  const precise_interval start = tile.start(
      row, add_intervals{found == difficulty::plain}, {}, shared,
      [](int column, const precise_interval& node) { needs_note[column] = !node.is_exact(); });
  if (tile.publishes() && __any_sync(all_lanes, static_cast<int>(lane_index() < tile.columns() &&
                                                                 needs_note[lane_index()])) != 0)
    return finish_with_care(tile, plan, notes, start, row, found, true);

  bool undecided = sizeof(typename Tile::rows::item) == 8 && found == difficulty::huge;
  if (sizeof(result) < 8 && all_lanes_have(suits_plain(tile, start, found))) {
    if constexpr (sizeof(result) < 8)
      undecided = try_plain(tile, start.low + start.high, plan.task.exclusive);
  } else if (all_lanes_have(!start.is_finite() && tile.heads == 0)) {
    write_specials(tile, start.high, plan.task.exclusive);
    undecided = false;
  } else {
    undecided |= try_precise<false>(tile, start, plan.task.exclusive);
  }
  if (any_thread(undecided)) return finish_with_care(tile, plan, notes, start, {}, found, false);
  finish(tile, plan);
}

/// A thread walks down its column with a precise interval, and then again with an exact sum as far
/// as its last undecided result. In place there is no second chance, so it starts with the latter.
template <class Item, class Result>
__global__ void __launch_bounds__(column_walk_threads)
    float_column_walk_kernel(const __grid_constant__ scan_task task, note<Item>* /*notes*/) {
  std::int64_t exact_rows = task.by_columns.rows;
  if (task.input.data != task.output.data) {
    precise_interval sum;
    delay<Result> shown{task.exclusive, {}};
    std::int64_t row = exact_rows = 0;
    walk_column<Item, Result>(task, task.by_columns.rows, [&](Item item) {
      bool undecided = false;
      sum.add(item);
      const Result next = exact::with_usual_nan(sum.round<Result, true>(undecided));
      ++row;
      if (undecided) exact_rows = smaller(row + 1, task.by_columns.rows);
      return shown(next, false);
    });
  }
  exact::spilled_sum<Item> rest;
  exact::running_sum<Item> sum(rest);
  delay<Result> shown{task.exclusive, {}};
  walk_column<Item, Result, 8>(task, exact_rows, [&](Item item) {
    sum.add(static_cast<double>(item));
    return shown(sum.template round<Result>(), false);
  });
}

/// See `reducer_kernels`.
template <class Item, class Result>
struct float_kernels {
  using state = precise_interval;
  /// Four blocks of such rows fill Hopper's shared memory, and leave 64 registers for each thread.
  using rows = staged_rows<Item, Result, 13>;
  using short_rows = shortened<rows>;

  static constexpr bool may_regroup = true;
  static constexpr int linked_columns = exact_totals<column_tile<rows, state>>::copies;
  static constexpr int note_bytes = sizeof(note<Item>);

  template <class Tile>
  static auto for_tiles() {
    return float_scan_kernel<Tile>;
  }
  static auto for_column_walks() { return float_column_walk_kernel<Item, Result>; }

  note<Item>* argument(void* notes) const { return static_cast<note<Item>*>(notes); }
};

}  // namespace warpwright::detail::scan::gpu
