#pragma once

#include <string_view>

#include "reduce/call.hpp"

namespace warpwright::detail::reduce::cpu {

/// Fewer items are added one by one sooner than a block is filled up with zeros.
inline constexpr std::int64_t few_items = 32;

/// Sums one slice in a superaccumulator, on the context's threads, and writes what is requested of
/// it. The request's count is ignored.
void sum_exactly(const context& ctx, std::string_view title, const slicing& slices,
                 const slice_part& part, exact::result_request request);

}  // namespace warpwright::detail::reduce::cpu
