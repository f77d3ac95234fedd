#pragma once

#include "reduce/cpu/lane_kernels.hpp"

namespace warpwright::detail::reduce::cpu {

/// The `merge` and `finish` of every `estimating_fold`.
void merge_estimates(const reduction& wanted, lane_states& totals, const lane_states& more,
                     int first_lane, int lanes);
int round_estimates(const reduction& wanted, const lane_states& states, const std::int64_t* counts,
                    int lanes, void* results);

/// Why an estimate did not decide its result. With `total_underflow`, no lane has anything left.
enum class shortfall : std::uint8_t { cancellation, overflow, underflow, total_underflow };

/// A guess, for one of the `lanes` that is undecided.
shortfall shortfall_of(const reduction& wanted, const lane_states& states, int lanes, int lane);

}  // namespace warpwright::detail::reduce::cpu
