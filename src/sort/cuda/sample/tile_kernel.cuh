#pragma once

#include <cstdint>

#include "sort/cuda/sample/splitters.cuh"

// A block puts one tile of a segment in order of bucket.

namespace warpwright::detail::sort::gpu::sample {

/// Writes `item_of(rank, entry)` for the line's first `count` entries, `step` apart from `to` on.
template <class Item, class Step, class ItemOf>
__device__ __forceinline__ void write_line(Item* to, int count, Step step, ItemOf item_of) {
  auto rank = static_cast<int>(threadIdx.x);
  to += rank * step;
  // Several items go together, so that their trips to shared memory overlap.
  const auto write = [&]<int Together>(known_count<Together>) {
#pragma unroll 1
    for (; rank + ((Together - 1) * threads) < count;
         rank += Together * threads, to += Together * threads * step) {
      Item items[Together];
#pragma unroll
      for (int i = 0; i < Together; ++i)
        items[i] = item_of(rank + (i * threads), line()[rank + (i * threads)]);
#pragma unroll
      for (int i = 0; i < Together; ++i) to[i * threads * step] = items[i];
    }
  };
  write(known_count<4>{});
  write(known_count<1>{});
}

template <class Item, class Staged, class Step>
__device__ __forceinline__ void write_staged(Item* to, const Staged* staged, int count, Step step) {
  write_line(to, count, step,
             [&](int /*rank*/, unsigned entry) { return staged[place_in(entry)]; });
}

/// Writes the staged part of the values from `begin` on.
template <class Word>
__device__ __forceinline__ void write_values(const level_call<Word>& call, std::int64_t begin,
                                             int count, int part) {
  const column_move& column = call.values;
  if (call.widens)
    return write_staged(static_cast<std::uint64_t*>(column.to) + begin,
                        reinterpret_cast<const unsigned*>(call.staged_values()), count, 1);
  with_parts(column, [&]<class Unit>(Unit, auto parts) {
    write_staged(static_cast<Unit*>(column.to) + (begin * parts) + part,
                 reinterpret_cast<const Unit*>(call.staged_values()), count, parts);
  });
}

/// Gives each of a thread's staged keys an entry: its bucket, and its place.
template <class Word, bool Stable>
__device__ __forceinline__ void find_buckets(const level_call<Word>& call,
                                             const segment_plan<Word>& plan,
                                             const warp_stretch& stretch,
                                             unsigned (&entries)[thread_items]) {
  constexpr int batch = 8;
#pragma unroll
  for (int first = 0; first < thread_items; first += batch) {
    if (stretch.is_empty || first >= stretch.rounds) break;
    Word codes[batch];
    load_codes<Stable>(call.order, staged_keys<Word>(), sizeof(Word), stretch[first], warp_width,
                       batch, stretch.valid - first, codes);
    unsigned* own = entries + first;
    if (plan.searches) {
      // A node is counted in bytes, which saves an instruction at each step.
      const auto* tree = reinterpret_cast<const std::byte*>(splitter_tree<Word>());
      const int depth = tree_depth(plan.buckets);
#pragma unroll
      for (int i = 0; i < batch; ++i) own[i] = sizeof(Word);
#pragma unroll 1
      for (int left = depth; left > 0; --left) {
#pragma unroll
        for (int i = 0; i < batch; ++i) {
          const bool is_above = *reinterpret_cast<const Word*>(tree + own[i]) < codes[i];
          own[i] *= 2;
          if (is_above) own[i] += sizeof(Word);
        }
      }
#pragma unroll
      for (int i = 0; i < batch; ++i) own[i] = (own[i] / sizeof(Word)) - (1U << depth);
    } else {
#pragma unroll
      for (int i = 0; i < batch; ++i) own[i] = plan.even.bucket(codes[i]);
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) own[i] = (own[i] << 16) + stretch[first + i];
  }
}

/// The plan of the block's segment, which would take too many registers.
template <class Word>
__device__ segment_plan<Word>& staged_plan() {
  __shared__ segment_plan<Word> plan;
  return plan;
}

/// Starts to copy a segment's plan and its tree. Staging the tile publishes them.
template <class Word>
__device__ void stage_plan(const level<Word>& own, unsigned segment) {
  if (threadIdx.x < sizeof(segment_plan<Word>) / vector_bytes)
    copy_async(reinterpret_cast<uint4*>(&staged_plan<Word>()) + threadIdx.x,
               reinterpret_cast<const uint4*>(own.plans + segment) + threadIdx.x);
  if (own.plans[segment].searches && threadIdx.x < 1U << tree_depth(own.plans[segment].buckets))
    stage_item(splitter_tree<Word>() + threadIdx.x,
               own.trees + (std::int64_t{segment} * own.pitch) + threadIdx.x);
}

/// Where a tile lies in the level's output.
template <class Word>
__device__ std::int64_t begin_of_tile(const level_call<Word>& call, unsigned tile) {
  return staged_plan<Word>().begin + (std::int64_t{tile} * call.shape.tile_length);
}

/// Writes a tile's staged keys in order of bucket, and leaves that order in the line. See
/// `count_digits` for `loosely`. Returns false if the order is not stable, and should be.
template <class Word, bool Stable>
__device__ __forceinline__ bool write_keys(const level_call<Word>& call, unsigned tile, int count,
                                           bool loosely) {
  const segment_plan<Word>& plan = staged_plan<Word>();
  // The line can hold the keys themselves, if they fit and no values follow them.
  constexpr bool lines_up_keys = !Stable && sizeof(Word) == sizeof(unsigned);
  int start = threadIdx.x == 0 ? 0 : count;
  if (plan.buckets > 1) {
    const warp_stretch stretch(count);
    unsigned entries[thread_items];
    find_buckets<Word, Stable>(call, plan, stretch, entries);
    if constexpr (Stable) {
      start = smaller(line_up(entries, stretch, plan.buckets, loosely), count);
    } else {
      start = line_up_in_any_order(entries, stretch, [&](int i) -> unsigned {
        return lines_up_keys ? staged_keys<Word>()[stretch[i]] : stretch[i];
      });
    }
  } else {
    line_up_as_staged(count);
  }
  const int fan_out = call.own.fan_out;
  std::uint16_t* starts = call.own.starts + (std::int64_t{plan.first_tile + tile} * (fan_out + 1));
  if (threadIdx.x < fan_out) starts[threadIdx.x] = start;
  if (threadIdx.x == 0) starts[fan_out] = count;
  Word* to = static_cast<Word*>(call.keys.to) + begin_of_tile(call, tile);
  if (lines_up_keys && plan.buckets > 1) {
    write_line(to, count, 1, [](int /*rank*/, unsigned key) { return key; });
    return true;
  }
  bool wrong = false;
  write_line(to, count, 1, [&](int rank, unsigned entry) {
    if constexpr (Stable) wrong |= rank > 0 && line()[rank - 1] > entry;
    return staged_keys<Word>()[place_in(entry)];
  });
  return !Stable || __syncthreads_or(static_cast<int>(wrong)) == 0;
}

template <class Word>
__device__ __noinline__ void write_keys_by_votes(const level_call<Word>& call, unsigned tile,
                                                 int count) {
  write_keys<Word, true>(call, tile, count, /*loosely=*/false);
}

/// The keys and the first part of the values are staged, and `stage(part)` stages another part.
template <class Word, bool Stable, class Stage>
__device__ __forceinline__ void partition_tile(const level_call<Word>& call, unsigned tile,
                                               int count, Stage stage) {
  const bool is_stable = write_keys<Word, Stable>(call, tile, count, /*loosely=*/true);
  if constexpr (Stable) {
    if (!is_stable) write_keys_by_votes(call, tile, count);
#pragma unroll 1
    for (int part = 0; part * call.values.unit < call.values.item_bytes; ++part) {
      if (part > 0) stage(part);
      write_values(call, begin_of_tile(call, tile), count, part);
    }
  }
}

/// The first level, whose tiles lie whole in the input.
template <class Word, bool Stable, bool Samples>
__global__ void __launch_bounds__(threads, Samples ? 1 : resident<Word, Stable>)
    row_tile_kernel(const __grid_constant__ level_call<Word> call) {
  const unsigned row = blockIdx.x / call.row_tiles;
  const unsigned tile = blockIdx.x % call.row_tiles;
  const std::int64_t skipped = std::int64_t{tile} * call.shape.tile_length;
  const std::int64_t begin = (row * call.row_length) + skipped;
  if constexpr (!Stable) block_counters()[threadIdx.x] = 0;
  wait_for_prior_grid();
  const auto count = static_cast<int>(smaller<std::int64_t>(
      larger<std::int64_t>(call.live.of(call.row_length) - skipped, 0), call.shape.tile_length));
  if constexpr (Samples) {
    constexpr int line_items = 128 / sizeof(Word);
    if (threadIdx.x * line_items < count)
      prefetch_to_l2(static_cast<const Word*>(call.keys.from) + begin + (threadIdx.x * line_items));
    segment_plan<Word> plan;
    const int sampled = sample_row(call, row, plan);
    choose_buckets<Word, Stable>(call, row, plan, sampled, /*records=*/tile == 0);
    if (threadIdx.x == 0) staged_plan<Word>() = plan;
  }
  if (count == 0) return;
  column_mover<threads>{begin, count, reinterpret_cast<std::byte*>(staged_keys<Word>())}.start_load(
      call.keys, 0);
  const column_mover<threads> values{begin, count, call.staged_values()};
  if (Stable && call.values.from != nullptr) {
    values.start_load(call.values, 0);
  } else if (Stable && call.values.item_bytes > 0) {
#pragma unroll 4
    for (unsigned place = threadIdx.x; place < count; place += threads)
      reinterpret_cast<unsigned*>(values.stage)[place] = skipped + place;
  }
  if (!Samples) stage_plan(call.own, row);
  values.finish_load();
  partition_tile<Word, Stable>(call, tile, count, [&](int part) {
    __syncthreads();  // The last part has left the stage.
    values.start_load(call.values, part);
    values.finish_load();
  });
}

/// A later level, whose tiles are gathered. Neighbouring segments share the sectors at the ends of
/// their pieces, so neighbouring blocks take tiles of neighbouring segments.
template <class Word, bool Stable>
__global__ void __launch_bounds__(threads, resident<Word, Stable>)
    bucket_tile_kernel(const __grid_constant__ level_call<Word> call) {
  const level<Word>& own = call.own;
  const unsigned slot =
      (blockIdx.x % own.segments * (gridDim.x / own.segments)) + (blockIdx.x / own.segments);
  if constexpr (!Stable) block_counters()[threadIdx.x] = 0;
  wait_for_prior_grid();
  if (slot >= own.tiles) return;
  const tile_source& source = own.sources[slot];
  const segment_plan<Word>& plan = own.plans[source.segment];
  const segment_plan<Word>& parent = call.parent.plans[source.segment / call.parent.fan_out];
  const bucket_pieces<Word, Stable> pieces(call, parent,
                                           static_cast<int>(source.segment % call.parent.fan_out));
  const unsigned tile = slot - plan.first_tile;
  const int tile_length = call.shape.tile_length;
  const std::int64_t left = plan.length - (std::int64_t{tile} * tile_length);
  if (left <= 0) return;
  const unsigned end = left > tile_length ? own.sources[slot + 1].tile + 1 : parent.tiles;
  const auto count = static_cast<int>(smaller<std::int64_t>(left, tile_length));
  const bucket_range range{source.tile, end, source.skipped, count};
  stage_plan(own, source.segment);
  pieces.stage(range, 0);
  partition_tile<Word, Stable>(call, tile, count,
                               [&](int part) { stage_again(pieces, range, part); });
}

}  // namespace warpwright::detail::sort::gpu::sample
