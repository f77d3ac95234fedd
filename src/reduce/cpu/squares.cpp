// The fold of sums of squares, norms and variances.

#include "exact/result.hpp"
#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/squares.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimating_fold.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

/// The squares come first in the state. With `Centred`, items are measured from the slice's first,
/// and summed too. A variance then cancels by a factor of no more than the count, however large the
/// mean is.
template <class Item, int Terms, bool Centred, tests Tests = tests::none>
class square_fold : public estimating_fold<Item, Terms*(Centred ? 2 : 1), Tests> {
  using base = estimating_fold<Item, Terms*(Centred ? 2 : 1), Tests>;

 public:
  using base::base;
  using typename base::origin;
  using typename base::state;

  HWY_INLINE state start(const origin& from) const {
    state own = base::start(from);
    if constexpr (Centred) base::see(own, from.of[0]);
    return own;
  }

  HWY_INLINE origin origin_at(const Item* items) const
    requires Centred
  {
    const f64_pairs loaded = this->load(items);
    return origin(loaded.high, loaded.low);
  }

  template <class Keep>
  HWY_INLINE void add(state& own, base::place items, const origin& from, int /*index*/,
                      Keep keep) const {
    const f64_pairs loaded = this->load(this->items_at(items));
    const f64s high = base::filtered(own, items, loaded.high, from.of[0], keep);
    base::see(own, high);
    constexpr bool in_pairs = base::has_halves || (Centred && Terms > 1 && floating<Item>);
    f64_pairs value{Centred ? high - from.of[0] : high, all(0)};
    if constexpr (base::has_halves) {
      value = two_sum(value.high, keep(loaded.low, from.of[1]) - from.of[1]);
    } else if constexpr (in_pairs) {
      value = two_sum(high, hn::Neg(from.of[0]));
    }

    if constexpr (Terms == 1) {
      own.of[0] = hn::MulAdd(value.high, value.high, own.of[0]);
    } else {
      f64s root = value.high;
      // Products that underflow are slow.
      if constexpr (std::is_same_v<Item, double>)
        root = hn::IfThenZeroElse(hn::Abs(root) < all(0x1p-450), root);
      f64_pairs square = two_product(root, root);
      if constexpr (in_pairs) square.low = hn::MulAdd(root + root, value.low, square.low);
      add_pairs(own.of, square);
    }
    if constexpr (Centred && in_pairs) {
      add_pairs(own.of + Terms, value);
    } else if constexpr (Centred) {
      add_to_terms<Terms>(own.of + Terms, value.high);
    }
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    combine_terms<Terms>(own.of, other.of);
    if constexpr (Centred) combine_terms<Terms>(own.of + Terms, other.of + Terms);
    base::combine_tallies(own, other);
  }

  HWY_INLINE void write(const state& own, const fold_extent& extent, lane_states& states,
                        int lane) const {
    // The floor covers the squares that were dropped or underflowed. If the squares are exact, so
    // is the sum.
    const f64s size = hn::IfThenElseZero(are_finite(own.of[0]), own.of[0]) + all(0x1p-780);
    const f64s room = hn::Max(base::room(own), all(0x1p-480));  // Its square must not underflow.
    const auto is_exact =
        base::template last_term<Terms>(size, extent) < room * room * all(0x1p-52);
    const f64s share =
        hn::IfThenZeroElse(is_exact, base::template last_term<Terms + 1>(all(1), extent));
    constexpr double huge = 0x1p450;
    stored_sums::store<Terms>(own.of, base::unless_huge(size * share, own, huge), states,
                              Centred ? stored_sums::second : stored_sums::first, lane);
    if constexpr (Centred) {
      const f64s reach = hn::Sqrt(size * all(extent.items));  // By the Cauchy-Schwarz inequality.
      stored_sums::store<Terms>(own.of + Terms, base::unless_huge(reach * share, own, huge), states,
                                stored_sums::first, lane);
    }
  }

 private:
  HWY_INLINE static void add_pairs(f64s* terms, const f64_pairs& value) {
    const f64_pairs sum = two_sum(terms[0], value.high);
    terms[0] = sum.high;
    terms[1] = terms[1] + (sum.low + value.low);
  }
};

template <class Item, int Terms>
std::unique_ptr<lane_kernels> kernels_with(reduction wanted) {
  wanted.is_centred = exact::is_variance(wanted.operation);
  if (!wanted.is_centred) return kernels_for<square_fold<Item, Terms, false>>(wanted);
  // Only one fold for each type of item filters, which bounds the amount of code.
  if constexpr (Terms == (sizeof(Item) == 8 ? 2 : 1)) {
    return for_tests<Item>(wanted.filter, [&]<tests Tests>() {
      return kernels_for<square_fold<Item, Terms, true, Tests>>(wanted);
    });
  } else {
    return kernels_for<square_fold<Item, Terms, true>>(wanted);
  }
}

/// A fold decides a slice of f64 whose largest item it scales to between about 2^-340 and 2^450.
/// These ranges overlap, and cover every f64.
double boost_for(effort level) {
  switch (level) {
    case effort::careful: return 0x1p420;
    case effort::lifted: return 0x1p740;
    case effort::lowered: return 0x1p-600;
    default: return 1;
  }
}

}  // namespace

std::unique_ptr<lane_kernels> choose_squares(reduction wanted, effort level) {
  return for_item_type(wanted.input, [&]<class Item>() -> std::unique_ptr<lane_kernels> {
    const bool is_careful = level == effort::careful;
    if constexpr (std::is_same_v<Item, double>) {
      wanted.boost = boost_for(level);
      return kernels_with<Item, 2>(wanted);
    }
    if (level != effort::usual && !is_careful) return nullptr;
    if constexpr (floating<Item> && sizeof(Item) < 8) {
      if (wanted.output != dtype::f64 && !is_careful) return kernels_with<Item, 1>(wanted);
      if (wanted.output != dtype::f64) return kernels_with<Item, 2>(wanted);
    }
    // One f64 holds the squares of so few short integers exactly.
    constexpr int terms = floating<Item> || sizeof(Item) > 2 ? 2 : 1;
    return is_careful ? nullptr : kernels_with<Item, terms>(wanted);
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_squares);

std::unique_ptr<lane_kernels> square_kernels(const reduction& wanted, effort level) {
  return HWY_DYNAMIC_DISPATCH(choose_squares)(wanted, level);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
