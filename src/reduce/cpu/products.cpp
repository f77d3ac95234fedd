// The fold of dot products of floats.

#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/products.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimating_fold.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

/// An f64 holds the product of two narrower floats exactly, and two f64 hold that of two f64. The
/// state's range is that of the products.
template <floating Item, int Terms>
class product_fold : public estimating_fold<double, Terms> {
  using base = estimating_fold<double, Terms>;
  static constexpr bool is_wide = sizeof(Item) == 8;
  static constexpr bool is_boosted = is_wide && Terms > 2;

 public:
  using base::base;
  using item = Item;
  using typename base::origin;
  using typename base::state;
  using partner = Item;

  template <class Keep>
  HWY_INLINE void add(state& own, item_pair<Item> pair, const origin& /*from*/, int /*index*/,
                      Keep keep) const {
    const f64s a = keep(load_factors(pair.items), all(0));
    const f64s b = keep(load_factors(pair.partners), all(0));
    if constexpr (is_wide) {
      const f64s size_a = hn::Abs(a);
      const f64s size_b = hn::Abs(b);
      // Products that underflow are slow, so tiny ones are dropped. The mean of the factors' bits
      // is at least 0.9 of their geometric mean.
      const f64s mean = from_bits(hn::ShiftRight<1>(bits_in(size_a) + bits_in(size_b)));
      const f64s kept = hn::IfThenZeroElse(mean < all(0x1p-481), a);
      const f64s product = kept * b;
      add_to_terms<Terms>(own.of, product);
      add_to_terms<Terms - 1>(own.of + 1, fused(kept, b, hn::Neg(product)));
      // A product of numbers that was dropped counts as tiny, and one that overflowed as huge.
      const f64s greater = hn::Max(size_a, size_b);
      const auto are_numbers = hn::And(hn::Min(size_a, size_b) > all(0), greater < all(HUGE_VAL));
      f64s size = hn::Min(hn::Max(hn::Abs(product), all(tiny_product)), all(0x1p1000));
      if constexpr (is_boosted)
        size = hn::IfThenElse(greater < all(base::huge_item), size, all(0x1p1000));
      base::see(own, hn::IfThenElseZero(are_numbers, size));
    } else {
      add_to_terms<Terms>(own.of, a * b);
      base::see(own, a * b);
    }
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    combine_terms<Terms>(own.of, other.of);
    base::combine_tallies(own, other);
  }

  HWY_INLINE void write(const state& own, const fold_extent& given, lane_states& states,
                        int lane) const {
    const fold_extent extent{0, given.items, is_wide ? 2 * given.depth : given.depth};
    constexpr int bits = 2 * (format_of<Item>().fraction_bits + 1);
    const f64s smallest = own.of[base::least];
    const f64s last =
        base::template last_term<Terms>(base::largest(own) * all(extent.items), extent);
    f64s underflow =
        hn::IfThenElseZero(smallest < all(2 * tiny_product), all(tiny_product * extent.items));
    // This covers the factors that were rounded up to `least_lowered`.
    if (this->is_lowered()) underflow = all(0x1p-470 * extent.items);
    const f64s error = hn::IfThenZeroElse(last < smallest * all(std::ldexp(1.0, 51 - bits)),
                                          last * all(base::growth(extent)));
    stored_sums::store<Terms>(own.of, base::unless_huge(error + underflow, own, 0x1p960), states,
                              stored_sums::first, lane);
  }

 private:
  HWY_INLINE f64s load_factors(const Item* items) const {
    if constexpr (is_boosted) return this->load(items).high;
    return load_floats(items);
  }
};

/// A careful fold leaves room for products up to 2^200, and a lowered fold for any.
double boost_for(effort level) {
  if (level == effort::careful) return 0x1p380;
  return level == effort::lifted ? 0x1p720 : 0x1p-550;
}

}  // namespace

std::unique_ptr<lane_kernels> choose_products(reduction wanted, effort level) {
  return for_item_type(wanted.input, [&]<class Item>() -> std::unique_ptr<lane_kernels> {
    if constexpr (floating<Item>) {
      constexpr int terms = sizeof(Item) == 8 ? 2 : 1;
      if (level == effort::usual) return kernels_for<product_fold<Item, terms>>(wanted);
      if (sizeof(Item) < 8 && level != effort::careful) return nullptr;
      if (sizeof(Item) == 8) wanted.boost = boost_for(level);
      return kernels_for<product_fold<Item, terms + 1>>(wanted);
    }
    return nullptr;
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_products);

std::unique_ptr<lane_kernels> product_kernels(const reduction& wanted, effort level) {
  return HWY_DYNAMIC_DISPATCH(choose_products)(wanted, level);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
