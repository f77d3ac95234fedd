#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/dtype.hpp>

namespace warpwright::detail {

/// Turns keys of any dtype into unsigned codes that rise in NumPy's order. A key's bits, and its
/// code, lie at the top of a `Word`.
template <class Word>
class key_order {
 public:
  static constexpr int word_bits = 8 * sizeof(Word);

  /// `end_bit` above the key's width means all of it.
  WARPWRIGHT_HOST_DEVICE constexpr key_order(dtype type, bool descending, int begin_bit = 0,
                                             int end_bit = 64)
      : spare_bits_(word_bits - (8 * static_cast<int>(size_of(type)))) {
    const Word all = from_bit(spare_bits_);
    const Word sign = from_bit(word_bits - 1);
    flip_ = (is_unsigned(type) ? 0 : sign) ^ (descending ? all : 0);
    range_ = from_bit(spare_bits_ + begin_bit) & ~from_bit(spare_bits_ + end_bit);
    if (type == dtype::boolean) {
      tested_ = all;
      merged_ = static_cast<Word>(Word{1} << spare_bits_);
    }
    if (!is_float(type)) return;
    const int exponent_bits = type == dtype::f16 ? 5 : 8 + (type == dtype::f64 ? 3 : 0);
    tested_ = merged_ = magnitude_ = all ^ sign;
    negative_zero_ = sign;
    infinity_ = from_bit(word_bits - 1 - exponent_bits) ^ sign;
    const Word negative_nans = magnitude_ ^ infinity_;
    rotation_ = descending ? negative_nans : Word{0} - negative_nans;
  }

  /// Below the key, in a word.
  WARPWRIGHT_HOST_DEVICE constexpr int spare_bits() const { return spare_bits_; }
  /// Whether keys with different bits can be equal. If not, a code is its key with some bits
  /// flipped.
  WARPWRIGHT_HOST_DEVICE constexpr bool merges_keys() const { return tested_ != 0; }
  /// The bits of a code that count.
  WARPWRIGHT_HOST_DEVICE constexpr Word range() const { return range_; }

  /// One to one, for bare keys with all bits in range: -0 comes before +0, and after infinity come
  /// the positive NaNs and then the negative ones.
  WARPWRIGHT_HOST_DEVICE constexpr Word encode(Word bits) const {
    return (fold(bits) ^ flip_) + rotation_;
  }
  WARPWRIGHT_HOST_DEVICE constexpr Word decode(Word code) const {
    return fold((code - rotation_) ^ flip_);
  }

  /// The same for keys that compare equal: both zeros, all NaNs, and all true bools.
  WARPWRIGHT_HOST_DEVICE constexpr Word rank_code(Word bits) const {
    constexpr bool holds_bools =
        sizeof(Word) < 8;  // The widest kernels have no registers to spare.
    if ((bits & (holds_bools ? tested_ : magnitude_)) > infinity_)
      bits = holds_bools ? merged_ : magnitude_;
    if (bits == negative_zero_) bits = 0;
    return (fold(bits) ^ flip_) & range_;
  }

 private:
  WARPWRIGHT_HOST_DEVICE static constexpr Word from_bit(int bit) {
    return bit < word_bits ? static_cast<Word>(~std::uint64_t{0} << bit) : 0;
  }

  /// A negative float's magnitude runs backwards.
  WARPWRIGHT_HOST_DEVICE constexpr Word fold(Word bits) const {
    return bits ^
           (static_cast<Word>(static_cast<std::make_signed_t<Word>>(bits) >> (word_bits - 1)) &
            magnitude_);
  }

  Word flip_ = 0;
  Word range_ = 0;
  // The rest are 0 for integers. A key whose `tested_` bits exceed `infinity_` counts as `merged_`.
  Word tested_ = 0;
  Word merged_ = 0;
  Word magnitude_ = 0;
  Word negative_zero_ = 0;
  Word infinity_ = 0;
  Word rotation_ = 0;
  int spare_bits_;
};

}  // namespace warpwright::detail
