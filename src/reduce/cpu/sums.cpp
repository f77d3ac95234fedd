// The fold of sums and means. It applies a mask or skips NaNs as it loads the items.

#include <cmath>

#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/sums.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimating_fold.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

/// Takes a whole vector of narrow floats at a time. It filters them and tracks their range before
/// it widens them, which takes far fewer instructions. An item that is not finite hides the
/// greatest in its lane, but then it decides the sum too.
template <class Item, tests Tests>
class packed_fold {
  using inputs = fold_inputs<Item, Tests>;
  using bits = bits_of<Item>;

 public:
  using tag = hn::CappedTag<bits, f64_lanes * sizeof(double) / sizeof(Item)>;
  /// The number of vectors of f64 that a vector of items fills.
  static constexpr int parts = sizeof(double) / sizeof(Item);

  struct state {
    vectors<f64_tag, parts> sums;
    hn::Vec<tag> below_least;
    hn::Vec<tag> greatest;
    hn::Vec<tag> kept;

    // NOLINTNEXTLINE(modernize-use-equals-default): g++ would compile that for no instruction set.
    HWY_INLINE state() {}
  };

  template <class Origin>
  HWY_INLINE static state start(const Origin& /*from*/) {
    state own;
    for (f64s& each : own.sums.of) each = all(0);
    own.below_least = hn::Set(tag{}, hwy::LimitsMax<bits>());
    own.greatest = own.kept = hn::Zero(tag{});
    return own;
  }

  template <class Origin>
  HWY_INLINE static void add(state& own, inputs::place from, const Origin& /*origins*/,
                             int /*index*/, keep_all /*keep*/) {
    const auto one = hn::Set(tag{}, 1);
    auto items = load(inputs::items_at(from));
    if constexpr (Tests != tests::none) {
      const auto is_kept = are_kept(from, items);
      own.kept = hn::IfThenElse(is_kept, own.kept + one, own.kept);
      items = hn::IfThenElseZero(is_kept, items);
    }
    own.below_least = hn::Min(own.below_least, magnitudes_of(items) - one);
    own.greatest = hn::Max(own.greatest, magnitudes_of(items));
    const auto add_part = [&](int part, f64s wide)
                              HWY_ATTR { own.sums.of[part] = own.sums.of[part] + wide; };
    if constexpr (Tests == tests::none && !std::is_same_v<Item, bfloat16>) {
      // A conversion that loads its items needs no shuffle.
#pragma GCC unroll 4
      for (int part = 0; part < parts; ++part)
        add_part(part, load_floats(from + (part * f64_lanes)));
    } else {
      for_each_part(items, add_part);
    }
  }

  /// Calls `visit(part, wide)` for the vectors of f64 that some items fill. Those of bf16 have the
  /// even lanes first, which spares the shuffles that would order them.
  template <class Narrow = Item, class Vector, class Visit>
  HWY_INLINE static void for_each_part(Vector items, Visit visit, int first = 0) {
    constexpr hn::DFromV<Vector> narrow;
    if constexpr (std::is_same_v<Narrow, bfloat16>) {
      constexpr hn::Repartition<std::uint32_t, decltype(narrow)> words;
      const auto pairs = hn::BitCast(words, items);
      for_each_part<float>(hn::ShiftLeft<16>(pairs), visit);
      for_each_part<float>(hn::And(pairs, hn::Set(words, 0xffff0000)), visit, 2);
    } else {
      constexpr int count = hn::MaxLanes(narrow);
      HWY_ALIGN bits_of<Narrow> lanes[count];
      hn::Store(items, narrow, lanes);
#pragma GCC unroll 4
      for (int i = 0; i < count / f64_lanes; ++i)
        visit(first + i, load_floats(reinterpret_cast<const Narrow*>(lanes) + (i * f64_lanes)));
    }
  }

  HWY_INLINE static hn::Vec<tag> load(const Item* items) {
    return hn::LoadU(tag{}, reinterpret_cast<const bits*>(items));
  }

  /// Writes the sums in the order of their lanes.
  HWY_INLINE static void store_sums(const state& own, double* sums) {
    if constexpr (std::is_same_v<Item, bfloat16>) {
      for (int i = 0; i < 2; ++i) {
        hn::StoreInterleaved2(own.sums.of[i], own.sums.of[i + 2], f64_tag{},
                              sums + (2 * i * f64_lanes));
      }
    } else {
      for (int i = 0; i < parts; ++i) hn::Store(own.sums.of[i], f64_tag{}, sums + (i * f64_lanes));
    }
  }

  /// Combines the lanes that share each 64 bits of a field.
  template <class Combine>
  HWY_INLINE static auto in_words(hn::Vec<tag> lanes, Combine combine) {
    const auto words = [&]() HWY_ATTR { return hn::BitCast(u64_tag{}, lanes); };
    lanes = combine(lanes, hn::BitCast(tag{}, hn::ShiftLeft<32>(words())));
    if constexpr (parts == 4)
      lanes = combine(lanes, hn::BitCast(tag{}, hn::ShiftLeft<16>(words())));
    return hn::ShiftRight<64 - (8 * sizeof(Item))>(words());
  }

 private:
  HWY_INLINE static auto are_kept([[maybe_unused]] inputs::place from,
                                  [[maybe_unused]] hn::Vec<tag> items) {
    if constexpr (Tests == tests::mask) {
      return hn::Not(are_masked(tag{}, from.partners));
    } else {
      constexpr auto least_nan = static_cast<bits>(format_of<Item>().infinity() + 1);
      return are_above(hn::Set(tag{}, least_nan), magnitudes_of(items));
    }
  }
};

template <class Item, int Terms, tests Tests = tests::none>
class sum_fold : public estimating_fold<Item, Terms, Tests> {
  using base = estimating_fold<Item, Terms, Tests>;
  using typename base::place;
  static constexpr bool packs = floating<Item> && sizeof(Item) < 8 && f64_lanes > 1;

 public:
  using base::base;
  using base::filters;
  using typename base::origin;
  using typename base::state;
  using packed = packed_fold<Item, Tests>;
  static constexpr bool packs_rows = packs && Terms == 1;

  template <class Keep>
  HWY_INLINE void add(state& own, place from, const origin& /*origins*/, int /*index*/,
                      Keep keep) const {
    f64s value;
    if constexpr (floating<Item>) {
      value = load_floats(this->items_at(from));
    } else {
      const f64_pairs loaded = this->load(from);
      value = loaded.high;
      if constexpr (base::has_halves) own.of[1] = own.of[1] + keep(loaded.low, all(0));
    }
    value = base::filtered(own, from, value, all(0), keep);
    base::see(own, value);
    add_to_terms<base::has_halves ? 1 : Terms>(own.of, value);
  }

  HWY_INLINE int add_bulk(state& own, place from, int count, prefetcher ahead) const
    requires packs
  {
    const origin none(all(0), all(0));
    auto bulk = packed::start(none);
    int index = 0;
    for (; index + step <= count; index += step) {
      for (int i = 0; i < step && Terms == 1; i += 64 / sizeof(Item))
        prefetch(from + index + i, ahead);
#pragma GCC unroll 2
      for (int i = 0; i < step; i += packed::parts * f64_lanes)
        packed::add(bulk, from + index + i, none, 0, keep_all{});
    }

    const f64s low = bound_of(
        packed::in_words(bulk.below_least, [](auto a, auto b) HWY_ATTR { return hn::Min(a, b); }));
    const f64s high = bound_of(
        packed::in_words(bulk.greatest, [](auto a, auto b) HWY_ATTR { return hn::Max(a, b); }));
    if constexpr (Terms == 1) {
      own.of[0] = bulk.sums.of[0];
      for (int i = 1; i < packed::parts; ++i) own.of[0] = own.of[0] + bulk.sums.of[i];
    } else {
      const double peak = hn::GetLane(hn::MaxOfLanes(f64_tag{}, high));
      if (peak >= std::ldexp(1.0, format_of<Item>().max_exponent())) return 0;
      add_in_two_terms(own, from, index, peak);
    }
    base::see_bounds(own, low, high);
    if constexpr (filters) {
      own.of[base::kept_count] =
          from_bits(packed::in_words(bulk.kept, [](auto a, auto b) HWY_ATTR { return a + b; }));
    }
    return index;
  }

  template <class Packed>
  HWY_INLINE void unpack(const Packed& given, state* parts) const
    requires packs_rows
  {
    constexpr typename packed::tag narrow;
    constexpr int lanes = hn::MaxLanes(narrow);
    HWY_ALIGN double sums[lanes];
    HWY_ALIGN bits_of<Item> fields[3][lanes];
    packed::store_sums(given, sums);
    hn::Store(given.below_least + hn::Set(narrow, 1), narrow, fields[0]);
    hn::Store(given.greatest, narrow, fields[1]);
    if constexpr (filters) hn::Store(given.kept, narrow, fields[2]);
    for (int lane = 0; lane < lanes; lane += f64_lanes, ++parts) {
      *parts = this->start(origin(all(0), all(0)));
      parts->of[0] = hn::Load(f64_tag{}, sums + lane);
      for (int i = 0; i < 2; ++i)
        base::see(*parts, load_floats(reinterpret_cast<const Item*>(fields[i]) + lane));
      if constexpr (filters)
        parts->of[base::kept_count] = from_bits(load_unsigned(u64_tag{}, fields[2] + lane));
    }
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    if constexpr (base::has_halves) {
      for (int i = 0; i < Terms; ++i) own.of[i] = own.of[i] + other.of[i];
    } else {
      combine_terms<Terms>(own.of, other.of);
    }
    base::combine_tallies(own, other);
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

  /// Moves the fields of narrow magnitudes into f64. A subnormal stays below the least normal item,
  /// and an infinity becomes a power of two.
  HWY_INLINE static f64s bound_of(hn::Vec<u64_tag> magnitudes)
    requires packs
  {
    constexpr float_format format = format_of<Item>();
    constexpr std::uint64_t more_bias = 1024 - format.max_exponent();
    return from_bits(hn::ShiftLeft<52 - format.fraction_bits>(magnitudes) +
                     hn::Set(u64_tag{}, more_bias << 52));
  }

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
      // This pass is the slower of the two, so it fetches the items that follow these.
      for (int i = 0; i < step; i += 64 / sizeof(Item)) prefetch(items + count + index + i);
#pragma GCC unroll 2
      for (int first = 0; first < chains; first += packed::parts) {
        packed::for_each_part(packed::load(items + index + (first * f64_lanes)),
                              [&](int part, f64s item) HWY_ATTR {
                                f64s* const chain = sums[first + part];
                                const f64s sum = chain[0] + item;
                                const f64s taken = subtract_by_multiplier(sum, chain[0]);
                                chain[1] = chain[1] + subtract_by_multiplier(item, taken);
                                chain[0] = sum;
                              });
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
    if (level != effort::usual) return nullptr;
    return for_tests<Item>(wanted.filter, [&]<tests Tests>() {
      return kernels_for<sum_fold<Item, terms, Tests>>(wanted);
    });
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
