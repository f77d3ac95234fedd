#pragma once

#include <cstdint>

#include <warpwright/scan.hpp>

#include "reference/segmented.hpp"

namespace warpwright::reference {

/// The index of an output that is not MPFR's correctly rounded sum of its prefix, or -1. It checks
/// the outputs whose indices are under `limit`.
std::int64_t find_misrounded_sum(const dense_array& items, const slicing& cut,
                                 const dense_array& outputs, bool exclusive,
                                 std::int64_t limit = layout::max_size);

/// Checks every output of a scan bit for bit. For a reverse scan, the index counts from the end.
comparison compare_exact_scan(const dense_array& items, const slicing& cut,
                              const dense_array& outputs, const scan_options& options);

/// Floats whose running sums are hard to round: a few far-apart scales, short significands that
/// make ties, and items that cancel earlier ones.
dense_array hard_to_round(dtype type, std::int64_t count, std::uint64_t seed);

}  // namespace warpwright::reference
