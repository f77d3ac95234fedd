#pragma once

#include <cstdint>
#include <vector>

#include <warpwright/reduce.hpp>

#include "reference/scalar.hpp"

namespace warpwright::reference {

/// What `warpwright::reduce` must write, for contiguous items in CPU memory. Sums are taken in
/// GMP's integers and rounded by MPFR. For `plain_sum` it gives the exact sum.
std::vector<scalar> reduce(const array_view& items, op operation, dtype output,
                           std::int64_t ddof = 0);

/// The most that the documented bound lets `plain_sum` differ from the exact sum.
double plain_sum_bound(const array_view& items);

}  // namespace warpwright::reference
