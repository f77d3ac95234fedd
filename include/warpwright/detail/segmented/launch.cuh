#pragma once

#include <cstddef>
#include <string_view>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/segmented/long_segments.cuh>
#include <warpwright/detail/segmented/route.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>
#include <warpwright/detail/segmented/staged_slices.cuh>
#include <warpwright/detail/segmented/tall_columns.cuh>
#include <warpwright/detail/segmented/tiny_segments.cuh>

namespace warpwright::detail::segmented {

/// The route, scratch and launches of one segmented reduction of checked arguments. Short and long
/// slices may have different reducers.
template <class Item, class ShortReducer, class LongReducer = ShortReducer>
class segmented_launch {
  using long_state = state_of<LongReducer>;

 public:
  /// `extra` is scratch for the caller, from `extra_zeroed` and `extra_data`.
  segmented_launch(const context& ctx, std::string_view operation, const slice_grid& grid,
                   const segment_table& table = built_in_tables().segmented,
                   scratch_request extra = {})
      : ctx_(ctx),
        operation_(operation),
        grid_(grid),
        table_(table),
        scope_(ctx.device()),
        route_(choose_route<Item, ShortReducer, LongReducer>(grid, table, ctx.device())),
        scratch_(ctx, operation, lay_out(extra)) {}

  bool measuring() const { return scratch_.measuring(); }
  template <class T>
  T* extra_zeroed() const {
    return scratch_.zeroed<T>();
  }
  template <class T>
  T* extra_data() const {
    return scratch_.data<T>();
  }

  /// `start_windows(arguments, run)` starts the kernel of a reducer that `sums_by_windows`.
  template <class Emit, class StartWindows = std::nullptr_t>
  void run(const ShortReducer& for_short, const LongReducer& for_long, const Emit& emit,
           const StartWindows& start_windows = nullptr) const {
    trace_route(ctx_, operation_, {name_of(route_.first), name_of(route_.second)});
    segment_plan plan = route_.plan;
    plan.listed = scratch_.zeroed<unsigned long long>(listed_at_);
    plan.tickets = scratch_.zeroed<unsigned>(tickets_at_);
    plan.list = scratch_.data<listed_piece>(list_at_);
    plan.partials = scratch_.data<void>(partials_at_);

    start_short(segment_arguments<ShortReducer, Emit>{grid_, plan, for_short, emit}, start_windows);
    const segment_arguments<LongReducer, Emit> arguments{grid_, plan, for_long, emit};
    if (route_.tall) return start_tall(for_short, arguments);
    if (route_.second != long_kernel::none) start_long(for_short, arguments);
  }

  struct grid_wish {
    std::int64_t warps;
    int waves;
    bool dependent = false;
    int threads = segment_tuning::threads;
  };

  template <class Kernel, class... Arguments>
  void start(Kernel kernel, const grid_wish& wish, const Arguments&... arguments) const {
    launch_shape shape{.threads = wish.threads, .dependent = wish.dependent};
    shape.blocks = static_cast<int>(
        smaller<std::int64_t>(divide_up<std::int64_t>(wish.warps, shape.threads / warp_width),
                              wish.waves * resident_blocks(kernel, ctx_.device(), shape)));
    launch(operation_, kernel, shape, ctx_.stream(), arguments...);
  }

 private:
  scratch_request lay_out(scratch_request request) {
    const segment_plan& plan = route_.plan;
    listed_at_ = reserve(request.zeroed_bytes, plan.list_capacity > 0 ? sizeof(*plan.listed) : 0);
    tickets_at_ = reserve(request.zeroed_bytes,
                          route_.tall ? 0 : plan.slots * plan.tiles.value * sizeof(unsigned));
    list_at_ = reserve(request.bytes, plan.list_capacity * sizeof(listed_piece));
    partials_at_ = reserve(request.bytes, plan.slots * plan.slot_bytes);
    request.leaves_zeros = false;
    return request;
  }

  template <class Emit, class StartWindows>
  void start_short(const segment_arguments<ShortReducer, Emit>& arguments,
                   [[maybe_unused]] const StartWindows& start_windows) const {
    const auto warps_at = [&](std::int64_t each) { return divide_up(grid_.segments, each); };
    constexpr bool small_states = has_tiny_kernels<Item, ShortReducer>;
    switch (route_.first) {
      case short_kernel::none: break;
      case short_kernel::short_slices:
        start(short_slices_kernel<Item, ShortReducer, Emit>,
              {warps_at(route_.plan.batch), table_.few_waves}, arguments);
        break;
      case short_kernel::short_columns:
        start(short_columns_kernel<Item, short_columns<Item, long_state>, ShortReducer, Emit>,
              {divide_up<std::int64_t>(grid_.segments * route_.plan.row_threads.value, warp_width),
               table_.many_waves},
              arguments);
        break;
      case short_kernel::tiny_rows:
        if constexpr (small_states)
          start(tiny_rows_kernel<Item, ShortReducer, Emit>,
                {warps_at(tiny_row_turns<Item> * warp_width), table_.many_waves}, arguments);
        break;
      case short_kernel::tiny_slices:
        if constexpr (small_states)
          start(tiny_slices_kernel<Item, ShortReducer, Emit>,
                {warps_at(segment_tuning::tiny_turns * warp_width), table_.few_waves}, arguments);
        break;
      case short_kernel::staged_slices:
        if constexpr (small_states && order_free<ShortReducer>)
          start(staged_slices_kernel<Item, ShortReducer, Emit>,
                {warps_at(warp_width / route_.staged_lanes), table_.many_waves}, arguments,
                log2_up(route_.staged_lanes));
        break;
      case short_kernel::windowed_sums:
        if constexpr (sums_by_windows<ShortReducer>) start_windows(arguments, route_.run);
        break;
    }
  }

  template <class Emit>
  void start_long(const ShortReducer& for_lanes,
                  const segment_arguments<LongReducer, Emit>& arguments) const {
    const segment_plan& plan = route_.plan;
    const bool slices = route_.second == long_kernel::long_slices;
    const std::int64_t pieces =
        grid_.offsets ? plan.list_capacity : grid_.segments * plan.pieces.value;
    start(slices ? long_slices_kernel<Item, 0, ShortReducer, LongReducer, Emit>
                 : long_slices_kernel<Item, long_columns<Item, long_state>, ShortReducer,
                                      LongReducer, Emit>,
          {.warps = pieces * plan.tiles.value,
           .waves = grid_.offsets && slices ? table_.few_waves : table_.many_waves,
           .dependent = route_.first != short_kernel::none},
          arguments, for_lanes);
  }

  template <class Emit>
  void start_tall(const ShortReducer& for_lanes,
                  const segment_arguments<LongReducer, Emit>& arguments) const {
    if constexpr (has_tall_kernels<Item, long_state>) {
      const tall_plan& tall = route_.tall;
      const auto shape = [&](std::int64_t blocks_each, bool dependent) {
        return launch_shape{.blocks = static_cast<int>(grid_.segments * blocks_each),
                            .threads = segment_tuning::threads,
                            .dependent = dependent};
      };
      launch(
          operation_,
          tall.vectors
              ? tall_pieces_kernel<Item, tall_columns<Item, LongReducer>, ShortReducer, LongReducer>
              : tall_pieces_kernel<Item, long_columns<Item, long_state>, ShortReducer, LongReducer>,
          shape(tall.pieces.value * tall.tiles.value, false), ctx_.stream(), tall,
          arguments.plan.partials, for_lanes, arguments.reducer);
      launch(operation_, tall_merge_kernel<LongReducer, Emit>, shape(tall.merge_tiles.value, true),
             ctx_.stream(), arguments, tall);
    }
  }

  const context& ctx_;
  std::string_view operation_;
  slice_grid grid_;
  segment_table table_;
  device_scope scope_;
  route route_;
  std::size_t listed_at_ = 0;
  std::size_t tickets_at_ = 0;
  std::size_t list_at_ = 0;
  std::size_t partials_at_ = 0;
  scratch_lease scratch_;
};

}  // namespace warpwright::detail::segmented
