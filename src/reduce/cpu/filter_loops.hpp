// Carries out a `filter_request`. Highway includes this once for each instruction set, so the guard
// toggles.

#if defined(WARPWRIGHT_FILTER_LOOPS) == defined(HWY_TARGET_TOGGLE)
#ifdef WARPWRIGHT_FILTER_LOOPS
#undef WARPWRIGHT_FILTER_LOOPS
#else
#define WARPWRIGHT_FILTER_LOOPS
#endif

#include "reduce/cpu/filter.hpp"
#include "reduce/cpu/lane_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {

template <class Bits, tests Tests>
class line_filter {
  using tag = tag_of<Bits>;
  using vector = hn::Vec<tag>;
  using mask = hn::Mask<tag>;
  static constexpr int width = hn::MaxLanes(tag{});
  /// The items in a cache line.
  static constexpr int block = overread_bytes / sizeof(Bits);

 public:
  HWY_FLATTEN static void run(const filter_request& request) {
    const line_filter filter(request);
    request.width == 0 ? filter.filter_runs() : filter.filter_rows();
  }

 private:
  struct line {
    const Bits* items;
    const Bits* factors;
    const std::uint8_t* where;
  };

  explicit line_filter(const filter_request& request) : request_(request) {}

  bool has(role array) const {
    if constexpr (Tests == tests::any) return request_.starts[array] != nullptr;
    return array == items_role || (array == mask_role && Tests == tests::mask);
  }

  template <class T>
  const T* start(role array, int index) const {
    return has(array) ? static_cast<const T*>(request_.starts[array][index]) : nullptr;
  }

  line line_at(int index) const {
    return {start<Bits>(items_role, index), start<Bits>(factors_role, index),
            start<std::uint8_t>(mask_role, index)};
  }

  Bits* stage(role array) const { return static_cast<Bits*>(request_.stages[array]); }

  void move_to_stage(int index, int staged) const {
    request_.starts[items_role][index] = stage(items_role) + staged;
    if (has(factors_role)) request_.starts[factors_role][index] = stage(factors_role) + staged;
  }

  HWY_INLINE mask are_nans(vector values) const {
    if constexpr (Tests == tests::nans && sizeof(Bits) >= 4) {
      constexpr hn::RebindToFloat<tag> floats;
      return hn::RebindMask(tag{}, hn::IsNaN(hn::BitCast(floats, values)));
    } else {
      const auto largest = static_cast<Bits>(request_.largest_number);
      return are_above(magnitudes_of(values),
                       hn::Set(tag{}, largest != 0 ? largest : hwy::LimitsMax<Bits>() >> 1));
    }
  }

  /// Copies the vector at `index` of a line that is staged from `staged`. Returns the lanes that
  /// are left out.
  HWY_INLINE mask copy(const line& from, int index, int staged, vector origins) const {
    const vector given = hn::LoadU(tag{}, from.items + index);
    mask dropped = Tests == tests::mask ? are_masked(tag{}, from.where + index) : are_nans(given);
    if (Tests == tests::any && has(mask_role))
      dropped = hn::Or(dropped, are_masked(tag{}, from.where + index));
    if (has(factors_role)) {
      const vector others = hn::LoadU(tag{}, from.factors + index);
      dropped = hn::Or(dropped, are_nans(others));
      hn::StoreU(hn::IfThenElse(dropped, origins, others), tag{},
                 stage(factors_role) + staged + index);
    }
    hn::StoreU(hn::IfThenElse(dropped, origins, given), tag{}, stage(items_role) + staged + index);
    return dropped;
  }

  HWY_INLINE void filter_runs() const {
    for (int lane = 0, staged = 0; lane < request_.lines; ++lane) {
      const line run = line_at(lane);
      const vector origins = hn::Set(tag{}, static_cast<const Bits*>(request_.origins)[lane]);
      const auto count = static_cast<int>(request_.counts[lane]);
      std::size_t dropped = 0;
      int index = 0;
      for (; index + block <= count; index += block) {
        request_.ahead.fetch(stage(items_role) + staged + index);
        if (has(mask_role)) prefetcher{}.fetch(run.where + index);
#pragma GCC unroll 4
        for (int i = 0; i < block; i += width)
          dropped += hn::CountTrue(tag{}, copy(run, index + i, staged, origins));
      }
      for (; index < count; index += width) {
        dropped += hn::CountTrue(
            tag{}, hn::And(copy(run, index, staged, origins), hn::FirstN(tag{}, count - index)));
      }
      request_.kept[lane] += count - static_cast<std::int64_t>(dropped);
      move_to_stage(lane, staged);
      staged += count;
    }
  }

  /// Goes down a cache line's worth of lanes at a time, so that their counts stay in registers.
  HWY_INLINE void filter_rows() const {
    constexpr int count = block / width;
    const int pitch = round_up(request_.width, block);
    HWY_ALIGN Bits dropped[batch_lanes];
    for (int first = 0; first < pitch; first += block) {
      vectors<tag, count> origins;
      vectors<tag, count> totals;
      for (int i = 0; i < count; ++i) {
        origins.of[i] =
            hn::LoadU(tag{}, static_cast<const Bits*>(request_.origins) + first + (i * width));
        totals.of[i] = hn::Zero(tag{});
      }
      for (int index = 0; index < request_.lines; ++index) {
        const line row = line_at(index);
#pragma GCC unroll 4
        for (int i = 0; i < count; ++i) {
          const mask left_out = copy(row, first + (i * width), index * pitch, origins.of[i]);
          totals.of[i] = totals.of[i] - hn::VecFromMask(tag{}, left_out);
        }
      }
      for (int i = 0; i < count; ++i) hn::Store(totals.of[i], tag{}, dropped + first + (i * width));
    }
    for (int index = 0; index < request_.lines; ++index) move_to_stage(index, index * pitch);
#pragma omp simd
    for (int lane = 0; lane < request_.width; ++lane)
      request_.kept[lane] += request_.lines - static_cast<std::int64_t>(dropped[lane]);
  }

  /// A store to a stage cannot change this copy.
  filter_request request_;
};

template <class Bits>
void filter_lines_of(const filter_request& request) {
  if (request.starts[factors_role] == nullptr) {
    if (request.largest_number == 0) return line_filter<Bits, tests::mask>::run(request);
    if constexpr (sizeof(Bits) > 1) {
      if (request.starts[mask_role] == nullptr) return line_filter<Bits, tests::nans>::run(request);
    }
  }
  line_filter<Bits, tests::any>::run(request);
}

inline void filter_lines(const filter_request& request) {
  switch (request.item_bytes) {
    case 1: return filter_lines_of<std::uint8_t>(request);
    case 2: return filter_lines_of<std::uint16_t>(request);
    case 4: return filter_lines_of<std::uint32_t>(request);
    default: return filter_lines_of<std::uint64_t>(request);
  }
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
