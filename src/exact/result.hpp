#pragma once

#include <cstdint>

#include <warpwright/reduce.hpp>

#include "core/item_bits.hpp"
#include "exact/digit_sink.hpp"
#include "exact/superaccumulator.hpp"
#include "exact/wide_number.hpp"

namespace warpwright::detail::exact {

/// The last two write a caller's state; see `shared_state.hpp`.
enum class outcome_kind : std::uint8_t { rounded, new_state, added_to_state };

WARPWRIGHT_HOST_DEVICE constexpr bool is_variance(op operation) {
  return operation == op::var || operation == op::std;
}
WARPWRIGHT_HOST_DEVICE constexpr bool takes_root(op operation) {
  return operation == op::norm || operation == op::std;
}

/// The sums that an operation needs. A dot product is a sum or a mean of `products`.
WARPWRIGHT_HOST_DEVICE constexpr moments moments_for(op operation, bool products = false) {
  if (products || operation == op::sum_of_squares || operation == op::norm) return moments::squares;
  return operation == op::sum || operation == op::mean ? moments::sum : moments::both;
}

/// What to make of a superaccumulator, and where to put it.
struct result_request {
  op operation;
  dtype type;
  void* output;
  /// From the first result of `sum_and_squares` to the second, in items.
  std::int64_t output_stride;
  std::int64_t count;
  std::int64_t ddof;
  outcome_kind outcome = outcome_kind::rounded;

  WARPWRIGHT_HOST_DEVICE void store(int index, std::uint64_t bits) const {
    store_bits(output, index * output_stride, static_cast<int>(size_of(type)), bits);
  }
};

/// One result, from the sum that it is made of: of the items, of their squares or products, or for
/// a variance of both. `flags` are the state's first words.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t result_of_total(const wide_number& total,
                                                            const std::int64_t* flags, op operation,
                                                            const result_request& request) {
  if (!is_float(request.type)) {
    const auto low = static_cast<std::uint64_t>(total.digits[0]) +
                     (static_cast<std::uint64_t>(total.digits[1]) << digit_bits);
    return total.negative ? 0 - low : low;
  }
  const float_format format = format_of(request.type);
  const bool plus = flags[plus_infinities] != 0;
  const bool minus = flags[minus_infinities] != 0;
  const bool is_signed = operation == op::sum || operation == op::mean;
  const bool varies = is_variance(operation);
  const std::int64_t count = varies || operation == op::mean ? request.count : 1;
  const std::int64_t freedom = varies ? request.count - request.ddof : 1;
  if (flags[nans] != 0 || (is_signed && plus && minus) || count == 0 || freedom <= 0)
    return format.nan();
  if (plus || minus)
    return varies ? format.nan() : format.infinity() | (is_signed && minus ? format.sign_bit() : 0);
  if (count == 1 && !takes_root(operation)) return round_number(total, format);
  return round_quotient(total, format, count, freedom, takes_root(operation));
}

/// Writes the requested result of a complete state, and overwrites the state as it works. The
/// ranges must hold all the nonzero digits.
WARPWRIGHT_HOST_DEVICE inline void write_rounded(std::int64_t* words, digit_layout shape,
                                                 const result_request& request,
                                                 digit_range sum_range, digit_range square_range) {
  wide_number sum{words + digit_layout::sum_word, shape.floor};
  wide_number squares{words + shape.square_word(), 2 * shape.floor};
  if (shape.has_sum()) sum.settle(sum_range);
  if (shape.has_squares()) squares.settle(square_range);
  const op operation = request.operation;
  if (!shape.has_squares()) {
    const op of_sum = operation == op::mean ? op::mean : op::sum;  // So that no other is compiled.
    return request.store(0, result_of_total(sum, words, of_sum, request));
  }

  const bool both = shape.has_sum();
  if (both && is_variance(operation)) subtract_square(squares, request.count, sum);
  const int results = both && operation == op::sum_and_squares ? 2 : 1;
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < results; ++i) {
    const op of_pair = i == 0 ? op::sum : op::sum_of_squares;
    const op each = results == 2 ? of_pair : operation;
    const bool of_sum = both && moments_for(each) == moments::sum;
    request.store(i, result_of_total(of_sum ? sum : squares, words, each, request));
  }
}

WARPWRIGHT_HOST_DEVICE inline void write_rounded(std::int64_t* words, digit_layout shape,
                                                 const result_request& request) {
  write_rounded(words, shape, request,
                used_digits(words + digit_layout::sum_word, shape.sum_digits),
                used_digits(words + shape.square_word(), shape.square_digits));
}

}  // namespace warpwright::detail::exact
