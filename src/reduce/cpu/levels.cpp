// Exact sums and dot products of a whole batch, for slices whose items cancel. A block of terms is
// widened to f64 in L1. Error-free extraction then takes one pass over the block for each digit
// that the terms span, and adds the digit's total to `lane_digits`; see `exact/extraction.hpp`.
// The leading digits of each lane end as an estimate, which is rounded like any other.

#include <algorithm>
#include <array>
#include <cmath>

#include "exact/extraction.hpp"
#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/levels.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/estimating_fold.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

using digits = decltype(lane_states::digits);
using i64_tag = hn::RebindToSigned<f64_tag>;
using i64s = hn::Vec<i64_tag>;

/// A block has up to this many vectors of terms.
constexpr int block_vectors = 128;
static_assert(exact::level_bits(block_vectors) >= digits::bits);
/// So many additions to a level hide each other's latency. A block has a multiple of this.
constexpr int chains = 4;
/// The digit from this weight up has no level, since its anchor would overflow.
constexpr double huge_term = 0x1p984;
static_assert(digits::unit_of(digits::digit_of(1023)) == 984);

/// The last digit's weight is beyond an f64, and so is infinite here.
constexpr auto digit_weights = [] {
  std::array<double, digits::count> weights{0x1p-1074};
  for (int i = 1; i + 1 < digits::count; ++i)
    weights[i] = weights[i - 1] * static_cast<double>(std::int64_t{1} << digits::bits);
  weights.back() = HUGE_VAL;
  return weights;
}();

/// Each lane's sum of the terms that are not finite takes the place of an estimate's first term.
HWY_INLINE double* non_finite_sums(lane_states& states) {
  return reinterpret_cast<double*>(states.words[stored_sums::first]);
}

/// Calls `visit(digit, values)` from the lowest digit up, for a vector of lanes. Carries leave each
/// digit but the last within half of the next one's unit, so the leading digit outweighs the rest.
template <class Visit>
HWY_INLINE void for_each_carried(const digits& sums, int lane, Visit visit) {
  const i64s half = hn::Set(i64_tag{}, std::int64_t{1} << (digits::bits - 1));
  i64s carry = hn::Zero(i64_tag{});
  for (int digit = sums.begin(), end = sums.end(); digit < end; ++digit) {
    const i64s total = hn::LoadU(i64_tag{}, sums[digit] + lane) + carry;
    carry = digit + 1 < end ? hn::ShiftRight<digits::bits>(total + half) : hn::Zero(i64_tag{});
    visit(digit, total - hn::ShiftLeft<digits::bits>(carry));
  }
}

/// Turns each square of vectors about its diagonal.
HWY_INLINE void transpose_squares([[maybe_unused]] double* terms, [[maybe_unused]] int count) {
#if HWY_TARGET != HWY_SCALAR
  for (; count > 0; count -= f64_lanes, terms += f64_lanes * f64_lanes) {
    vectors<f64_tag, f64_lanes> square;
    for (int i = 0; i < f64_lanes; ++i) square.of[i] = hn::Load(f64_tag{}, terms + (i * f64_lanes));
#pragma GCC unroll 3
    for (int lanes = f64_lanes; lanes > 1; lanes /= 2) {
      const auto before = square;
#pragma GCC unroll 4
      for (int i = 0; i < f64_lanes; i += 2) {
        square.of[i / 2] = hn::ConcatEven(f64_tag{}, before.of[i + 1], before.of[i]);
        square.of[(f64_lanes + i) / 2] = hn::ConcatOdd(f64_tag{}, before.of[i + 1], before.of[i]);
      }
    }
    for (int i = 0; i < f64_lanes; ++i) hn::Store(square.of[i], f64_tag{}, terms + (i * f64_lanes));
  }
#endif
}

/// Some vectors of terms, and where their sums go.
struct term_block {
  double* terms;
  int count;
  int lane;
  /// Whether all the terms belong to `lane`. Otherwise each lane of a vector has its own sum.
  bool is_run;

  HWY_INLINE f64s at(int index) const { return hn::Load(f64_tag{}, terms + (index * f64_lanes)); }
  HWY_INLINE void set(int index, f64s term) const {
    hn::Store(term, f64_tag{}, terms + (index * f64_lanes));
  }

  template <class Vector>
  HWY_INLINE void add_to(hn::TFromV<Vector>* sums, Vector more) const {
    constexpr hn::DFromV<Vector> tag;
    if (is_run) {
      sums[lane] += hn::GetLane(hn::SumOfLanes(tag, more));
    } else {
      hn::StoreU(hn::LoadU(tag, sums + lane) + more, tag, sums + lane);
    }
  }
};

/// Adds the blocks of one fold to the batch's digits.
class level_adder {
 public:
  /// No term has more significant bits than `precision`.
  level_adder(const lane_items& items, lane_states& states, int precision)
      : items_(items), states_(states), precision_(precision) {
    std::fill_n(non_finite_sums(states) + items.first_lane, items.lanes + f64_lanes, 0);
  }

  /// Spoils the terms.
  HWY_NOINLINE void add(term_block block) {
    for (; block.count % chains != 0; ++block.count) block.set(block.count, all(0));
    if (!reach(block)) {
      take_out_huge(block);
      reach(block);
    }
    extract(block, bottom_, top_, 0);
  }

  /// A digit has room for a few folds, so a slice that takes many is carried after each.
  void end() const {
    if (items_.first_index == 0) return;
    const digits& sums = items_.whole->digits;
    for (int lane = items_.first_lane; lane < items_.first_lane + items_.lanes; lane += f64_lanes) {
      for_each_carried(sums, lane, [&](int digit, i64s values) HWY_ATTR {
        hn::StoreU(values, i64_tag{}, sums[digit] + lane);
      });
    }
  }

 private:
  /// Widens the span of digits to cover a block. Returns false if a term is huge or not finite. The
  /// span never shrinks, so the passes seldom have to wait for it.
  HWY_INLINE bool reach(const term_block& block) {
    // Only the exponents matter, which lie in the high halves. A zero wraps round to the top.
    using half = std::conditional_t<(f64_lanes > 1), std::uint32_t, std::uint64_t>;
    using half_tag = hn::Repartition<half, f64_tag>;
    constexpr half_tag halves;
    const auto top = hn::Set(halves, hwy::LimitsMax<half>());
    vectors<half_tag, 2> least(top, top);
    vectors<half_tag, 2> most(hn::Zero(halves), hn::Zero(halves));
    for (int first = 0; first < block.count; first += chains) {
#pragma GCC unroll 4
      for (int i = 0; i < chains; ++i) {
        const auto size = bits_in(hn::Abs(block.at(first + i)));
        least.of[i % 2] =
            hn::Min(least.of[i % 2], hn::BitCast(halves, size - hn::Set(u64_tag{}, 1)));
        most.of[i % 2] = hn::Max(most.of[i % 2], hn::BitCast(halves, size));
      }
    }
    const auto exponents = [](auto bits) HWY_ATTR {
      return hn::BitCast(i64_tag{}, hn::ShiftRight<52>(hn::BitCast(u64_tag{}, bits))) -
             hn::Set(i64_tag{}, 1023);
    };
    const i64s highs = exponents(hn::Max(most.of[0], most.of[1]));
    const i64s lows =
        exponents(hn::Min(least.of[0], least.of[1])) - hn::Set(i64_tag{}, precision_ - 1);
    const auto is_above = highs > hn::Set(i64_tag{}, digits::unit_of(top_ + 1) - 1);
    const auto is_below = lows < hn::Set(i64_tag{}, digits::unit_of(bottom_));
    if (hn::AllFalse(i64_tag{}, hn::Or(is_above, is_below))) return true;

    const auto high = static_cast<int>(hn::GetLane(hn::MaxOfLanes(i64_tag{}, highs)));
    const auto low = static_cast<int>(hn::GetLane(hn::MinOfLanes(i64_tag{}, lows)));
    if (high >= std::ilogb(huge_term)) return false;
    if (low > high) return true;  // All the terms are zero.
    top_ = larger(top_, digits::digit_of(high));
    bottom_ = smaller(bottom_, digits::digit_of(larger(low, digits::floor)));
    items_.whole->digits.cover(bottom_, top_ + 2);
    return true;
  }

  /// Adds the terms that no level can take, and replaces them with zeros. The finite ones are
  /// scaled down by a digit.
  HWY_NOINLINE void take_out_huge(const term_block& block) const {
    HWY_ALIGN double room[block_vectors * f64_lanes];
    const term_block scaled{room, block.count, block.lane, block.is_run};
    f64s non_finite = all(0);
    f64s greatest = all(0);
    for (int i = 0; i < block.count; ++i) {
      const f64s term = block.at(i);
      const auto fits = hn::Abs(term) < all(huge_term);
      const f64s huge = hn::IfThenElseZero(hn::AndNot(fits, are_finite(term)), term);
      non_finite = non_finite + hn::IfThenZeroElse(are_finite(term), term);
      greatest = hn::Max(greatest, hn::Abs(huge));
      scaled.set(i, huge * all(std::ldexp(1.0, -digits::bits)));
      block.set(i, hn::IfThenElseZero(fits, term));
    }
    block.add_to(non_finite_sums(states_), non_finite);
    if (hn::AllTrue(f64_tag{}, greatest == all(0))) return;
    constexpr int top = digits::digit_of(1023);
    constexpr int bottom = digits::digit_of(984 - 52);
    items_.whole->digits.cover(bottom, top + 2);
    extract(scaled, bottom - 1, top - 1, 1);
  }

  /// The totals go `lift` digits higher than their levels.
  HWY_INLINE void extract(const term_block block, int bottom, int top, int lift) const {
    for (; top > bottom + 1; top -= 2) take_levels<2, true>(block, top, lift);
    if (top > bottom) take_levels<2, false>(block, top, lift);
    if (top == bottom) take_levels<1, false>(block, top, lift);
  }

  /// One pass for `Count` digits from `top` down.
  template <int Count, bool LeavesRest>
  HWY_INLINE void take_levels(const term_block& block, int top, int lift) const {
    const auto anchor = [top](int below) HWY_ATTR {
      return all(exact::level_anchor(digits::unit_of(top - below)));
    };
    vectors<f64_tag, Count * chains> levels;
#pragma GCC unroll 8
    for (int i = 0; i < Count * chains; ++i) levels.of[i] = anchor(i / chains);
    for (int first = 0; first < block.count; first += chains) {
#pragma GCC unroll 4
      for (int i = 0; i < chains; ++i) {
        f64s term = block.at(first + i);
#pragma GCC unroll 2
        for (int below = 0; below < Count; ++below) {
          f64s& level = levels.of[(below * chains) + i];
          const f64s after = level + term;
          term = term - subtract_by_multiplier(after, level);
          level = after;
        }
        if constexpr (LeavesRest) block.set(first + i, term);
      }
    }
#pragma GCC unroll 2
    for (int below = 0; below < Count; ++below) {
      auto total = hn::Zero(u64_tag{});
#pragma GCC unroll 4
      for (int i = 0; i < chains; ++i)
        total = total + (bits_in(levels.of[(below * chains) + i]) - bits_in(anchor(below)));
      block.add_to(items_.whole->digits[top - below + lift], hn::BitCast(i64_tag{}, total));
    }
  }

  const lane_items& items_;
  lane_states& states_;
  int precision_;
  /// The digits that the terms have reached. At first there are none.
  int bottom_ = digits::digit_of(1023);
  int top_ = -1;
};

/// Makes each lane's three leading nonzero digits the terms of an estimate. With `doubts_nans`, a
/// NaN leaves its lane undecided.
HWY_NOINLINE void estimate_digits(const lane_states& states, int lanes, bool doubts_nans,
                                  lane_states& estimates) {
  for (int lane = 0; lane < lanes; lane += f64_lanes) {
    f64s terms[] = {all(0), all(0), all(0)};
    f64s error = all(0);
    for_each_carried(states.digits, lane, [&](int digit, i64s values) HWY_ATTR {
      const f64s value = hn::ConvertTo(f64_tag{}, values);
      const auto is_zero = value == all(0);
      error = error + hn::IfThenZeroElse(is_zero, hn::Abs(terms[2]));
      terms[2] = hn::IfThenElse(is_zero, terms[2], terms[1]);
      terms[1] = hn::IfThenElse(is_zero, terms[1], terms[0]);
      terms[0] = hn::IfThenElse(is_zero, terms[0], value * all(digit_weights[digit]));
    });
    const f64s non_finite = stored_sums::load(states, stored_sums::first, lane).terms[0];
    const auto is_finite = non_finite == all(0);
    auto is_unknown = hn::AndNot(hn::Abs(terms[0]) < all(0x1p1020), is_finite);
    if (doubts_nans) is_unknown = hn::Or(is_unknown, hn::IsNaN(non_finite));
    terms[0] = hn::IfThenElse(is_finite, terms[0], non_finite);
    for (f64s* each : {&terms[1], &terms[2], &error}) *each = hn::IfThenElseZero(is_finite, *each);
    stored_sums::store<3>(terms, hn::IfThenElse(is_unknown, all(HUGE_VAL), error), estimates,
                          stored_sums::first, lane);
  }
}

template <floating Item, bool HasFactors>
class level_kernels_of final : public lane_kernels {
  /// The product of two f64 is two terms. Its place is taken by a NaN if they cannot hold it.
  static constexpr int item_terms = HasFactors && sizeof(Item) == 8 ? 2 : 1;
  static constexpr int precision =
      smaller((format_of<Item>().fraction_bits + 1) * (HasFactors ? 2 : 1), 53);
  /// The vectors of items in a block.
  static constexpr int depth = block_vectors / item_terms;
  using place = std::conditional_t<HasFactors, item_pair<Item>, const Item*>;

 public:
  explicit level_kernels_of(const reduction& wanted) : wanted_(wanted) {}

  bool filters() const override { return false; }

  void fold_runs(const lane_items& items, const void* const* starts, const std::int64_t* counts,
                 lane_states& states) const override {
    level_adder adder(items, states, precision);
    HWY_ALIGN double terms[block_vectors * f64_lanes];
    for (int first = 0; first < items.lanes; first += f64_lanes) {
      const int runs = smaller(f64_lanes, items.lanes - first);
      const auto longest =
          static_cast<int>(*std::max_element(counts + first, counts + first + runs));
      if (longest <= smaller(depth, 16 * runs)) {
        // Short runs are turned so that each has a lane, and then share every pass.
        const int rows = round_up(larger(longest, 0), f64_lanes);
        for (int i = 0; i < f64_lanes; ++i) {
          const int run = first + smaller(i, runs - 1);
          widen(start_at<place>(items, starts, run), i < runs ? static_cast<int>(counts[run]) : 0,
                rows, terms + (i * f64_lanes), f64_lanes, rows,
                [&](place next) { prefetch(next, items.ahead); });
        }
        transpose_squares(terms, rows * item_terms);
        adder.add({terms, rows * item_terms, items.first_lane + first, false});
        continue;
      }
      for (int run = first; run < first + runs; ++run) {
        for (int index = 0; index < counts[run]; index += depth * f64_lanes) {
          const int count = smaller(static_cast<int>(counts[run]) - index, depth * f64_lanes);
          const int rows = divide_up(count, f64_lanes);
          widen(start_at<place>(items, starts, run) + index, count, count, terms, 1, rows,
                [&](place next) { prefetch(next, items.ahead); });
          adder.add({terms, rows * item_terms, items.first_lane + run, true});
        }
      }
    }
    adder.end();
  }

  void fold_rows(const lane_items& items, const void* const* starts, int rows,
                 lane_states& states) const override {
    // The blocks of all the strips take 16 KiB, or at least 8 rows. A gap after each block keeps
    // them in different sets of L1.
    constexpr int room_vectors = larger<int>(2048 / f64_lanes, 16 * batch_lanes / f64_lanes);
    HWY_ALIGN double terms[(room_vectors * f64_lanes) + batch_lanes];
    level_adder adder(items, states, precision);
    const int strips = divide_up(items.lanes, f64_lanes);
    const int step = smaller(depth, room_vectors / item_terms / strips / chains * chains);
    const int pitch = (step * item_terms) + 1;
    for (int top = 0; top < rows; top += step) {
      const int count = smaller(step, rows - top);
      for (int row = top; row < top + count; ++row) {
        if (items.supplier != nullptr && row % items.supplied_rows == 0)
          items.supplier->prepare(row, smaller(row + items.supplied_rows, rows));
        const int later = smaller(row + larger(step, items.supplied_rows), rows - 1);
        widen(start_at<place>(items, starts, row), items.lanes, items.lanes,
              terms + ((row - top) * f64_lanes), pitch, count,
              [next = start_at<place>(items, starts, later)](place /*own*/) mutable {
                prefetch_to_l2(next);
                next = next + f64_lanes;
              });
      }
      for (int strip = 0; strip < strips; ++strip) {
        adder.add({terms + (strip * pitch * f64_lanes), count * item_terms,
                   items.first_lane + (strip * f64_lanes), false});
      }
    }
    adder.end();
  }

  void merge(lane_states& totals, const lane_states& more, int first_lane,
             int lanes) const override {
    for (int lane = first_lane; lane < first_lane + lanes; ++lane)
      non_finite_sums(totals)[lane] += bit_cast<double>(more.words[stored_sums::first][lane]);
  }

  bool is_settled(const lane_states& /*states*/, int /*lane*/) const override { return false; }

  int finish(const lane_states& states, const std::int64_t* counts, int lanes,
             void* results) const override {
    lane_states estimates;
    estimate_digits(states, lanes, item_terms > 1, estimates);
    return round_estimates(wanted_, estimates, counts, lanes, results);
  }

 private:
  /// Writes the terms of `count` items, and then zeros up to `padded`, in vectors that lie `pitch`
  /// vectors apart. A product's second term lies `gap` vectors after its first.
  template <class Fetch>
  HWY_INLINE static void widen(place from, int count, int padded, double* to, int pitch, int gap,
                               Fetch fetch) {
    const auto put = [&](f64_pairs terms) HWY_ATTR {
      hn::Store(terms.high, f64_tag{}, to);
      if constexpr (item_terms > 1) hn::Store(terms.low, f64_tag{}, to + (gap * f64_lanes));
      to += pitch * f64_lanes;
    };
    int index = 0;
    for (; index + f64_lanes <= count; index += f64_lanes) {
      fetch(from + index);
      put(terms_at(from + index, keep_all{}));
    }
    for (; index < padded; index += f64_lanes) {
      put(index < count ? terms_at(from + index, keep_first{count - index})
                        : f64_pairs{all(0), all(0)});
    }
  }

  template <class Keep>
  HWY_INLINE static f64_pairs terms_at(place from, Keep keep) {
    if constexpr (HasFactors) {
      const f64s a = keep(load_floats(from.items), all(0));
      const f64s b = keep(load_floats(from.partners), all(0));
      if constexpr (item_terms == 1) return {a * b, all(0)};
      const f64_pairs product = two_product(a, b);
      const auto is_tiny = hn::And(hn::Abs(product.high) < all(tiny_product),
                                   hn::Min(hn::Abs(a), hn::Abs(b)) > all(0));
      // The second term of a product that is not finite is not finite either, and they sum to NaN.
      return {hn::IfThenElse(is_tiny, all(NAN), product.high), product.low};
    } else {
      return {keep(load_floats(from), all(0)), all(0)};
    }
  }

  reduction wanted_;
};

}  // namespace

std::unique_ptr<lane_kernels> choose_levels(const reduction& wanted) {
  return for_item_type(wanted.input, [&]<class Item>() -> std::unique_ptr<lane_kernels> {
    if constexpr (floating<Item>) {
      if (wanted.has_factors) return std::make_unique<level_kernels_of<Item, true>>(wanted);
      return std::make_unique<level_kernels_of<Item, false>>(wanted);
    }
    return nullptr;
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_levels);

std::unique_ptr<lane_kernels> level_kernels(const reduction& wanted) {
  return HWY_DYNAMIC_DISPATCH(choose_levels)(wanted);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
