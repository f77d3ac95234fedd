#include "reduce/cuda/exact_slices.cuh"

#include <warpwright/detail/core/last_arrival.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/trace.hpp>

namespace warpwright::detail::reduce::gpu {
namespace {

/// Few warps with much shared memory each, so that few lanes share a superaccumulator. More blocks
/// would take longer to find that nothing is listed, as is usual.
constexpr int listed_warps = 4;
constexpr int listed_stage_bytes = 48 * 1024 / listed_warps;
constexpr int listed_blocks = 4;

/// Adds a chunk to its entry's words. The last warp to do so writes the result.
__device__ void sum_chunk(const tile_job& job, const exact_stage& sums, std::int64_t* entry,
                          std::int64_t chunk) {
  const std::int64_t chunk_items = job.list.chunk_items;
  const std::int64_t skipped = chunk * chunk_items;
  const std::int64_t length = entry[long_list::length];
  if (skipped >= length) return;
  sums.sum({entry[long_list::slice], entry[long_list::first] + skipped,
            smaller(chunk_items, length - skipped), 0},
           log2_up(warp_width));
  std::int64_t* own = sums.words_of(0);
  auto* total = reinterpret_cast<unsigned long long*>(entry + long_list::header_words);
  const int words = job.list.entry_words - long_list::header_words;
  // Each word hands its upper half on, so that no total can overflow.
  for (int i = lane_index(); i < words; i += warp_width) {
    const bool is_digit = i > exact::digit_layout::sum_word;
    const bool is_top = i == words - 1 || i == sums.shape().square_word();
    const std::int64_t over = is_digit && !is_top ? own[i] >> exact::digit_bits : 0;
    const std::int64_t rest = own[i] - (over * (exact::digit_mask + 1));
    if (rest != 0) atomicAdd(total + i, static_cast<unsigned long long>(rest));
    if (over != 0) atomicAdd(total + i + 1, static_cast<unsigned long long>(over));
  }
  if (!warp_arrives_last(reinterpret_cast<unsigned*>(entry + long_list::ticket),
                         static_cast<unsigned>(divide_up(length, chunk_items))))
    return;
  for (int i = lane_index(); i < words; i += warp_width)
    own[i] = static_cast<std::int64_t>(load_relaxed(total + i));
  __syncwarp();  // The totals are staged.
  sums.write(lane_index() == 0 ? entry[long_list::place] : -1);
}

/// All warps look through the results for marks.
__device__ void finish_marked(const tile_job& job) {
  const slicing& slices = job.slices;
  const std::int64_t columns = slices.counts[kept_side];
  const std::int64_t segments = slices.live_segments();
  const auto batch =
      larger<std::int64_t>(smaller<std::int64_t>(columns * segments / grid_warps(), 256), 1);
  const std::int64_t width = smaller(columns, batch);
  const std::int64_t depth = batch / width;
  const std::int64_t strips = divide_up(columns, width);
  for (std::int64_t block = grid_warp(); block < strips * divide_up(segments, depth);
       block += grid_warps()) {
    const std::int64_t segment = block / strips * depth;
    const std::int64_t column = block % strips * width;
    finish_exactly(job, block_warp() * job.stage_bytes,
                   {segment, smaller(depth, segments - segment), column,
                    static_cast<int>(smaller(width, columns - column))});
  }
}

/// All warps take chunks of the listed slices, and then the deferred ones.
__global__ void __launch_bounds__(listed_warps* warp_width, listed_blocks)
    listed_kernel(const __grid_constant__ tile_job job) {
  if (threadIdx.x == 0) prefetch_to_l2(job.zeros);
  wait_for_prior_grid();
  const long_list& list = job.list;
  const unsigned long long listed = load_relaxed(&job.zeros->listed);
  const bool is_marked = load_relaxed(&job.zeros->marked) != 0;
  if (listed == 0 && !is_marked) return;
  __syncthreads();  // The whole block has read both.
  if (threadIdx.x == 0 && arrives_last(&job.zeros->listed_blocks_done, gridDim.x)) {
    job.zeros->listed = 0;
    job.zeros->marked = 0;
  }

  const auto entries = smaller<std::int64_t>(listed >> long_list::chunk_bits, list.capacity);
  const auto chunks = static_cast<std::int64_t>(listed & ((1ULL << long_list::chunk_bits) - 1));
  const exact_stage sums(job, block_warp() * job.stage_bytes);
  for (std::int64_t chunk = grid_warp(); chunk < chunks; chunk += grid_warps()) {
    const std::int64_t later = first_where(entries, [&](std::int64_t index) {
      return list.entries[(index * list.entry_words) + long_list::first_chunk] > chunk;
    });
    std::int64_t* entry = list.entries + ((later - 1) * list.entry_words);
    sum_chunk(job, sums, entry, chunk - entry[long_list::first_chunk]);
  }
  if (is_marked) finish_marked(job);
}

/// A warp takes `sides` slices in `sides` segments.
__global__ void __launch_bounds__(block_threads, 4)
    states_kernel(const __grid_constant__ tile_job job) {
  wait_for_prior_grid();
  const slicing& slices = job.slices;
  const std::int64_t row = job.strips.quotient(grid_warp());
  const std::int64_t first_slice = (grid_warp() - (row * job.groups)) * job.sides[kept_side];
  const std::int64_t first_segment = row * job.sides[reduced_side];
  const std::int64_t segments = slices.live_segments() - first_segment;
  finish_exactly(
      job, block_warp() * job.stage_bytes,
      {first_segment, smaller<std::int64_t>(segments, job.sides[reduced_side]), first_slice,
       static_cast<int>(
           smaller<std::int64_t>(slices.counts[kept_side] - first_slice, job.sides[kept_side]))});
}

/// The states that a block of one warp rounds at a time, a lane each.
constexpr int rounded_at_once = 16;

__global__ void __launch_bounds__(warp_width)
    round_kernel(const std::int64_t* states, exact::moments held, std::int64_t count,
                 const __grid_constant__ result_array results) {
  const exact::state_copy working(held);
  const int stride = working.words() | 1;
  auto* copies = reinterpret_cast<std::int64_t*>(dynamic_shared());
  for (std::int64_t first = std::int64_t{blockIdx.x} * rounded_at_once; first < count;
       first += std::int64_t{gridDim.x} * rounded_at_once) {
    const auto taken = static_cast<int>(smaller<std::int64_t>(rounded_at_once, count - first));
    __syncwarp();  // The last states have been rounded.
#pragma unroll 4
    for (int i = lane_index(); i < taken * stride; i += warp_width)
      copies[i] =
          working.word(states + ((first + (i / stride)) * exact::shared_words(held)), i % stride);
    __syncwarp();  // The words are staged.
    if (lane_index() < taken)
      working.round(copies + (lane_index() * stride), results.request(first + lane_index(), 0));
  }
}

}  // namespace

void sum_listed(const context& ctx, std::string_view title, const tile_job& job) {
  if (job.list.capacity == 0 && !job.defers) return;
  tile_job own = job;
  own.stage_bytes = listed_stage_bytes;
  launch(title, listed_kernel,
         {.blocks = listed_blocks * device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount),
          .threads = listed_warps * warp_width,
          .shared_bytes = std::size_t{listed_warps} * listed_stage_bytes,
          .dependent = true},
         ctx.stream(), own);
}

void write_states(const context& ctx, std::string_view title, const slicing& slices,
                  const result_array& results) {
  planned_job plan =
      plan_states(slices, results, device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount));
  const scratch_lease scratch(ctx, title, plan.scratch);
  if (scratch.measuring()) return;
  plan.take_scratch(scratch);
  trace_route(ctx, title, {"states", step_if(plan.job.list.capacity > 0, "listed")});
  launch(title, states_kernel,
         {.blocks = plan.blocks,
          .threads = block_threads,
          .shared_bytes = std::size_t{block_warps} * plan.job.stage_bytes},
         ctx.stream(), plan.job);
  sum_listed(ctx, title, plan.job);
}

void round_states(const context& ctx, std::string_view title, const std::int64_t* states,
                  exact::moments held, std::int64_t count, const result_array& results) {
  const device_scope scope(ctx.device());
  const auto blocks =
      smaller<std::int64_t>(divide_up<std::int64_t>(count, rounded_at_once), 1 << 20);
  launch(title, round_kernel,
         {.blocks = static_cast<int>(blocks),
          .threads = warp_width,
          .shared_bytes =
              sizeof(std::int64_t) * rounded_at_once * (exact::state_copy(held).words() | 1)},
         ctx.stream(), states, held, count, results);
}

}  // namespace warpwright::detail::reduce::gpu
