#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/last_arrival.cuh>
#include <warpwright/detail/segmented/team.cuh>

namespace warpwright::detail::segmented {

/// Where the pieces of one slice, or of one tile of its columns, meet.
template <class Row>
struct meeting_place {
  Row* partials;  ///< This lane's, for piece 0.
  std::int64_t partial_stride;
  unsigned* tickets;
  std::int64_t ticket_stride;
};

/// Merges the pieces' totals in order, through a tree in which the last child to arrive at a node
/// merges that node. No warp waits, and the grouping is fixed. Returns true in the warp that ends
/// with the slice's total, which member 0 of each team holds.
template <bool WholeWarp, class Row, class Combine>
__device__ bool merge_pieces(Row& total, const Row& identity, Combine combine, std::int64_t piece,
                             std::int64_t pieces, const meeting_place<Row>& place, team lanes,
                             int spacing, bool active) {
  // A member loads a few children at a time, so narrow teams get a narrower tree.
  constexpr int radix_bits = WholeWarp ? 5 : 4;
  constexpr int batch = WholeWarp || sizeof(Row) > 32 ? 1 : 4;
#pragma unroll 1
  for (int shift = 0; (pieces - 1) >> shift > 0; shift += radix_bits) {
    const std::int64_t first = piece >> (shift + radix_bits) << (shift + radix_bits);
    const auto children = static_cast<int>(
        smaller<std::int64_t>(1 << radix_bits, ((pieces - 1 - first) >> shift) + 1));
    if (children == 1) continue;
    if (active && lanes.member == 0) place.partials[piece * place.partial_stride] = total;
    // A node uses the ticket of its second child, which is the second child of no other node.
    unsigned* ticket = place.tickets + ((first + (std::int64_t{1} << shift)) * place.ticket_stride);
    if (!warp_arrives_last(ticket, children)) return false;

    const int share = divide_up(children, lanes.size);
    total = identity;
    const int end = active ? smaller((lanes.member + 1) * share, children) : 0;
#pragma unroll 1
    for (int done = 0; done < share; done += batch) {
      Row loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const int child = (lanes.member * share) + done + i;
        loaded[i] =
            child < end
                ? place.partials[(first + (std::int64_t{child} << shift)) * place.partial_stride]
                : identity;
      }
#pragma unroll
      for (const Row& partial : loaded) total = combine(total, partial);
    }
    total = team_reduce<WholeWarp>(total, combine, lanes, spacing);
    piece = first;
  }
  return true;
}

}  // namespace warpwright::detail::segmented
