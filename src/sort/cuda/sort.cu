// Lays out a sort's scratch, and starts the kernels of its route.

#include <warpwright/detail/core/check_offsets.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "sort/cuda/plan.hpp"
#include "sort/cuda/route.hpp"

namespace warpwright::detail::sort::gpu {
namespace {

/// Tiles are numbered in 32 bits, and a group's counts have 32 too.
constexpr std::int64_t max_keys = std::int64_t{1} << 36;

/// A job's segments with the room that its lists need, and where those lie in the scratch.
struct sort_buffers {
  sort_segments segments{};
  std::size_t bytes = 0;
  std::size_t counts = 0;
  std::size_t mediums[2] = {};
  std::size_t longs = 0;
  std::size_t tile_owners = 0;
  std::size_t passes = 0;

  sort_buffers(const context& ctx, const sort_job& job, const route& chosen) {
    if (job.count > max_keys) throw memory_error("sort", "out of GPU memory for over 2^36 keys");
    segments.tile_length = tile_length(ctx, job);
    segments.may_split = chosen.may_split;
    job.offsets ? count_ragged(job) : count_rows(job);
    if (job.offsets || segments.may_split) {
      counts = reserve(bytes, sizeof(list_counts));
      longs = reserve(bytes, segments.long_room * sizeof(long_segment));
      tile_owners = reserve(bytes, segments.tile_room * sizeof(unsigned));
    }
    // Ragged segments of medium length are done before the passes start, so they share memory.
    std::size_t with_mediums = bytes;
    for (const int size : {0, 1})
      mediums[size] = reserve(with_mediums, segments.medium_room[size] * sizeof(key_span));
    if (!job.offsets) bytes = with_mediums;
    if (chosen.counts_bytes) passes = reserve(bytes, byte_sort_scratch);
    if (chosen.passes) passes = reserve(bytes, long_scratch(job, segments));
    bytes = larger(bytes, with_mediums);
  }

  sort_segments segments_in(std::byte* scratch) const {
    sort_segments placed = segments;
    placed.counts = reinterpret_cast<list_counts*>(scratch + counts);
    for (const int size : {0, 1})
      placed.mediums[size] = reinterpret_cast<key_span*>(scratch + mediums[size]);
    placed.longs = reinterpret_cast<long_segment*>(scratch + longs);
    placed.tile_owners = reinterpret_cast<unsigned*>(scratch + tile_owners);
    return placed;
  }

 private:
  void count_rows(const sort_job& job) {
    segments.rows = job.count / job.row_length;
    segments.row_length = job.row_length;
    segments.live = job.live;
    if (segments.may_split) {
      segments.medium_room[1] = most_windows(job) + (job.count / longest_run);
      segments.long_room = job.count / longest_medium;
    }
    segments.tile_room =
        (segments.rows * divide_up<std::int64_t>(job.row_length, segments.tile_length)) +
        segments.long_room;
  }

  void count_ragged(const sort_job& job) {
    segments.rows = larger<std::int64_t>(job.offsets.segments, 1);  // A lone offset is checked too.
    const auto longer_than = [&](int length) { return smaller(segments.rows, job.count / length); };
    segments.medium_room[0] = longer_than(short_length);
    segments.medium_room[1] = longer_than(medium_lengths[0]);
    segments.long_room = longer_than(longest_medium);
    segments.tile_room = (job.count / segments.tile_length) + segments.long_room;
  }
};

column_move move_of(const sort_column& column) {
  const std::uintptr_t all = reinterpret_cast<std::uintptr_t>(column.from) |
                             reinterpret_cast<std::uintptr_t>(column.to) | column.item_bytes | 8;
  return {column.from, column.to, column.item_bytes,
          column.item_bytes == 0 ? 1 : static_cast<int>(all & -all)};
}

__global__ void copy_kernel(const __grid_constant__ strided_copy copy) {
  const row_range items = copy.items();
  for (std::int64_t index = items.begin + (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
       index < items.end; index += std::int64_t{gridDim.x} * blockDim.x) {
    std::byte* dense = static_cast<std::byte*>(copy.dense) + (index * copy.item_bytes);
    std::byte* strided = static_cast<std::byte*>(const_cast<void*>(copy.strided.data)) +
                         (copy.strided.locate(index).offset * copy.item_bytes);
    std::byte* to = copy.to_dense ? dense : strided;
    const std::byte* from = copy.to_dense ? strided : dense;
    if ((reinterpret_cast<std::uintptr_t>(strided) | copy.item_bytes) % 4 == 0) {
      for (int i = 0; i < copy.item_bytes / 4; ++i)
        reinterpret_cast<unsigned*>(to)[i] = reinterpret_cast<const unsigned*>(from)[i];
    } else {
      for (int i = 0; i < copy.item_bytes; ++i) to[i] = from[i];
    }
  }
}

}  // namespace

std::size_t sort_scratch(const context& ctx, const sort_job& job) {
  return sort_buffers(ctx, job, choose_route(ctx, job)).bytes;
}

void run_sort(const context& ctx, const sort_job& job, std::byte* scratch) {
  const device_scope scope(ctx.device());
  const route chosen = choose_route(ctx, job);
  trace_route(ctx, job.title,
              {step_if(job.copies, "copy"), step_if(chosen.checks_first, "check_offsets"),
               step_if(chosen.networks, "networks"), step_if(chosen.blocks[0], "small_blocks"),
               step_if(chosen.blocks[1], "large_blocks"), step_if(chosen.passes, "passes"),
               step_if(chosen.may_split, "split"), step_if(chosen.counts_bytes, "byte_counts")});
  const sort_buffers buffers(ctx, job, chosen);
  const bool has_lists = job.offsets || buffers.segments.may_split;
  const sort_launch call{ctx, job, has_lists ? buffers.segments_in(scratch) : buffers.segments,
                         move_of(job.keys), move_of(job.values)};
  if (job.offsets)
    check_cuda(cudaMemsetAsync(call.segments.counts, 0, sizeof(list_counts), ctx.stream()), "sort");
  if (chosen.checks_first) check_offsets(ctx, "sort", job.offsets, &call.segments.counts->bad);
  if (chosen.networks) sort_short(call);
  for (const int size : {0, 1}) {
    if (chosen.blocks[size]) sort_medium(call, size);
  }
  if (chosen.passes) sort_long(call, scratch + buffers.passes);
  if (chosen.counts_bytes) sort_bytes(call, scratch + buffers.passes);
}

void run_copy(const context& ctx, const strided_copy& copy) {
  const device_scope scope(ctx.device());
  constexpr int threads = 256;
  constexpr int most_blocks = 8192;  // More than a GPU runs at once. They loop over the rest.
  const auto blocks = static_cast<int>(
      smaller<std::int64_t>(divide_up<std::int64_t>(copy.strided.count, threads), most_blocks));
  launch("sort", copy_kernel, {.blocks = blocks, .threads = threads}, ctx.stream(), copy);
}

}  // namespace warpwright::detail::sort::gpu
