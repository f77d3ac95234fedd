#pragma once

#include <cstdint>
#include <type_traits>

#include "exact/estimate.hpp"
#include "reduce/segmented/reducers.hpp"

// The built-in reducers whose results are proved, not computed exactly: see `estimate.hpp`.

namespace warpwright::detail::segmented {

/// Below this, products and quotients might underflow in f64.
inline constexpr int safe_lowest_bit = -400;

/// An infinity or NaN in `type`.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t non_finite_bits(double value, dtype type) {
  const float_format format = format_of(type);
  if (value > 0) return format.infinity();
  return value < 0 ? format.infinity() | format.sign_bit() : format.nan();
}

WARPWRIGHT_HOST_DEVICE inline bool is_finite(double value) {
  return exact::exponent_of_key(exact::size_key(value)) < 1024;
}

/// `sum` and `mean` of floats.
template <floating Item, int Terms>
struct estimated_sum : built_in {
  static constexpr bool ignores_zeros = true;
  static constexpr bool sums_by_windows = Terms == 1;
  using exact_float = std::conditional_t<sizeof(Item) == 8, double, float>;

  struct state {
    exact::tracked_sum<Terms> sum;
    std::uint32_t peak;
    std::uint32_t least;
  };

  WARPWRIGHT_HOST_DEVICE state identity() const { return {{}, 0, 0xffffffff}; }
  /// A sum of items narrower than f64 that is known to be exact.
  WARPWRIGHT_HOST_DEVICE state exactly(double sum) const { return {{sum}, 0, 0xffffffff}; }

  WARPWRIGHT_HOST_DEVICE state fold_item(state total, Item item) const {
    const auto value = static_cast<exact_float>(item);
    total.sum.add(value, total.peak);
    total.least = smaller(total.least, exact::smallness(value));
    return total;
  }

  WARPWRIGHT_HOST_DEVICE state combine(state a, const state& b) const {
    a.sum.add(b.sum, a.peak);
    return {a.sum, larger(a.peak, b.peak), smaller(a.least, b.least)};
  }

  /// Continues from a one-term sum. If that sum may have rounded, its peak is kept to bound the
  /// error.
  template <class Narrow>
  WARPWRIGHT_HOST_DEVICE state adopt(const Narrow& part) const {
    const bool unrounded =
        exact::span_of_sums(part.peak, exact::lowest_bit<exact_float>(part.least, dtype_of<Item>))
            .fits_f64();
    return {{part.sum.terms[0]}, unrounded ? 0 : part.peak, part.least};
  }

  WARPWRIGHT_HOST_DEVICE static bool write(const state& total, std::int64_t index,
                                           std::int64_t count, const segment_output& output) {
    const int low = exact::lowest_bit<exact_float>(total.least, dtype_of<Item>);
    const double leading = total.sum.terms[0];
    // By far the usual case, in the fewest instructions.
    if (Terms == 1 && output.operation == op::sum && output.type == dtype::f32 &&
        is_finite(leading)) {
      if (!exact::span_of_sums(total.peak, low).fits_f64()) {
        const double error = total.sum.value(total.peak, low, count, 1).error;
        if (bit_cast<std::uint32_t>(static_cast<float>(leading - error)) !=
            bit_cast<std::uint32_t>(static_cast<float>(leading + error))) {
          return output.store_if_decided(index, exact::undecided);
        }
      }
      static_cast<float*>(output.data)[index] = static_cast<float>(leading);
      return true;
    }
    std::uint64_t bits = exact::undecided;
    if (sizeof(Item) < 8 && !is_finite(leading)) {
      bits = non_finite_bits(leading, output.type);  // Narrower items cannot overflow an f64.
    } else if (output.operation == op::sum || low >= safe_lowest_bit) {
      const exact::estimate sum = total.sum.value(total.peak, low, count, Terms == 1 ? 1 : 3);
      bits = (output.operation == op::sum ? sum : sum.over(count)).bits(output.type);
    }
    store_bits(output.data, index, output.item_bytes, bits);
    return bits != exact::undecided;
  }
};

/// Every other exact operation with a float result.
template <class Bits>
struct estimated_moments : built_in {
  dtype type;

  struct state {
    exact::tracked_sum<2> sum;
    exact::tracked_sum<2> squares;
    std::uint32_t sum_peak;
    std::uint32_t square_peak;
    std::uint32_t least;
    /// The AND and the OR of the items' bits. They are equal if all the items are equal. The
    /// variance is then exactly 0, which no error bound could show.
    Bits all_bits;
    Bits any_bits;
  };

  WARPWRIGHT_HOST_DEVICE state identity() const {
    return {{}, {}, 0, 0, 0xffffffff, static_cast<Bits>(~Bits{0}), 0};
  }

  WARPWRIGHT_HOST_DEVICE state fold_item(state total, Bits item) const {
    item = plain_bits(item, type);
    const double value = value_of(item);
    total.sum.add(value, total.sum_peak);
    if constexpr (sizeof(Bits) <= 2) {
      total.squares.add(value * value, total.square_peak);
    } else {
      const exact::float_pair square = exact::two_product(value, value);
      total.squares.add(square.high, total.square_peak);
      total.squares.add_small(square.low, total.square_peak);
    }
    total.least = smaller(total.least, exact::smallness(value));
    total.all_bits &= item;
    total.any_bits |= item;
    return total;
  }

  WARPWRIGHT_HOST_DEVICE state combine(state a, const state& b) const {
    a.sum.add(b.sum, a.sum_peak);
    a.squares.add(b.squares, a.square_peak);
    return {a.sum,
            a.squares,
            larger(a.sum_peak, b.sum_peak),
            larger(a.square_peak, b.square_peak),
            smaller(a.least, b.least),
            static_cast<Bits>(a.all_bits & b.all_bits),
            static_cast<Bits>(a.any_bits | b.any_bits)};
  }

  WARPWRIGHT_HOST_DEVICE static bool write(const state& total, std::int64_t index,
                                           std::int64_t count, const segment_output& output) {
    const op operation = output.operation;
    const int low = exact::lowest_bit<double>(total.least, output.input);
    exact::estimate first = total.sum.value(total.sum_peak, low, count, 3);
    const exact::estimate squares = total.squares.value(total.square_peak, 2 * low, count, 4);
    if (low < safe_lowest_bit || (sizeof(Bits) == 8 && !is_finite(squares.high)))
      return output.store_if_decided(index, exact::undecided);

    if (operation == op::sum_of_squares) first = squares;
    if (operation == op::var && (!is_finite(squares.high) || count <= output.ddof))
      return output.store(index, format_of(output.type).nan());
    if (!is_finite(squares.high)) {
      return output.store(index, non_finite_bits(first.high, output.type),
                          non_finite_bits(squares.high, output.type));
    }
    if (operation == op::var && total.all_bits == total.any_bits) return output.store(index, 0);
    if (operation == op::var)
      first = exact::scaled_variance(first, squares, count).over(count - output.ddof);
    if (operation == op::var || operation == op::mean) first = first.over(count);
    return output.store_if_decided(index, first.bits(output.type),
                                   output.paired() ? squares.bits(output.type) : 0);
  }

 private:
  /// Gives NaN for an integer that f64 cannot hold, so that the integer's slice is redone exactly.
  WARPWRIGHT_HOST_DEVICE double value_of(Bits item) const {
    if constexpr (sizeof(Bits) == 2) {
      if (type == dtype::f16) return static_cast<double>(bit_cast<float16>(item));
      if (type == dtype::bf16) return static_cast<double>(bit_cast<bfloat16>(item));
    } else if constexpr (sizeof(Bits) > 2) {
      if (is_float(type))
        return bit_cast<std::conditional_t<sizeof(Bits) == 4, float, double>>(item);
    }
    const double value = is_unsigned(type)
                             ? static_cast<double>(item)
                             : static_cast<double>(static_cast<std::make_signed_t<Bits>>(item));
    return sizeof(Bits) < 8 || fabs(value) < 0x1p53 ? value
                                                    : bit_cast<double>(format_of<double>().nan());
  }
};

}  // namespace warpwright::detail::segmented
