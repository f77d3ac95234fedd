#pragma once

#include <bit>
#include <cstdint>

#include <warpwright/detail/core/key_order.hpp>

namespace warpwright::detail::sort::cpu {

/// Calls `visit(code_of)` with the simplest function that orders the keys. Bare keys are ordered by
/// all their bits, and others as NumPy orders them. It is inlined, so that it takes the instruction
/// set of its caller.
template <class Key, class Visit>
[[gnu::always_inline]] inline void with_quickest_code(const key_order<Key> order, bool bare,
                                                      Visit visit) {
  if (!order.merges_keys()) {
    visit([flip = order.encode(0), range = order.range()](Key key) -> Key {
      return (key ^ flip) & range;
    });
  } else if (bare) {
    visit([order](Key key) { return order.encode(key); });
  } else {
    visit([order](Key key) { return order.rank_code(key); });
  }
}

/// The bits in which some keys' codes differ. Codes count from the least, since their range may
/// straddle a large power of two.
template <class Key>
struct code_spread {
  Key least;
  Key most;
  Key varying = 0;

  /// `first` is the code of any of the keys.
  explicit code_spread(Key first) : least(first), most(first) {}

  void add(const key_order<Key> order, const Key* keys, std::int64_t count) {
    with_quickest_code(order, false, [&](auto code_of) {
      code_spread all = *this;
      for (std::int64_t i = 0; i < count; ++i) {
        const Key code = code_of(keys[i]);
        all.varying |= code ^ least;
        all.least = smaller(all.least, code);
        all.most = larger(all.most, code);
      }
      *this = all;
    });
  }

  /// The bits that vary are from `lowest` up to `top`. If none do, `lowest` is the greater.
  int lowest() const { return std::countr_zero(varying); }
  int top() const { return static_cast<int>(std::bit_width(static_cast<Key>(most - least))); }
};

}  // namespace warpwright::detail::sort::cpu
