// The vector code of exact sums. One pass over a block finds the span of its items' bits.
// Error-free extraction then takes a pass for each level that the span needs. Items of similar size
// need no second pass.

#include "reduce/cpu/exact_blocks.hpp"

#include <cmath>
#include <type_traits>

#include "exact/digit_sink.hpp"
#include "exact/extraction.hpp"
#include "exact/result.hpp"
#include "exact/terms.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/exact_blocks.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A step of the survey is four vectors of f64.
using f64_tag = hn::CappedTag<double, survey_step / 4>;
using u32_tag = hn::CappedTag<std::uint32_t, survey_step / 2>;
constexpr f64_tag f64s;
constexpr u32_tag u32s;
using f64_vector = hn::Vec<f64_tag>;
using u32_vector = hn::Vec<u32_tag>;

constexpr int bits_per_level = exact::level_bits(block_items);
/// Beyond this many passes it is quicker to add item by item.
constexpr int max_levels = 8;

template <class Item>
HWY_INLINE f64_vector load_widened(const Item* items) {
  const hn::Rebind<float, f64_tag> f32s;
  if constexpr (std::is_same_v<Item, double>) {
    return hn::LoadU(f64s, items);
  } else if constexpr (std::is_same_v<Item, float>) {
    return hn::PromoteTo(f64s, hn::LoadU(f32s, items));
  } else {
    using lane = std::conditional_t<std::is_same_v<Item, float16>, hwy::float16_t, hwy::bfloat16_t>;
    const auto narrow =
        hn::LoadU(hn::Rebind<lane, decltype(f32s)>(), reinterpret_cast<const lane*>(items));
    return hn::PromoteTo(f64s, hn::PromoteTo(f32s, narrow));
  }
}

/// The leading bits that `magnitude_range` describes.
template <class Item>
HWY_INLINE u32_vector load_magnitudes(const Item* items) {
  const auto* words = reinterpret_cast<const std::uint32_t*>(items);
  const u32_vector mask = hn::Set(u32s, exact::magnitude_range<Item>::format().sign_bit() - 1);
  if constexpr (sizeof(Item) == 2) {
    const hn::Rebind<std::uint16_t, u32_tag> u16s;
    return hn::And(hn::PromoteTo(u32s, hn::LoadU(u16s, &items->bits)), mask);
  } else if constexpr (sizeof(Item) == 4) {
    return hn::And(hn::LoadU(u32s, words), mask);
  } else {
    u32_vector low;
    u32_vector high;
    hn::LoadInterleaved2(u32s, words, low, high);
    return hn::Or(hn::And(high, mask), hn::Min(low, hn::Set(u32s, 1)));
  }
}

HWY_INLINE double lane_sum(f64_vector a, f64_vector b, f64_vector c, f64_vector d) {
  return hn::GetLane(hn::SumOfLanes(f64s, hn::Add(hn::Add(a, b), hn::Add(c, d))));
}

template <class Item>
struct survey {
  exact::magnitude_range<Item> range;
  /// Exact if the range spans no more than a level.
  double sum;
};

/// The one pass that reads memory.
template <class Item, bool WithSum>
HWY_INLINE survey<Item> survey_block(const Item* items, std::int64_t count = block_items) {
  const std::size_t lanes = hn::Lanes(f64s);
  const u32_vector one = hn::Set(u32s, 1);
  // Subtracting 1 from each magnitude wraps zeros round to the top, where the minimum ignores them.
  u32_vector below_smallest = hn::Set(u32s, 0xffffffff);
  u32_vector largest = hn::Zero(u32s);
  // Four chains hide the latency of an addition.
  f64_vector a = hn::Zero(f64s);
  f64_vector b = a;
  f64_vector c = a;
  f64_vector d = a;
  for (const Item* next = items; next < items + count; next += 4 * lanes) {
    // The processor's own prefetcher stops at each page, and while later passes run.
    for (std::size_t i = 0; i < 4 * lanes; i += 64 / sizeof(Item)) {
      __builtin_prefetch(next + block_items + i);
    }
    for (std::size_t i = 0; i < 4 * lanes; i += hn::Lanes(u32s)) {
      const u32_vector magnitudes = load_magnitudes(next + i);
      largest = hn::Max(largest, magnitudes);
      below_smallest = hn::Min(below_smallest, hn::Sub(magnitudes, one));
    }
    if constexpr (WithSum) {
      a = hn::Add(a, load_widened(next));
      b = hn::Add(b, load_widened(next + lanes));
      c = hn::Add(c, load_widened(next + (2 * lanes)));
      d = hn::Add(d, load_widened(next + (3 * lanes)));
    }
  }
  return {{hn::GetLane(hn::MinOfLanes(u32s, below_smallest)) + 1,
           hn::GetLane(hn::MaxOfLanes(u32s, largest))},
          lane_sum(a, b, c, d)};
}

// The terms of a sum, a vector at a time.

template <class Item>
struct item_terms {
  const Item* items;
  HWY_INLINE f64_vector at(std::size_t i) const { return load_widened(items + i); }
};

/// Exact but for f64 items.
template <class Item>
struct square_terms {
  const Item* items;
  HWY_INLINE f64_vector at(std::size_t i) const {
    const f64_vector item = load_widened(items + i);
    return hn::Mul(item, item);
  }
};

/// What the squares of f64 items lose in rounding. Needs a fused multiply-add.
struct square_error_terms {
  const double* items;
  HWY_INLINE f64_vector at(std::size_t i) const {
    const f64_vector item = load_widened(items + i);
    return hn::MulSub(item, item, hn::Mul(item, item));
  }
};

/// `total` is a multiple of 2^unit that one level can hold.
HWY_INLINE void add_total(double total, int unit, const exact::digit_sink& sink) {
  exact::add_signed(sink, exact::level_total(exact::level_anchor(unit) + total, unit), unit);
}

template <bool Last, class Terms>
HWY_INLINE f64_vector add_to_level(f64_vector level, const Terms& terms, std::size_t i,
                                   double* rest) {
  const f64_vector term = terms.at(i);
  const f64_vector after = hn::Add(level, term);
  if constexpr (!Last) hn::StoreU(hn::Sub(term, hn::Sub(after, level)), f64s, rest + i);
  return after;
}

/// Adds the terms' bits at 2^unit and above to the sink. Unless `Last`, it leaves the remainders in
/// `rest`.
template <bool Last, class Terms>
HWY_NOINLINE void add_level(Terms terms, int unit, double* rest, const exact::digit_sink& sink) {
  const std::size_t lanes = hn::Lanes(f64s);
  const f64_vector anchor = hn::Set(f64s, exact::level_anchor(unit));
  f64_vector a = anchor;
  f64_vector b = anchor;
  f64_vector c = anchor;
  f64_vector d = anchor;
  for (std::size_t i = 0; i < block_items; i += 4 * lanes) {
    a = add_to_level<Last>(a, terms, i, rest);
    b = add_to_level<Last>(b, terms, i + lanes, rest);
    c = add_to_level<Last>(c, terms, i + (2 * lanes), rest);
    d = add_to_level<Last>(d, terms, i + (3 * lanes), rest);
  }
  const double total =
      lane_sum(hn::Sub(a, anchor), hn::Sub(b, anchor), hn::Sub(c, anchor), hn::Sub(d, anchor));
  add_total(total, unit, sink);
}

bool suits_levels(exact::bit_span span) {
  return span.bits() <= max_levels * bits_per_level && exact::levels_exist(span.low, span.top);
}

template <class Terms>
void add_by_levels(Terms terms, exact::bit_span span, const exact::digit_sink& sink) {
  int unit = span.top - bits_per_level;
  if (unit <= span.low) return add_level<true>(terms, span.low, nullptr, sink);
  HWY_ALIGN double rest[block_items];
  add_level<false>(terms, unit, rest, sink);
  for (unit -= bits_per_level; unit > span.low; unit -= bits_per_level) {
    add_level<false>(item_terms<double>{rest}, unit, rest, sink);
  }
  add_level<true>(item_terms<double>{rest}, span.low, nullptr, sink);
}

/// For f32 and bf16: one scalar pass, which beats three passes of levels.
template <class Item>
HWY_NOINLINE void add_by_bins(const Item* items, const exact::digit_sink& sink) {
  static_assert(block_items <= exact::f32_bins::capacity);
  constexpr int tables = 2;  // So that an addition seldom waits for the one before it.
  double totals[tables][2 * exact::f32_bins::count] = {};
  // Widened beforehand: the scalar conversion would chain each item to the one before.
  HWY_ALIGN double values[block_items];
  for (std::size_t i = 0; i < block_items; i += hn::Lanes(f64s))
    hn::Store(load_widened(items + i), f64s, values + i);
#pragma GCC unroll 4
  for (int first = 0; first < block_items; first += tables) {
    for (int i = 0; i < tables; ++i) {
      const auto bits = bit_cast<std::uint32_t>(static_cast<float>(items[first + i]));
      totals[i][bits >> exact::f32_bins::shift] += values[first + i];
    }
  }
  for (int bin = 0; bin < exact::f32_bins::count; ++bin) {
    double total = 0;
    for (const auto& table : totals) total += table[bin] + table[exact::f32_bins::count + bin];
    add_total(total, exact::f32_bins::unit_of(bin), sink);
  }
}

template <class Item>
void add_sum(const Item* items, const survey<Item>& seen, const exact::digit_sink& sink) {
  const exact::bit_span span = seen.range.span();
  if (sizeof(Item) < 8 && span.bits() <= bits_per_level) {
    add_total(seen.sum, span.low, sink);
  } else if (one_of<Item, float, bfloat16> && span.bits() > 2 * bits_per_level) {
    add_by_bins(items, sink);
  } else if (suits_levels(span)) {
    add_by_levels(item_terms<Item>{items}, span, sink);
  } else {
    for (int i = 0; i < block_items; ++i) exact::add_float(items[i], sink);
  }
}

template <class Item>
void add_squares(const Item* items, exact::bit_span span, const exact::digit_sink& sink) {
  if (!suits_levels(span) || (sizeof(Item) == 8 && HWY_NATIVE_FMA == 0)) {
    for (int i = 0; i < block_items; ++i) exact::add_square(items[i], sink);
    return;
  }
  add_by_levels(square_terms<Item>{items}, span, sink);
  if constexpr (sizeof(Item) == 8) {
    add_by_levels(square_error_terms{items}, {span.low, span.top - 53}, sink);
  }
}

template <class Item, class Layout>
HWY_FLATTEN void add_block(const void* block, std::int64_t* words) {
  const auto* items = static_cast<const Item*>(block);
  const exact::digit_sink sum{words + Layout::sum_word, Layout::floor};
  const exact::digit_sink squares{words + Layout::square_word, 2 * Layout::floor};
  if constexpr (floating<Item>) {
    const auto seen = survey_block<Item, (Layout::has_sum && sizeof(Item) < 8)>(items);
    if (!seen.range.finite()) {
      unsigned flags = 0;
      for (int i = 0; i < block_items; ++i) flags |= exact::non_finite_flag(items[i]);
      for (int word = 0; word < exact::non_finite_words; ++word) words[word] |= flags >> word & 1;
    } else if (seen.range.largest != 0) {
      if constexpr (Layout::has_sum) add_sum(items, seen, sum);
      if constexpr (Layout::has_squares) add_squares(items, seen.range.span().squared(), squares);
    }
  } else {
    // The compiler vectorises this one, for the instruction set at hand.
    exact::integer_totals<Item, Layout> totals;
    totals.template add<block_items>(items);
    totals.add_to(sum, squares);
  }
}

template <class Item>
span_survey survey_span(const void* items, std::int64_t count) {
  const survey<Item> seen = survey_block<Item, true>(static_cast<const Item*>(items), count);
  const auto value = [](std::uint32_t bits) {
    return static_cast<double>(bit_cast<Item>(static_cast<bits_of<Item>>(bits)));
  };
  return {seen.sum, value(seen.range.smallest), value(seen.range.largest)};
}

}  // namespace

span_surveyor surveyor_for(dtype type) {
  if (type == dtype::f32) return survey_span<float>;
  return type == dtype::f16 ? survey_span<float16> : survey_span<bfloat16>;
}

block_adder adder_for(dtype type, exact::moments held) {
  using exact::moments;
  using exact::superaccumulator;
  block_adder adder = nullptr;
  dispatch_items(type, [&]<class Item>() {
    constexpr block_adder adders[] = {add_block<Item, superaccumulator<Item, moments::sum>>,
                                      add_block<Item, superaccumulator<Item, moments::squares>>,
                                      add_block<Item, superaccumulator<Item, moments::both>>};
    adder = adders[static_cast<int>(held)];
  });
  return adder;
}

bool split_any_products(dtype type, const void* items, const void* factors, int count,
                        double* highs, double* lows) {
  const auto split = [&]<class Item>(Item /*example*/) {
    const auto* first = static_cast<const Item*>(items);
    const auto* second = static_cast<const Item*>(factors);
    std::int64_t unsafe = 0;
    // The compiler vectorises this for the instruction set at hand.
#pragma omp simd reduction(| : unsafe)
    for (int i = 0; i < count; ++i) {
      const auto a = static_cast<double>(first[i]);
      const auto b = static_cast<double>(second[i]);
      highs[i] = a * b;
      const double size = std::abs(highs[i]);
      unsafe |= size < HUGE_VAL ? 0 : 1;
      if constexpr (sizeof(Item) == 8) {
        lows[i] = std::fma(a, b, -highs[i]);
        unsafe |= std::int64_t{size < 0x1p-960} & std::int64_t{a != 0} & std::int64_t{b != 0};
      }
    }
    return unsafe == 0;
  };
  if (size_of(type) == 2) return type == dtype::f16 ? split(float16{}) : split(bfloat16{});
  return type == dtype::f32 ? split(float{}) : split(double{});
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(adder_for);
HWY_EXPORT(split_any_products);
HWY_EXPORT(surveyor_for);

span_surveyor choose_span_surveyor(dtype type) { return HWY_DYNAMIC_DISPATCH(surveyor_for)(type); }

block_adder choose_block_adder(dtype type, exact::moments held) {
  return HWY_DYNAMIC_DISPATCH(adder_for)(type, held);
}

bool split_products(dtype type, const void* items, const void* factors, int count, double* highs,
                    double* lows) {
  return HWY_DYNAMIC_DISPATCH(split_any_products)(type, items, factors, count, highs, lows);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
