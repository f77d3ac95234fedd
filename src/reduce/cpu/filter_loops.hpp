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

template <class Bits, bool HasMask>
class line_filter {
  using tag = tag_of<Bits>;
  using vector = hn::Vec<tag>;
  using mask = hn::Mask<tag>;
  static constexpr int width = hn::MaxLanes(tag{});
  static constexpr Bits magnitude = static_cast<Bits>(~Bits{0}) >> 1;

 public:
  HWY_FLATTEN static void run(const filter_request& request) {
    request.width == 0 ? filter_runs(request) : filter_rows(request);
  }

 private:
  /// One line of each array, and the places of its copies.
  struct line {
    const Bits* items;
    const Bits* factors;
    const std::uint8_t* where;
    Bits* staged_items;
    Bits* staged_factors;
    Bits largest;

    HWY_INLINE line(const filter_request& request, int index, int staged)
        : items(static_cast<const Bits*>(request.starts[items_role][index])),
          factors(request.starts[factors_role] != nullptr
                      ? static_cast<const Bits*>(request.starts[factors_role][index])
                      : nullptr),
          where(HasMask ? static_cast<const std::uint8_t*>(request.starts[mask_role][index])
                        : nullptr),
          staged_items(static_cast<Bits*>(request.stages[items_role]) + staged),
          staged_factors(static_cast<Bits*>(request.stages[factors_role]) + staged),
          largest(request.largest_number != 0 ? static_cast<Bits>(request.largest_number)
                                              : magnitude) {
      request.starts[items_role][index] = staged_items;
      if (factors != nullptr) request.starts[factors_role][index] = staged_factors;
    }

    HWY_INLINE mask are_nans(vector values) const {
      constexpr hn::RebindToSigned<tag> signs;
      return hn::RebindMask(tag{}, hn::BitCast(signs, hn::And(values, hn::Set(tag{}, magnitude))) >
                                       hn::BitCast(signs, hn::Set(tag{}, largest)));
    }

    /// Copies the vector at `index`, or only its first `count` lanes. Returns those left out.
    template <bool IsWhole>
    HWY_INLINE mask copy(int index, vector origins, int count = width) const {
      const vector given = hn::LoadU(tag{}, items + index);
      mask dropped = are_nans(given);
      if constexpr (HasMask)
        dropped = hn::Or(dropped, load_unsigned(tag{}, where + index) == hn::Zero(tag{}));
      if (HWY_UNLIKELY(factors != nullptr)) {
        const vector others = hn::LoadU(tag{}, factors + index);
        dropped = hn::Or(dropped, are_nans(others));
        store<IsWhole>(hn::IfThenElse(dropped, origins, others), count, staged_factors + index);
      }
      store<IsWhole>(hn::IfThenElse(dropped, origins, given), count, staged_items + index);
      return IsWhole ? dropped : hn::And(dropped, hn::FirstN(tag{}, count));
    }
  };

  template <bool IsWhole>
  HWY_INLINE static void store(vector values, int count, Bits* to) {
    IsWhole ? hn::StoreU(values, tag{}, to)
            : hn::BlendedStore(values, hn::FirstN(tag{}, count), tag{}, to);
  }

  HWY_INLINE static void filter_runs(const filter_request request) {
    for (int lane = 0, staged = 0; lane < request.lines; ++lane) {
      const line run(request, lane, staged);
      const vector origins = hn::Set(tag{}, static_cast<const Bits*>(request.origins)[lane]);
      const auto count = static_cast<int>(request.counts[lane]);
      std::size_t dropped = 0;
      int index = 0;
#pragma GCC unroll 2
      for (; index + width <= count; index += width) {
        if constexpr (HasMask) prefetch(run.where + index, usual_prefetch_bytes);
        dropped += hn::CountTrue(tag{}, run.template copy<true>(index, origins));
      }
      if (index < count)
        dropped += hn::CountTrue(tag{}, run.template copy<false>(index, origins, count - index));
      request.kept[lane] += count - static_cast<std::int64_t>(dropped);
      staged += count;
    }
  }

  HWY_INLINE static void filter_rows(const filter_request request) {
    const int pitch = round_up(request.width, int{overread_bytes / sizeof(Bits)});
    HWY_ALIGN Bits dropped[batch_lanes] = {};
    for (int index = 0; index < request.lines; ++index) {
      const line row(request, index, index * pitch);
      for (int lane = 0; lane < request.width; lane += width) {
        const vector origins = hn::LoadU(tag{}, static_cast<const Bits*>(request.origins) + lane);
        const vector minus_one = hn::VecFromMask(tag{}, row.template copy<true>(lane, origins));
        hn::Store(hn::Load(tag{}, dropped + lane) - minus_one, tag{}, dropped + lane);
      }
    }
#pragma omp simd
    for (int lane = 0; lane < request.width; ++lane)
      request.kept[lane] += request.lines - static_cast<std::int64_t>(dropped[lane]);
  }
};

template <class Bits>
void filter_lines_of(const filter_request& request) {
  request.starts[mask_role] != nullptr ? line_filter<Bits, true>::run(request)
                                       : line_filter<Bits, false>::run(request);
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
