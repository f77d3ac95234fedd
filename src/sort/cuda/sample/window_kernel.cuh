#pragma once

#include <cstdint>

#include "sort/cuda/sample/tile_kernel.cuh"

// The last kernel of a sample sort. A block gathers one bucket, sorts it, and writes it.

namespace warpwright::detail::sort::gpu::sample {

/// Writes the staged items of a range in the line's order, and stages their other parts to do so.
template <class Word, bool Stable>
__device__ __forceinline__ void write_range(const level_call<Word>& call,
                                            const bucket_pieces<Word, Stable>& pieces,
                                            const bucket_range& range, std::int64_t begin) {
  if (call.keys.to != nullptr)
    write_staged(static_cast<Word*>(call.keys.to) + begin, staged_keys<Word>(), range.count, 1);
#pragma unroll 1
  for (int part = 0; Stable && part * call.values.unit < call.values.item_bytes; ++part) {
    if (part > 0) stage_again(pieces, range, part);
    write_values(call, begin, range.count, part);
  }
}

/// Copies the items from `first` up to `end` of a bucket whose keys are all equal.
template <class Word, bool Stable>
__device__ __noinline__ void copy_equal(const level_call<Word>& call,
                                        bucket_pieces<Word, Stable> pieces, bucket_range range,
                                        std::int64_t end, std::int64_t begin) {
  line_up_as_staged(call.shape.capacity);
#pragma unroll 1
  for (; range.skipped < end; range.skipped += range.count) {
    range.count = static_cast<int>(smaller<std::int64_t>(end - range.skipped, call.shape.capacity));
    stage_again(pieces, range, 0);
    write_range<Word, Stable>(call, pieces, range, begin + range.skipped);
  }
}

/// Sorts a bucket that an unlucky sample has left too long for the stage. A key's rank is the sum
/// of its ranks in the bucket's chunks, so the time grows with the square of their number.
template <class Word, bool Stable>
__device__ __noinline__ void sort_overflow(const level_call<Word>& call,
                                           bucket_pieces<Word, Stable> pieces, unsigned tiles,
                                           std::int64_t length, std::int64_t begin) {
  const auto chunks = divide_up<std::int64_t>(length, call.shape.capacity);
  const std::int64_t chunk_length = divide_up(length, chunks);
  const auto range_of = [&](std::int64_t chunk) {
    return bucket_range{0, tiles, chunk * chunk_length,
                        static_cast<int>(smaller(length - (chunk * chunk_length), chunk_length))};
  };
#pragma unroll 1
  for (std::int64_t own = 0; own < chunks; ++own) {
    const int valid = items_from(static_cast<int>(threadIdx.x), threads, range_of(own).count);
    const auto each = [&](auto visit) {
#pragma unroll 1
      for (int i = 0; i < valid; ++i) visit(i, static_cast<int>(threadIdx.x) + (i * threads));
    };
    Word codes[thread_items];
    int places[thread_items];
    std::int64_t targets[thread_items];
#pragma unroll 1
    for (std::int64_t step = 0; step < chunks; ++step) {
      const std::int64_t chunk = (own + step) % chunks;
      const int count = range_of(chunk).count;
      const block_sorter<Word, Stable> sorter(call.order, count);
      stage_again(pieces, range_of(chunk), 0);
      sorter.sort();
      each([&](int i, int rank) {
        if (step == 0) {
          codes[i] = sorter.code_of_rank(rank);
          places[i] = place_in(line()[rank]);
          targets[i] = begin + rank;
          return;
        }
        targets[i] += first_where(count, [&](std::int64_t other) {
          const Word code = sorter.code_of_rank(static_cast<int>(other));
          return code > codes[i] || (code == codes[i] && chunk > own);
        });
      });
    }

    const column_move& values = call.values;
    int part = 0;
#pragma unroll 1
    do {
      stage_again(pieces, range_of(own), part);
      each([&](int i, int /*rank*/) {
        if (part == 0 && call.keys.to != nullptr)
          static_cast<Word*>(call.keys.to)[targets[i]] = staged_keys<Word>()[places[i]];
        if (values.item_bytes > 0)
          store_bits(values.to, (targets[i] * (values.item_bytes / values.unit)) + part,
                     call.widens ? 8 : values.unit,
                     load_bits(call.staged_values(), places[i], values.unit));
      });
    } while (++part * values.unit < values.item_bytes);
  }
}

template <class Word, bool Stable>
__global__ void __launch_bounds__(threads, resident<Word, Stable>)
    window_kernel(const __grid_constant__ level_call<Word> call) {
  wait_for_prior_grid();
  const bool has_owners = call.window_owners != nullptr;
  const unsigned segment =
      has_owners ? call.window_owners[blockIdx.x] : blockIdx.x / call.parent.fan_out;
  const segment_plan<Word> plan = call.parent.plans[segment];
  const unsigned window =
      blockIdx.x - (has_owners ? plan.first_window : segment * call.parent.fan_out);
  const unsigned tiles = plan.tiles;
  if (plan.is_equal) {
    // A tile is then one piece, so a window takes a whole tile, and the other windows are spare.
    if (window >= tiles) return;
    const std::int64_t skipped = std::int64_t{window} * call.shape.tile_length;
    return copy_equal<Word, Stable>(
        call, {call, plan, 0}, {window, window + 1, 0, 0},
        smaller<std::int64_t>(plan.length - skipped, call.shape.tile_length), plan.begin + skipped);
  }
  if (window >= plan.buckets) return;

  const auto bucket = static_cast<int>(window);
  const bucket_share share = share_of(call, segment, plan, bucket);
  const bucket_pieces<Word, Stable> pieces(call, plan, share.sharers > 0 ? share.first : bucket);
  const auto [length, before] =
      pieces.stage({0, tiles, 0, share.sharers > 0 ? 0 : call.shape.capacity}, 0);
  const std::int64_t begin = plan.begin + before;
  if (share.sharers > 0) {
    const auto each = divide_up<std::int64_t>(length, share.sharers);
    const std::int64_t skipped = (bucket - share.first) * each;
    return copy_equal<Word, Stable>(call, pieces, {0, tiles, skipped, 0},
                                    smaller(skipped + each, length), begin);
  }
  if (length > call.shape.capacity) [[unlikely]]
    return sort_overflow<Word, Stable>(call, pieces, tiles, length, begin);
  const auto count = static_cast<int>(length);
  block_sorter<Word, Stable>(call.order, count).sort();
  write_range<Word, Stable>(call, pieces, {0, tiles, 0, count}, begin);
}

}  // namespace warpwright::detail::sort::gpu::sample
