#include <warpwright/segmented_reduce.hpp>

#include <cmath>
#include <limits>
#include <vector>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/places.hpp"
#include "core/text.hpp"
#include "reduce/cpu/reduce.hpp"
#include "reduce/segmented/call.hpp"
#include "reduce/tensor_core/call.hpp"
#include "reduce/whole/call.hpp"

namespace warpwright {
namespace {

using detail::text;
using detail::reduce::cpu::axis_set;
using detail::segmented::reducer_kind;
using detail::segmented::segment_output;

long double usual_fill(op operation, dtype type) {
  if (type == dtype::boolean) return operation == op::min ? 1 : 0;
  if (detail::reduce::gives_index(operation)) return -1;
  if (operation == op::mean || operation == op::var)
    return std::numeric_limits<long double>::quiet_NaN();
  if (operation != op::min && operation != op::max) return 0;
  return dispatch(type, [&]<class T>() -> long double {
    if constexpr (detail::floating<T>) {
      return operation == op::min ? HUGE_VALL : -HUGE_VALL;
    } else {
      return operation == op::min ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min();
    }
  });
}

/// Rounds once, to nearest-even. The steps in floating point are exact, so the caller's rounding
/// mode plays no part.
std::uint64_t nearest_bits(detail::float_format format, long double value) {
  if (std::isnan(value)) return format.nan();
  const std::uint64_t sign = std::signbit(value) ? format.sign_bit() : 0;
  if (std::isinf(value)) return sign | format.infinity();
  int exponent = 0;
  const long double scaled = std::ldexp(std::frexp(std::abs(value), &exponent), 64);
  const bool more = std::trunc(scaled) != scaled;  // Where a long double has over 64 bits.
  return sign | format.round(static_cast<std::uint64_t>(scaled), exponent - 64, more);
}

std::uint64_t fill_bits(op operation, dtype type, long double fill) {
  if (type == dtype::boolean) return fill != 0 ? 1 : 0;
  return dispatch(type, [&]<class T>() -> std::uint64_t {
    if constexpr (detail::floating<T>) {
      return nearest_bits(detail::format_of<T>(), fill);
    } else {
      if (std::trunc(fill) != fill || fill < std::numeric_limits<T>::min() ||
          fill > std::numeric_limits<T>::max()) {
        throw argument_error(name(operation),
                             text("fill is ", fill, ", which ", name(type), " cannot hold"));
      }
      return static_cast<std::uint64_t>(static_cast<T>(fill));
    }
  });
}

/// Checks all that does not depend on the arrays' shapes.
segment_output checked_output(const array_view& input, const output_view& output, op operation,
                              const segmented_options& options) {
  detail::reduce::check_dtypes(operation, input.type, output.type);
  detail::check_options(
      name(operation),
      {.strategy = options.strategy, .threads = options.threads, .ddof = options.ddof});
  const dtype filled =
      detail::reduce::is_extremum(operation) ? result_dtype(operation, input.type) : output.type;
  return {
      .data = output.data,
      // An exact sum meets `plain_sum`'s error bound, and here it is no slower.
      .operation = operation == op::plain_sum ? op::sum : operation,
      .input = input.type,
      .type = output.type,
      .input_bytes = static_cast<int>(size_of(input.type)),
      .item_bytes = static_cast<int>(size_of(output.type)),
      .ddof = options.ddof,
      .fill = fill_bits(operation, filled, options.fill.value_or(usual_fill(operation, filled)))};
}

void check_slice_length(op operation, std::int64_t length, const segmented_options& options) {
  if (detail::reduce::is_extremum(operation) && length == 0 && !options.fill) {
    throw argument_error(
        name(operation),
        "the axis is empty, so it has no least or greatest item; give a fill for that case");
  }
}

void run_on_cpu(const context& ctx, const detail::operand& input, axis_set reduced,
                const detail::offset_table& offsets, const segment_output& output) {
  const detail::reduce::cpu::slice_set slices(
      input, reduced, detail::reduce::gives_index(output.operation), offsets);
  detail::trace_route(ctx, name(output.operation), {slices.route_name()});
  detail::reduce::cpu::reduce_slices(ctx, slices,
                                     {output.operation, output.input, output.type, output.ddof},
                                     output.data, output.fill);
}

void run_on_gpu([[maybe_unused]] const detail::segmented::segmented_call& call) {
  if constexpr (detail::with_cuda) {
    using detail::segmented::gpu::reduce_segments;
    switch (detail::segmented::kind_of(call.output)) {
      case reducer_kind::float_sum: return reduce_segments<reducer_kind::float_sum>(call);
      case reducer_kind::moments: return reduce_segments<reducer_kind::moments>(call);
      case reducer_kind::wrapping: return reduce_segments<reducer_kind::wrapping>(call);
      case reducer_kind::best_item: return reduce_segments<reducer_kind::best_item>(call);
      case reducer_kind::best_index: return reduce_segments<reducer_kind::best_index>(call);
    }
  }
}

bool takes_any_strides(const context& ctx, const segmented_options& options) {
  return ctx.kind() == device_kind::cpu && options.strategy == strategy::automatic &&
         options.threads == 0;
}

void reduce_any_strides(const context& ctx, const array_view& input, axis_set reduced,
                        const output_view& output, op operation, const segmented_options& options) {
  const std::string_view title = name(operation);
  const segment_output results = checked_output(input, output, operation, options);
  const detail::operand items = detail::operand_of(input);
  detail::check_operand(ctx, title, "input", items);
  detail::check_operand(ctx, title, "output", detail::operand_of(output));
  detail::check_apart(title, items, detail::operand_of(output));
  std::int64_t slices = 1;
  std::int64_t length = 1;
  for (int i = 0; i < input.layout.rank(); ++i)
    (reduced[i] ? length : slices) *= input.layout.extent(i);
  detail::segmented::check_result_array(title, detail::operand_of(output),
                                        slices * result_size(operation));
  check_slice_length(operation, length, options);
  if (slices > 0) run_on_cpu(ctx, items, reduced, {}, results);
}

void reduce_grid(const context& ctx, const array_view& input, const segments& cut,
                 const output_view& output, op operation, const segmented_options& options) {
  const std::string_view title = name(operation);
  const segment_output results = checked_output(input, output, operation, options);
  detail::operand items = detail::operand_of(input);
  const detail::segmented::slice_grid grid = detail::segmented::checked_slices(
      ctx, title, items, cut, detail::operand_of(output), result_size(operation));
  if (!cut.offsets) check_slice_length(operation, grid.rows, options);

  if (detail::tensor_core::wants_tensor_cores(title, options.strategy, options.threads)) {
    detail::tensor_core::check_tensor_core_sum(title, operation, input.type,
                                               output.type == dtype::f32, options.threads);
    const detail::tensor_core::tensor_core_rows rows =
        detail::tensor_core::rows_for_tensor_cores(title, grid);
    if constexpr (detail::with_cuda) {
      if (ctx.kind() == device_kind::cuda && input.layout.size() > 0) {
        return detail::tensor_core::gpu::sum_on_tensor_cores(
            {ctx, title, input.type, rows, options.strategy, 0, options.threads},
            static_cast<float*>(output.data));
      }
    }
  }
  if (grid.results() == 0) return;
  if (ctx.kind() == device_kind::cuda) return run_on_gpu({ctx, grid, results});
  if (cut.offsets)
    items.layout =
        layout::strided({grid.rows, grid.columns}, {grid.row_stride, grid.column_stride});
  run_on_cpu(ctx, items, axis_set().set(detail::checked_axis(title, input.layout, cut.along)),
             grid.offsets, results);
}

/// The input with three axes: the others before the first reduced axis, the reduced ones, and the
/// rest.
array_view with_one_reduced_axis(std::string_view title, array_view input, axis_set reduced) {
  std::vector<std::int64_t> shapes[3];
  std::vector<std::int64_t> strides[3];
  for (int i = 0; i < input.layout.rank(); ++i) {
    const int others = shapes[1].empty() ? 0 : 2;
    shapes[reduced[i] ? 1 : others].push_back(input.layout.extent(i));
    strides[reduced[i] ? 1 : others].push_back(input.layout.stride(i));
  }
  const auto merged = [&](int group) {
    detail::operand part = detail::operand_of(input);
    part.layout = layout::strided(shapes[group], strides[group]);
    if (const auto found = detail::merge_axes(part, 0, part.layout.rank())) return *found;
    if (input.layout.size() == 0) return detail::merged_axes{part.layout.size(), 0};
    throw argument_error(title,
                         "on a GPU, or with a strategy, the axes that are reduced must be evenly "
                         "spaced, as one axis is, and so must the others on each side");
  };
  const detail::merged_axes groups[] = {merged(0), merged(1), merged(2)};
  input.layout = layout::strided({groups[0].extent, groups[1].extent, groups[2].extent},
                                 {groups[0].stride, groups[1].stride, groups[2].stride});
  return input;
}

}  // namespace

void segmented_reduce(const context& ctx, const array_view& input, const segments& cut,
                      const output_view& output, op operation, const segmented_options& options) {
  const detail::profiler_range range(name(operation));
  if (cut.offsets || !takes_any_strides(ctx, options))
    return reduce_grid(ctx, input, cut, output, operation, options);
  const int along = detail::checked_axis(name(operation), input.layout, cut.along);
  reduce_any_strides(ctx, input, axis_set().set(along), output, operation, options);
}

void segmented_reduce(const context& ctx, const array_view& input, const axes& reduced,
                      const output_view& output, op operation, const segmented_options& options) {
  const std::string_view title = name(operation);
  const detail::profiler_range range(title);
  axis_set chosen;
  for (const int index : reduced.indices) {
    const int each = detail::checked_axis(title, input.layout, index);
    if (chosen[each]) throw argument_error(title, text("axis ", each, " is named twice"));
    chosen.set(each);
  }
  if (takes_any_strides(ctx, options))
    return reduce_any_strides(ctx, input, chosen, output, operation, options);
  reduce_grid(ctx, with_one_reduced_axis(title, input, chosen), axis{1}, output, operation,
              options);
}

}  // namespace warpwright
