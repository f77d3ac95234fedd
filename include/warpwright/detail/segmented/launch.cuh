#pragma once

#include <cstddef>
#include <string_view>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/segmented/long_segments.cuh>
#include <warpwright/detail/segmented/short_segments.cuh>
#include <warpwright/detail/segmented/staged_slices.cuh>
#include <warpwright/detail/segmented/tall_columns.cuh>
#include <warpwright/detail/segmented/tiny_segments.cuh>

namespace warpwright::detail::segmented {

/// The plan, scratch and launches of one segmented reduction of checked arguments. Short and long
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
        plan_(plan_segments<Item, long_state>(grid, table)),
        tall_(plan_tall_columns<Item, LongReducer>(grid, plan_, table, ctx.device())),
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

  template <class Emit>
  void run(const ShortReducer& for_short, const LongReducer& for_long, const Emit& emit) const {
    run(for_short, for_long, emit, [this](const auto& arguments) { start_short(arguments); });
  }

  /// The same, where `start_first(arguments)` stands in for `start_short`.
  template <class Emit, class Start>
  void run(const ShortReducer& for_short, const LongReducer& for_long, const Emit& emit,
           const Start& start_first) const {
    segment_plan plan = plan_;
    plan.listed = scratch_.zeroed<unsigned long long>(listed_at_);
    plan.tickets = scratch_.zeroed<unsigned>(tickets_at_);
    plan.list = scratch_.data<listed_piece>(list_at_);
    plan.partials = scratch_.data<void>(partials_at_);

    if (tall_)
      return start_tall(for_short,
                        segment_arguments<LongReducer, Emit>{grid_, plan, for_long, emit});

    const bool any_long = grid_.rows > plan.short_rows;
    const bool any_short = grid_.offsets || !any_long;
    if (any_short) start_first(segment_arguments<ShortReducer, Emit>{grid_, plan, for_short, emit});
    if (any_long) {
      const int waves = grid_.offsets && grid_.contiguous() ? table_.few_waves : table_.many_waves;
      const std::int64_t pieces =
          grid_.offsets ? plan.list_capacity : grid_.segments * plan.pieces.value;
      start(grid_.contiguous() ? long_slices_kernel<Item, 0, ShortReducer, LongReducer, Emit>
                               : long_slices_kernel<Item, long_columns<Item, long_state>,
                                                    ShortReducer, LongReducer, Emit>,
            {pieces * plan.tiles.value, waves, any_short},
            segment_arguments<LongReducer, Emit>{grid_, plan, for_long, emit}, for_short);
    }
  }

  template <class Emit>
  void start_short(const segment_arguments<ShortReducer, Emit>& arguments) const {
    const auto warps_at = [&](std::int64_t each) { return divide_up(grid_.segments, each); };
    if (!grid_.contiguous()) {
      const auto warps =
          divide_up<std::int64_t>(grid_.segments * plan_.row_threads.value, warp_width);
      return start(short_columns_kernel<Item, short_columns<Item, long_state>, ShortReducer, Emit>,
                   {warps, table_.many_waves}, arguments);
    }
    // With a large state or item, folding outweighs what the kernels for tiny slices save.
    if constexpr (sizeof(state_of<ShortReducer>) <= 16 && sizeof(Item) <= 8) {
      if (plan_.tiny && !grid_.offsets)
        return start(tiny_rows_kernel<Item, ShortReducer, Emit>,
                     {warps_at(tiny_row_turns<Item> * warp_width), table_.many_waves}, arguments);
      if (plan_.tiny)
        return start(tiny_slices_kernel<Item, ShortReducer, Emit>,
                     {warps_at(segment_tuning::tiny_turns * warp_width), table_.few_waves},
                     arguments);
      if constexpr (order_free<ShortReducer>) {
        if (const int lanes = staged_team(grid_, sizeof(Item)); lanes > 0)
          return start(staged_slices_kernel<Item, ShortReducer, Emit>,
                       {warps_at(warp_width / lanes), table_.many_waves}, arguments,
                       log2_up(lanes));
      }
    }
    start(short_slices_kernel<Item, ShortReducer, Emit>, {warps_at(plan_.batch), table_.few_waves},
          arguments);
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
    listed_at_ = reserve(request.zeroed_bytes, plan_.list_capacity > 0 ? sizeof(*plan_.listed) : 0);
    tickets_at_ = reserve(request.zeroed_bytes,
                          tall_ ? 0 : plan_.slots * plan_.tiles.value * sizeof(unsigned));
    list_at_ = reserve(request.bytes, plan_.list_capacity * sizeof(listed_piece));
    partials_at_ = reserve(request.bytes, plan_.slots * plan_.slot_bytes);
    request.leaves_zeros = false;
    return request;
  }

  template <class Emit>
  void start_tall(const ShortReducer& for_lanes,
                  const segment_arguments<LongReducer, Emit>& arguments) const {
    if constexpr (has_tall_kernels<Item, long_state>) {
      const auto shape = [&](std::int64_t blocks_each, bool dependent) {
        return launch_shape{.blocks = static_cast<int>(grid_.segments * blocks_each),
                            .threads = segment_tuning::threads,
                            .dependent = dependent};
      };
      launch(
          operation_,
          tall_.vectors
              ? tall_pieces_kernel<Item, tall_columns<Item, LongReducer>, ShortReducer, LongReducer>
              : tall_pieces_kernel<Item, long_columns<Item, long_state>, ShortReducer, LongReducer>,
          shape(tall_.pieces.value * tall_.tiles.value, false), ctx_.stream(), tall_,
          arguments.plan.partials, for_lanes, arguments.reducer);
      launch(operation_, tall_merge_kernel<LongReducer, Emit>, shape(tall_.merge_tiles.value, true),
             ctx_.stream(), arguments, tall_);
    }
  }

  const context& ctx_;
  std::string_view operation_;
  slice_grid grid_;
  segment_table table_;
  device_scope scope_;
  segment_plan plan_;
  tall_plan tall_;
  std::size_t listed_at_ = 0;
  std::size_t tickets_at_ = 0;
  std::size_t list_at_ = 0;
  std::size_t partials_at_ = 0;
  scratch_lease scratch_;
};

}  // namespace warpwright::detail::segmented
