#pragma once

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/sort.hpp>

// A scan, a sort or a grouped product leaves alone the outputs that its offsets or its count do not
// cover. These functions zero only those outputs, which is quicker than clearing all of a new
// array. `output` must be contiguous.

namespace warpwright {

/// Along the first axis, zeros what is before the first offset, and at or after the last offset.
WARPWRIGHT_API void zero_outside(const context& ctx, const values_output& output,
                                 const array_view& offsets);

/// Zeros all but the first `count` items.
WARPWRIGHT_API void zero_past(const context& ctx, const values_output& output,
                              const array_view& count);

}  // namespace warpwright
