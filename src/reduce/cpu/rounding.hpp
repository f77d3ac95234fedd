#pragma once

#include "reduce/cpu/lane_kernels.hpp"

namespace warpwright::detail::reduce::cpu {

/// The `merge` and `finish` of every `estimating_fold`.
void merge_estimates(const reduction& wanted, lane_states& totals, const lane_states& more,
                     int first_lane, int lanes);
int round_estimates(const reduction& wanted, const lane_states& states, const std::int64_t* counts,
                    int lanes, void* results);

}  // namespace warpwright::detail::reduce::cpu
