#pragma once

#include <cstdint>

#include "reduce/indexed/cuda/reader.cuh"

// How a block's threads share out a range of positions, and keep their loads under way.

namespace warpwright::detail::reduce::indexed::gpu {

/// Visits the quads from `head` up to `tail`. A thread starts to load a later quad before each
/// visit, so `Quads` are always under way. A loop that `IsLong` loads the last quad again past its
/// end, since a condition would make each visit wait for the later loads.
template <class Quad, int Threads, int Quads, bool IsLong, class Reading, class Visit>
__device__ __forceinline__ void for_each_quad(const item_source& source, const Reading& reading,
                                              std::int64_t begin, int head, int tail, Visit visit) {
  constexpr int stride = Threads * quad;
  int done = head + (quad * static_cast<int>(threadIdx.x));
  if (done >= tail) return;
  Quad quads[Quads];
  const auto start = [&](int i, int place) {
    if (IsLong || place < tail)
      quads[i].start(source, begin + (IsLong ? smaller(place, tail - quad) : place));
  };
#pragma unroll
  for (int i = 0; i < Quads; ++i) start(i, done + (i * stride));
#pragma unroll 1
  for (; done < tail; done += Quads * stride) {
#pragma unroll
    for (int i = 0; i < Quads; ++i) {
      if (const int place = done + (i * stride); i == 0 || place < tail) {
        const auto read = quads[i].finish(source, reading, begin + place);
        start(i, place + (Quads * stride));
        visit(read, place);
      }
    }
  }
}

/// The block calls `visit(items, done)` for the positions from `begin` up to `end`, which are fewer
/// than 2^31. `items` are `cells_and_values`, whose first lies `done` positions after `begin`.
/// Plain sources have loops of their own, in which a thread loads `Quads` quads at once.
template <int Threads, int Quads, bool IsLong, class Reading, class Visit>
__device__ __forceinline__ void for_each_item(const item_source& source, const Reading& reading,
                                              std::int64_t begin, std::int64_t end, Visit visit) {
  const auto count = static_cast<int>(end - begin);
  const int head = source.is_even ? smaller(static_cast<int>(-begin & (quad - 1)), count) : count;
  const int tail = head + ((count - head) & -quad);
  const auto loop = [&]<bool Plain, bool Edges, int KeyWidths>() {
    // A second quad of wide keys would spill, and one keeps enough bytes in flight.
    constexpr int quads = Plain && KeyWidths != 8 ? Quads : 1;
    for_each_quad<loading_quad<Reading, Plain, Edges, KeyWidths>, Threads, quads, IsLong>(
        source, reading, begin, head, tail, visit);
  };
  const auto loop_plainly = [&] {
    if constexpr (Reading::widths == 0) {
      if (!source.is_plain) return false;
      const auto loop_with = [&]<int KeyWidths>() {
        source.map.edges ? loop.template operator()<true, true, KeyWidths>()
                         : loop.template operator()<true, false, KeyWidths>();
      };
      source.even_keys.item_bytes == 4 ? loop_with.template operator()<4>()
                                       : loop_with.template operator()<any_width - 4>();
      return true;
    } else {
      // With a loop for each width of index, no registers are held for a wider one.
      if (!source.is_plain || source.map.edges || source.even_keys.item_bytes == 1) return false;
      with_width<2 + 4 + 8>(source.even_keys.item_bytes, [&]<class Bits>(Bits) {
        loop.template operator()<true, false, sizeof(Bits)>();
      });
      return true;
    }
  };
  if (!loop_plainly()) loop.template operator()<false, Reading::takes_edges, any_width>();
#pragma unroll 1
  for (int other = static_cast<int>(threadIdx.x); other < head + count - tail; other += Threads) {
    const int done = other < head ? other : tail + other - head;
    visit(read_item(source, reading, begin + done), done);
  }
}

/// The same, but neighbouring lanes have neighbouring positions, so that their atomics in global
/// memory share sectors.
template <int Threads, class Reading, class Visit>
__device__ __forceinline__ void for_each_striped_item(const item_source& source,
                                                      const Reading& reading, std::int64_t begin,
                                                      std::int64_t end, Visit visit) {
  constexpr int warp_items = warp_width * quad;
  const auto count = static_cast<int>(end - begin);
  const int tail = source.is_even ? count & -warp_items : 0;
#pragma unroll 1
  for (int done = (block_warp() * warp_items) + lane_index(); done < tail; done += Threads * quad) {
    loading_quad<Reading, false, Reading::takes_edges, any_width, warp_width> items;
    items.start(source, begin + done);
    visit(items.finish(source, reading, begin + done), done);
  }
#pragma unroll 1
  for (int done = tail + static_cast<int>(threadIdx.x); done < count; done += Threads)
    visit(read_item(source, reading, begin + done), done);
}

}  // namespace warpwright::detail::reduce::indexed::gpu
