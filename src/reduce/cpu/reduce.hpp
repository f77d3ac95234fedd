#pragma once

#include "reduce/cpu/lane_kernels.hpp"
#include "reduce/cpu/slices.hpp"

namespace warpwright::detail::reduce::cpu {

/// Any built-in reduction of each slice, into a contiguous output. It takes no scratch. `fill` has
/// the bits of an empty slice's result.
void reduce_slices(const context& ctx, const slice_set& slices, reduction wanted, void* output,
                   std::uint64_t fill);

}  // namespace warpwright::detail::reduce::cpu
