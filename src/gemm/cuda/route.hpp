#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>

#include "gemm/cuda/direct.hpp"
#include "gemm/cuda/strided/plan.hpp"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {

/// Offsets that cut k give each group its own depth, and the arithmetic depends on the depth. So
/// such a product may take two passes, each for the groups whose depths lie in a range.
struct depth_range {
  std::int64_t least = 0;
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
};

/// What one route is to compute. `whole` may be mirrored.
struct problem {
  product whole;
  grouping groups = {};
  depth_range depths = {};
};

enum class engine : std::uint8_t { strided, fma, f64_mma, mma, wgmma, direct, thin, dot };

/// How a product is to run on a GPU.
struct route {
  /// Only these two decide the bits, and they depend on nothing but the dtype, the mode and K.
  method how;
  summation order;

  engine runs_on;
  /// The depth of the pieces that are summed apart: a slab's, a part's, or more than K.
  std::int64_t piece_depth;
  /// See `gemm_job::joins_pieces`.
  bool joins_pieces;
  gemm_tile tile;
  strided_shape strided;
  direct_shape direct;
  bool packs_a;
  bool packs_b;
  /// The size of the panels in which the product runs.
  product_part panel;
  std::int64_t panel_outers;
};

/// The depths at which a product whose k is cut by offsets needs a second pass. They are beyond K
/// if it needs none.
std::int64_t second_pass_depth(const product& whole, const gemm_options& options,
                               const device_facts& device);

/// Calls `visit` on each route that is worth an estimate. All give the same bits.
void for_each_route(const problem& given, const gemm_options& options, const device_facts& device,
                    const std::function<void(const route&)>& visit);

double expected_cycles(const problem& given, const route& chosen, const device_facts& device);

route choose_route(const problem& given, const gemm_options& options, const device_facts& device);

void trace(const context& ctx, const problem& given, const route& chosen);

device_facts facts_of(const context& ctx);

/// Runs a route, which needs `panel_scratch::bytes` of scratch.
void run(const context& ctx, const problem& given, const route& chosen, std::byte* scratch);

}  // namespace warpwright::detail::gemm::gpu
