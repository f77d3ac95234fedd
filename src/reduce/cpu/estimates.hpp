// Vectors of estimated sums, as `exact/estimate.hpp` has single ones. Highway includes this once
// for each instruction set, so the guard toggles.

#if defined(WARPWRIGHT_VECTOR_ESTIMATES) == defined(HWY_TARGET_TOGGLE)
#ifdef WARPWRIGHT_VECTOR_ESTIMATES
#undef WARPWRIGHT_VECTOR_ESTIMATES
#else
#define WARPWRIGHT_VECTOR_ESTIMATES
#endif

#include <cmath>

#include "reduce/cpu/lane_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {

using f64_tag = tag_of<double>;
using f64s = hn::Vec<f64_tag>;
using u64_tag = tag_of<std::uint64_t>;
inline constexpr int f64_lanes = hn::MaxLanes(f64_tag{});

HWY_INLINE f64s all(double value) { return hn::Set(f64_tag{}, value); }
HWY_INLINE auto bits_in(f64s values) { return hn::BitCast(u64_tag{}, values); }
HWY_INLINE f64s from_bits(hn::Vec<u64_tag> bits) { return hn::BitCast(f64_tag{}, bits); }
HWY_INLINE auto are_finite(f64s values) { return hn::Abs(values) < all(HUGE_VAL); }

/// `a * b + c` with one rounding, which Highway gives only where the instruction exists.
HWY_INLINE f64s fused(f64s a, f64s b, f64s c) {
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulAdd(a, b, c);
  } else {
    HWY_ALIGN double lanes[3][f64_lanes];
    hn::Store(a, f64_tag{}, lanes[0]);
    hn::Store(b, f64_tag{}, lanes[1]);
    hn::Store(c, f64_tag{}, lanes[2]);
    for (int i = 0; i < f64_lanes; ++i)
      lanes[0][i] = std::fma(lanes[0][i], lanes[1][i], lanes[2][i]);
    return hn::Load(f64_tag{}, lanes[0]);
  }
}

/// `a - b`. Some processors have units for multiplying that are idle while a loop only adds. Others
/// are slow if a number here is subnormal.
HWY_INLINE f64s subtract_by_multiplier(f64s a, f64s b) {
  return HWY_NATIVE_FMA ? hn::NegMulAdd(b, all(1), a) : a - b;
}

struct f64_pairs {
  f64s high;
  f64s low;
};

HWY_INLINE f64_pairs two_sum(f64s a, f64s b) {
  const f64s sum = a + b;
  const f64s from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

HWY_INLINE f64_pairs two_product(f64s a, f64s b) {
  const f64s product = a * b;
  return {product, fused(a, b, hn::Neg(product))};
}

/// Adds to a sum of `Terms` f64, each of which takes the rounding errors of the one before. Only
/// the last rounds. The first is what a plain sum would be, NaNs and infinities included.
template <int Terms>
HWY_INLINE void add_to_terms(f64s* terms, f64s value) {
  for (int i = 0; i + 1 < Terms; ++i) {
    const f64_pairs sum = two_sum(terms[i], value);
    terms[i] = sum.high;
    value = sum.low;
  }
  terms[Terms - 1] = terms[Terms - 1] + value;
}

template <int Terms>
HWY_INLINE void combine_terms(f64s* terms, const f64s* others) {
  add_to_terms<Terms>(terms, others[0]);
  if constexpr (Terms > 1) combine_terms<Terms - 1>(terms + 1, others + 1);
}

/// Sums that are within about `error` of the sum of their terms, as `lane_states` holds them. An
/// error is infinite if an addition may have overflowed. Otherwise, a first term that is not
/// finite is the true sum.
struct stored_sums {
  static constexpr int term_count = 3;
  /// Where the sums lie in `lane_states`. Only a variance has a second sum, of squares.
  static constexpr int first = 0;
  static constexpr int second = term_count + 1;

  f64s terms[term_count];
  f64s error;

  HWY_INLINE static stored_sums load(const lane_states& states, int which, int lane) {
    const auto word = [&](int i) {
      return reinterpret_cast<const double*>(states.words[which + i]);
    };
    return {{hn::LoadU(f64_tag{}, word(0) + lane), hn::LoadU(f64_tag{}, word(1) + lane),
             hn::LoadU(f64_tag{}, word(2) + lane)},
            hn::LoadU(f64_tag{}, word(3) + lane)};
  }

  template <int Terms>
  HWY_INLINE static void store(const f64s* terms, f64s error, lane_states& states, int which,
                               int lane) {
    const auto word = [&](int i) { return reinterpret_cast<double*>(states.words[which + i]); };
    for (int i = 0; i < term_count; ++i)
      hn::StoreU(i < Terms ? terms[i] : all(0), f64_tag{}, word(i) + lane);
    hn::StoreU(error, f64_tag{}, word(term_count) + lane);
  }
};

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
