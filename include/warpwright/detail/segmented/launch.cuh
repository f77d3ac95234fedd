#pragma once

#include <cstddef>
#include <string_view>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/segmented/long_segments.cuh>
#include <warpwright/detail/segmented/route.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>
#include <warpwright/detail/segmented/tall_columns.cuh>
#include <warpwright/detail/segmented/tiny_segments.cuh>

namespace warpwright::detail::segmented {

/// The route, scratch and launches of a user's reducer over segments, for checked arguments.
template <class Item, class Reducer>
class segmented_launch {
  using state = state_of<Reducer>;
  using emit = storing_result<Reducer>;
  using tuning = segment_tuning;

 public:
  segmented_launch(const context& ctx, const slice_grid& grid)
      : ctx_(ctx),
        grid_(grid),
        scope_(ctx.device()),
        route_(choose_route<Item, Reducer>(grid)),
        scratch_(ctx, operation, lay_out()) {}

  void run(const Reducer& reducer, result_of<Reducer>* output) const {
    if (scratch_.measuring()) return;
    trace_route(ctx_, operation, {name_of(route_.first), name_of(route_.second)});
    segment_plan plan = route_.plan;
    plan.listed = scratch_.zeroed<unsigned long long>(listed_at_);
    plan.tickets = scratch_.zeroed<unsigned>(tickets_at_);
    plan.list = scratch_.data<listed_piece>(list_at_);
    plan.partials = scratch_.data<void>(partials_at_);

    const segment_arguments<Reducer, emit> arguments{grid_, plan, reducer, {reducer, output}};
    start_short(arguments);
    if (route_.tall) return start_tall(arguments);
    if (route_.second != long_kernel::none) start_long(arguments);
  }

 private:
  static constexpr std::string_view operation = "segmented_reduce";

  scratch_request lay_out() {
    const segment_plan& plan = route_.plan;
    scratch_request request{.leaves_zeros = false};
    listed_at_ = reserve(request.zeroed_bytes, plan.list_capacity > 0 ? sizeof(*plan.listed) : 0);
    tickets_at_ = reserve(request.zeroed_bytes,
                          route_.tall ? 0 : plan.slots * plan.tiles.value * sizeof(unsigned));
    list_at_ = reserve(request.bytes, plan.list_capacity * sizeof(listed_piece));
    partials_at_ = reserve(request.bytes, plan.slots * plan.slot_bytes);
    return request;
  }

  template <class Kernel>
  void start(Kernel kernel, std::int64_t warps, int waves,
             const segment_arguments<Reducer, emit>& arguments, bool dependent = false) const {
    launch_shape shape{.threads = tuning::threads, .dependent = dependent};
    shape.blocks = static_cast<int>(
        smaller<std::int64_t>(divide_up<std::int64_t>(warps, shape.threads / warp_width),
                              waves * resident_blocks(kernel, ctx_.device(), shape)));
    launch(operation, kernel, shape, ctx_.stream(), arguments);
  }

  void start_short(const segment_arguments<Reducer, emit>& arguments) const {
    const auto warps_at = [&](std::int64_t each) { return divide_up(grid_.segments, each); };
    switch (route_.first) {
      case short_kernel::none: break;
      case short_kernel::short_slices:
        start(short_slices_kernel<Item, Reducer, emit>, warps_at(route_.plan.batch),
              tuning::few_waves, arguments);
        break;
      case short_kernel::short_columns:
        start(short_columns_kernel<Item, short_columns<Item, state>, Reducer, emit>,
              divide_up<std::int64_t>(grid_.segments * route_.plan.row_threads.value, warp_width),
              tuning::many_waves, arguments);
        break;
      case short_kernel::tiny_rows:
        if constexpr (has_tiny_kernels<Item, Reducer>)
          start(tiny_rows_kernel<Item, Reducer, emit>, warps_at(tiny_row_turns<Item> * warp_width),
                tuning::many_waves, arguments);
        break;
      case short_kernel::tiny_slices:
        if constexpr (has_tiny_kernels<Item, Reducer>)
          start(tiny_slices_kernel<Item, Reducer, emit>, warps_at(tuning::tiny_turns * warp_width),
                tuning::few_waves, arguments);
        break;
    }
  }

  void start_long(const segment_arguments<Reducer, emit>& arguments) const {
    const segment_plan& plan = route_.plan;
    const bool slices = route_.second == long_kernel::long_slices;
    const std::int64_t pieces =
        grid_.offsets ? plan.list_capacity : grid_.segments * plan.pieces.value;
    start(slices ? long_slices_kernel<Item, 0, Reducer, emit>
                 : long_slices_kernel<Item, long_columns<Item, state>, Reducer, emit>,
          pieces * plan.tiles.value,
          grid_.offsets && slices ? tuning::few_waves : tuning::many_waves, arguments,
          route_.first != short_kernel::none);
  }

  void start_tall(const segment_arguments<Reducer, emit>& arguments) const {
    if constexpr (has_tall_kernels<Item, state>) {
      const tall_plan& tall = route_.tall;
      const auto shape = [&](std::int64_t blocks_each, bool dependent) {
        return launch_shape{.blocks = static_cast<int>(grid_.segments * blocks_each),
                            .threads = tuning::threads,
                            .dependent = dependent};
      };
      launch(operation, tall_pieces_kernel<Item, long_columns<Item, state>, Reducer>,
             shape(tall.pieces.value * tall.tiles.value, false), ctx_.stream(), tall,
             arguments.plan.partials, arguments.reducer);
      launch(operation, tall_merge_kernel<Reducer, emit>, shape(tall.merge_tiles.value, true),
             ctx_.stream(), arguments, tall);
    }
  }

  const context& ctx_;
  slice_grid grid_;
  device_scope scope_;
  route route_;
  std::size_t listed_at_ = 0;
  std::size_t tickets_at_ = 0;
  std::size_t list_at_ = 0;
  std::size_t partials_at_ = 0;
  scratch_lease scratch_;
};

}  // namespace warpwright::detail::segmented
