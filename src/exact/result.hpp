#pragma once

#include <cstdint>

#include <warpwright/reduce.hpp>

#include "core/item_bits.hpp"
#include "exact/superaccumulator.hpp"
#include "exact/wide_number.hpp"

namespace warpwright::detail::exact {

/// The last two write a caller's state; see `shared_state.hpp`.
enum class outcome_kind : std::uint8_t { rounded, new_state, added_to_state };

/// What to make of a superaccumulator, and where to put it.
struct result_request {
  op operation;
  dtype type;
  void* output;
  std::int64_t output_stride;
  std::int64_t count;
  std::int64_t ddof;
  outcome_kind outcome = outcome_kind::rounded;

  WARPWRIGHT_HOST_DEVICE void store(int index, std::uint64_t bits) const {
    store_bits(output, index * output_stride, static_cast<int>(size_of(type)), bits);
  }
};

/// Calls `function.template operator()<Item, Moments>()` with the state that an operation needs.
template <class Function>
void dispatch_superaccumulator(dtype input, op operation, Function&& function) {
  dispatch_items(input, [&]<class Item>() {
    if (operation == op::sum || operation == op::mean) {
      function.template operator()<Item, moments::sum>();
    } else if (operation == op::sum_of_squares) {
      function.template operator()<Item, moments::squares>();
    } else {
      function.template operator()<Item, moments::both>();
    }
  });
}

/// A total as `type`: correctly rounded, or for an integer type modulo 2^64.
WARPWRIGHT_HOST_DEVICE inline std::uint64_t total_as(const wide_number& total, dtype type) {
  if (is_float(type)) return round_quotient(total, format_of(type));
  const auto low = static_cast<std::uint64_t>(total.digits[0]) +
                   (static_cast<std::uint64_t>(total.digits[1]) << digit_bits);
  return total.negative ? 0 - low : low;
}

/// Writes the requested result of a complete state, and overwrites the state as it works. The
/// ranges must hold all the nonzero digits.
template <class Layout>
WARPWRIGHT_HOST_DEVICE void write_rounded(std::int64_t* words, const result_request& request,
                                          digit_range sum_range, digit_range square_range) {
  const float_format format = format_of(request.type);
  const bool nan = words[nans] != 0;
  const bool plus = words[plus_infinities] != 0;
  const bool minus = words[minus_infinities] != 0;
  const bool finite = !(nan || plus || minus);

  wide_number sum{words + Layout::sum_word, Layout::floor};
  wide_number squares{words + Layout::square_word, 2 * Layout::floor};
  if constexpr (Layout::has_sum) sum.settle(sum_range);
  if constexpr (Layout::has_squares) squares.settle(square_range);

  if constexpr (Layout::has_sum && Layout::has_squares) {
    if (request.operation == op::var) {
      const std::int64_t freedom = request.count - request.ddof;
      subtract_square(squares, request.count, sum);
      request.store(0, finite && freedom > 0
                           ? round_quotient(squares, format, request.count, freedom)
                           : format.nan());
      return;
    }
  }
  if constexpr (Layout::has_sum) {
    const bool mean = !Layout::has_squares && request.operation == op::mean;
    std::uint64_t bits = 0;
    if (nan || (plus && minus) || (mean && request.count == 0)) {
      bits = format.nan();
    } else if (!finite) {
      bits = format.infinity() | (minus ? format.sign_bit() : 0);
    } else {
      bits = mean ? round_quotient(sum, format, request.count) : total_as(sum, request.type);
    }
    request.store(0, bits);
  }
  if constexpr (Layout::has_squares) {
    const std::uint64_t special = nan ? format.nan() : format.infinity();
    request.store(Layout::has_sum ? 1 : 0, finite ? total_as(squares, request.type) : special);
  }
}

}  // namespace warpwright::detail::exact
