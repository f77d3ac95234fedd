// Lays out a sample sort's scratch, and starts its kernels.

#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "sort/cuda/ping_pong.hpp"
#include "sort/cuda/sample/window_kernel.cuh"

namespace warpwright::detail::sort::gpu::sample {
namespace {

/// With no scratch, it only measures.
template <class Word>
struct level_buffers {
  std::size_t bytes = 0;
  column_buffers columns;
  level<Word> levels[most_levels];
  unsigned row_tiles;
  unsigned windows = 0;
  unsigned* window_owners = nullptr;

  level_buffers(const sort_job& job, const sort_shape& shape, std::byte* scratch)
      : columns(job, shape.levels > 1, bytes),
        row_tiles(divide_up<std::int64_t>(job.row_length, shape.tile_length)) {
    const auto take = [&]<class T>(T*& pointer, std::int64_t count) {
      const std::size_t offset = reserve(bytes, count * sizeof(T));
      if (scratch != nullptr) pointer = reinterpret_cast<T*>(scratch + offset);
    };
    auto segments = static_cast<unsigned>(job.count / job.row_length);
    for (int depth = 0; depth < shape.levels; ++depth) {
      level<Word>& each = levels[depth];
      each.fan_out = shape.fan_outs[depth];
      each.pitch = static_cast<int>(std::bit_ceil<unsigned>(each.fan_out));
      each.segments = segments;
      each.tiles = depth == 0 ? segments * row_tiles : (job.count / shape.tile_length) + segments;
      take(each.plans, segments);
      take(each.trees, std::int64_t{segments} * each.pitch);
      take(each.shares, std::int64_t{segments} * each.pitch);
      take(each.sources, depth > 0 ? each.tiles : 0);
      take(each.starts, std::int64_t{each.tiles} * (each.fan_out + 1));
      windows = depth == 0 ? segments * each.fan_out : (job.count / shape.bucket_length) + segments;
      segments *= each.fan_out;
    }
    if (shape.levels > 1) take(window_owners, windows);
  }
};

template <class Word, bool Stable>
void run(const sort_launch& call, const sort_shape& shape, std::byte* scratch) {
  const sort_job& job = call.job;
  const level_buffers<Word> buffers(job, shape, scratch);
  const auto [keys, values] = buffers.columns.placed(call, scratch);
  level_call<Word> step{job.order<Word>(),
                        shape,
                        job.row_length,
                        buffers.row_tiles,
                        job.live,
                        {},
                        {},
                        {},
                        {},
                        false,
                        nullptr,
                        buffers.windows};
  const std::size_t shared_bytes =
      line_bytes + (shape.capacity * (sizeof(Word) + (values.item_bytes > 0 ? values.unit : 0)));
  const auto start = [&](auto kernel, unsigned blocks) {
    allow_shared_bytes(kernel, call.ctx.device(), shared_bytes, 2 * static_bytes);
    launch("sort", kernel,
           {.blocks = static_cast<int>(blocks),
            .threads = threads,
            .shared_bytes = shared_bytes,
            .dependent = true},
           call.ctx.stream(), step);
  };

  // A tile may be written where it was read, so the first level can work in place.
  ping_pong from = ping_pong::input;
  for (int depth = 0; depth < shape.levels; ++depth) {
    const bool is_last = depth + 1 == shape.levels;
    const ping_pong to = (shape.levels - depth) % 2 == 1 ? ping_pong::spare : ping_pong::output;
    const level<Word>& own = step.own = buffers.levels[depth];
    step.keys = keys.between(from, to);
    step.values = values.between(from, to);
    if (is_last) step.window_owners = buffers.window_owners;
    if (!shape.samples_in_tiles) start(plan_kernel<Word, Stable>, own.segments);
    if (depth > 0) {
      start(bucket_tile_kernel<Word, Stable>, round_up(own.tiles, own.segments));
    } else {
      start(shape.samples_in_tiles ? row_tile_kernel<Word, Stable, true>
                                   : row_tile_kernel<Word, Stable, false>,
            own.tiles);
    }
    step.parent = own;
    from = to;
  }
  step.keys = keys.between(from, ping_pong::output);
  step.values = values.between(from, ping_pong::output);
  step.keys.to = job.keys.to;
  step.values.to = job.values.to;
  step.widens = job.narrows_indices();
  start(window_kernel<Word, Stable>, buffers.windows);
}

}  // namespace

std::size_t scratch_for(const sort_job& job, const sort_shape& shape) {
  return job.keys.item_bytes == 8 ? level_buffers<std::uint64_t>(job, shape, nullptr).bytes
                                  : level_buffers<std::uint32_t>(job, shape, nullptr).bytes;
}

void sort_rows(const sort_launch& call, const sort_shape& shape, std::byte* scratch) {
  dispatch_sort(call.job,
                [&]<class Word, bool Stable>() { run<Word, Stable>(call, shape, scratch); });
}

}  // namespace warpwright::detail::sort::gpu::sample
