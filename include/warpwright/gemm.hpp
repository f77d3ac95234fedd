#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// How the products of a matrix multiply are formed and summed.
enum class precision : std::uint8_t {
  full,   ///< Every bit of the inputs counts, by the quickest way that the device has.
  ieee,   ///< One fused multiply-add chain in order of k: the same bits on CPU and GPU.
  f16x3,  ///< For f32: about 22 bits, relative to the largest item of a row of A or column of B.
  tf32,   ///< For f32: inputs are rounded to 11 bits.
};

inline constexpr std::array all_precisions{precision::full, precision::ieee, precision::f16x3,
                                           precision::tf32};

WARPWRIGHT_API std::string_view name(precision mode);

/// The tile of C that one GPU block computes, and the shape of the thread block cluster whose
/// blocks share their loads on Hopper.
struct gemm_tile {
  static constexpr int max_side = 1024;

  int rows = 0;
  int columns = 0;
  int cluster_rows = 1;
  int cluster_columns = 1;
};

struct gemm_options {
  /// Both are rounded to f32 first, unless the matrices are f64.
  double alpha = 1;
  double beta = 0;
  warpwright::precision precision = precision::full;
  /// On Hopper, run the code that serves every other GPU.
  bool portable = false;
  /// If `rows` is above 0, a GPU uses the nearest tile that it has. The tile never changes a
  /// result.
  gemm_tile tile = {};
  /// A GPU problem that would need more scratch than this runs in panels, with the same bits.
  std::size_t scratch_limit = std::size_t{2} << 30;
  /// N items that are added to every row of C before it is rounded. They have the inputs' dtype or,
  /// for 16-bit inputs, f32.
  std::optional<array_view> bias = std::nullopt;
};

/// `c = alpha * a * b + beta * c + bias`, for `a` of M x K, `b` of K x N and `c` of M x N, with any
/// strides. Any axes in front are batch axes; an input is broadcast along those that it lacks or
/// has only one item on. `a` and `b` have the same float dtype. `c` has that dtype too or, for
/// 16-bit inputs, f32.
WARPWRIGHT_API void gemm(const context& ctx, const array_view& a, const array_view& b,
                         const output_view& c, const gemm_options& options = {});

/// One product for each of G groups, as in a mixture-of-experts layer. `offsets` holds G + 1 rising
/// i32 or i64 in the context's memory, and group g is `offsets[g]` up to `offsets[g + 1]`.
///
/// If `b` is G x K x N, the offsets cut the rows of `a` (M x K) and of `c` (M x N), and a group's
/// rows are multiplied by `b[g]`. Rows outside every group are left alone.
///
/// If `c` is G x M x N, the offsets cut the columns of `a` (M x K) and the rows of `b` (K x N), and
/// `c[g]` is the product of a group's share of each. This is the gradient of the first form's `b`.
///
/// A bias may be G x N, with a row for each group.
WARPWRIGHT_API void grouped_gemm(const context& ctx, const array_view& a, const array_view& b,
                                 const array_view& offsets, const output_view& c,
                                 const gemm_options& options = {});

}  // namespace warpwright
