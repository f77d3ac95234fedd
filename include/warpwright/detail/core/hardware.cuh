#pragma once

#include <warpwright/detail/core/cuda_requirements.cuh>
#include <warpwright/detail/core/standard.hpp>

namespace warpwright {

/// A warp has 32 lanes on every GPU. An AMD wavefront of 64 lanes holds two warps.
inline constexpr int warp_width = 32;
inline constexpr unsigned all_lanes = 0xffffffffU;

namespace detail {

/// The widest load that a thread can make.
inline constexpr int vector_bytes = sizeof(uint4);

}  // namespace detail
}  // namespace warpwright
