// The folds of sums, means, dot products, sums of squares and variances. Each keeps its sums in a
// few f64, and the range of its items' magnitudes. Afterwards the range either proves that nothing
// was rounded, or bounds the error; see `exact/proof.hpp`.

#include <algorithm>
#include <array>

#include "core/number_traits.hpp"
#include "exact/result.hpp"
#include "reduce/cpu/rounding.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimates.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

template <floating Item>
HWY_INLINE f64s load_floats(const Item* items) {
  constexpr hn::Rebind<float, f64_tag> f32s;
  if constexpr (std::is_same_v<Item, double>) {
    return hn::LoadU(f64_tag{}, items);
  } else if constexpr (std::is_same_v<Item, float>) {
    return hn::PromoteTo(f64_tag{}, hn::LoadU(f32s, items));
  } else if constexpr (std::is_same_v<Item, bfloat16>) {
    const auto words = load_unsigned(hn::Rebind<std::uint32_t, f64_tag>{}, &items->bits);
    return hn::PromoteTo(f64_tag{}, hn::BitCast(f32s, hn::ShiftLeft<16>(words)));
  } else if constexpr (HWY_TARGET <= HWY_AVX2) {
    const auto* halves = reinterpret_cast<const hwy::float16_t*>(items);
    const auto narrow = hn::LoadU(hn::Rebind<hwy::float16_t, f64_tag>{}, halves);
    return hn::PromoteTo(f64_tag{}, hn::PromoteTo(f32s, narrow));
  } else {
    // Where Highway emulates that conversion, it loses infinities and NaNs.
    float wide[f64_lanes];
    for (int i = 0; i < f64_lanes; ++i) wide[i] = static_cast<float>(items[i]);
    return load_floats(wide);
  }
}

/// What the folds have in common. `Item` is a float, or the bits of any integer of its width. The
/// state has `Sums` vectors, and then for floats the least and the greatest magnitude.
template <class Item, int Sums>
class estimating_fold {
 public:
  using item = Item;
  using tag = f64_tag;
  using state = vectors<tag, Sums + (floating<Item> ? 2 : 0)>;
  using origin = vectors<tag, 2>;

  explicit estimating_fold(const reduction& wanted) : wanted_(wanted), integers_(wanted.input) {}

  HWY_INLINE state start(const origin& /*from*/) const {
    state own;
    for (f64s& field : own.of) field = all(0);
    if constexpr (floating<Item>) {
      own.of[least] = all(0x1p450);  // Anything larger would overflow when it is squared.
      own.of[most] = from_bits(exponent_step());
    }
    return own;
  }

  void merge(lane_states& totals, const lane_states& more, int first_lane, int lanes) const {
    merge_estimates(wanted_, totals, more, first_lane, lanes);
  }
  int finish(const lane_states& states, const std::int64_t* counts, int lanes,
             void* results) const {
    return round_estimates(wanted_, states, counts, lanes, results);
  }

 protected:
  static constexpr int least = Sums;
  static constexpr int most = Sums + 1;
  /// A 64-bit integer is read as its two halves. For other items `low` is not used.
  static constexpr bool has_halves = std::is_same_v<Item, std::uint64_t>;
  /// An item as large as this is not boosted, so it stays huge and does not overflow.
  static constexpr double huge_item = 0x1p500;

  HWY_INLINE f64_pairs load(const Item* items) const {
    if constexpr (floating<Item>) {
      const f64s values = load_floats(items);
      if (sizeof(Item) < 8 || HWY_LIKELY(wanted_.boost == 1)) return {values, all(0)};
      return {hn::IfThenElse(hn::Abs(values) < all(huge_item), values * all(wanted_.boost), values),
              all(0)};
    } else {
      const auto biased = integers_(items);
      const auto bias = static_cast<double>(integers_.bias);
      if constexpr (!has_halves) return {value_of(biased, 0x1p52, bias), all(0)};
      return {value_of(hn::ShiftRight<32>(biased), 0x1p84, bias),
              value_of(hn::And(biased, hn::Set(u64_tag{}, 0xffffffff)), 0x1p52, 0)};
    }
  }

  /// Tracks the range of the finite items that are not zero, as integers. A zero's bits less one
  /// wrap round to the top, and the exponent of an infinity or a NaN plus one wraps round to the
  /// bottom.
  HWY_INLINE static void see(state& own, f64s items) {
    if constexpr (floating<Item>) {
      const auto size = bits_in(hn::Abs(items));
      widen_range(own, from_bits(size - hn::Set(u64_tag{}, 1)), from_bits(size + exponent_step()));
    }
  }

  HWY_INLINE static void combine_ranges(state& own, const state& other) {
    if constexpr (floating<Item>) widen_range(own, other.of[least], other.of[most]);
  }

  HWY_INLINE static f64s largest(const state& own) {
    return from_bits(bits_in(own.of[most]) - exponent_step());
  }

  /// An f64 holds any sum of the items that is smaller than this.
  HWY_INLINE static f64s room(const state& own) {
    if constexpr (floating<Item>) {
      constexpr float_format format = format_of<Item>();
      constexpr auto spare = static_cast<double>(std::int64_t{1} << (52 - format.fraction_bits));
      return hn::Max(own.of[least] * all(spare / 2),
                     all(std::ldexp(1.0, 52 + format.min_exponent())));
    } else {
      return all(0x1p52);
    }
  }

  /// Each term of a sum is at most this share of the total size of what goes into the term before.
  /// So is the last term's error.
  HWY_INLINE static double growth(const fold_extent& extent) {
    return (extent.depth + 8) * 0x1p-52;
  }

  template <int Terms>
  HWY_INLINE static f64s last_term(f64s size, const fold_extent& extent) {
    for (int i = 1; i < Terms; ++i) size = size * all(growth(extent));
    return size;
  }

  /// Makes an error infinite where an item is as large as `huge`.
  HWY_INLINE static f64s unless_huge(f64s error, const state& own, double huge) {
    if constexpr (std::is_same_v<Item, double>)
      return hn::IfThenElse(largest(own) < all(huge), error, all(HUGE_VAL));
    return error;
  }

 private:
  HWY_INLINE static auto exponent_step() { return hn::Set(u64_tag{}, std::uint64_t{1} << 52); }

  /// Comparing 32-bit halves is quicker. It moves a bound inwards by far less than the proofs'
  /// margin.
  HWY_INLINE static void widen_range(state& own, f64s low, f64s high) {
    using half = std::conditional_t<(f64_lanes > 1), std::uint32_t, std::uint64_t>;
    constexpr hn::Repartition<half, f64_tag> lows;
    constexpr hn::RebindToSigned<decltype(lows)> highs;
    own.of[least] =
        hn::BitCast(tag{}, hn::Min(hn::BitCast(lows, own.of[least]), hn::BitCast(lows, low)));
    own.of[most] =
        hn::BitCast(tag{}, hn::Max(hn::BitCast(highs, own.of[most]), hn::BitCast(highs, high)));
  }

  /// Puts words into the fraction of the power of two `anchor`, which scales them by its last bit.
  HWY_INLINE static f64s value_of(hn::Vec<u64_tag> words, double anchor, double bias) {
    return from_bits(hn::Or(words, bits_in(all(anchor)))) - all(anchor + bias);
  }

  reduction wanted_;
  biased_reader<bits_of<Item>> integers_;
};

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

/// An f64 holds the product of two narrower floats exactly, and two f64 hold that of two f64. The
/// state's range is that of the products.
template <floating Item, int Terms>
class product_fold : public estimating_fold<double, Terms> {
  using base = estimating_fold<double, Terms>;
  static constexpr bool is_wide = sizeof(Item) == 8;
  static constexpr bool is_boosted = is_wide && Terms > 2;
  /// A smaller product may be dropped, or its error may have underflowed.
  static constexpr double tiny = 0x1p-960;

 public:
  using base::base;
  using item = Item;
  using typename base::origin;
  using typename base::state;
  static constexpr bool has_factors = true;

  template <class Keep>
  HWY_INLINE void add(state& own, item_pair<Item> pair, const origin& /*from*/, int /*index*/,
                      Keep keep) const {
    const f64s a = keep(load_factors(pair.items), all(0));
    const f64s b = keep(load_factors(pair.factors), all(0));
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
      f64s size = hn::Min(hn::Max(hn::Abs(product), all(tiny)), all(0x1p1000));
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
    base::combine_ranges(own, other);
  }

  HWY_INLINE void write(const state& own, const fold_extent& given, lane_states& states,
                        int lane) const {
    const fold_extent extent{0, given.items, is_wide ? 2 * given.depth : given.depth};
    constexpr int bits = 2 * (format_of<Item>().fraction_bits + 1);
    const f64s smallest = own.of[base::least];
    const f64s last =
        base::template last_term<Terms>(base::largest(own) * all(extent.items), extent);
    const f64s underflow = hn::IfThenElseZero(smallest < all(2 * tiny), all(tiny * extent.items));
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

/// The squares come first in the state. With `Centred`, items are measured from the slice's first,
/// and summed too. A variance then cancels by a factor of no more than the count, however large the
/// mean is.
template <class Item, int Terms, bool Centred>
class square_fold : public estimating_fold<Item, Terms*(Centred ? 2 : 1)> {
  using base = estimating_fold<Item, Terms*(Centred ? 2 : 1)>;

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
  HWY_INLINE void add(state& own, const Item* items, const origin& from, int /*index*/,
                      Keep keep) const {
    const f64_pairs loaded = this->load(items);
    const f64s high = keep(loaded.high, from.of[0]);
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
    base::combine_ranges(own, other);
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
std::unique_ptr<lane_kernels> square_kernels(reduction wanted) {
  wanted.is_centred = exact::is_variance(wanted.operation);
  if (wanted.is_centred) return kernels_for<square_fold<Item, Terms, true>>(wanted);
  return kernels_for<square_fold<Item, Terms, false>>(wanted);
}

template <class Item>
std::unique_ptr<lane_kernels> kernels_of_items(reduction wanted, effort level) {
  const bool is_careful = level == effort::careful;
  if (wanted.operation == op::sum || wanted.operation == op::mean) {
    constexpr int terms = sizeof(Item) == 8 ? 2 : 1;
    if constexpr (floating<Item>) {
      if (wanted.has_factors && is_careful) {
        // This leaves room for products up to 2^200.
        if (std::is_same_v<Item, double>) wanted.boost = 0x1p380;
        return kernels_for<product_fold<Item, terms + 1>>(wanted);
      }
      if (wanted.has_factors) return kernels_for<product_fold<Item, terms>>(wanted);
      if (is_careful) return kernels_for<sum_fold<Item, terms + 1>>(wanted);
    }
    return is_careful ? nullptr : kernels_for<sum_fold<Item, terms>>(wanted);
  }
  if (is_careful && std::is_same_v<Item, double>) wanted.boost = 0x1p420;
  if constexpr (floating<Item> && sizeof(Item) < 8) {
    if (wanted.output != dtype::f64 && !is_careful) return square_kernels<Item, 1>(wanted);
    if (wanted.output != dtype::f64) return square_kernels<Item, 2>(wanted);
  }
  // One f64 holds the squares of so few short integers exactly.
  constexpr int terms = floating<Item> || sizeof(Item) > 2 ? 2 : 1;
  return is_careful && wanted.boost == 1 ? nullptr : square_kernels<Item, terms>(wanted);
}

}  // namespace

std::unique_ptr<lane_kernels> choose_estimating(const reduction& wanted, effort level) {
  return dispatch(wanted.input, [&]<class T>() {
    return kernels_of_items<std::conditional_t<floating<T>, T, bits_of<T>>>(wanted, level);
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_estimating);

std::unique_ptr<lane_kernels> estimating_kernels(const reduction& wanted, effort level) {
  return HWY_DYNAMIC_DISPATCH(choose_estimating)(wanted, level);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
