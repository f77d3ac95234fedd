#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/reduce_options.hpp>

namespace warpwright {

/// The built-in reductions. Every float result but `plain_sum`'s is correctly rounded.
enum class op : std::uint8_t {
  sum,
  sum_of_squares,
  sum_and_squares,  ///< Both in one pass, into an output of two items.
  mean,
  var,
  min,
  max,
  argmin,
  argmax,
  plain_sum,  ///< Ordinary float additions, which round as they go.
  norm,       ///< The square root of the sum of squares.
  std,        ///< The square root of `var`.
};

inline constexpr std::array all_ops{
    op::sum, op::sum_of_squares, op::sum_and_squares, op::mean,      op::var,  op::min,
    op::max, op::argmin,         op::argmax,          op::plain_sum, op::norm, op::std};

WARPWRIGHT_API std::string_view name(op operation);

/// The usual output dtype of `operation` on items of `input`.
WARPWRIGHT_API dtype result_dtype(op operation, dtype input);

/// The items that `operation` writes.
constexpr std::int64_t result_size(op operation) {
  return operation == op::sum_and_squares ? 2 : 1;
}

/// Reduces all of `input` into `output`, whose dtype chooses the result's. On a GPU the call is
/// asynchronous and can be captured in a graph.
WARPWRIGHT_API void reduce(const context& ctx, const array_view& input, const output_view& output,
                           op operation, const reduce_options& options = {});

/// As `reduce`, with `output` in CPU memory whatever the context. Waits for the result.
WARPWRIGHT_API void reduce_to_host(const context& ctx, const array_view& input,
                                   const output_view& output, op operation,
                                   const reduce_options& options = {});

namespace detail {

/// Has `write` put `results` items in the context's memory, waits, and copies them to `output`.
WARPWRIGHT_API void write_to_host(const context& ctx, std::string_view operation,
                                  const output_view& output, std::int64_t results,
                                  const std::function<void(const output_view&)>& write);

template <class T>
T reduced_value(const context& ctx, const array_view& input, op operation,
                const reduce_options& options = {}) {
  T value{};
  reduce_to_host(ctx, input, host_array(&value, 1), operation, options);
  return value;
}
}  // namespace detail

// These functions wait for the result, and return it as a `T`.

template <number T>
T sum(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::sum);
}

template <number T>
T sum_of_squares(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::sum_of_squares);
}

template <number T>
std::array<T, 2> sum_and_squares(const context& ctx, const array_view& input) {
  std::array<T, 2> values{};
  reduce_to_host(ctx, input, host_array(values), op::sum_and_squares);
  return values;
}

template <number T>
T mean(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::mean);
}

template <number T>
T var(const context& ctx, const array_view& input, std::int64_t ddof = 0) {
  return detail::reduced_value<T>(ctx, input, op::var, {.ddof = ddof});
}

template <number T>
T standard_deviation(const context& ctx, const array_view& input, std::int64_t ddof = 0) {
  return detail::reduced_value<T>(ctx, input, op::std, {.ddof = ddof});
}

template <number T>
T norm(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::norm);
}

template <number T>
T min(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::min);
}

template <number T>
T max(const context& ctx, const array_view& input) {
  return detail::reduced_value<T>(ctx, input, op::max);
}

inline std::int64_t argmin(const context& ctx, const array_view& input) {
  return detail::reduced_value<std::int64_t>(ctx, input, op::argmin);
}

inline std::int64_t argmax(const context& ctx, const array_view& input) {
  return detail::reduced_value<std::int64_t>(ctx, input, op::argmax);
}

}  // namespace warpwright
