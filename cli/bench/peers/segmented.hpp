#pragma once

#include <optional>

#include <warpwright/segments.hpp>

#include "cli/bench/peers/reduce.hpp"

namespace warpwright::cli::peers {

// Sums of f32, by i32 offsets or along the last axis of a matrix.

/// A plain loop for each segment, on the context's threads.
std::optional<peer> cpu_segment_sums(const context& ctx, const array_view& input,
                                     const segments& cut, const output_view& sums);
/// For a matrix, CUB's fixed-size call. With offsets, CUB is told the `longest` segment's length.
std::optional<peer> cub_segment_sums(const context& ctx, const array_view& input,
                                     const segments& cut, std::int64_t longest,
                                     const output_view& sums);

// Inclusive sums of f32 or i32, into the same type.

/// `std::inclusive_scan`.
peer cpu_scan(const array_view& input, const output_view& output);
std::optional<peer> cub_scan(const context& ctx, const array_view& input,
                             const output_view& output);
/// CUB's `run_to_run` mode, for f32.
std::optional<peer> cub_reproducible_scan(const context& ctx, const array_view& input,
                                          const output_view& output);
/// By i32 offsets or along the last axis of a matrix.
std::optional<peer> cub_segmented_scan(const context& ctx, const array_view& input,
                                       const segments& cut, const output_view& output);

}  // namespace warpwright::cli::peers
