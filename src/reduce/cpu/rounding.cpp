// Merges estimated sums, and turns them into results. A result stands if both ends of its error
// bound round alike. Every step keeps a bound of zero while it loses nothing, so that a sum that is
// exactly a tie is decided too.

#include "reduce/cpu/rounding.hpp"

#include <algorithm>

#include "exact/result.hpp"
#include "exact/running_sum.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/rounding.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimates.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

/// Real numbers within twice `error` of `high + low`. The factor covers the rounding of the errors.
struct estimates {
  f64s high;
  f64s low;
  f64s error;
};

HWY_INLINE estimates in_two_terms(const stored_sums& sums) {
  if (hn::AllTrue(f64_tag{}, sums.terms[2] == all(0))) {
    const f64_pairs sum = two_sum(sums.terms[0], sums.terms[1]);
    return {sum.high, sum.low, sums.error};
  }
  const f64_pairs rest = two_sum(sums.terms[1], sums.terms[2]);
  const f64_pairs leading = two_sum(sums.terms[0], rest.high);
  const f64_pairs low = two_sum(leading.low, rest.low);
  const f64_pairs sum = two_sum(leading.high, low.high);
  return {sum.high, sum.low, sums.error + hn::Abs(low.low)};
}

HWY_INLINE estimates quotients(const estimates& value, f64s divisor) {
  const f64s first = value.high / divisor;
  const f64_pairs rest = two_sum(fused(hn::Neg(first), divisor, value.high), value.low);
  const f64s second = rest.high / divisor;
  const f64s lost =
      value.error + hn::Abs(rest.low) + hn::Abs(fused(hn::Neg(second), divisor, rest.high));
  // The power of two that is at least the divisor's reciprocal.
  const auto exponent = hn::And(bits_in(divisor), bits_in(all(HUGE_VAL)));
  const f64s scale = from_bits(bits_in(all(0x1p1023)) - exponent);
  const f64s underflow = all(0x1p-1020);
  return {first, second, hn::IfThenZeroElse(lost == all(0), (lost * scale) + underflow)};
}

/// `count * squares - sum^2`.
HWY_INLINE estimates scaled_variances(const estimates& sum, const estimates& squares, f64s count) {
  const f64_pairs scaled = two_product(count, squares.high);
  const f64_pairs square = two_product(sum.high, sum.high);
  const f64_pairs leading = two_sum(scaled.high, hn::Neg(square.high));
  const f64_pairs scaled_low = two_product(count, squares.low);
  const f64_pairs cross = two_product(all(-2) * sum.high, sum.low);
  f64s rest = leading.low;
  f64s lost = hn::Abs(scaled_low.low) + hn::Abs(cross.low) + (sum.low * sum.low);
  for (const f64s term : {scaled.low, hn::Neg(square.low), scaled_low.high, cross.high}) {
    const f64_pairs next = two_sum(rest, term);
    rest = next.high;
    lost = lost + hn::Abs(next.low);
  }
  const f64s carried =
      (count * squares.error) + (all(2) * (hn::Abs(sum.high) + sum.error) * sum.error);
  const f64_pairs all_terms = two_sum(leading.high, rest);
  return {all_terms.high, all_terms.low, lost + carried};
}

HWY_INLINE estimates square_roots(const estimates& given) {
  const f64_pairs value = two_sum(given.high, given.low);
  const f64s root = hn::Sqrt(value.high);
  const f64s rest = fused(hn::Neg(root), root, value.high) + value.low;
  const f64s reciprocal = all(1) / root;
  // The root is `root + step - step^2 / (2 root)`.
  const f64s step = rest * reciprocal * all(0.5);
  const f64s lost = (given.error * reciprocal) + (hn::Abs(step) * all(0x1p-49)) + all(0x1p-1020);
  const auto is_exact = hn::And(given.error == all(0), rest == all(0));
  const auto is_zero = hn::And(is_exact, value.high == all(0));
  const auto is_safe = value.high > hn::MulAdd(given.error, all(8), all(0x1p-900));
  return {hn::IfThenElseZero(is_safe, root), hn::IfThenElseZero(is_safe, step),
          hn::IfThenElse(is_safe, hn::IfThenZeroElse(is_exact, lost),
                         hn::IfThenZeroElse(is_zero, all(0x1p1000)))};
}

/// `nearest`, or its odd neighbour on the side of `rest`; see `exact::round_to_odd`.
HWY_INLINE f64s rounded_to_odd(f64s nearest, f64s rest) {
  const auto bits = bits_in(nearest);
  const auto overshoots = hn::ShiftRight<63>(hn::Xor(bits, bits_in(rest)));
  const f64s odd = from_bits(hn::Or(bits - overshoots, hn::Set(u64_tag{}, 1)));
  return hn::IfThenElse(hn::Abs(rest) > all(0), odd, nearest);
}

/// `high + low` as an f64. It is rounded to odd if it is to be rounded again.
HWY_INLINE f64s rounded_sums(f64s high, f64s low, bool to_odd) {
  const f64_pairs sum = two_sum(high, low);
  return to_odd ? rounded_to_odd(sum.high, sum.low) : sum.high;
}

struct bounds {
  f64s lower;
  f64s upper;
};

HWY_INLINE bool fit_one_term(const stored_sums& sums) {
  const auto has_one = hn::Or(sums.terms[1], sums.terms[2]) == all(0);
  return hn::AllTrue(f64_tag{}, hn::And(has_one, are_finite(sums.error)));
}

HWY_INLINE bounds bounds_at(const reduction& wanted, const lane_states& states,
                            const std::int64_t* counts, int lane) {
  const stored_sums sums = stored_sums::load(states, stored_sums::first, lane);
  const bool divides = wanted.operation == op::mean || exact::is_variance(wanted.operation);
  const bool roots = exact::takes_root(wanted.operation);
  const bool to_odd = wanted.output != dtype::f64;
  const f64s later_terms = hn::Or(sums.terms[1], sums.terms[2]);
  const bool is_exact = hn::AllTrue(f64_tag{}, hn::Or(later_terms, sums.error) == all(0));
  if (is_exact && !divides && !roots) return {sums.terms[0], sums.terms[0]};

  constexpr hn::RebindToSigned<f64_tag> i64s;
  const auto given = divides ? hn::LoadU(i64s, counts + lane) : hn::Zero(i64s);
  const f64s count = hn::Max(hn::ConvertTo(f64_tag{}, given), all(1));
  const bool is_plain = !roots && !exact::is_variance(wanted.operation);
  if (is_plain && (is_exact || (to_odd && fit_one_term(sums)))) {
    f64s value = sums.terms[0];
    if (divides) value = value / count;
    if (divides && to_odd)
      value = rounded_to_odd(value, fused(hn::Neg(value), count, sums.terms[0]));
    if (is_exact) return {value, value};
    // A narrower result has room for a margin that covers the rounding of the bounds too.
    const f64s spread = (divides ? sums.error / count : sums.error) + all(0x1p-1020);
    const f64s reach = (spread * all(4)) + (hn::Abs(value) * all(0x1p-50));
    const f64s margin = hn::IfThenElseZero(hn::And(sums.error > all(0), are_finite(value)), reach);
    return {value - margin, value + margin};
  }

  estimates value = in_two_terms(sums);
  // The result itself, where it is not finite.
  f64s special = sums.terms[0];
  if (exact::is_variance(wanted.operation)) {
    const stored_sums squares = stored_sums::load(states, stored_sums::second, lane);
    const f64s freedom = count - all(static_cast<double>(wanted.ddof));
    value = quotients(scaled_variances(value, in_two_terms(squares), count), freedom);
    special = hn::IfThenZeroElse(hn::And(are_finite(squares.terms[0]), freedom > all(0)), all(NAN));
  }
  if (divides) value = quotients(value, count);
  if (roots) value = square_roots(value);
  if (wanted.is_centred && wanted.operation == op::std && wanted.ddof == 0 && !to_odd) {
    // For two items it is half their difference, which is often a tie that no root would decide.
    // The second is measured from the first, and that sum is exact.
    const auto is_pair = count == all(2);
    const estimates difference = in_two_terms(sums);
    const f64s half = hn::CopySign(all(0.5), difference.high);
    const auto is_known = hn::And(is_pair, hn::Abs(difference.high) > all(0x1p-900));
    value = {hn::IfThenElse(is_known, (difference.high + difference.low) * half, value.high),
             hn::IfThenZeroElse(is_known, value.low), hn::IfThenZeroElse(is_known, value.error)};
  }

  // The margin also covers the rounding of `low` with it.
  const f64s margin = hn::IfThenZeroElse(
      value.error == all(0), (all(2) * value.error) + (hn::Abs(value.low) * all(0x1p-51)));
  const auto is_number = are_finite(special);
  const auto is_bounded = are_finite(sums.error);
  const f64s lower = rounded_sums(value.high, value.low - margin, to_odd);
  const f64s upper = rounded_sums(value.high, value.low + margin, to_odd);
  return {hn::IfThenElse(is_bounded, hn::IfThenElse(is_number, lower, special), all(-HUGE_VAL)),
          hn::IfThenElse(is_bounded, hn::IfThenElse(is_number, upper, special), all(HUGE_VAL))};
}

/// Undoes the boost of lower bounds, whose `side` is -1, or of upper bounds, whose `side` is 1.
HWY_INLINE void unboost(const reduction& wanted, double* ends, int lanes, double side) {
  // An f64 may not hold the square of the boost.
  const double again = exact::takes_root(wanted.operation) ? 1 : wanted.boost;
  const f64s least_normal = all(0x1p-1022 * wanted.boost * again);
  const f64s floor = all(wanted.has_factors ? -HUGE_VAL : 0);
  for (int lane = 0; lane < lanes; lane += f64_lanes) {
    f64s bound = hn::Load(f64_tag{}, ends + lane);
    bound = hn::IfThenElse(bound < floor, floor, bound);
    // A subnormal result is rounded again, so its bounds are widened first.
    const f64s size = hn::Abs(bound);
    const auto is_tiny = size < least_normal + least_normal;
    bound = bound + (hn::IfThenElseZero(is_tiny, size) * all(side * 0x1p-51));
    // An addition rounds it, since a product that underflows is slow.
    const auto is_subnormal = hn::Abs(bound) < least_normal;
    const f64s subnormal =
        from_bits(bits_in(hn::Abs(bound) + least_normal) - bits_in(least_normal));
    hn::Store(hn::IfThenElse(
                  is_subnormal, hn::CopySignToAbs(subnormal, bound),
                  hn::IfThenZeroElse(is_subnormal, bound) * all(1 / wanted.boost) * all(1 / again)),
              f64_tag{}, ends + lane);
  }
}

/// The compiler vectorises this for the instruction set at hand.
template <class Result>
HWY_INLINE int store_decided(const double* lower, const double* upper, int lanes, void* results) {
  using bits = bits_of<Result>;
  int undecided = 0;
#pragma omp simd reduction(+ : undecided)
  for (int lane = 0; lane < lanes; ++lane) {
    const auto result = exact::nearest<Result>(upper[lane]);
    const int differ =
        bit_cast<bits>(exact::nearest<Result>(lower[lane])) != bit_cast<bits>(result);
    static_cast<bits*>(results)[lane] = bit_cast<bits>(exact::with_usual_nan(result)) |
                                        (differ * static_cast<bits>(exact::undecided));
    undecided += differ;
  }
  return undecided;
}

}  // namespace

HWY_FLATTEN void merge_lanes(lane_states& totals, const lane_states& more, int which,
                             int first_lane, int lanes) {
  constexpr int terms = stored_sums::term_count;
  for (int lane = first_lane; lane < first_lane + lanes; lane += f64_lanes) {
    const stored_sums total = stored_sums::load(totals, which, lane);
    const stored_sums other = stored_sums::load(more, which, lane);
    f64s sum[] = {total.terms[0], total.terms[1], total.terms[2], all(0)};
    f64s error = total.error + other.error;
    for (int i = 0; i < terms; ++i) {
      // Once a sum is not finite, only its first term means anything.
      const f64s term = other.terms[i];
      add_to_terms<terms + 1>(sum, i == 0 ? term : hn::IfThenElseZero(are_finite(term), term));
      // The extra term has caught what the others lost.
      error = error + hn::IfThenElseZero(are_finite(sum[terms]), hn::Abs(sum[terms]));
      sum[terms] = all(0);
    }
    stored_sums::store<terms>(sum, error, totals, which, lane);
  }
}

HWY_FLATTEN int round_lanes(const reduction& wanted, const lane_states& states,
                            const std::int64_t* counts, int lanes, void* results) {
  HWY_ALIGN double lower[batch_lanes];
  HWY_ALIGN double upper[batch_lanes];
  const reduction own = wanted;
  for (int lane = 0; lane < lanes; lane += f64_lanes) {
    const bounds found = bounds_at(own, states, counts, lane);
    hn::Store(found.lower, f64_tag{}, lower + lane);
    hn::Store(found.upper, f64_tag{}, upper + lane);
  }
  if (own.boost != 1) {
    unboost(own, lower, lanes, -1);
    unboost(own, upper, lanes, 1);
  }
  switch (wanted.output) {
    case dtype::f16: return store_decided<float16>(lower, upper, lanes, results);
    case dtype::bf16: return store_decided<bfloat16>(lower, upper, lanes, results);
    case dtype::f32: return store_decided<float>(lower, upper, lanes, results);
    default: return store_decided<double>(lower, upper, lanes, results);
  }
}

void merge_all(const reduction& wanted, lane_states& totals, const lane_states& more,
               int first_lane, int lanes) {
  merge_lanes(totals, more, stored_sums::first, first_lane, lanes);
  if (exact::is_variance(wanted.operation))
    merge_lanes(totals, more, stored_sums::second, first_lane, lanes);
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(merge_all);
HWY_EXPORT(round_lanes);

shortfall shortfall_of(const reduction& wanted, const lane_states& states, int lanes, int lane) {
  using HWY_NAMESPACE::stored_sums;
  const int place = exact::is_variance(wanted.operation) ? stored_sums::second : stored_sums::first;
  const auto error = bit_cast<double>(states.words[place + stored_sums::term_count][lane]);
  if (!(error < HUGE_VAL)) return shortfall::overflow;
  // The terms that a fold drops as too small add less than this to the error.
  if (error > 0x1p-400 || error == 0) return shortfall::cancellation;
  const bool are_zero = std::all_of(states.words[place], states.words[place] + lanes,
                                    [](std::int64_t bits) { return bits == 0; });
  return are_zero && !wanted.has_factors ? shortfall::total_underflow : shortfall::underflow;
}

void merge_estimates(const reduction& wanted, lane_states& totals, const lane_states& more,
                     int first_lane, int lanes) {
  HWY_DYNAMIC_DISPATCH(merge_all)(wanted, totals, more, first_lane, lanes);
}

int round_estimates(const reduction& wanted, const lane_states& states, const std::int64_t* counts,
                    int lanes, void* results) {
  return HWY_DYNAMIC_DISPATCH(round_lanes)(wanted, states, counts, lanes, results);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
