// The fold of sums and means.

#include <algorithm>
#include <array>

#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimating_fold.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

template <class Item, int Terms>
class sum_fold : public estimating_fold<Item, Terms> {
  using base = estimating_fold<Item, Terms>;

 public:
  using base::base;
  using typename base::origin;
  using typename base::state;

  template <class Keep>
  HWY_INLINE void add(state& own, const Item* items, const origin& /*from*/, int /*index*/,
                      Keep keep) const {
    const f64_pairs loaded = this->load(items);
    const f64s value = keep(loaded.high, all(0));
    base::see(own, value);
    if constexpr (base::has_halves) {
      own.of[0] = own.of[0] + value;
      own.of[1] = own.of[1] + keep(loaded.low, all(0));
    } else {
      add_to_terms<Terms>(own.of, value);
    }
  }

  /// Tracks the range before the items are widened, which takes far fewer instructions. An item
  /// that is not finite hides the greatest in its lane, but then it decides the sum too.
  HWY_INLINE int add_bulk(state& own, const Item* items, int count, prefetcher ahead) const
    requires(floating<Item> && sizeof(Item) < 8 && f64_lanes > 1)
  {
    using bits = bits_of<Item>;
    constexpr hn::Repartition<bits, f64_tag> narrow;
    constexpr int narrow_lanes = hn::MaxLanes(narrow);
    const auto one = hn::Set(narrow, 1);
    const auto magnitude = hn::Set(narrow, static_cast<bits>(format_of<Item>().sign_bit() - 1));
    auto below_least = hn::Zero(narrow) - one;
    auto greatest = hn::Zero(narrow);
    f64s sums[chains];
    for (f64s& each : sums) each = all(0);
    int index = 0;
    for (; index + step <= count; index += step) {
      for (int i = 0; i < step; i += 64 / sizeof(Item)) prefetch(items + index + i, ahead);
      for (int i = 0; i < step; i += narrow_lanes) {
        const auto size =
            hn::And(hn::LoadU(narrow, reinterpret_cast<const bits*>(items + index + i)), magnitude);
        below_least = hn::Min(below_least, size - one);
        greatest = hn::Max(greatest, size);
      }
#pragma GCC unroll 4
      for (int i = 0; i < chains && Terms == 1; ++i)
        sums[i] = sums[i] + load_floats(items + index + (i * f64_lanes));
    }

    bits range[2 * narrow_lanes];
    hn::StoreU(below_least + one, narrow, range);
    hn::StoreU(greatest, narrow, range + narrow_lanes);
    const auto extremes = bit_cast<std::array<Item, 2 * narrow_lanes>>(range);
    if constexpr (Terms == 1) {
      for (const f64s& each : sums) own.of[0] = own.of[0] + each;
    } else {
      const bits peak = *std::max_element(range + narrow_lanes, range + (2 * narrow_lanes));
      if (peak >= format_of<Item>().infinity()) return 0;
      add_in_two_terms(own, items, index, static_cast<double>(bit_cast<Item>(peak)));
    }
    for (int i = 0; i < 2 * narrow_lanes; i += f64_lanes) base::see(own, load_floats(&extremes[i]));
    return index;
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    if constexpr (base::has_halves) {
      for (int i = 0; i < Terms; ++i) own.of[i] = own.of[i] + other.of[i];
    } else {
      combine_terms<Terms>(own.of, other.of);
    }
    base::combine_ranges(own, other);
  }

  HWY_INLINE void write(const state& own, const fold_extent& extent, lane_states& states,
                        int lane) const {
    f64s error = all(0);  // So few integers of 32 bits sum exactly.
    if constexpr (floating<Item>) {
      const f64s last =
          base::template last_term<Terms>(base::largest(own) * all(extent.items), extent);
      error = hn::IfThenZeroElse(last < base::room(own), last * all(base::growth(extent)));
    }
    stored_sums::store<Terms>(own.of, base::unless_huge(error, own, 0x1p960), states,
                              stored_sums::first, lane);
  }

 private:
  static constexpr int chains = 4;
  static constexpr int step = chains * f64_lanes;

  /// Each chain starts from an anchor that outweighs all its items, so three operations give each
  /// rounding error (Dekker's sum), and the anchor comes off exactly. A chain stays under three
  /// times `peak` for each of its items, which keeps its errors within `growth`.
  HWY_INLINE static void add_in_two_terms(state& own, const Item* items, int count, double peak) {
    const f64s anchor = all(2 * peak * count / step);
    f64s sums[chains][2];
    for (auto& each : sums) {
      each[0] = anchor;
      each[1] = all(0);
    }
    for (int index = 0; index < count; index += step) {
#pragma GCC unroll 4
      for (int i = 0; i < chains; ++i) {
        const f64s item = load_floats(items + index + (i * f64_lanes));
        const f64s sum = sums[i][0] + item;
        sums[i][1] = sums[i][1] + (item - (sum - sums[i][0]));
        sums[i][0] = sum;
      }
    }
    for (auto& each : sums) {
      each[0] = each[0] - anchor;
      combine_terms<2>(own.of, each);
    }
  }
};

}  // namespace

std::unique_ptr<lane_kernels> choose_sums(reduction wanted, effort level) {
  return for_item_type(wanted.input, [&]<class Item>() -> std::unique_ptr<lane_kernels> {
    constexpr int terms = sizeof(Item) == 8 ? 2 : 1;
    if constexpr (floating<Item>) {
      if (level == effort::careful) return kernels_for<sum_fold<Item, terms + 1>>(wanted);
    }
    return level == effort::usual ? kernels_for<sum_fold<Item, terms>>(wanted) : nullptr;
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_sums);

std::unique_ptr<lane_kernels> sum_kernels(const reduction& wanted, effort level) {
  return HWY_DYNAMIC_DISPATCH(choose_sums)(wanted, level);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
