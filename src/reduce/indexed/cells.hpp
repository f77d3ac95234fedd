#pragma once

#include <cstdint>

#include <warpwright/detail/core/faults.hpp>
#include <warpwright/detail/core/sequence.hpp>

#include "core/item_bits.hpp"

// Which result each item goes into, for both back ends. All of a call's arrays are broadcast to one
// shape, and an item's position counts through that shape in row-major order. A cell is the place
// of one result in the output: one group's column, or one slice's bin.

namespace warpwright::detail::reduce::indexed {

/// One of a call's arrays, by position.
struct walked_array {
  /// `places.data` is null if the call has no such array.
  sequence places{};
  dtype type{};
  int item_bytes = 0;

  walked_array() = default;
  walked_array(const sequence& walk, dtype item_type)
      : places(walk), type(item_type), item_bytes(static_cast<int>(size_of(item_type))) {}

  WARPWRIGHT_HOST_DEVICE explicit operator bool() const { return places.data != nullptr; }
  WARPWRIGHT_HOST_DEVICE std::uint64_t bits_at(std::int64_t position) const {
    return load_bits(places.data, places.locate(position).offset, item_bytes);
  }
};

/// A histogram's edges. On a GPU they may be out of order, and then any bin may be chosen.
struct bin_edges {
  /// Null unless the call is a histogram.
  const void* data = nullptr;
  dtype type{};
  dtype item_type{};

  WARPWRIGHT_HOST_DEVICE explicit operator bool() const { return data != nullptr; }
  WARPWRIGHT_HOST_DEVICE std::uint64_t bits(std::int64_t edge) const {
    return load_bits(data, edge, static_cast<int>(size_of(type)));
  }
  WARPWRIGHT_HOST_DEVICE double operator[](std::int64_t edge) const {
    return as_f64(bits(edge), type);
  }

  /// Whether the items are 64-bit integers that are compared as they are.
  WARPWRIGHT_HOST_DEVICE bool compares_integers() const {
    return type == item_type && (type == dtype::i64 || type == dtype::u64);
  }
  /// Whether `a <= b`, for the bits of items of the two types. It is false if either is a NaN.
  WARPWRIGHT_HOST_DEVICE bool in_order(std::uint64_t a, dtype a_type, std::uint64_t b,
                                       dtype b_type) const {
    const std::uint64_t sign = type == dtype::i64 ? std::uint64_t{1} << 63 : 0;
    return compares_integers() ? (a ^ sign) <= (b ^ sign) : as_f64(a, a_type) <= as_f64(b, b_type);
  }
  /// Whether `edge` may come after the edge before it.
  WARPWRIGHT_HOST_DEVICE bool is_good(std::int64_t edge) const {
    return in_order(bits(larger<std::int64_t>(edge - 1, 0)), type, bits(edge), type);
  }

  /// An item's bin, or -1 if it has none.
  WARPWRIGHT_HOST_DEVICE std::int64_t bin_of(std::uint64_t item, std::int64_t bins) const {
    if (!in_order(item, item_type, bits(bins), type)) return -1;
    const auto is_above = [&](std::int64_t edge) {
      return !in_order(bits(edge), type, item, item_type);
    };
    return first_where(bins, is_above) - 1;
  }
};

struct cell_map {
  /// The index, or a histogram's items.
  walked_array keys;
  bin_edges edges;
  /// Its offsets are the cells that the positions have in group 0. It has no data.
  sequence first_cells{};
  /// The groups or bins, and the distance between their cells.
  std::int64_t groups = 0;
  std::int64_t group_step = 1;
  std::int64_t cells = 0;

  /// The index has `key_count` items, and each serves `key_repeats` positions in a row.
  std::int64_t key_count = 0;
  std::int64_t key_repeats = 1;
  /// The length of the index's last axis, if it is broadcast along that. Otherwise it is 1.
  std::int64_t key_copies = 1;
  /// On a GPU: see `faults.hpp`.
  unsigned long long* fault = nullptr;

  WARPWRIGHT_HOST_DEVICE std::int64_t positions() const { return keys.places.count; }

  /// -1 for an item outside the edges, and for a bad index.
  WARPWRIGHT_HOST_DEVICE std::int64_t cell_at(std::int64_t position) const {
    const std::uint64_t key = keys.bits_at(position);
    const std::int64_t group = edges ? edges.bin_of(key, groups) : integer_value(key, keys.type);
    if (group < 0 || group >= groups) return -1;
    return (group * group_step) + first_cells.locate(position).offset;
  }

  /// How an error names the index's item at a position.
  WARPWRIGHT_HOST_DEVICE std::int64_t key_place(std::int64_t position) const {
    return position / key_repeats % key_count / key_copies;
  }

#ifdef __CUDACC__
  __device__ void note_bad_index(std::int64_t position) const {
    fault_code{faulty_array::index, key_place(position)}.note(fault);
  }
#endif
};

}  // namespace warpwright::detail::reduce::indexed
