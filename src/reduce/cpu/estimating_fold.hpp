// What the folds of sums, dot products and squares share. Each keeps its sums in a few f64, and the
// range of its items' magnitudes. Afterwards the range either proves that nothing was rounded, or
// bounds the error; see `exact/proof.hpp`. Highway includes this once for each instruction set, so
// the guard toggles.

#if defined(WARPWRIGHT_ESTIMATING_FOLD) == defined(HWY_TARGET_TOGGLE)
#ifdef WARPWRIGHT_ESTIMATING_FOLD
#undef WARPWRIGHT_ESTIMATING_FOLD
#else
#define WARPWRIGHT_ESTIMATING_FOLD
#endif

#include "core/number_traits.hpp"
#include "reduce/cpu/estimates.hpp"
#include "reduce/cpu/rounding.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {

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

/// The error of a smaller product may have underflowed.
inline constexpr double tiny_product = 0x1p-960;

/// Where the next items lie, and their bytes of a mask if there is one.
template <class Item, tests Tests>
struct fold_inputs {
  using place = const Item*;
  static const Item* items_at(place from) { return from; }
};
template <class Item>
struct fold_inputs<Item, tests::mask> {
  using partner = std::uint8_t;
  using place = item_pair<Item, partner>;
  static const Item* items_at(place from) { return from.items; }
};

/// What the folds have in common. `Item` is a float, or the bits of any integer of its width. The
/// state has `Sums` vectors, and then for floats the least and the greatest magnitude. With
/// `Tests`, a last vector counts the items that are kept, as integers.
template <class Item, int Sums, tests Tests = tests::none>
class estimating_fold : public fold_inputs<Item, Tests> {
 public:
  static constexpr bool filters = Tests != tests::none;
  using item = Item;
  using tag = f64_tag;
  using state = vectors<tag, Sums + (floating<Item> ? 2 : 0) + (filters ? 1 : 0)>;
  using origin = vectors<tag, 2>;

  explicit estimating_fold(const reduction& wanted)
      : wanted_(wanted), cap_(huge_item / wanted.boost), integers_(wanted.input) {}

  HWY_INLINE state start(const origin& /*from*/) const {
    state own;
    for (f64s& field : own.of) field = all(0);
    if constexpr (floating<Item>) {
      own.of[least] = all(0x1p450);  // Anything larger would overflow when it is squared.
      own.of[most] = from_bits(exponent_step());
    }
    return own;
  }

  HWY_INLINE static auto kept_in(const state& own)
    requires filters
  {
    return hn::BitCast(hn::RebindToSigned<tag>{}, own.of[kept_count]);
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
  static constexpr int kept_count = Sums + 2;
  /// A 64-bit integer is read as its two halves. For other items `low` is not used.
  static constexpr bool has_halves = std::is_same_v<Item, std::uint64_t>;
  /// A boost takes no item beyond this, so that none overflows.
  static constexpr double huge_item = 0x1p500;
  /// Before items are scaled down, any that is smaller than this is rounded away from zero to this.
  /// It then cannot underflow, and so still stops a proof that the sums are exact.
  static constexpr double least_lowered = 0x1p-400;

  bool is_lowered() const { return wanted_.boost < 1; }

  HWY_INLINE f64_pairs load(const Item* items) const {
    if constexpr (floating<Item>) {
      const f64s values = load_floats(items);
      if (sizeof(Item) < 8 || HWY_LIKELY(wanted_.boost == 1)) return {values, all(0)};
      const f64s size = hn::Abs(values);
      const f64s bounded =
          wanted_.boost > 1
              ? hn::IfThenElse(size < all(HUGE_VAL), hn::Min(size, all(cap_)), size)
              : hn::IfThenElse(size > all(0), hn::Max(size, all(least_lowered)), size);
      return {hn::CopySignToAbs(bounded, values) * all(wanted_.boost), all(0)};
    } else {
      const auto biased = integers_(items);
      const auto bias = static_cast<double>(integers_.bias);
      if constexpr (!has_halves) return {value_of(biased, 0x1p52, bias), all(0)};
      return {value_of(hn::ShiftRight<32>(biased), 0x1p84, bias),
              value_of(hn::And(biased, hn::Set(u64_tag{}, 0xffffffff)), 0x1p52, 0)};
    }
  }

  /// Replaces the `values` from `from` that are left out or lie past the end, and counts the rest.
  template <class Place, class Keep>
  HWY_INLINE static f64s filtered([[maybe_unused]] state& own, [[maybe_unused]] Place from,
                                  f64s values, f64s neutral, Keep keep) {
    if constexpr (filters) {
      auto is_kept = hn::Eq(values, values);
      if constexpr (Tests == tests::mask)
        is_kept = hn::RebindMask(tag{}, hn::Not(are_masked(u64_tag{}, from.partners)));
      const auto count = bits_in(own.of[kept_count]);
      const auto more =
          hn::IfThenElse(hn::RebindMask(u64_tag{}, is_kept), count + hn::Set(u64_tag{}, 1), count);
      own.of[kept_count] = from_bits(keep(more, count));
      values = hn::IfThenElse(is_kept, values, neutral);
    }
    return keep(values, neutral);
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

  /// Takes in finite bounds on the magnitudes of some items.
  HWY_INLINE static void see_bounds(state& own, f64s low, f64s high) {
    widen_range(own, low, from_bits(bits_in(high) + exponent_step()));
  }

  /// Combines the ranges and the counts.
  HWY_INLINE static void combine_tallies(state& own, const state& other) {
    if constexpr (filters)
      own.of[kept_count] = from_bits(bits_in(own.of[kept_count]) + bits_in(other.of[kept_count]));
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
  double cap_;
  biased_reader<bits_of<Item>> integers_;
};

/// Calls `choose.template operator()<Tests>()` with the tests that a fold of `Item` is to make. The
/// rarer requests are left to a filtered copy.
template <class Item, class Choose>
std::unique_ptr<lane_kernels> for_tests(tests filter, Choose choose) {
  if constexpr (floating<Item>) {
    if (filter == tests::mask) return choose.template operator()<tests::mask>();
    if (filter == tests::nans) return choose.template operator()<tests::nans>();
  }
  return choose.template operator()<tests::none>();
}

/// Calls `choose.template operator()<Item>()` with the `Item` of an `estimating_fold` for a dtype.
template <class Choose>
std::unique_ptr<lane_kernels> for_item_type(dtype type, Choose choose) {
  return dispatch(type, [&]<class T>() -> std::unique_ptr<lane_kernels> {
    return choose.template operator()<std::conditional_t<floating<T>, T, bits_of<T>>>();
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
