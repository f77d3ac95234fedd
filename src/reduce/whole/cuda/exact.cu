#include <warpwright/detail/core/grid_size.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/reduce/tile_reader.cuh>

#include "exact/shared_state.hpp"
#include "reduce/whole/call.hpp"
#include "reduce/whole/cuda/block_state.cuh"
#include "reduce/whole/cuda/exact_tile.cuh"
#include "reduce/whole/cuda/grid_state.cuh"

namespace warpwright::detail::reduce::gpu {
namespace {

struct one_warp {
  static constexpr int size = warp_width;
  __device__ static int member() { return lane_index(); }
  __device__ static void meet() { __syncwarp(); }
};

/// One warp adds a complete state to the caller's state. It stages the words in the block's
/// columns, which are no longer in use.
template <class Layout>
__device__ void write_shared_state(block_state<Layout>& state,
                                   const exact::result_request& request) {
  constexpr int words = exact::shared_words(Layout::shape().held());
  static_assert(sizeof(state.columns) >= words * sizeof(std::int64_t));
  auto* staged = reinterpret_cast<std::int64_t*>(state.columns);
  auto* shared = static_cast<std::int64_t*>(request.output);
#pragma unroll 1
  for (int i = lane_index(); i < words; i += warp_width)
    staged[i] = request.outcome == exact::outcome_kind::added_to_state ? shared[i] : 0;
  __syncwarp();  // The old words are staged.
  exact::add_to_shared(staged, state.words, Layout::shape(), request.count, one_warp{});
#pragma unroll 1
  for (int i = lane_index(); i < words; i += warp_width) shared[i] = staged[i];
}

/// Each block adds its tiles to a superaccumulator in shared memory, and then that state to the
/// grid's. All of it is integer addition, so neither order nor launch shape can change a bit. The
/// last block to arrive rounds the total.
template <class Item, class Layout>
__global__ void __launch_bounds__(1024)
    exact_kernel(grid_state<Layout::words>* totals,
                 const __grid_constant__ exact::result_request request,
                 const __grid_constant__ item_source<Item> source) {
  tile_reader<Item, /*Ordered=*/false> reader(source);
  if (gridDim.x > 1 && blockIdx.x == 0) totals->prefetch();
  auto& state = *reinterpret_cast<block_state<Layout>*>(dynamic_shared());
  state.clear();
  __syncthreads();  // The state is zero.

  tile_adder<Item, Layout> adder(state, dynamic_shared() + sizeof(state));
  reader.for_each([&](const lane_tile<Item>& tile, std::int64_t) { adder.add(tile); });
  adder.finish();
  __syncthreads();  // The columns hold all the block's items.

  state.total_columns();
  __syncthreads();  // The words are complete.
  if (threadIdx.x >= warp_width) return;
  if (gridDim.x > 1 && !totals->merge(state.words)) return;
  if (request.outcome != exact::outcome_kind::rounded) return write_shared_state(state, request);
  const exact::digit_range sum =
      warp_used_digits<Layout::sum_digits>(state.words + Layout::sum_word);
  const exact::digit_range squares =
      warp_used_digits<Layout::square_digits>(state.words + Layout::square_word);
  __syncwarp();  // The words have been read, and one lane may change them.
  if (threadIdx.x == 0) exact::write_rounded(state.words, Layout::shape(), request, sum, squares);
}

/// The launch shape changes no result, so a shape that is too large for the kernel is reduced to
/// fit.
template <class Item, class Layout>
launch_shape plan_exact(const item_source<Item>& source, const context& ctx,
                        const reduce_options& options) {
  const stream_table& table = tables_of(ctx).reduce;
  const int device = ctx.device();
  const auto kernel = exact_kernel<Item, Layout>;
  const std::int64_t tiles = tile_reader<Item, /*Ordered=*/false>::tile_count(source);

  launch_shape shape;
  shape.threads = options.threads > 0 ? options.threads : stream_threads(table, tiles, device);
  shape.shared_bytes = sizeof(block_state<Layout>);
  if constexpr (tile_adder<Item, Layout>::uses_bins) {
    const auto fitting = static_cast<int>((max_shared_bytes(device) - shape.shared_bytes) /
                                          exponent_bins::bytes_per_thread);
    shape.threads = smaller(shape.threads, fitting / warp_width * warp_width);
    shape.shared_bytes += std::size_t{exponent_bins::bytes_per_thread} * shape.threads;
  }
  allow_shared_bytes(kernel, device, shape.shared_bytes);
  shape.blocks =
      options.blocks > 0 ? options.blocks : stream_blocks(table, tiles, kernel, device, shape);
  shape.blocks = smaller(shape.blocks, max_merging_blocks);
  return shape;
}

}  // namespace

void reduce_exactly(const reduce_call& call) {
  const device_scope scope(call.ctx.device());
  const auto run = [&]<class Item, exact::moments Moments>() {
    using state_layout = exact::superaccumulator<Item, Moments>;
    const item_source<Item> source = make_source<Item>(call.items, /*realign=*/true);
    const launch_shape shape = plan_exact<Item, state_layout>(source, call.ctx, call.options);

    using totals = grid_state<state_layout::words>;
    const scratch_lease scratch(call.ctx, call.name(),
                                {.zeroed_bytes = shape.blocks > 1 ? sizeof(totals) : 0});
    if (scratch.measuring()) return;
    launch(call.name(), exact_kernel<Item, state_layout>, shape, call.ctx.stream(),
           scratch.zeroed<totals>(), call.exact(), source);
  };
  // Squares alone come here only with a launch shape of the caller's, so they have no kernels of
  // their own.
  dispatch_items(call.type, [&]<class Item>() {
    if (exact::moments_for(call.operation) == exact::moments::sum)
      return run.template operator()<Item, exact::moments::sum>();
    run.template operator()<Item, exact::moments::both>();
  });
}

}  // namespace warpwright::detail::reduce::gpu
