#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/memory.cuh>

#include "reduce/indexed/cuda/bins.cuh"

// Reads a call's items as cells and values, whatever their dtypes. A reading is an object with
//
//   value                       the type that a fold is given, or `no_value`
//   widths                      the sum of the sizes of item that it reads
//   of(source, item, position)  the value of an item, from its bits
//   of_pair(source, a, b)       the value of a product, if it `takes_products`
//   takes_edges, counts         whether it can serve a histogram, and count the items of parts

namespace warpwright::detail::reduce::indexed::gpu {

/// The cell of an item that is left out.
inline constexpr unsigned no_cell = ~0U;

struct no_value {};

template <class Value, int Count>
struct cells_and_values {
  unsigned cells[Count];
  Value values[Count];
};

inline constexpr int any_width = 1 + 2 + 4 + 8;

/// Calls `function(Bits{})` with the unsigned type of `bytes`, which is one of the sizes whose sum
/// is `Widths`.
template <int Widths, class Function>
__device__ __forceinline__ void with_width(int bytes, Function function) {
  constexpr int first = (Widths & 4) != 0 ? 4 : Widths & -Widths;
  using narrow = std::conditional_t<first == 2, std::uint16_t, std::uint8_t>;
  using wide = std::conditional_t<first == 4, std::uint32_t, std::uint64_t>;
  if constexpr (Widths != 0) {
    if (Widths == first || bytes == first)
      return function(std::conditional_t<(first < 4), narrow, wide>{});
    with_width<Widths - first>(bytes, function);
  }
}

/// A quad as it lies in memory. Nothing is done to it until all of a thread's loads are under way.
class raw_quad {
 public:
  /// Item `i` is `steps[i]` places after item `first`.
  template <int Widths, bool Plain, bool Adjacent>
  __device__ __forceinline__ void load(const even_array& array, std::int64_t first,
                                       const int (&steps)[quad]) {
    with_width<Widths>(array.item_bytes, [&]<class Bits>(Bits) {
      if (Plain || (Adjacent && array.has_vectors))
        return load_vectors<Bits>(array.data + (first * sizeof(Bits)));
      load_items<Bits>(array.data + (first * array.stride_bytes), array, steps);
    });
  }

  template <class Bits>
  __device__ __forceinline__ Bits at(int i) const {
    if constexpr (sizeof(Bits) == 8) return (Bits{words_[(2 * i) + 1]} << 32) | words_[2 * i];
    constexpr int size = sizeof(Bits);
    return static_cast<Bits>(words_[i * size / 4] >> (8 * (i * size % 4)));
  }

 private:
  template <class Bits>
  __device__ __forceinline__ void load_vectors(const std::byte* from) {
    if constexpr (sizeof(Bits) == 1) {
      words_[0] = __ldg(reinterpret_cast<const unsigned*>(from));
    } else if constexpr (sizeof(Bits) == 2) {
      const uint2 pair = __ldg(reinterpret_cast<const uint2*>(from));
      words_[0] = pair.x;
      words_[1] = pair.y;
    } else {
#pragma unroll
      for (int i = 0; i < sizeof(Bits) / 4; ++i) {
        // The two vectors of wide items share their sectors, so they go through L1.
        const uint4* address = reinterpret_cast<const uint4*>(from) + i;
        const uint4 vector = sizeof(Bits) == 4 ? load_streaming(address) : __ldg(address);
        memcpy(words_ + (4 * i), &vector, sizeof(vector));
      }
    }
  }

  template <class Bits>
  __device__ __forceinline__ void load_items(const std::byte* from, const even_array& array,
                                             const int (&steps)[quad]) {
    constexpr int size = sizeof(Bits);
#pragma unroll
    for (int i = 0; i < quad; ++i) {
      const Bits item =
          __ldg(reinterpret_cast<const Bits*>(from + (steps[i] * array.stride_bytes)));
      if constexpr (size < 4) {
        const int byte = i * size % 4;
        words_[i * size / 4] =
            (byte > 0 ? words_[i * size / 4] : 0) | (unsigned{item} << (8 * byte));
      } else {
        memcpy(words_ + (i * size / 4), &item, size);
      }
    }
  }

  unsigned words_[2 * quad] = {};
};

/// As `as_f64`, for a known width.
template <class Bits>
__device__ __forceinline__ double widened_to_f64(Bits bits, dtype type) {
  if constexpr (sizeof(Bits) == 8) {
    if (type == dtype::f64) return bit_cast<double>(bits);
    return type == dtype::u64 ? static_cast<double>(bits)
                              : static_cast<double>(static_cast<std::int64_t>(bits));
  } else {
    if constexpr (sizeof(Bits) == 4) {
      if (type == dtype::f32) return bit_cast<float>(bits);
    } else if constexpr (sizeof(Bits) == 2) {
      if (type == dtype::bf16) return static_cast<double>(bit_cast<bfloat16>(bits));
      if (type == dtype::f16) return static_cast<double>(bit_cast<float16>(bits));
    }
    return static_cast<double>(static_cast<std::int64_t>(widen_integer<std::uint64_t>(bits, type)));
  }
}

__device__ __noinline__ inline void note_bad_index(const item_source& source,
                                                   std::int64_t position) {
  source.map.note_bad_index(position);
  *source.failed = 1;
}

/// Reads any call's item, slowly.
template <class Reading>
__device__ __noinline__ cells_and_values<typename Reading::value, 1> read_item(
    const item_source& source, const Reading& reading, std::int64_t position) {
  const cell_map& map = source.map;
  const auto bits_of_role = [&](const walked_array& array, role which) {
    std::int64_t offset = array.places.locate(position).offset;
    if (source.take && source.taken == which) {
      const std::int64_t place = source.take.places.locate(position).offset;
      offset += source.take_table.checked(place, source.take_table[place]) * source.take_stride;
    }
    return load_bits(array.places.data, offset, array.item_bytes);
  };
  const std::uint64_t key = map.keys.bits_at(position);
  const std::uint64_t item = source.items ? bits_of_role(source.items, items_role) : 0;
  const std::uint64_t factor = source.factors ? bits_of_role(source.factors, factors_role) : 0;
  bool kept = !source.mask || source.mask.bits_at(position) != 0;
  if (source.skip_nan)
    kept &= !is_nan_bits(item, source.items.type) && !is_nan_bits(factor, source.items.type);

  std::uint64_t group = integer_value(key, map.keys.type);
  if (map.edges) {
    unsigned bin[1];
    block_bin_guess().find_bins(source, {key}, {as_f64(key, map.keys.type)}, bin);
    group = bin[0];
  }
  if (group >= map.groups) {
    if (!map.edges) note_bad_index(source, position);
    kept = false;
  }
  const std::uint64_t cell = (group * map.group_step) + map.first_cells.locate(position).offset;
  cells_and_values<typename Reading::value, 1> found{
      {kept ? static_cast<unsigned>(cell) >> source.dropped_bits : no_cell}, {}};
  if constexpr (Reading::widths != 0) {
    with_width<Reading::widths>(source.items.item_bytes, [&]<class Bits>(Bits) {
      found.values[0] = reading.of(source, static_cast<Bits>(item), position);
      if constexpr (Reading::takes_products) {
        if (source.factors)
          found.values[0] =
              reading.of_pair(source, static_cast<Bits>(item), static_cast<Bits>(factor));
      }
    });
  }
  return found;
}

/// A quad of evenly spaced items, from the start of its loads. `Plain` is true only of
/// a source that `is_plain`, and `Edges` is false only of one that has none. The items' positions
/// are `Spacing` apart.
template <class Reading, bool Plain, bool Edges, int KeyWidths, int Spacing = 1>
class loading_quad {
  using value = typename Reading::value;
  static constexpr bool has_values = !std::is_same_v<value, no_value>;

 public:
  __device__ __forceinline__ void start(const item_source& source, std::int64_t position) {
    constexpr int in_line[quad] = {0, Spacing, 2 * Spacing, 3 * Spacing};
    if (!Plain && source.keys_by_row) {
      const row_places places(source, position);
      keys_.load<KeyWidths, false, false>(source.even_keys, places.first_row, places.rows);
    } else {
      keys_.load<KeyWidths, Plain, Spacing == 1>(source.even_keys, position, in_line);
    }
    if constexpr (has_values) {
      items_.load<Reading::widths, Plain, Spacing == 1>(source.even_items, position, in_line);
      if (!Plain && source.even_mask.data != nullptr)
        mask_.load<1, false, Spacing == 1>(source.even_mask, position, in_line);
    }
  }

  __device__ __forceinline__ cells_and_values<value, quad> finish(const item_source& source,
                                                                  const Reading& reading,
                                                                  std::int64_t position) const {
    cells_and_values<value, quad> found;
    unsigned (&cells)[quad] = found.cells;
    const unsigned limit = find_groups(source, cells);
    unsigned left_out = 0;
    if (larger(larger(cells[0], cells[1]), larger(cells[2], cells[3])) >= limit) {
#pragma unroll
      for (int i = 0; i < quad; ++i) left_out |= cells[i] >= limit ? 1U << i : 0;
      if (!Edges || !source.map.edges)
        note_bad_index(source, position + (Spacing * (__ffs(static_cast<int>(left_out)) - 1)));
    }
    if (!Plain && source.has_rows) {
      const row_places places(source, position);
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        cells[i] = (cells[i] * static_cast<unsigned>(source.map.group_step)) +
                   ((static_cast<unsigned>(places.first_row) + places.rows[i]) * source.row_step) +
                   (places.columns[i] * source.column_step);
      }
    }
    if constexpr (has_values) left_out |= find_values(source, reading, position, found.values);
    if constexpr (Reading::counts) {
#pragma unroll
      for (unsigned& cell : cells) cell >>= source.dropped_bits;
    }
    if (left_out != 0) {
#pragma unroll
      for (int i = 0; i < quad; ++i) cells[i] = (left_out & (1U << i)) != 0 ? no_cell : cells[i];
    }
    return found;
  }

 private:
  struct row_places {
    std::int64_t first_row;
    /// From the first row.
    int rows[quad];
    unsigned columns[quad];

    __device__ __forceinline__ row_places(const item_source& source, std::int64_t position)
        : first_row(source.row_length.quotient(position)) {
      const auto length = static_cast<unsigned>(source.row_length.value);
      const int row_step = Spacing == 1 ? 0 : source.stripe_rows;
      const unsigned column_step = Spacing - (row_step * length);
      rows[0] = 0;
      columns[0] = static_cast<unsigned>(position) - (static_cast<unsigned>(first_row) * length);
#pragma unroll
      for (int i = 1; i < quad; ++i) {
        const bool wraps = columns[i - 1] + column_step >= length;
        rows[i] = rows[i - 1] + row_step + (wraps ? 1 : 0);
        columns[i] = columns[i - 1] + column_step - (wraps ? length : 0);
      }
    }
  };

  /// Returns the limit of the good groups.
  __device__ __forceinline__ unsigned find_groups(const item_source& source,
                                                  unsigned (&groups)[quad]) const {
    const cell_map& map = source.map;
    if (!Edges || !map.edges) {
      with_width<KeyWidths>(source.even_keys.item_bytes, [&]<class Bits>(Bits) {
#pragma unroll
        for (int i = 0; i < quad; ++i)
          groups[i] = static_cast<unsigned>(smaller<std::uint64_t>(keys_.at<Bits>(i), no_cell));
      });
      return source.key_limit;
    }
    std::uint64_t bits[quad];
    double numbers[quad];
    with_width<KeyWidths>(source.even_keys.item_bytes, [&]<class Bits>(Bits) {
      const auto widen_all = [&](dtype type) {
#pragma unroll
        for (int i = 0; i < quad; ++i) numbers[i] = widened_to_f64(keys_.at<Bits>(i), type);
      };
      constexpr dtype usual = sizeof(Bits) == 8 ? dtype::f64 : dtype::f32;
      sizeof(Bits) >= 4 && map.keys.type == usual ? widen_all(usual) : widen_all(map.keys.type);
    });
#pragma unroll
    for (int i = 0; i < quad; ++i) bits[i] = keys_.at<std::uint64_t>(i);
    block_bin_guess().find_bins(source, bits, numbers, groups);
    return static_cast<unsigned>(map.groups);
  }

  /// Returns a bit for each item that a filter leaves out.
  __device__ __forceinline__ unsigned find_values(const item_source& source, const Reading& reading,
                                                  std::int64_t position,
                                                  value (&values)[quad]) const {
    unsigned left_out = 0;
    with_width<Reading::widths>(source.even_items.item_bytes, [&]<class Bits>(Bits) {
#pragma unroll
      for (int i = 0; i < quad; ++i)
        values[i] = reading.of(source, items_.at<Bits>(i), position + (Spacing * i));
      if (sizeof(Bits) == 1 || !source.skip_nan) return;
      const auto infinity = static_cast<Bits>(source.infinity);
#pragma unroll
      for (int i = 0; i < quad; ++i) {
        const auto size =
            static_cast<Bits>(items_.at<Bits>(i) & (static_cast<Bits>(~Bits{0}) >> 1));
        left_out |= size > infinity ? 1U << i : 0;
      }
    });
    if (!Plain && source.even_mask.data != nullptr) {
#pragma unroll
      for (int i = 0; i < quad; ++i) left_out |= mask_.at<std::uint8_t>(i) == 0 ? 1U << i : 0;
    }
    return left_out;
  }

  raw_quad keys_;
  raw_quad items_;
  raw_quad mask_;
};

}  // namespace warpwright::detail::reduce::indexed::gpu
