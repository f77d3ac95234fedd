// Chooses how to find the top k. Short slices go to a warp each, and others down a tree of maxima.
// If k is too large for a block's shared memory, the slices are sorted.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include <warpwright/detail/core/trace.hpp>

#include "select/cuda/tree_descent.cuh"

namespace warpwright::detail::select::gpu {
namespace {

using std::int64_t;

/// A warp takes out its items one by one, so a block finds more of them sooner.
constexpr int64_t most_short_k = 32;
/// A block's candidates are numbered in 16 bits.
constexpr int64_t most_room = 65535;
/// Up to this many candidates take less time than one more level would.
constexpr int64_t usual_room = 16384;
/// A block reads so few items sooner than a tree over them is built.
constexpr int64_t treeless_length = 2048;

struct descent_plan {
  int levels = 0;
  int fan_bits = 0;
  int64_t room = 0;
  int threads = 0;
  std::size_t shared_bytes = 0;
};

/// Nothing if the candidates would not fit in a block.
template <class Bits>
std::optional<descent_plan> plan_descent(const context& ctx, const slice_list& slices, int64_t k) {
  const int least_fan_bits = larger(log2_up(vector_items<Bits>), 2);
  const int most_fan_bits = log2_up(vector_items<Bits> * warp_width);
  const int64_t followed = k + end_nodes;
  descent_plan plan;
  plan.room = slices.length;
  // Every level of a tree holds about as many candidates.
  while (plan.room > (plan.levels == 0 ? larger(treeless_length, followed << (least_fan_bits + 1))
                                       : larger(usual_room, followed << plan.fan_bits))) {
    ++plan.levels;
    const double fan_bits =
        std::log2(static_cast<double>(slices.length) / static_cast<double>(followed));
    plan.fan_bits = std::clamp(static_cast<int>(std::lround(fan_bits / (plan.levels + 1))),
                               least_fan_bits, most_fan_bits);
    while (plan.fan_bits > least_fan_bits && followed << plan.fan_bits > usual_room * 9 / 8)
      --plan.fan_bits;
    plan.room = larger(followed << plan.fan_bits,
                       (slices.length >> (plan.levels * plan.fan_bits)) + end_nodes);
  }

  // With many slices, small blocks wait less at their barriers.
  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  const int64_t thread_codes = slices.count > 2 * multiprocessors ? 16 : 4;
  const int most_threads = most_descent_threads / (slices.count > multiprocessors ? 2 : 1);
  plan.threads = static_cast<int>(std::clamp<std::uint64_t>(
      std::bit_floor<std::uint64_t>(plan.room / thread_codes), 2 * warp_width, most_threads));
  plan.shared_bytes = tree_descent<Bits>::shared_bytes(plan.threads, k, plan.room);
  constexpr std::size_t static_bytes =
      sizeof(typename block_selector<word_of<Bits>>::storage) + 128;
  if (plan.room > most_room || plan.shared_bytes + static_bytes > max_shared_bytes(ctx.device()) ||
      (slices.length >> plan.fan_bits) + end_nodes > UINT32_MAX)
    return std::nullopt;
  return plan;
}

constexpr int pick_threads = 256;

template <class Bits>
__global__ void __launch_bounds__(pick_threads)
    pick_kernel(const __grid_constant__ line_list lines,
                const __grid_constant__ topk_outputs outputs, const divisor k, const void* order,
                const int index_bytes) {
  for (int64_t place = (int64_t{blockIdx.x} * pick_threads) + threadIdx.x;
       place < lines.slices * k.value; place += int64_t{gridDim.x} * pick_threads) {
    const int64_t slice = k.quotient(place);
    const int64_t rank = place - (slice * k.value);
    const line_part part = lines.slice(slice);
    const int64_t first = (part.line * lines.stride) + part.begin;
    // If other offsets are bad, the sort may have left any index here.
    const std::uint64_t index =
        rank < part.length() ? load_bits(order, first + rank, index_bytes) : ~0ULL;
    const bool exists = index < static_cast<std::uint64_t>(part.length());
    outputs.store(outputs.first_place(slice), rank, exists ? lines.line<Bits>(0)[first + index] : 0,
                  exists ? static_cast<int64_t>(index) : -1);
  }
}

template <class Bits>
void find_by_sorting(const context& ctx, const topk_call& call) {
  const slice_list& slices = call.slices;
  std::size_t bytes = 0;
  const line_source source(slices, true, bytes);
  sort::sort_job job = sort_of(call.title, slices, call.largest);
  job.values.item_bytes = slices.length <= INT32_MAX ? 4 : 8;
  // A sort plans by whether its arrays are there and in place, so they need some address.
  job.keys.from = slices.items.data;
  job.values.to = &bytes;
  const std::size_t order_at = reserve(bytes, job.count * job.values.item_bytes);
  const std::size_t own_at = reserve(bytes, sort::gpu::sort_scratch(ctx, job));
  const scratch_lease scratch(ctx, call.title, {.bytes = bytes});
  if (scratch.measuring()) return;
  trace_route(ctx, call.title, {step_if(source.copies(), "copy"), "sorted"});
  const line_list lines = source.lines(ctx, scratch);
  job.keys.from = lines.data;
  job.values.to = scratch.data<void>(order_at);
  sort::gpu::run_sort(ctx, job, scratch.data<std::byte>(own_at));
  const int64_t results = slices.count * call.outputs.k;
  launch(call.title, pick_kernel<Bits>,
         {.blocks = blocks_for_slices(divide_up<int64_t>(results, pick_threads)),
          .threads = pick_threads},
         ctx.stream(), lines, call.outputs, divisor(call.outputs.k), job.values.to,
         job.values.item_bytes);
}

template <class Bits>
void build_level(const context& ctx, const topk_call& call, const maxima_tree& tree, int level) {
  const int vector_bits = tree.fan_bits - log2_up(vector_items<Bits>);
  const line_list& nodes = tree.lines[level];
  const auto line_warps = divide_up<int64_t>(nodes.length << vector_bits, warp_vectors);
  const auto blocks = divide_up<int64_t>(line_warps * nodes.count(), maxima_threads / warp_width);
  if (blocks > INT32_MAX) throw argument_error(call.title, "input is too large for one launch");
  // Above the first level, the items are codes already.
  const key_order<word_of<Bits>> order(level == 1 ? call.slices.type : dtype_of<Bits>,
                                       level == 1 && call.largest);
  launch(call.title, maxima_kernel<Bits>,
         {.blocks = static_cast<int>(blocks), .threads = maxima_threads, .dependent = true},
         ctx.stream(), level_job{tree.lines[level - 1], nodes, vector_bits, divisor(line_warps)},
         order);
}

template <class Bits>
void find_topk(const context& ctx, const topk_call& call) {
  const slice_list& slices = call.slices;
  const int64_t k = call.outputs.k;
  const bool has_short = slices.offsets || (slices.length <= short_length && k <= most_short_k);
  const bool has_long = !has_short || slices.length > short_length;
  const std::optional<descent_plan> found =
      has_long ? plan_descent<Bits>(ctx, slices, k) : descent_plan{};
  if (!found) return find_by_sorting<Bits>(ctx, call);
  const descent_plan& plan = *found;

  std::size_t bytes = 0;
  const line_source source(slices, false, bytes);
  topk_job job{call.outputs,
               static_cast<int>(plan.room),
               has_short ? short_length + 1 : 0,
               {plan.levels, plan.fan_bits, {}}};
  std::size_t level_at[most_levels + 1] = {};
  const int64_t lines = slices.offsets ? 1 : slices.count;
  for (int level = 1; level <= plan.levels; ++level) {
    const int64_t nodes = ((slices.length + vector_items<Bits> - 2) >> (level * plan.fan_bits)) + 1;
    job.tree.lines[level] = {
        nullptr, round_up<int64_t>(nodes, vector_items<Bits>), nodes, lines, {}};
    level_at[level] = reserve(bytes, lines * job.tree.lines[level].stride * sizeof(Bits));
  }
  const scratch_lease scratch(ctx, call.title, {.bytes = bytes});
  if (scratch.measuring()) return;
  trace_route(ctx, call.title,
              {step_if(source.copies(), "copy"), step_if(has_short, "warps"),
               step_if(plan.levels > 0, "maxima"), step_if(has_long, "blocks")});
  job.tree.lines[0] = source.lines(ctx, scratch);
  const item_order<Bits> order(slices.type, call.largest);

  if (has_short) {
    const int lanes =
        !slices.offsets && slices.length <= small_team * lane_items ? small_team : warp_width;
    // A warp that takes several slices spreads the cost of its start.
    const int most_blocks = 32 * device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
    launch(call.title,
           lanes == small_team ? short_topk_kernel<Bits, small_team>
                               : short_topk_kernel<Bits, warp_width>,
           {.blocks =
                smaller(blocks_for_slices(divide_up<int64_t>(slices.count, short_threads / lanes)),
                        most_blocks),
            .threads = short_threads,
            .dependent = true},
           ctx.stream(), job.tree.lines[0], call.outputs, order);
  }
  if (!has_long) return;
  for (int level = 1; level <= plan.levels; ++level) {
    job.tree.lines[level].data = scratch.data<void>(level_at[level]);
    build_level<Bits>(ctx, call, job.tree, level);
  }
  allow_shared_bytes(descent_kernel<Bits>, ctx.device(), plan.shared_bytes, 2048);
  const int64_t most_long =
      slices.offsets ? smaller(slices.count, slices.length / short_length) : slices.count;
  launch(call.title, descent_kernel<Bits>,
         {.blocks = blocks_for_slices(most_long),
          .threads = plan.threads,
          .shared_bytes = plan.shared_bytes,
          .dependent = true},
         ctx.stream(), job, order);
}

}  // namespace

void run(const context& ctx, const topk_call& call) {
  const device_scope scope(ctx.device());
  with_bits(call.slices.type, [&]<class Bits>(Bits) { find_topk<Bits>(ctx, call); });
}

}  // namespace warpwright::detail::select::gpu
