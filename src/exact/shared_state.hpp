#pragma once

#include <cstdint>

#include <warpwright/sum_state.hpp>

#include "exact/digit_sink.hpp"
#include "exact/result.hpp"

// The state that callers hold: the item count, and then the superaccumulator of f64, which has room
// for a sum of any dtype. Callers may store it, so this layout is fixed.

namespace warpwright::detail::exact {

using shared_layout = superaccumulator<double, moments::sum>;
static_assert(sum_state_words == 1 + shared_layout::words);

/// Whether merging up to 2^31 true states could have made these words.
WARPWRIGHT_HOST_DEVICE inline bool is_possible(const std::int64_t* shared) {
  constexpr std::int64_t limit = std::int64_t{1} << 62;
  bool possible = shared[0] >= 0 && shared[0] < limit;
  WARPWRIGHT_NO_UNROLL
  for (int i = 1; i < sum_state_words; ++i) possible &= shared[i] >= -limit && shared[i] <= limit;
  return possible;
}

/// Adds a complete state of `count` items to `shared`. The result depends on the items alone, and
/// none of its digits is larger than 2^31. If `shared` is an impossible state it is left as it is,
/// since its carries would overflow and make it look valid.
template <class Layout>
WARPWRIGHT_HOST_DEVICE void add_to_shared(std::int64_t* shared, const std::int64_t* words,
                                          std::int64_t count) {
  if (!is_possible(shared)) return;
  shared[0] += count;
  std::int64_t* total = shared + 1;
  bool finite = true;
  for (int i = 0; i < non_finite_words; ++i) {
    total[i] = total[i] != 0 || words[i] != 0 ? 1 : 0;
    finite &= total[i] == 0;
  }
  std::int64_t* digits = total + shared_layout::sum_word;
  if (!finite) {
    // Kernels skip the finite items near a non-finite item, and each back end skips different
    // items. Clearing the digits keeps the state the same on both.
    WARPWRIGHT_NO_UNROLL
    for (int i = 0; i < shared_layout::sum_digits; ++i) digits[i] = 0;
    return;
  }
  constexpr int first = (Layout::floor - shared_layout::floor) / digit_bits;
  WARPWRIGHT_NO_UNROLL
  for (int i = 0; i < Layout::sum_digits; ++i) digits[first + i] += words[Layout::sum_word + i];
  carry(digits, shared_layout::sum_digits);
}

/// `words` is a copy of the caller's state, with a spare word after it. An impossible state gives
/// NaN.
WARPWRIGHT_HOST_DEVICE inline void round_shared(std::int64_t* words, result_request request) {
  if (!is_possible(words)) return request.store(0, format_of(request.type).nan());
  request.count = words[0];
  std::int64_t* total = words + 1;
  write_rounded<shared_layout>(
      total, request, used_digits(total + shared_layout::sum_word, shared_layout::sum_digits), {});
}

}  // namespace warpwright::detail::exact
