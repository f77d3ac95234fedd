#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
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
};

/// `c = alpha * a * b + beta * c`, for `a` of M x K, `b` of K x N and `c` of M x N, with any
/// strides. Any axes in front are batch axes; an input is broadcast along those that it lacks or
/// has only one item on. `a` and `b` have the same float dtype. `c` has that dtype too or, for
/// 16-bit inputs, f32.
WARPWRIGHT_API void gemm(const context& ctx, const array_view& a, const array_view& b,
                         const output_view& c, const gemm_options& options = {});

}  // namespace warpwright
