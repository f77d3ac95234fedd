#pragma once

#include <cstdint>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>

// Exact sums of data that is spread over ranks, or arrives in chunks.

namespace warpwright {

/// A state is this many contiguous i64 in the context's memory, for items of any dtype. All zeros
/// is the state of no items. Up to 2^31 states merge by adding them word by word, as an all-reduce
/// does.
inline constexpr std::int64_t sum_state_words = 73;

/// Writes the state of all of `input`.
WARPWRIGHT_API void sum_state(const context& ctx, const array_view& input,
                              const output_view& state);

/// Adds all of `input` to a state.
WARPWRIGHT_API void accumulate(const context& ctx, const array_view& input,
                               const output_view& state);

/// `round_sum` and `round_mean` write one item of any float dtype, with the bits that `reduce`
/// gives for all the items that the state has summed.
WARPWRIGHT_API void round_sum(const context& ctx, const array_view& state,
                              const output_view& output);
WARPWRIGHT_API void round_mean(const context& ctx, const array_view& state,
                               const output_view& output);

}  // namespace warpwright
