#pragma once

#include <string>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/grid_size.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/reduce/kernel.cuh>

namespace warpwright::detail::reduce {

template <class Item, class Reducer>
launch_shape plan_reduce(const reduce_arguments<Item, Reducer>& arguments, const context& ctx,
                         std::string_view operation, const reduce_options& options,
                         const stream_table& table) {
  using state = state_of<Reducer>;
  const int device = ctx.device();
  const auto kernel = reduce_kernel<Item, Reducer>;
  const std::int64_t tiles = tile_reader<Item, !commutative<Reducer>>::tile_count(arguments.source);

  launch_shape shape;
  shape.cooperative = arguments.how == strategy::cooperative;
  shape.threads = options.threads > 0 ? options.threads : stream_threads(table, tiles, device);
  shape.shared_bytes = sizeof(block_storage<state>);
  if (is_two_pass(arguments.how)) {
    const int fitting =
        static_cast<int>(max_shared_bytes(device) / shape.shared_bytes) * warp_width;
    if (options.threads > fitting) {
      throw argument_error(operation, "shared memory holds a tree of this reducer's states for " +
                                          std::to_string(fitting) + " threads at most");
    }
    shape.threads = smaller(shape.threads, fitting);
    shape.shared_bytes = shape.threads * sizeof(state);
  }
  allow_shared_bytes(kernel, device, shape.shared_bytes);

  shape.blocks = options.blocks > 0
                     ? options.blocks
                     : smaller<int>(stream_blocks(table, tiles, kernel, device, shape),
                                    max_partial_bytes / sizeof(state));
  // A grid sync would wait for ever for a block that has no room to start.
  if (shape.cooperative) {
    const int resident = resident_blocks(kernel, device, shape);
    shape.blocks = smaller(shape.blocks, resident);
    shape.cooperative = runs_at_once(ctx.stream(), device, shape.blocks, resident);
  }
  return shape;
}

/// Puts a reduction of checked arguments on the context's stream.
template <class Item, class Reducer>
void device_reduce(const context& ctx, std::string_view operation, const item_source<Item>& source,
                   result_of<Reducer>* output, const Reducer& reducer,
                   const reduce_options& options,
                   const stream_table& table = built_in_tables().reduce) {
  const device_scope scope(ctx.device());
  const strategy how =
      options.strategy == strategy::automatic ? strategy::single_pass : options.strategy;
  reduce_arguments<Item, Reducer> arguments{output, nullptr, 0,       nullptr,
                                            how,    false,   reducer, source};
  launch_shape shape = plan_reduce(arguments, ctx, operation, options, table);
  // On a stream too small for the grid, the same grid gives the same bits without a grid sync.
  if (how == strategy::cooperative && !shape.cooperative) arguments.how = strategy::single_pass;

  scratch_request request;
  if (shape.blocks > 1) request.bytes = shape.blocks * sizeof(state_of<Reducer>);
  if (shape.blocks > 1 && !is_two_pass(how)) request.zeroed_bytes = sizeof(unsigned);
  const scratch_lease scratch(ctx, operation, request);
  if (scratch.measuring()) return;
  arguments.partials = scratch.data<state_of<Reducer>>();
  arguments.partial_count = shape.blocks;
  arguments.ticket = scratch.zeroed<unsigned>();

  launch(operation, reduce_kernel<Item, Reducer>, shape, ctx.stream(), arguments);
  if (is_two_pass(how) && shape.blocks > 1) {
    shape.blocks = 1;
    arguments.second_pass = true;
    launch(operation, reduce_kernel<Item, Reducer>, shape, ctx.stream(), arguments);
  }
}

}  // namespace warpwright::detail::reduce
