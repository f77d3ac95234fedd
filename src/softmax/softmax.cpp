#include <warpwright/softmax.hpp>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/segmented/slices.hpp>

#include "core/backend.hpp"
#include "core/places.hpp"
#include "core/text.hpp"
#include "softmax/call.hpp"

namespace warpwright::detail::softmax {
namespace {

void check_arrays(const context& ctx, std::string_view title, variant wanted,
                  const array_view& input, const segments& cut, const output_view& output) {
  if (!is_float(input.type))
    throw argument_error(title, text("input is ", name(input.type), "; it must be a float type"));
  const bool is_narrow = size_of(input.type) == 2;
  if (output.type != input.type && (!is_narrow || output.type != dtype::f32)) {
    throw argument_error(title, text("output is ", name(output.type), "; it must be ",
                                     name(input.type), is_narrow ? " or f32" : ""));
  }
  const operand items = operand_of(input);
  const operand results = operand_of(output);
  check_operand(ctx, title, "input", items);
  check_operand(ctx, title, "output", results);
  if (wanted == variant::logsumexp) return check_apart(title, items, results);
  if (!same_shape(input.layout, output.layout))
    throw argument_error(title, "output must have the input's shape");
  check_items_apart(title, results);
  if (cut.offsets || !same_places(items, results)) check_apart(title, items, results);
}

void run(const context& ctx, std::string_view title, variant wanted, const array_view& input,
         const segments& cut, const output_view& output) {
  const profiler_range range(title);
  check_arrays(ctx, title, wanted, input, cut, output);
  softmax_call call{wanted, output.type, output.data, {}};
  reduce::slicing& slices = call.slices;
  if (cut.offsets)
    slices.offsets =
        checked_offsets(ctx, title, *cut.offsets, operand_of(input), operand_of(output));
  const int along = checked_axis(title, input.layout, cut.along);
  slices.type = input.type;
  slices.data[items_role] = static_cast<const std::byte*>(input.data);
  reduce::joint_layout joint{.rank = input.layout.rank()};
  for (int i = 0; i < joint.rank; ++i) {
    joint.shape[i] = input.layout.extent(i);
    joint.strides[i][items_role] = input.layout.stride(i);
    if (wanted != variant::logsumexp) joint.strides[i][results_role] = output.layout.stride(i);
  }
  slices.arrange(joint, reduce::axis_set().set(along), /*ordered=*/true);
  if (wanted == variant::logsumexp) {
    segmented::check_result_array(
        title, operand_of(output),
        layout({cut.offsets ? slices.offsets.segments : 1, slices.counts[kept_side]}).size());
  }
  if (output.layout.size() == 0 || slices.results() == 0) return;
  if constexpr (with_cuda) {
    if (ctx.kind() == device_kind::cuda) return run_on_gpu(ctx, title, call);
  }
  run_on_cpu(ctx, title, call);
}

}  // namespace
}  // namespace warpwright::detail::softmax

namespace warpwright {

using detail::softmax::variant;

void softmax(const context& ctx, const array_view& input, const segments& cut,
             const output_view& output) {
  detail::softmax::run(ctx, "softmax", variant::softmax, input, cut, output);
}

void log_softmax(const context& ctx, const array_view& input, const segments& cut,
                 const output_view& output) {
  detail::softmax::run(ctx, "log_softmax", variant::log_softmax, input, cut, output);
}

void logsumexp(const context& ctx, const array_view& input, const segments& cut,
               const output_view& output) {
  detail::softmax::run(ctx, "logsumexp", variant::logsumexp, input, cut, output);
}

}  // namespace warpwright
