// Batcher's bitonic network ("Sorting networks and their applications", 1968) on vectors. Each
// merge begins by mirroring one half, so every comparison puts the lesser key first. The padding up
// to a power of two would then never move, and so it is left out.

#include "sort/cpu/network.hpp"

#include <algorithm>
#include <limits>

#include "sort/cpu/places.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sort/cpu/network.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::sort::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Orders each lane and the one whose number differs in the bits of `Partner`. The greater key goes
/// to the lane whose number has the bit `Upper`.
template <int Partner, int Upper, class Tag>
HWY_INLINE hn::Vec<Tag> exchange(Tag tag, hn::Vec<Tag> own) {
  const auto lanes = hn::Iota(tag, 0);
  const auto other =
      hn::TableLookupLanes(own, hn::IndicesFromVec(tag, hn::Xor(lanes, hn::Set(tag, Partner))));
  const auto is_upper = hn::TestBit(lanes, hn::Set(tag, Upper));
  return hn::IfThenElse(hn::Xor(hn::Lt(other, own), is_upper), other, own);
}

/// Sorts each bitonic run of `Length` lanes.
template <int Length, class Tag>
HWY_INLINE hn::Vec<Tag> finish_lanes(Tag tag, hn::Vec<Tag> keys) {
  if constexpr (Length < 2) {
    return keys;
  } else {
    return finish_lanes<Length / 2>(tag, exchange<Length / 2, Length / 2>(tag, keys));
  }
}

template <int Length, class Tag>
HWY_INLINE hn::Vec<Tag> sort_lanes(Tag tag, hn::Vec<Tag> keys) {
  if constexpr (Length < 2) {
    return keys;
  } else {
    const auto halves = sort_lanes<Length / 2>(tag, keys);
    return finish_lanes<Length / 2>(tag, exchange<Length - 1, Length / 2>(tag, halves));
  }
}

/// Orders two vectors of `codes`, lane by lane, or else each lane with its mirror image.
template <bool Mirrors, class Tag, class Code>
HWY_INLINE void order_vectors(Tag tag, Code* lower, Code* upper) {
  const auto mirrored = [&](auto keys) HWY_ATTR { return Mirrors ? hn::Reverse(tag, keys) : keys; };
  const auto first = hn::Load(tag, lower);
  const auto second = mirrored(hn::Load(tag, upper));
  hn::Store(hn::Min(first, second), tag, lower);
  hn::Store(mirrored(hn::Max(first, second)), tag, upper);
}

/// `count` is a whole number of vectors. They hold one run of codes, or else each lane holds a run
/// of its own, and no code changes lanes.
template <bool OneRun, class Code>
HWY_INLINE void sort_codes(Code* codes, int count) {
  constexpr hn::ScalableTag<Code> tag;
  constexpr int lanes = hn::MaxLanes(tag);
  for (int i = 0; OneRun && i < count; i += lanes)
    hn::Store(sort_lanes<lanes>(tag, hn::Load(tag, codes + i)), tag, codes + i);
  // Each loop visits the vectors that have the bit `half` or `gap`, which are the upper ones.
  for (int half = lanes; half < count; half *= 2) {
    for (int i = half; i < count; i = (i + lanes) | half)
      order_vectors<OneRun>(tag, codes + (i ^ ((2 * half) - lanes)), codes + i);
    for (int gap = half / 2; gap >= lanes; gap /= 2) {
      for (int i = gap; i < count; i = (i + lanes) | gap)
        order_vectors<false>(tag, codes + i - gap, codes + i);
    }
    for (int i = 0; OneRun && i < count; i += lanes)
      hn::Store(finish_lanes<lanes>(tag, hn::Load(tag, codes + i)), tag, codes + i);
  }
}

/// Codes are signed, as vector comparisons are.
template <class Key>
HWY_INLINE void encode_keys(const key_order<Key> order, const Key* keys, int count,
                            lane_for<Key>* codes) {
  using code = lane_for<Key>;
#pragma omp simd
  for (int i = 0; i < count; ++i)
    codes[i] = static_cast<code>(order.encode(keys[i])) ^ std::numeric_limits<code>::min();
}

template <class Key>
HWY_INLINE void decode_keys(const key_order<Key> order, const lane_for<Key>* codes, int count,
                            Key* keys) {
#pragma omp simd
  for (int i = 0; i < count; ++i)
    keys[i] = order.decode(static_cast<Key>(codes[i] ^ std::numeric_limits<lane_for<Key>>::min()));
}

template <class Key>
void sort_row(const key_order<Key> order, const Key* from, Key* to, int count) {
  using code = lane_for<Key>;
  constexpr hn::ScalableTag<code> tag;
  const int padded = round_up(count, static_cast<int>(hn::Lanes(tag)));
  HWY_ALIGN code codes[network_keys];
  hn::Store(hn::Set(tag, std::numeric_limits<code>::max()), tag, codes + padded - hn::Lanes(tag));
  encode_keys(order, from, count, codes);
  sort_codes<true>(codes, padded);
  decode_keys(order, codes, count, to);
}

/// Sorts as many rows as a vector has lanes. With a row in each lane, the network needs no shuffle.
template <class Key>
void sort_rows_in_lanes(const key_order<Key> order, const Key* from, Key* to, int count) {
  using code = lane_for<Key>;
  constexpr int lanes = hn::MaxLanes(hn::ScalableTag<code>());
  HWY_ALIGN code codes[lane_row_keys * lanes];
  // Keys as wide as their codes share the codes' room, so that both stay in L1.
  HWY_ALIGN Key narrow[sizeof(Key) < sizeof(code) ? lane_row_keys * lanes : 1];
  Key* const keys = sizeof(Key) < sizeof(code) ? narrow : reinterpret_cast<Key*>(codes);
  for (int i = 0; i < count; ++i) {
    for (int row = 0; row < lanes; ++row) keys[(i * lanes) + row] = from[(row * count) + i];
  }
  encode_keys(order, keys, count * lanes, codes);
  sort_codes<false>(codes, count * lanes);
  decode_keys(order, codes, count * lanes, keys);
  for (int row = 0; row < lanes; ++row) {
    for (int i = 0; i < count; ++i) to[(row * count) + i] = keys[(i * lanes) + row];
  }
}

template <class Key>
void sort_keys(const void* any_order, const void* any_from, void* any_to, int count,
               std::int64_t rows) {
  constexpr int lanes = hn::MaxLanes(hn::ScalableTag<lane_for<Key>>());
  const key_order<Key> order = *static_cast<const key_order<Key>*>(any_order);
  const auto* from = static_cast<const Key*>(any_from);
  auto* to = static_cast<Key*>(any_to);
  std::int64_t row = 0;
  for (; count <= lane_row_keys && row + lanes <= rows; row += lanes)
    sort_rows_in_lanes(order, from + (row * count), to + (row * count), count);
  for (; row < rows; ++row) sort_row(order, from + (row * count), to + (row * count), count);
}

void sort_any_keys(int key_bytes, const void* order, const void* from, void* to, int count,
                   std::int64_t rows) {
  switch (key_bytes) {
    case 1: return sort_keys<std::uint8_t>(order, from, to, count, rows);
    case 2: return sort_keys<std::uint16_t>(order, from, to, count, rows);
    case 4: return sort_keys<std::uint32_t>(order, from, to, count, rows);
    default: return sort_keys<std::uint64_t>(order, from, to, count, rows);
  }
}

}  // namespace warpwright::detail::sort::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::sort::cpu {

HWY_EXPORT(sort_any_keys);

template <class Key>
void sort_by_network(const key_order<Key>& order, const Key* from, Key* to, int count,
                     std::int64_t rows) {
  if (count > 0) HWY_DYNAMIC_DISPATCH(sort_any_keys)(sizeof(Key), &order, from, to, count, rows);
}

using std::int64_t, std::uint8_t, std::uint16_t, std::uint32_t, std::uint64_t;
template void sort_by_network(const key_order<uint8_t>&, const uint8_t*, uint8_t*, int, int64_t);
template void sort_by_network(const key_order<uint16_t>&, const uint16_t*, uint16_t*, int, int64_t);
template void sort_by_network(const key_order<uint32_t>&, const uint32_t*, uint32_t*, int, int64_t);
template void sort_by_network(const key_order<uint64_t>&, const uint64_t*, uint64_t*, int, int64_t);

}  // namespace warpwright::detail::sort::cpu
#endif
