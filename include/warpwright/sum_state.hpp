#pragma once

#include <cstdint>

#include <warpwright/array.hpp>
#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/segmented_reduce.hpp>

// Exact sums, variances and dot products of data that is spread over ranks, or arrives in chunks.
//
// A state is some contiguous i64 in the context's memory, for items of any dtype. All zeros is the
// state of no items. Up to 2^31 states of one kind merge by adding them word by word, as an
// all-reduce does. The forms that take a `grouping` write a state in place of each result that
// `segmented_reduce` would write.

namespace warpwright {

inline constexpr std::int64_t sum_state_words = 73;
/// A sum's state, and then the sum of squares.
inline constexpr std::int64_t moments_state_words = 211;
inline constexpr std::int64_t dot_state_words = 142;

WARPWRIGHT_API void sum_state(const context& ctx, const array_view& input,
                              const output_view& state);
WARPWRIGHT_API void sum_state(const context& ctx, const array_view& input, const grouping& groups,
                              const output_view& states, const segmented_options& options = {});

WARPWRIGHT_API void moments_state(const context& ctx, const array_view& input,
                                  const output_view& state);
WARPWRIGHT_API void moments_state(const context& ctx, const array_view& input,
                                  const grouping& groups, const output_view& states,
                                  const segmented_options& options = {});

WARPWRIGHT_API void dot_state(const context& ctx, const array_view& a, const array_view& b,
                              const output_view& state);
WARPWRIGHT_API void dot_state(const context& ctx, const array_view& a, const array_view& b,
                              const grouping& groups, const output_view& states,
                              const segmented_options& options = {});

/// Adds all of `input` to a state of a sum or of moments.
WARPWRIGHT_API void accumulate(const context& ctx, const array_view& input,
                               const output_view& state);

/// These write an item of any float dtype for each state, with the bits that one call gives for all
/// the items that the state has taken in. The last axis of `states` holds the words, and its length
/// tells their kind. A dot product's items are its products.
WARPWRIGHT_API void round_sum(const context& ctx, const array_view& states,
                              const output_view& output);
WARPWRIGHT_API void round_mean(const context& ctx, const array_view& states,
                               const output_view& output);
/// These two need states of moments.
WARPWRIGHT_API void round_var(const context& ctx, const array_view& states,
                              const output_view& output, std::int64_t ddof = 0);
WARPWRIGHT_API void round_std(const context& ctx, const array_view& states,
                              const output_view& output, std::int64_t ddof = 0);

}  // namespace warpwright
