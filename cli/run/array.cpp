// `warpwright run` for the operations on one array: reductions, `cumsum` and the sorts.

#include <fmt/core.h>

#include <span>

#include <warpwright/warpwright.hpp>

#include "cli/device.hpp"
#include "cli/run/run.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace {

/// How the library is to see the input, which may have more axes than a view can.
struct framing {
  layout input;
  /// Into `input`; left out for a whole array.
  std::optional<int> along;
  shape_list reduced;
};

framing frame(const run_arguments& arguments, const shape_list& shape,
              std::optional<std::int64_t> segment_count) {
  const auto rank = static_cast<int>(shape.size());
  const bool keeps_shape = !arguments.operation.reduction;
  if (!arguments.axis && !segment_count && (!keeps_shape || rank == 0))
    return {product(shape), std::nullopt, {}};

  const int given = arguments.axis.value_or(segment_count ? 0 : -1);
  if (given < -rank || given >= rank)
    throw usage_error(fmt::format("there is no axis {}: the input has {}", given, rank));
  const int along = given < 0 ? given + rank : given;
  if (segment_count && along != 0)
    throw usage_error("--offsets cut the first axis, so --axis can only be 0");

  const std::int64_t inner = product(std::span(shape).subspan(along + 1));
  shape_list reduced = shape;
  if (segment_count) {
    reduced[0] = *segment_count;
    return {rank == 1 ? layout(shape[0]) : layout({shape[0], inner}), 0, reduced};
  }
  reduced.erase(reduced.begin() + along);
  return {{product(std::span(shape).first(along)), shape[along], inner}, 1, reduced};
}

npy::array empty_result(const run_arguments& arguments, const npy::array& input,
                        const framing& framed) {
  const std::optional<op> reduction = arguments.operation.reduction;
  const run_kind kind = arguments.operation.kind;
  const dtype items = input.items.type();
  dtype usual = kind == run_kind::argsort ? dtype::i64 : items;
  if (kind == run_kind::cumsum) usual = scan_dtype(op::sum, items);
  if (reduction) usual = result_dtype(*reduction, items);
  const dtype type = arguments.type.value_or(usual);
  shape_list shape = reduction ? framed.reduced : input.shape;
  if (reduction == op::sum_and_squares) shape.push_back(2);
  return {{type, product(shape)}, shape};
}

void call(const run_arguments& arguments, const context& ctx, array_view input,
          const framing& framed, const std::optional<array_view>& offsets, output_view output) {
  input.layout = framed.input;
  const std::optional<op> reduction = arguments.operation.reduction;
  const std::int64_t ddof = arguments.ddof.value_or(0);
  if (!reduction) output.layout = framed.input;
  if (!reduction && offsets && framed.input.rank() == 1) zero_outside(ctx, output, *offsets);
  const run_kind kind = arguments.operation.kind;
  if (kind == run_kind::sort || kind == run_kind::argsort) {
    const segments cut = offsets ? segments(*offsets) : segments(axis{framed.along.value_or(0)});
    return (kind == run_kind::sort ? segmented_sort : segmented_argsort)(
        ctx, input, cut, output, {.descending = arguments.descending});
  }
  const scan_options running{.exclusive = arguments.exclusive, .reverse = arguments.reverse};
  if (!framed.along) {
    return reduction ? reduce(ctx, input, output, *reduction, {.ddof = ddof})
                     : scan(ctx, input, output, running);
  }
  const segments cut = offsets ? segments(*offsets) : segments(axis{*framed.along});
  if (!reduction) return segmented_scan(ctx, input, cut, output, running);
  segmented_reduce(ctx, input, cut, output, *reduction, {.ddof = ddof, .fill = arguments.fill});
}

}  // namespace

int run_array(const run_arguments& arguments) {
  const context ctx = open_device(arguments.device);
  const npy::array input = npy::load(arguments.input);
  std::optional<reference::dense_array> offsets;
  if (arguments.offsets) offsets = load_offsets(*arguments.offsets);
  const framing framed =
      frame(arguments, input.shape, offsets ? std::optional(offsets->count() - 1) : std::nullopt);
  const npy::array result = empty_result(arguments, input, framed);

  // A dry run on the CPU, which can read the offsets, finds any bad argument before a GPU is used.
  scratch_bytes(context::cpu(), [&](const context& dry) {
    call(arguments, dry, input.items.view(), framed,
         offsets ? std::optional<array_view>(offsets->view()) : std::nullopt, result.items.view());
  });

  const resident_array items(ctx, input.items);
  std::optional<resident_array> bounds;
  if (offsets) bounds.emplace(ctx, *offsets);
  const buffer output(ctx, result.items.bytes().size());
  call(arguments, ctx, items.view(), framed, bounds ? std::optional(bounds->view()) : std::nullopt,
       output.view(result.items.type(), result.items.count()));
  output.download(result.items.bytes().data(), output.bytes());
  deliver(arguments, result,
          fmt::format("{} {} items on {}", input.items.count(), name(input.items.type()),
                      describe(ctx)));
  return 0;
}

}  // namespace warpwright::cli
