#pragma once

#include <cstdint>

#include <warpwright/sum_state.hpp>

#include "exact/digit_sink.hpp"
#include "exact/result.hpp"

// The states that callers hold: the item count, and then a superaccumulator of f64, which has room
// for items of any dtype. Callers may store states, so these layouts are fixed.

namespace warpwright::detail::exact {

WARPWRIGHT_HOST_DEVICE constexpr digit_layout shared_layout(moments held) {
  return layout_for(dtype::f64, held);
}
WARPWRIGHT_HOST_DEVICE constexpr int shared_words(moments held) {
  return 1 + shared_layout(held).words();
}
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

/// Word `index` of the caller's state for a superaccumulator of `count` items, which has had its
/// `carry`. Kernels skip the finite items near a non-finite item, and each back end skips different
/// items, so the digits are then zero.
WARPWRIGHT_HOST_DEVICE inline std::int64_t shared_word(int index, const std::int64_t* words,
                                                       digit_layout shape, std::int64_t count) {
  if (index == 0) return count;
  if (--index < non_finite_words) return words[index] != 0 ? 1 : 0;
  if ((words[nans] | words[plus_infinities] | words[minus_infinities]) != 0) return 0;
  const digit_layout shared = shared_layout(shape.held());
  const int lower_digits = (shape.floor - shared.floor) / digit_bits;
  if (index < shared.square_word()) {
    const int digit = index - digit_layout::sum_word - lower_digits;
    return digit >= 0 && digit < shape.sum_digits ? words[digit_layout::sum_word + digit] : 0;
  }
  const int digit = index - shared.square_word() - (2 * lower_digits);
  return digit >= 0 && digit < shape.square_digits ? words[shape.square_word() + digit] : 0;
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
