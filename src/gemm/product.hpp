#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <type_traits>
#include <utility>

#include <warpwright/detail/core/offsets.hpp>
#include <warpwright/gemm.hpp>

namespace warpwright::detail::gemm {

/// The address that is `items` on from `data`.
template <class Void>
Void* item_after(Void* data, dtype type, std::int64_t items) {
  using byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
  return static_cast<byte*>(data) + (items * static_cast<std::int64_t>(size_of(type)));
}

/// A or B, seen as lines that run along k: the rows of A, or the columns of B. Strides count items.
struct gemm_operand {
  const void* data;
  dtype type;
  std::int64_t line_stride;
  std::int64_t k_stride;
  /// 0 if one matrix serves the whole batch.
  std::int64_t batch_stride;
  /// Likewise; see `product::outers`.
  std::int64_t outer_stride = 0;

  gemm_operand from(std::int64_t batch, std::int64_t line, std::int64_t k = 0) const {
    gemm_operand rest = *this;
    rest.data =
        item_after(data, type, (batch * batch_stride) + (line * line_stride) + (k * k_stride));
    return rest;
  }
};

/// A vector that is added to each row of C, or to each column if the product is mirrored.
struct bias_vector {
  /// Null if there is none.
  const void* data = nullptr;
  dtype type = dtype::f32;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;
  std::int64_t batch_stride = 0;
};

/// C, and the other inputs of its epilogue.
struct destination {
  void* data;
  dtype type;
  std::int64_t row_stride;
  std::int64_t column_stride;
  std::int64_t batch_stride;
  std::int64_t outer_stride = 0;
  double alpha = 1;
  double beta = 0;
  bias_vector bias = {};

  destination from(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    destination rest = *this;
    rest.data = item_after(data, type,
                           (batch * batch_stride) + (row * row_stride) + (column * column_stride));
    if (bias.data != nullptr) {
      rest.bias.data = item_after(
          bias.data, bias.type,
          (batch * bias.batch_stride) + (row * bias.row_stride) + (column * bias.column_stride));
    }
    return rest;
  }

  void transpose() {
    std::swap(row_stride, column_stride);
    std::swap(bias.row_stride, bias.column_stride);
  }
};

/// A box of C's items.
struct product_part {
  std::int64_t batch = 0;
  std::int64_t row = 0;
  std::int64_t column = 0;
  std::int64_t batches;
  std::int64_t m;
  std::int64_t n;
};

/// A batch axis, with its strides in A, B and C.
struct batch_axis {
  std::int64_t extent;
  std::int64_t a;
  std::int64_t b;
  std::int64_t c;
};

/// A matrix multiply whose arguments have been checked.
struct product {
  std::int64_t batches;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  gemm_operand a;
  gemm_operand b;
  destination c;
  /// True if the product is computed as its transpose, so that `a` is the caller's B.
  bool mirrored = false;
  /// The extent of a second batch axis, which only a GPU uses.
  std::int64_t outers = 1;

  /// The same items of C, computed as its transpose.
  product transposed() const {
    product turned = *this;
    std::swap(turned.m, turned.n);
    std::swap(turned.a, turned.b);
    turned.c.transpose();
    turned.mirrored = !mirrored;
    return turned;
  }

  /// The same items of C, computed as its transpose if that puts a row's items closer together.
  product along_rows() const {
    const auto gap = [](std::int64_t extent, std::int64_t stride) {
      return extent == 1 ? layout::max_size : std::abs(stride);
    };
    // A lone column that is not contiguous has no neighbours either way.
    if (gap(n, c.column_stride) <= gap(m, c.row_stride) || (n == 1 && c.row_stride != 1))
      return *this;
    return transposed();
  }

  batch_axis batch() const { return {batches, a.batch_stride, b.batch_stride, c.batch_stride}; }

  void set_batch(const batch_axis& axis) {
    batches = axis.extent;
    a.batch_stride = axis.a;
    b.batch_stride = axis.b;
    c.batch_stride = axis.c;
  }

  /// Makes `axis` more rows, if its matrices share one B and those of A and of C are stacked in
  /// memory. Returns whether it did.
  bool fold_into_rows(const batch_axis& axis) {
    if (axis.b != 0 || c.bias.row_stride != 0) return false;
    if (m == 1) {
      a.line_stride = axis.a;
      c.row_stride = axis.c;
    } else if (axis.a != m * a.line_stride || axis.c != m * c.row_stride) {
      return false;
    }
    m *= axis.extent;
    return true;
  }

  /// The product of up to `depth` items of k, from `first` on.
  product along_k(std::int64_t first, std::int64_t depth) const {
    product rest = *this;
    rest.k = std::min(depth, k - first);
    rest.a = a.from(0, 0, first);
    rest.b = b.from(0, 0, first);
    return rest;
  }

  /// The part of `box` that lies inside C.
  product part(const product_part& box) const {
    return {std::min(box.batches, batches - box.batch),
            std::min(box.m, m - box.row),
            std::min(box.n, n - box.column),
            k,
            a.from(box.batch, box.row),
            b.from(box.batch, box.column),
            c.from(box.batch, box.row, box.column),
            mirrored,
            outers};
  }
};

/// A product, repeated along the batch axes that could not be joined with its own.
struct product_stack {
  product first;
  int outer_rank = 0;
  std::array<batch_axis, layout::max_rank - 2> outer = {};

  std::int64_t count() const {
    std::int64_t products = 1;
    for (int axis = 0; axis < outer_rank; ++axis) products *= outer[axis].extent;
    return products;
  }

  void transpose() {
    first = first.transposed();
    for (batch_axis& axis : outer) std::swap(axis.a, axis.b);
  }

  product operator[](std::int64_t index) const {
    product chosen = first;
    for (int axis = 0; axis < outer_rank; ++axis) {
      chosen.set_batch(outer[axis]);
      chosen = chosen.part({index % outer[axis].extent, 0, 0, 1, first.m, first.n});
      index /= outer[axis].extent;
    }
    chosen.set_batch(first.batch());
    return chosen;
  }
};

/// Makes the longest of the outer axes the product's own second batch axis.
product_stack with_two_batch_axes(product_stack stack);

/// The axis that offsets cut: the rows of A and C, or k.
enum class group_axis : std::uint8_t { none, rows, k };

/// How a product's batch is made of groups. An array that the offsets cut has a batch stride of 0.
struct grouping {
  group_axis cuts = group_axis::none;
  offset_table offsets = {};
};

struct grouped_product {
  product whole;
  grouping groups;
};

/// Throws `argument_error`, naming the argument. Where there is nothing to multiply, the result has
/// `k == 0` and an `alpha` that leaves `beta * c` as it is.
product_stack checked_products(const context& ctx, const array_view& a, const array_view& b,
                               const output_view& c, const gemm_options& options);
/// Likewise. On a GPU, the offsets' values are left for the kernels to check.
grouped_product checked_groups(const context& ctx, const array_view& a, const array_view& b,
                               const array_view& offsets, const output_view& c,
                               const gemm_options& options);

namespace cpu {
void multiply(const context& ctx, const product_stack& given, precision mode);
void multiply(const context& ctx, const grouped_product& given, precision mode);
}  // namespace cpu
namespace gpu {
void multiply(const context& ctx, const product_stack& given, const gemm_options& options);
void multiply(const context& ctx, const grouped_product& given, const gemm_options& options);
}  // namespace gpu

}  // namespace warpwright::detail::gemm
