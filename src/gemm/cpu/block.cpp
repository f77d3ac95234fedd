// The vector code of matrix multiply. A slab of k is packed, and then a few rows of A stay in L1
// while a band of B streams past them from L2 (Goto and van de Geijn, "Anatomy of high-performance
// matrix multiplication", 2008).

#include "gemm/cpu/block.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include <warpwright/detail/core/scratch.hpp>

#include "gemm/epilogue.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gemm/cpu/block.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::gemm::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using std::int64_t;

template <class Sum>
struct blocking {
  using tag = std::conditional_t<HWY_HAVE_SCALABLE, hn::CappedTag<Sum, 16 / sizeof(Sum)>,
                                 hn::ScalableTag<Sum>>;
  static constexpr int lanes = hn::MaxLanes(tag{});
  /// The tile's sums take three quarters of the vector registers.
  static constexpr int rows = 6;
  static constexpr int vectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;
  static constexpr int columns = vectors * lanes;
  /// Deep enough to hide a tile's start and end. With `summation::slabs` it decides the results'
  /// bits.
  static constexpr int depth = 256;
  /// A spare cache line keeps packed rows of A in different sets of L1.
  static constexpr int row_pitch = depth + (64 / sizeof(Sum));
  /// Columns of B that fill under half of a 512 KiB L2.
  static constexpr int band = 768 / sizeof(Sum);
};

/// Highway's `MulAdd` rounds twice where the instruction set has no fused form.
template <class Tag, class Vector>
HWY_INLINE Vector fused(Tag tag, Vector a, Vector b, Vector sum) {
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulAdd(a, b, sum);
  } else {
    hn::TFromD<Tag> items[3][hn::MaxLanes(Tag{})];
    hn::StoreU(a, tag, items[0]);
    hn::StoreU(b, tag, items[1]);
    hn::StoreU(sum, tag, items[2]);
    for (std::size_t i = 0; i < hn::Lanes(tag); ++i)
      items[2][i] = std::fma(items[0][i], items[1][i], items[2][i]);
    return hn::LoadU(tag, items[2]);
  }
}

template <class Item>
HWY_INLINE void prefetch(const Item* items, int count) {
  for (int i = 0; i < count; i += 64 / sizeof(Item)) hwy::Prefetch(items + i);
}

/// Carries a tile's sums through `depth` of k. `before` has the sums of the earlier slabs, or is
/// null in the first.
template <class Sum, int Rows>
HWY_NOINLINE void multiply_tile(const Sum* a, const Sum* b, int64_t depth, const Sum* before,
                                summation how, Sum* after) {
  using shape = blocking<Sum>;
  constexpr typename shape::tag tag;
  constexpr int count = Rows * shape::vectors;
  constexpr int steps_ahead = 8;  // Of k, to cover L2's latency.
  const bool carries_on = before != nullptr && how == summation::chain;
  hn::Vec<typename shape::tag> sums[count];
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i)
    sums[i] = carries_on ? hn::Load(tag, before + (i * shape::lanes)) : hn::Zero(tag);

#pragma GCC unroll 4
  for (const Sum* end = a + depth; a != end; ++a, b += shape::columns) {
    prefetch(b + (steps_ahead * shape::columns), shape::columns);
#pragma GCC unroll 24
    for (int i = 0; i < count; ++i) {
      sums[i] = fused(tag, hn::Set(tag, a[i / shape::vectors * shape::row_pitch]),
                      hn::Load(tag, b + (i % shape::vectors * shape::lanes)), sums[i]);
    }
  }
  if (before != nullptr && !carries_on) {
#pragma GCC unroll 24
    for (int i = 0; i < count; ++i)
      sums[i] = hn::Add(hn::Load(tag, before + (i * shape::lanes)), sums[i]);
  }
#pragma GCC unroll 24
  for (int i = 0; i < count; ++i) hn::Store(sums[i], tag, after + (i * shape::lanes));
}

/// Packs rows of A, each contiguous along k and `row_pitch` items after the previous row.
template <class Item, class Sum>
void pack_rows(const Item* a, const gemm_operand& strides, int64_t rows, int64_t depth,
               Sum* HWY_RESTRICT packed) {
  constexpr int pitch = blocking<Sum>::row_pitch;
  if (strides.k_stride == 1) {
    for (int64_t row = 0; row < rows; ++row) {
      const Item* from = a + (row * strides.line_stride);
      for (int64_t k = 0; k < depth; ++k) packed[(row * pitch) + k] = static_cast<Sum>(from[k]);
    }
    return;
  }
  constexpr int64_t streams = 8;  // L1's associativity, in case all streams map to one set.
  for (int64_t first = 0; first < depth; first += streams) {
    const int64_t last = std::min(first + streams, depth);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t k = first; k < last; ++k) {
        packed[(row * pitch) + k] =
            static_cast<Sum>(a[(row * strides.line_stride) + (k * strides.k_stride)]);
      }
    }
  }
}

/// Columns of B, in strips as wide as a tile. Zeros fill the last one.
template <class Item, class Sum>
void pack_columns(const Item* b, const gemm_operand& strides, int64_t columns, int64_t depth,
                  Sum* HWY_RESTRICT packed) {
  constexpr int width = blocking<Sum>::columns;
  const int64_t whole = strides.line_stride == 1 ? columns / width * width : 0;
  for (int64_t k = 0; k < depth; ++k) {
    for (int64_t first = 0; first < whole; first += width) {
      const Item* from = b + (k * strides.k_stride) + first;
      constexpr int rows_ahead = 4;  // Rows lie too far apart for the hardware prefetcher.
      if (k + rows_ahead < depth) hwy::Prefetch(from + (rows_ahead * strides.k_stride));
      Sum* to = packed + (first * depth) + (k * width);
      for (int i = 0; i < width; ++i) to[i] = static_cast<Sum>(from[i]);
    }
  }
  if (columns % width != 0)
    std::fill_n(packed + (columns / width * width * depth), width * depth, 0);
  for (int64_t column = whole; column < columns; ++column) {
    const Item* from = b + (column * strides.line_stride);
    Sum* to = packed + (column / width * width * depth) + (column % width);
    for (int64_t k = 0; k < depth; ++k)
      to[k * width] = static_cast<Sum>(from[k * strides.k_stride]);
  }
}

/// Runs the epilogue on `rows` x `columns` sums, which lie in tiles.
template <class Output, class Sum>
void finish(const Sum* HWY_RESTRICT tiles, int rows, int64_t columns, const destination& c) {
  using shape = blocking<Sum>;
  const epilogue<Sum> last_step(c);
  for (int row = 0; row < rows; ++row) {
    for (int64_t first = 0; first < columns; first += shape::columns) {
      const Sum* sums = tiles + (first * shape::rows) + (row * shape::columns);
      Output* items =
          static_cast<Output*>(c.data) + (row * c.row_stride) + (first * c.column_stride);
      if (c.column_stride == 1 && first + shape::columns <= columns) {
        last_step.write(sums, items, std::integral_constant<int, shape::columns>{},
                        std::integral_constant<int, 1>{});
      } else {
        last_step.write(sums, items, std::min<int64_t>(shape::columns, columns - first),
                        c.column_stride);
      }
    }
  }
}

/// Where a block's buffers lie in its scratch.
template <class Sum>
struct buffers {
  std::size_t bytes = 0;
  std::size_t rows;
  std::size_t band;
  std::size_t sums;

  buffers(int64_t m, int64_t n, int64_t k) {
    using shape = blocking<Sum>;
    const auto columns = round_up<int64_t>(n, shape::columns);
    const int64_t band_columns = std::min<int64_t>(columns, shape::band);
    rows = reserve(bytes, m * shape::row_pitch * sizeof(Sum));
    band = reserve(bytes, band_columns * std::min<int64_t>(k, shape::depth) * sizeof(Sum));
    sums = reserve(
        bytes, k > shape::depth ? round_up<int64_t>(m, shape::rows) * columns * sizeof(Sum) : 0);
  }
};

template <class Item, class Sum>
void multiply_block(const product& block, summation how, std::byte* scratch) {
  using shape = blocking<Sum>;
  constexpr int tile_items = shape::rows * shape::columns;
  constexpr std::array tile_for_rows{multiply_tile<Sum, 1>, multiply_tile<Sum, 2>,
                                     multiply_tile<Sum, 3>, multiply_tile<Sum, 4>,
                                     multiply_tile<Sum, 5>, multiply_tile<Sum, 6>};
  const auto finish_strip = block.c.type == dtype_of<Sum> ? finish<Sum, Sum> : finish<Item, Sum>;
  const buffers<Sum> places(block.m, block.n, block.k);
  auto* packed_a = reinterpret_cast<Sum*>(scratch + places.rows);
  auto* packed_b = reinterpret_cast<Sum*>(scratch + places.band);
  HWY_ALIGN_MAX Sum finished[shape::rows * shape::band];

  for (int64_t k = 0; k < std::max<int64_t>(block.k, 1); k += shape::depth) {
    const int64_t depth = std::min<int64_t>(shape::depth, block.k - k);
    const bool last = k + depth == block.k;
    pack_rows(static_cast<const Item*>(block.a.from(0, 0, k).data), block.a, block.m, depth,
              packed_a);
    auto* sums = reinterpret_cast<Sum*>(scratch + places.sums);
    for (int64_t column = 0; column < block.n; column += shape::band) {
      const int64_t columns = std::min<int64_t>(shape::band, block.n - column);
      pack_columns(static_cast<const Item*>(block.b.from(0, column, k).data), block.b, columns,
                   depth, packed_b);
      for (int64_t row = 0; row < block.m; row += shape::rows) {
        const auto rows = static_cast<int>(std::min<int64_t>(shape::rows, block.m - row));
        const Sum* a = packed_a + (row * shape::row_pitch);
        for (int64_t first = 0; first < columns; first += shape::columns) {
          // What the next tile and the next rows will start from.
          if (k > 0) prefetch(sums + tile_items, tile_items);
          constexpr int share = shape::rows * shape::row_pitch / shape::band * shape::columns;
          prefetch(a + (shape::rows * shape::row_pitch) + (first / shape::columns * share), share);
          tile_for_rows[rows - 1](a, packed_b + (first * depth), depth, k > 0 ? sums : nullptr, how,
                                  last ? finished + (first * shape::rows) : sums);
          if (block.k > shape::depth) sums += tile_items;
        }
        if (last) finish_strip(finished, rows, columns, block.c.from(0, row, column));
      }
    }
  }
}

template <class Item>
void finish_row(const float* sums, int64_t columns, const destination& c) {
  const epilogue<float> last_step(c);
  if (c.type == dtype::f32)
    return last_step.write(sums, static_cast<float*>(c.data), columns, c.column_stride);
  last_step.write(sums, static_cast<Item*>(c.data), columns, c.column_stride);
}

template <class Item, class Sum>
block_multiplier multiplier() {
  return {blocking<Sum>::rows, blocking<Sum>::columns,
          [](int64_t m, int64_t n, int64_t k) { return buffers<Sum>(m, n, k).bytes; },
          multiply_block<Item, Sum>,
          finish_row<std::conditional_t<sizeof(Item) == 2, Item, float>>};
}

}  // namespace

block_multiplier multiplier_for(dtype input) {
  if (input == dtype::f16) return multiplier<float16, float>();
  if (input == dtype::bf16) return multiplier<bfloat16, float>();
  return input == dtype::f32 ? multiplier<float, float>() : multiplier<double, double>();
}

}  // namespace warpwright::detail::gemm::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::gemm::cpu {

HWY_EXPORT(multiplier_for);

block_multiplier choose_block_multiplier(dtype input) {
  return HWY_DYNAMIC_DISPATCH(multiplier_for)(input);
}

}  // namespace warpwright::detail::gemm::cpu
#endif
