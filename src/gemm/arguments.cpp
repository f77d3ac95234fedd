#include <algorithm>
#include <array>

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

/// An array of two or three axes, as three. An axis of one item has stride 0.
struct matrices {
  axis_of batch{1, 0};
  axis_of rows{};
  axis_of columns{};

  matrices(std::string_view argument, const layout& shape) {
    const int rank = shape.rank();
    if (rank != 2 && rank != 3)
      refuse(argument, " must have 2 axes, or 3 for a batch; it has ", rank);
    const auto read = [&](int axis) {
      return axis_of{shape.extent(axis), shape.extent(axis) > 1 ? shape.stride(axis) : 0};
    };
    if (rank == 3) batch = read(0);
    rows = read(rank - 2);
    columns = read(rank - 1);
  }

  std::string size_text() const { return text(rows.extent, " x ", columns.extent); }
};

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
void check_distinct(const matrices& c) {
  std::array axes{c.batch, c.rows, c.columns};
  std::ranges::sort(axes, {}, [](const axis_of& each) { return std::abs(each.stride); });
  std::int64_t reach = 0;
  for (const axis_of& each : axes) {
    if (each.extent == 1) continue;
    if (std::abs(each.stride) <= reach) refuse("c's strides let its items share an address");
    reach += std::abs(each.stride) * (each.extent - 1);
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
  if (!side_by_side(input, c)) check_apart("gemm", input, c, argument);
}

/// A batch that shares one B, and whose matrices of A and of C are stacked in memory, becomes one
/// tall product.
void merge_batch(product& whole) {
  if (whole.batches == 1 || whole.b.batch_stride != 0) return;
  if (whole.m == 1) {
    whole.a.line_stride = whole.a.batch_stride;
    whole.c.row_stride = whole.c.batch_stride;
  } else if (whole.a.batch_stride != whole.m * whole.a.line_stride ||
             whole.c.batch_stride != whole.m * whole.c.row_stride) {
    return;
  }
  whole.m *= std::exchange(whole.batches, 1);
  whole.a.batch_stride = 0;
  whole.c.batch_stride = 0;
}

}  // namespace

product checked_product(const context& ctx, const array_view& a, const array_view& b,
                        const output_view& c, const gemm_options& options) {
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
  for (const auto& [argument, batch] : {std::pair{"a", left.batch}, {"b", right.batch}}) {
    if (batch.extent != 1 && batch.extent != result.batch.extent)
      refuse(argument, " has a batch of ", batch.extent, ", and c of ", result.batch.extent);
  }

  const auto rounded = [&](double scalar) {
    return a.type == dtype::f64 ? scalar : nearest_f32(scalar);
  };
  product whole{result.batch.extent,
                result.rows.extent,
                result.columns.extent,
                left.columns.extent,
                {a.data, a.type, left.rows.stride, left.columns.stride, left.batch.stride},
                {b.data, b.type, right.columns.stride, right.rows.stride, right.batch.stride},
                {c.data, c.type, result.rows.stride, result.columns.stride, result.batch.stride,
                 rounded(options.alpha), rounded(options.beta)}};

  const operand output = operand_of(array_view(c));
  check_operand(ctx, "gemm", "c", output);
  if (c.layout.size() == 0) return whole;
  check_distinct(result);
  if (whole.k == 0 || whole.c.alpha == 0) {
    // As in BLAS, A and B may then be anything. Adding -0 changes no number, not even a zero.
    whole.k = 0;
    whole.a = whole.b = {nullptr, a.type, 0, 0, 0};
    whole.c.alpha = whole.c.beta == 0 ? 0.0 : -0.0;
  } else {
    check_memory(ctx, "a", operand_of(a), output);
    check_memory(ctx, "b", operand_of(b), output);
  }
  merge_batch(whole);
  return whole;
}

}  // namespace warpwright::detail::gemm
