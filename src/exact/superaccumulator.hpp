#pragma once

#include <cstdint>

#include <warpwright/detail/exact/digit_layout.hpp>
#include <warpwright/layout.hpp>

#include "core/number_traits.hpp"

// The superaccumulator as the library's kernels use it. Users' kernels need its layout too, so that
// is in an installed header.

static_assert(warpwright::layout::max_size == std::int64_t{1}
                                                  << warpwright::detail::exact::count_bits,
              "a superaccumulator must have room for the largest array");
