#pragma once

#include <string_view>

#include "core/item_bits.hpp"
#include "core/round_to_half.hpp"
#include "reduce/slicing.hpp"
#include "softmax/math.hpp"

namespace warpwright::detail::softmax {

using reduce::items_role;
using reduce::kept_side;
using reduce::reduced_side;

/// The output of `softmax` and `log_softmax` is walked beside the items, in the place of factors.
inline constexpr reduce::role results_role = reduce::factors_role;

/// A call whose arguments have been checked, and which has results to write.
struct softmax_call {
  variant wanted;
  dtype result_type;
  void* output;
  reduce::slicing slices;

  /// Whether neighbouring slices lie closer together than a slice's items.
  bool lies_across() const {
    return slices.inner_spacing(kept_side) < slices.inner_spacing(reduced_side);
  }

  WARPWRIGHT_HOST_DEVICE void store_logsumexp(std::int64_t segment, std::int64_t slice,
                                              double value) const {
    const std::int64_t place =
        (segment * slices.counts[kept_side]) + slices.offset(reduce::output_role, kept_side, slice);
    const float_format format = format_of(result_type);
    store_bits(output, place, static_cast<int>(size_of(result_type)),
               std::isnan(value)
                   ? format.nan()
                   : format.convert(bit_cast<std::uint64_t>(value), format_of<double>()));
  }
};

/// Calls `function.template operator()<Precision, Logs>()`.
template <class Function>
void dispatch_precision(const softmax_call& call, Function function) {
  const auto with = [&]<class Precision>(Precision /*chosen*/) {
    call.wanted == variant::softmax ? function.template operator()<Precision, false>()
                                    : function.template operator()<Precision, true>();
  };
  if (call.result_type == dtype::f64) return with(precision<double>{});
  call.result_type == dtype::f32 ? with(precision<float>{}) : with(precision<float, true>{});
}

/// Calls `function(Item{})` with the type of an array that a precision can have as its input, or
/// else as its output.
template <class Precision, bool IsInput, class Function>
WARPWRIGHT_HOST_DEVICE void with_array_type([[maybe_unused]] dtype type, Function function) {
  if constexpr (!Precision::is_wide && (IsInput || Precision::is_coarse)) {
    if (Precision::is_coarse || type != dtype::f32)
      return type == dtype::bf16 ? function(bfloat16{}) : function(float16{});
  }
  if constexpr (!Precision::is_coarse) function(typename Precision::value{});
}

/// Rounds a result. A NaN stays some NaN.
template <class Result, class Float>
WARPWRIGHT_HOST_DEVICE Result narrowed(Float value) {
  if constexpr (sizeof(Result) == 2) {
    return bit_cast<Result>(round_to_half<std::is_same_v<Result, bfloat16>>(value));
  } else {
    return value;
  }
}

void run_on_cpu(const context& ctx, std::string_view title, const softmax_call& call);
void run_on_gpu(const context& ctx, std::string_view title, const softmax_call& call);

}  // namespace warpwright::detail::softmax
