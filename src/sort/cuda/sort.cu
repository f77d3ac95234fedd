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
    job.offsets ? count_ragged(job) : count_rows(job);
    if (job.offsets) {
      counts = reserve(bytes, sizeof(list_counts));
      longs = reserve(bytes, segments.long_room * sizeof(long_segment));
      tile_owners = reserve(bytes, segments.tile_room * sizeof(unsigned));
    }
    // Ragged segments of medium length are done before the passes start, so they share memory.
    std::size_t with_mediums = bytes;
    for (const int size : {0, 1})
      mediums[size] = reserve(with_mediums, segments.medium_room[size] * sizeof(key_span));
    if (chosen.counts_bytes) passes = reserve(bytes, byte_sort_scratch);
    if (chosen.passes) passes = reserve(bytes, long_scratch(job, segments));
    if (chosen.sample_sort) passes = reserve(bytes, sample::scratch_for(job, *chosen.sample_sort));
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
    segments.tile_room =
        segments.rows * divide_up<std::int64_t>(job.row_length, segments.tile_length);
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

}  // namespace

std::size_t sort_scratch(const context& ctx, const sort_job& job) {
  return sort_buffers(ctx, job, choose_route(ctx, job)).bytes;
}

void run_sort(const context& ctx, const sort_job& job, std::byte* scratch) {
  const device_scope scope(ctx.device());
  const route chosen = choose_route(ctx, job);
  trace_route(
      ctx, job.title,
      {step_if(job.copies, "copy"), step_if(job.places != nullptr, "strided"),
       step_if(chosen.checks_first, "check_offsets"), step_if(chosen.networks, "networks"),
       step_if(chosen.blocks[0], "small_blocks"), step_if(chosen.blocks[1], "large_blocks"),
       step_if(chosen.passes, "passes"), step_if(chosen.sample_sort.has_value(), "sample_sort"),
       step_if(chosen.counts_bytes, "byte_counts")});
  const sort_buffers buffers(ctx, job, chosen);
  const sort_launch call{ctx, job, job.offsets ? buffers.segments_in(scratch) : buffers.segments,
                         move_of(job.keys), move_of(job.values)};
  if (job.offsets)
    check_cuda(cudaMemsetAsync(call.segments.counts, 0, sizeof(list_counts), ctx.stream()), "sort");
  if (chosen.checks_first) check_offsets(ctx, "sort", job.offsets, &call.segments.counts->bad);
  if (chosen.networks) sort_short(call);
  for (const int size : {0, 1}) {
    if (chosen.blocks[size]) sort_medium(call, size);
  }
  if (chosen.passes) sort_long(call, scratch + buffers.passes);
  if (chosen.sample_sort) sample::sort_rows(call, *chosen.sample_sort, scratch + buffers.passes);
  if (chosen.counts_bytes) sort_bytes(call, scratch + buffers.passes);
}

}  // namespace warpwright::detail::sort::gpu
