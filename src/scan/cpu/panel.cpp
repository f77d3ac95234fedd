#include "scan/cpu/panel.hpp"

#include <bit>

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "scan/cpu/panel.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::scan::cpu::HWY_NAMESPACE {

/// The processor does not prefetch across rows that are far apart.
constexpr int rows_ahead = 8;

HWY_INLINE bool lie_side_by_side(const panel& shape, const panel_places& places) {
  bool all = shape.pieces == 1;
  for (int lane = 1; all && lane < shape.columns; ++lane)
    all = places.tops[lane] == places.tops[0] + lane;
  return all;
}

HWY_INLINE int lanes_in_row(const panel& shape, int row) {
  return shape.lanes() - (row < shape.last_depth ? 0 : shape.columns);
}

template <int Writes, class T>
HWY_INLINE void prefetch_row(const T* first, int count) {
  for (int i = 0; i < count; i += 64 / sizeof(T)) __builtin_prefetch(first + i, Writes);
}

/// Nor does it follow as many streams as there are lanes. Lanes take turns, each once in a line.
template <int Writes, class T>
HWY_INLINE void prefetch_lanes(const T* first, const panel_places& places, int row, int lanes) {
  constexpr int line_items = 64 / sizeof(T);
  for (int lane = row % line_items; lane < lanes; lane += line_items)
    __builtin_prefetch(first + places.tops[lane] + (3 * line_items * places.stride), Writes);
}

template <class Item>
HWY_FLATTEN bool load(const panel& to, const void* items, const panel_places& places) {
  const panel shape = to;
  const bool side_by_side = lie_side_by_side(shape, places);
  Item picked[max_lanes];
  std::int64_t has_huge = 0;
  for (int row = 0; row < shape.depth; ++row) {
    const int lanes = lanes_in_row(shape, row);
    const Item* from = static_cast<const Item*>(items) + (row * places.stride);
    if (side_by_side) {
      from += places.tops[0];
      prefetch_row<0>(from + (rows_ahead * places.stride), lanes);
    } else {
      prefetch_lanes<0>(from, places, row, lanes);
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane) picked[lane] = from[places.tops[lane]];
      from = picked;
    }
    double* cells = &shape.at(row, 0);
#pragma omp simd reduction(| : has_huge)
    for (int lane = 0; lane < lanes; ++lane) {
      const auto item = static_cast<double>(from[lane]);
      cells[lane] = item;
      if constexpr (sizeof(Item) == 8)
        has_huge |=
            std::int64_t{std::abs(item) >= exact::huge} & std::int64_t{std::abs(item) < HUGE_VAL};
    }
    for (int lane = lanes; lane < shape.pitch(); ++lane) cells[lane] = 0;
  }
  return has_huge != 0;
}

template <class Result>
HWY_FLATTEN void store(const panel& from, void* results, const panel_places& places) {
  const panel shape = from;
  const bool side_by_side = lie_side_by_side(shape, places);
  Result rounded[max_lanes];
  for (int row = 0; row < shape.depth; ++row) {
    const int lanes = lanes_in_row(shape, row);
    Result* start = static_cast<Result*>(results) + (row * places.stride);
    Result* to = side_by_side ? start + places.tops[0] : rounded;
    const double* cells = &shape.at(row, 0);
#pragma omp simd
    for (int lane = 0; lane < lanes; ++lane)
      to[lane] = exact::with_usual_nan(exact::nearest<Result>(cells[lane]));
    if (side_by_side) {
      prefetch_row<1>(to + (rows_ahead * places.stride), lanes);
    } else {
      prefetch_lanes<1>(start, places, row, lanes);
#pragma GCC unroll 8
      for (int lane = 0; lane < lanes; ++lane) start[places.tops[lane]] = rounded[lane];
    }
  }
}

HWY_INLINE void clear_at_heads(const panel& shape, int row, lane_sums& sums) {
  for (std::uint64_t left = shape.heads == nullptr ? 0 : shape.heads[row]; left != 0;
       left &= left - 1)
    sums.set(std::countr_zero(left), {});
}

HWY_FLATTEN void sum(const panel& from, lane_sums& sums) {
  const panel shape = from;
  const int pitch = shape.pitch();
  for (int lane = 0; lane < pitch; ++lane) sums.set(lane, {});
  for (int row = 0; row < shape.depth; ++row) {
    clear_at_heads(shape, row, sums);
    const double* cells = &shape.at(row, 0);
    for (int lane = 0; lane < pitch; ++lane) {
      exact::leading_sum own = sums[lane];
      own.add(cells[lane]);
      sums.set(lane, own);
    }
  }
}

template <class Result, bool Exclusive>
HWY_INLINE std::uint64_t scan_as(const panel shape, lane_sums& sums) {
  const int pitch = shape.pitch();
  alignas(64) std::int64_t undecided[max_lanes] = {};
  for (int row = 0; row < shape.depth; ++row) {
    clear_at_heads(shape, row, sums);
    double* cells = &shape.at(row, 0);
    for (int lane = 0; lane < pitch; ++lane) {
      const exact::leading_sum before = sums[lane];
      exact::leading_sum after = before;
      after.add(cells[lane]);
      sums.set(lane, after);
      const auto [value, doubt] = (Exclusive ? before : after).template round<Result>();
      cells[lane] = value;
      undecided[lane] |= doubt;
    }
  }
  std::uint64_t lanes = 0;
  for (int lane = 0; lane < shape.lanes(); ++lane)
    lanes |= std::uint64_t{undecided[lane] != 0} << lane;
  return lanes;
}

template <class Result>
HWY_FLATTEN std::uint64_t scan(const panel& items, lane_sums& starts, bool exclusive) {
  return exclusive ? scan_as<Result, true>(items, starts) : scan_as<Result, false>(items, starts);
}

panel_loops loops_for(dtype input, dtype output) {
  panel_loops loops{};
  loops.sum = sum;
  dispatch(input, [&]<class Item>() {
    if constexpr (floating<Item>) loops.load = load<Item>;
  });
  dispatch(output, [&]<class Result>() {
    if constexpr (floating<Result>) {
      loops.scan = scan<Result>;
      loops.store = store<Result>;
    }
  });
  return loops;
}

}  // namespace warpwright::detail::scan::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::scan::cpu {

HWY_EXPORT(loops_for);

panel_loops choose_panel_loops(dtype input, dtype output) {
  panel_loops loops = HWY_DYNAMIC_DISPATCH(loops_for)(input, output);
  dispatch(output, [&]<class Result>() {
    if constexpr (floating<Result>)
      loops.round = [](exact::running_sum<double>& sum) {
        return static_cast<double>(sum.round<Result>());
      };
  });
  return loops;
}

}  // namespace warpwright::detail::scan::cpu
#endif
