#pragma once

#include <cstdint>

#include "reduce/cuda/plan.hpp"

// How a tile of each of a reduction's inputs reaches a warp's stage.

namespace warpwright::detail::reduce::gpu {

inline constexpr int lanes = 32;
inline constexpr int vector = 16;
inline constexpr int line_bytes = 128;
/// The slices of a gathered tile share the cost of working out each item's address.
inline constexpr std::int64_t gathered_slices = 8;

/// Whether a slice's unevenly spaced items are sooner copied stretch by stretch than gathered.
bool has_long_runs(const slicing& slices, role array);

/// Plans the copies for the job's `sides`. Returns false if the tile does not fit in a stage.
bool plan_stages(tile_job& job);

}  // namespace warpwright::detail::reduce::gpu
