#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

#include <warpwright/detail/core/monotone_code.hpp>
#include <warpwright/detail/core/sequence.hpp>
#include <warpwright/reduce.hpp>

#include "core/number_traits.hpp"

namespace warpwright::detail::reduce {

constexpr bool gives_index(op operation) {
  return operation == op::argmin || operation == op::argmax;
}

constexpr bool is_extremum(op operation) {
  return operation == op::min || operation == op::max || gives_index(operation);
}

/// Maps an item's bits to a signed key, such that the item that min or max wants has the largest
/// key. NaN beats everything, and -0 is below +0. Keys fill the top of `Key`. With `Float` false,
/// the mapping is quicker and handles only integers.
template <class Bits, bool Float, class Key>
class ordering {
  using word = std::make_unsigned_t<Key>;
  static constexpr word sign = word{1} << ((8 * sizeof(Key)) - 1);

 public:
  using bits_type = Bits;
  using key_type = Key;
  static constexpr Key lowest = std::numeric_limits<Key>::min();

  ordering(dtype type, op operation)
      : code_(type, operation == op::min || operation == op::argmin, nan_place::highest) {
    code_.flip ^= sign;  // Keys are signed.
    if (Float && is_float(type)) {
      most_ = static_cast<Key>(sign + (2 * code_.rotation));
      nan_ = static_cast<Bits>(format_of(type).nan());
      if (gives_index(operation)) {
        negative_zero_ = key(static_cast<Bits>(format_of(type).sign_bit()));
        zero_ = key(0);
      }
    }
    if (type == dtype::boolean) {
      least_ = smaller(key(0), key(1));
      most_ = larger(key(0), key(1));
    }
  }

  WARPWRIGHT_HOST_DEVICE Key key(Bits bits) const {
    const auto aligned = static_cast<word>(word{bits} << spare_bits);
    return static_cast<Key>(Float ? code_.encode(aligned) : aligned ^ code_.flip);
  }

  /// Gives one key to items that count as equal: all NaNs, all true bools, and for an index both
  /// zeros. It never reverses an order, so it may be applied to the best key alone.
  WARPWRIGHT_HOST_DEVICE Key tie(Key key) const {
    if constexpr (sizeof(Bits) == 1) return smaller(larger(key, least_), most_);
    if constexpr (Float) return key == negative_zero_ ? zero_ : smaller(key, most_);
    return key;
  }

  WARPWRIGHT_HOST_DEVICE Bits bits(Key key) const {
    if constexpr (sizeof(Bits) == 1) key = tie(key);
    if (Float && nan_ != 0 && key >= most_) return nan_;
    const auto coded = static_cast<word>(key);
    return static_cast<Bits>((Float ? code_.decode(coded) : coded ^ code_.flip) >> spare_bits);
  }

  // For vector code that does what `key` and `tie` do.
  struct tied_keys {
    Key least;
    Key most;
    Key negative_zero;
    Key zero;
  };
  const monotone_code<word>& code() const { return code_; }
  tied_keys ties() const { return {least_, most_, negative_zero_, zero_}; }

 private:
  /// The low bits of a key, which are always zero.
  static constexpr int spare_bits = 8 * (sizeof(Key) - sizeof(Bits));

  monotone_code<word> code_;
  /// The range of tied keys. For floats, `most_` is the key of every NaN.
  Key least_ = lowest;
  Key most_ = std::numeric_limits<Key>::max();
  /// The keys of -0 and +0 if the zeros count as equal; otherwise both are 0.
  Key negative_zero_ = 0;
  Key zero_ = 0;
  Bits nan_ = 0;
};

/// For any dtype of a width, with keys as wide as a GPU's registers.
template <class Bits, bool Float = (sizeof(Bits) > 1)>
using any_ordering =
    ordering<Bits, Float, std::conditional_t<sizeof(Bits) == 8, std::int64_t, int>>;

/// The best key so far, and the start of the first stretch of items that has that key. The exact
/// item is found at the end, so that the search runs only once.
template <class Key>
struct leader {
  Key key;
  std::int64_t index;

  WARPWRIGHT_HOST_DEVICE static constexpr leader none() {
    return {ordering<std::make_unsigned_t<Key>, false, Key>::lowest, layout::max_size};
  }

  WARPWRIGHT_HOST_DEVICE bool beats(const leader& other) const {
    return key > other.key || (key == other.key && index < other.index);
  }

  template <class Ordering>
  WARPWRIGHT_HOST_DEVICE std::int64_t find_item(const Ordering& order,
                                                const sequence& items) const {
    using bits = typename Ordering::bits_type;
    std::int64_t found = index;
    for (; found + 1 < items.count; ++found) {
      const bits item = static_cast<const bits*>(items.data)[items.locate(found).offset];
      if (order.tie(order.key(item)) == key) break;
    }
    return found;
  }
};

/// The reducer of `min` and `max`.
template <class Ordering>
struct picking_item {
  using bits = typename Ordering::bits_type;
  using key = typename Ordering::key_type;

  Ordering order;

  WARPWRIGHT_HOST_DEVICE key identity() const { return Ordering::lowest; }
  WARPWRIGHT_HOST_DEVICE key lift(bits item) const { return order.key(item); }
  WARPWRIGHT_HOST_DEVICE key combine(key a, key b) const { return larger(a, b); }
  WARPWRIGHT_HOST_DEVICE bits finish(key best) const { return order.bits(best); }
};

/// The reducer of `argmin` and `argmax`, less its `finish`.
template <class Ordering>
struct picking_index {
  using bits = typename Ordering::bits_type;
  using state = leader<typename Ordering::key_type>;

  Ordering order;

  WARPWRIGHT_HOST_DEVICE state identity() const { return state::none(); }
  WARPWRIGHT_HOST_DEVICE state lift(bits item, std::int64_t index) const {
    return {order.tie(order.key(item)), index};
  }
  WARPWRIGHT_HOST_DEVICE state combine(state a, state b) const { return b.beats(a) ? b : a; }
};

}  // namespace warpwright::detail::reduce
