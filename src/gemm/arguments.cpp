#include <algorithm>
#include <span>
#include <utility>

#include <warpwright/detail/core/checks.hpp>

#include "core/text.hpp"
#include "gemm/product.hpp"

namespace warpwright::detail::gemm {
namespace {

template <class... Parts>
[[noreturn]] void refuse(const Parts&... cause) {
  throw argument_error("gemm", text(cause...));
}

struct axis_of {
  std::int64_t extent;
  std::int64_t stride;
};

/// Counts from the last axis, which is 0. An axis that is missing or has one item has stride 0.
axis_of axis_from_end(const layout& shape, int place) {
  const int axis = shape.rank() - 1 - place;
  if (axis < 0) return {1, 0};
  return {shape.extent(axis), shape.extent(axis) > 1 ? shape.stride(axis) : 0};
}

/// The last two axes of an array.
struct matrices {
  axis_of rows;
  axis_of columns;

  matrices(std::string_view argument, const layout& shape)
      : rows(axis_from_end(shape, 1)), columns(axis_from_end(shape, 0)) {
    if (shape.rank() < 2)
      refuse(argument, " must have 2 axes, or more for a batch; it has ", shape.rank());
  }

  std::string size_text() const { return text(rows.extent, " x ", columns.extent); }
};

void check_batch(std::string_view argument, const layout& input, const layout& c) {
  for (int place = 2; place < input.rank(); ++place) {
    const std::int64_t given = axis_from_end(input, place).extent;
    const std::int64_t wanted = axis_from_end(c, place).extent;
    if (given != 1 && given != wanted)
      refuse(argument, " has a batch of ", given, ", and c of ", wanted);
  }
}

void check_types(dtype a, dtype b, dtype c, precision mode) {
  if (!is_float(a)) refuse("a is ", name(a), "; it must be f16, bf16, f32 or f64");
  if (b != a) refuse("a is ", name(a), " and b is ", name(b), "; they must have one dtype");
  const bool halves = size_of(a) == 2;
  if (c != a && (!halves || c != dtype::f32)) {
    refuse("c is ", name(c), "; for ", name(a), " inputs it must be ", name(a),
           halves ? " or f32" : "");
  }
  const std::string_view mode_name = name(mode);  // Throws for a value that names none.
  if ((mode == precision::f16x3 || mode == precision::tf32) && a != dtype::f32)
    refuse("precision ", mode_name, " is for f32, and a is ", name(a));
}

/// Rounds to the nearest f32, whatever the caller's rounding mode.
double nearest_f32(double value) {
  constexpr float_format single{8, 23};
  constexpr float_format wide{11, 52};
  return bit_cast<double>(
      wide.convert(single.convert(bit_cast<std::uint64_t>(value), wide), single));
}

/// No two items of C may share an address, so each axis's stride must exceed the span of the axes
/// with smaller strides.
void check_distinct(const layout& c) {
  for (int axis = 0; axis < c.rank(); ++axis) {
    std::int64_t reach = 0;
    for (int other = 0; other < c.rank(); ++other) {
      if (other != axis && std::abs(c.stride(other)) <= std::abs(c.stride(axis)))
        reach += std::abs(c.stride(other)) * (c.extent(other) - 1);
    }
    if (c.extent(axis) > 1 && std::abs(c.stride(axis)) <= reach)
      refuse("c's strides let its items share an address");
  }
}

/// The byte addresses of an array, modulo `period`. They lie within `length` bytes from `begin`.
struct folded_bytes {
  std::uint64_t begin;
  std::uint64_t length;

  folded_bytes(const operand& array, std::int64_t period)
      : begin(reinterpret_cast<std::uintptr_t>(array.data)), length(array.item_bytes) {
    for (int axis = 0; axis < array.layout.rank(); ++axis) {
      const std::int64_t step =
          array.layout.stride(axis) * static_cast<std::int64_t>(array.item_bytes);
      if (array.layout.extent(axis) == 1 || step % period == 0) continue;
      const std::int64_t reach = step * (array.layout.extent(axis) - 1);
      begin += std::min<std::int64_t>(reach, 0);
      length += std::abs(reach);
    }
    begin %= period;
  }
};

/// Blocks that lie side by side in one larger matrix interleave, and still share no byte.
bool side_by_side(const operand& input, const operand& c) {
  for (const operand& array : {input, c}) {
    for (int axis = 0; axis < array.layout.rank(); ++axis) {
      if (array.layout.extent(axis) < 2 || array.layout.stride(axis) == 0) continue;
      const std::uint64_t period = std::abs(array.layout.stride(axis)) * array.item_bytes;
      const folded_bytes first(input, period);
      const folded_bytes second(c, period);
      const std::uint64_t gap = (second.begin + period - first.begin) % period;
      if (first.length <= gap && gap + second.length <= period) return true;
    }
  }
  return false;
}

void check_memory(const context& ctx, std::string_view argument, const operand& input,
                  const operand& c) {
  check_operand(ctx, "gemm", argument, input);
  if (spans_meet(input, c) && !side_by_side(input, c)) check_apart("gemm", input, c, argument);
}

batch_axis take_longest_axis(product_stack& stack) {
  const std::span axes(stack.outer.data(), stack.outer_rank--);
  return std::exchange(*std::ranges::max_element(axes, {}, &batch_axis::extent), axes.back());
}

/// Gives `one` matrix its batch axes. Each becomes more rows or joins the axis after it, where the
/// strides allow. The longest that is left is the product's own.
product_stack stacked(const product& one, const layout& a, const layout& b, const layout& c) {
  product_stack stack{one};
  auto* const axes = stack.outer.data();
  int rank = 0;
  for (int place = 2; place < c.rank(); ++place) {
    const auto [extent, stride] = axis_from_end(c, place);
    const batch_axis axis{extent, one.k == 0 ? 0 : axis_from_end(a, place).stride,
                          one.k == 0 ? 0 : axis_from_end(b, place).stride, stride};
    if (extent == 1 || stack.first.fold_into_rows(axis)) continue;
    const auto continues = [&](const batch_axis& inner) {
      return axis.a == inner.extent * inner.a && axis.b == inner.extent * inner.b &&
             axis.c == inner.extent * inner.c;
    };
    if (rank > 0 && continues(axes[rank - 1])) {
      axes[rank - 1].extent *= extent;
    } else {
      axes[rank++] = axis;
    }
  }
  if (rank == 0) return stack;
  stack.outer_rank = rank;
  product& whole = stack.first;
  whole.set_batch(take_longest_axis(stack));
  if (whole.a.batch_stride == 0) {
    // A batch that shares one A may be one wide product.
    stack.transpose();
    if (whole.fold_into_rows(whole.batch()))
      whole.set_batch(stack.outer_rank > 0 ? take_longest_axis(stack) : batch_axis{1, 0, 0, 0});
  }
  return stack;
}

bias_vector checked_bias(const context& ctx, const array_view& bias, const product& whole,
                         std::optional<std::int64_t> groups, const operand& c) {
  const dtype input = whole.a.type;
  const bool halves = size_of(input) == 2;
  if (bias.type != input && (!halves || bias.type != dtype::f32)) {
    refuse("bias is ", name(bias.type), "; for ", name(input), " inputs it must be ", name(input),
           halves ? " or f32" : "");
  }
  const axis_of columns = axis_from_end(bias.layout, 0);
  const axis_of rows = axis_from_end(bias.layout, 1);
  const int rank = bias.layout.rank();
  if (columns.extent != whole.n || (rank != 1 && (rank != 2 || rows.extent != groups))) {
    refuse("bias must have one axis of ", whole.n, " items, one for each column of c",
           groups ? text(", or be ", *groups, " x ", whole.n) : "");
  }
  if (c.layout.size() > 0) check_memory(ctx, "bias", operand_of(bias), c);
  return {bias.data, bias.type, 0, columns.stride, rows.stride};
}

/// Checks all but the batch axes, and gives the product of the first matrices.
product checked_matrices(const context& ctx, const array_view& a, const array_view& b,
                         const output_view& c, const gemm_options& options,
                         std::optional<std::int64_t> groups) {
  check_types(a.type, b.type, c.type, options.precision);
  const gemm_tile& tile = options.tile;
  for (const int side : {tile.rows, tile.columns, tile.cluster_rows, tile.cluster_columns}) {
    if (side < 0 || side > gemm_tile::max_side)
      refuse("tile has a side of ", side, "; it must be 0 to ", gemm_tile::max_side);
  }
  const matrices left("a", a.layout);
  const matrices right("b", b.layout);
  const matrices result("c", c.layout);
  if (left.columns.extent != right.rows.extent) {
    refuse("a is ", left.size_text(), " and b is ", right.size_text(),
           "; a must have as many columns as b has rows");
  }
  if (result.rows.extent != left.rows.extent || result.columns.extent != right.columns.extent) {
    refuse("c is ", result.size_text(), "; it must be ", left.rows.extent, " x ",
           right.columns.extent);
  }

  const auto rounded = [&](double scalar) {
    return a.type == dtype::f64 ? scalar : nearest_f32(scalar);
  };
  product whole{1,
                result.rows.extent,
                result.columns.extent,
                left.columns.extent,
                {a.data, a.type, left.rows.stride, left.columns.stride, 0},
                {b.data, b.type, right.columns.stride, right.rows.stride, 0},
                {c.data, c.type, result.rows.stride, result.columns.stride, 0, 0,
                 rounded(options.alpha), rounded(options.beta)}};

  const operand output = operand_of(array_view(c));
  check_operand(ctx, "gemm", "c", output);
  if (options.bias) whole.c.bias = checked_bias(ctx, *options.bias, whole, groups, output);
  if (c.layout.size() == 0) return whole;
  check_distinct(c.layout);
  if (whole.k == 0 || whole.c.alpha == 0) {
    // As in BLAS, A and B may then be anything. Adding -0 changes no number, not even a zero.
    whole.k = 0;
    whole.a = whole.b = {nullptr, a.type, 0, 0, 0};
    whole.c.alpha = whole.c.beta == 0 ? 0.0 : -0.0;
  } else {
    check_memory(ctx, "a", operand_of(a), output);
    check_memory(ctx, "b", operand_of(b), output);
  }
  return whole;
}

}  // namespace

product_stack with_two_batch_axes(product_stack stack) {
  if (stack.outer_rank == 0) return stack;
  const batch_axis axis = take_longest_axis(stack);
  product& whole = stack.first;
  whole.outers = axis.extent;
  whole.a.outer_stride = axis.a;
  whole.b.outer_stride = axis.b;
  whole.c.outer_stride = axis.c;
  return stack;
}

product_stack checked_products(const context& ctx, const array_view& a, const array_view& b,
                               const output_view& c, const gemm_options& options) {
  check_batch("a", a.layout, c.layout);
  check_batch("b", b.layout, c.layout);
  const product whole = checked_matrices(ctx, a, b, c, options, std::nullopt);
  return c.layout.size() == 0 ? product_stack{whole} : stacked(whole, a.layout, b.layout, c.layout);
}

grouped_product checked_groups(const context& ctx, const array_view& a, const array_view& b,
                               const array_view& offsets, const output_view& c,
                               const gemm_options& options) {
  const bool cuts_rows = b.layout.rank() == 3;
  if (a.layout.rank() != 2 || (cuts_rows ? c.layout : b.layout).rank() != 2 ||
      (!cuts_rows && c.layout.rank() != 3)) {
    refuse(
        "with offsets, a must have 2 axes, and either b or c a third axis for the groups; they "
        "have ",
        a.layout.rank(), ", ", b.layout.rank(), " and ", c.layout.rank());
  }
  const auto [groups, stride] = axis_from_end(cuts_rows ? b.layout : c.layout, 2);
  product whole = checked_matrices(ctx, a, b, c, options, groups);
  whole.set_batch({groups, 0, cuts_rows && whole.k > 0 ? stride : 0, cuts_rows ? 0 : stride});

  const offset_table table = checked_offsets(ctx, "gemm", offsets, operand_of(cuts_rows ? a : b),
                                             operand_of(array_view(c)));
  if (table.segments != groups) {
    refuse(cuts_rows ? "b" : "c", " has ", groups, " groups, so offsets must have ", groups + 1,
           " items; it has ", table.segments + 1);
  }
  return {whole, {cuts_rows ? group_axis::rows : group_axis::k, table}};
}

}  // namespace warpwright::detail::gemm
