#pragma once

#include <string_view>

#include <warpwright/detail/segmented/slices.hpp>

#include "reduce/segmented/estimated_sums.hpp"
#include "reduce/segmented/reducers.hpp"

namespace warpwright::detail::segmented {

/// A built-in segmented reduction on a GPU, whose arguments have been checked.
struct segmented_call {
  context ctx;
  slice_grid grid;
  segment_output output;

  std::string_view name() const { return warpwright::name(output.operation); }
};

/// The kinds of built-in reducer. Each has a file of GPU kernels to itself, to build in parallel.
enum class reducer_kind : std::uint8_t { float_sum, moments, wrapping, best_item, best_index };

inline reducer_kind kind_of(const segment_output& output) {
  const op operation = output.operation;
  if (reduce::gives_index(operation)) return reducer_kind::best_index;
  if (operation == op::min || operation == op::max) return reducer_kind::best_item;
  if (!is_float(output.type)) return reducer_kind::wrapping;
  const bool sums = operation == op::sum || operation == op::mean;
  return sums && is_float(output.input) ? reducer_kind::float_sum : reducer_kind::moments;
}

/// Calls `function.template operator()<Item>(for_short, for_long)` with the reducers of a kind. One
/// f64 is enough to prove most short sums of narrower floats. The parts of a long sum are merged in
/// two f64.
template <reducer_kind Kind, class Function>
void with_reducers(const segment_output& output, Function&& function) {
  dispatch(output.input, [&]<class T>() {
    using bits = bits_of<T>;
    const auto both = [&](const auto& reducer) {
      function.template operator()<bits>(reducer, reducer);
    };
    if constexpr (Kind == reducer_kind::float_sum && floating<T>) {
      function.template operator()<T>(estimated_sum<T, sizeof(T) == 8 ? 2 : 1>{},
                                      estimated_sum<T, 2>{});
    } else if constexpr (Kind == reducer_kind::moments) {
      both(estimated_moments<bits>{{}, output.input});
    } else if constexpr (Kind == reducer_kind::wrapping) {
      both(wrapping_moments<bits>{{}, output.input});
    } else if constexpr (Kind == reducer_kind::best_item) {
      both(best_item<bits>{{}, {{output.input, output.operation}}});
    } else if constexpr (Kind == reducer_kind::best_index) {
      both(best_index<bits>{{}, {{output.input, output.operation}}});
    }
  });
}

namespace gpu {
template <reducer_kind Kind>
void reduce_segments(const segmented_call& call);
}

}  // namespace warpwright::detail::segmented
