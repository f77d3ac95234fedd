#pragma once

#include <cstdint>

#include <warpwright/detail/exact/shared_layout.hpp>
#include <warpwright/sum_state.hpp>

#include "exact/digit_sink.hpp"
#include "exact/result.hpp"

// Checking, adding to and rounding the states that callers hold.

namespace warpwright::detail::exact {

static_assert(sum_state_words == shared_words(moments::sum) &&
              moments_state_words == shared_words(moments::both) &&
              dot_state_words == shared_words(moments::squares));

/// Whether merging up to 2^31 true states could have made these words.
WARPWRIGHT_HOST_DEVICE inline bool is_possible(const std::int64_t* shared, int words) {
  constexpr std::int64_t limit = std::int64_t{1} << 62;
  bool possible = shared[0] >= 0 && shared[0] < limit;
  WARPWRIGHT_NO_UNROLL
  for (int i = 1; i < words; ++i) possible &= shared[i] >= -limit && shared[i] <= limit;
  return possible;
}

/// The threads that share some work. `meet` waits for all of them.
struct one_thread {
  static constexpr int size = 1;
  static int member() { return 0; }
  static void meet() {}
};

/// Adds a complete superaccumulator of `count` items to `shared`. The result depends on the items
/// alone, and none of its digits is larger than 2^31. If `shared` is an impossible state it is left
/// as it is, since its carries would overflow and make it look valid.
template <class Team>
WARPWRIGHT_HOST_DEVICE void add_to_shared(std::int64_t* shared, const std::int64_t* words,
                                          digit_layout shape, std::int64_t count, Team /*team*/) {
  const digit_layout wide = shared_layout(shape.held());
  const int end = 1 + wide.words();
  if (!is_possible(shared, end)) return;
  Team::meet();
  WARPWRIGHT_NO_UNROLL
  for (int i = Team::member(); i < end; i += Team::size)
    shared[i] += shared_word(i, words, shape, count);
  Team::meet();
  if (Team::member() == 0) {
    carry(shared + 1, wide);
    for (int i = 1; i <= non_finite_words; ++i) shared[i] = shared[i] != 0 ? 1 : 0;
  }
  Team::meet();
  WARPWRIGHT_NO_UNROLL
  for (int i = 1 + non_finite_words + Team::member(); i < end; i += Team::size)
    shared[i] = shared_word(i, shared + 1, wide, 0);
  Team::meet();
}

/// A caller's state while it is rounded. Each sum has spare digits, for the carries of any possible
/// state and for the products of a variance.
class state_copy {
 public:
  static constexpr int spare_sum_digits = 1;
  static constexpr int spare_square_digits = 4;
  static constexpr int most_words = moments_state_words + spare_sum_digits + spare_square_digits;

  WARPWRIGHT_HOST_DEVICE explicit state_copy(moments held) : shape_(shared_layout(held)) {
    shape_.sum_digits += shape_.has_sum() ? spare_sum_digits : 0;
    shape_.square_digits += shape_.has_squares() ? spare_square_digits : 0;
  }

  WARPWRIGHT_HOST_DEVICE int words() const { return 1 + shape_.words(); }

  /// Word `index` of the copy.
  WARPWRIGHT_HOST_DEVICE std::int64_t word(const std::int64_t* shared, int index) const {
    const int gap = shape_.has_sum() ? spare_sum_digits : 0;
    if (index > shape_.square_word() - gap) {
      if (index <= shape_.square_word()) return 0;
      index -= gap;
    }
    return index < shared_words(shape_.held()) ? shared[index] : 0;
  }

  /// An impossible state gives NaN.
  WARPWRIGHT_HOST_DEVICE void round(std::int64_t* copy, result_request request) const {
    if (!is_possible(copy, words())) return request.store(0, format_of(request.type).nan());
    request.count = copy[0];
    write_rounded(copy + 1, shape_, request);
  }

 private:
  digit_layout shape_;
};

}  // namespace warpwright::detail::exact
