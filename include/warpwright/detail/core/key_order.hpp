#pragma once

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/monotone_code.hpp>
#include <warpwright/detail/core/standard.hpp>
#include <warpwright/dtype.hpp>

namespace warpwright::detail {

/// Turns keys of any dtype into unsigned codes that rise in NumPy's order. A key's bits, and its
/// code, lie at the top of a `Word`.
template <class Word>
class key_order {
  using code = monotone_code<Word>;

 public:
  static constexpr int word_bits = 8 * sizeof(Word);

  /// An `end_bit` above the key's width is treated as that width.
  WARPWRIGHT_HOST_DEVICE constexpr key_order(dtype type, bool descending, int begin_bit = 0,
                                             int end_bit = 64)
      : code_(type, descending, descending ? nan_place::lowest : nan_place::highest),
        spare_bits_(code::spare_bits(type)) {
    range_ = code::from_bit(spare_bits_ + begin_bit) & ~code::from_bit(spare_bits_ + end_bit);
    if (type == dtype::boolean) {
      tested_ = code::from_bit(spare_bits_);
      merged_ = static_cast<Word>(Word{1} << spare_bits_);
    }
    if (!is_float(type)) return;
    tested_ = merged_ = code_.magnitude;
    negative_zero_ = code::sign();
    infinity_ = code::infinity(type);
  }

  /// The number of unused bits below the key in a `Word`.
  WARPWRIGHT_HOST_DEVICE constexpr int spare_bits() const { return spare_bits_; }
  /// Whether keys with different bits can be equal. If not, a code is its key with some bits
  /// flipped.
  WARPWRIGHT_HOST_DEVICE constexpr bool merges_keys() const { return tested_ != 0; }
  /// The bits of a code that count.
  WARPWRIGHT_HOST_DEVICE constexpr Word range() const { return range_; }

  /// One to one, for bare keys with all bits in range: -0 comes before +0, and after infinity come
  /// the positive NaNs and then the negative ones.
  WARPWRIGHT_HOST_DEVICE constexpr Word encode(Word bits) const { return code_.encode(bits); }
  WARPWRIGHT_HOST_DEVICE constexpr Word decode(Word coded) const { return code_.decode(coded); }

  /// A code that is shared by keys that compare equal: both zeros, all NaNs, and all true bools.
  WARPWRIGHT_HOST_DEVICE constexpr Word rank_code(Word bits) const {
    constexpr bool holds_bools =
        sizeof(Word) < 8;  // The widest kernels have no registers to spare.
    if ((bits & (holds_bools ? tested_ : code_.magnitude)) > infinity_)
      bits = holds_bools ? merged_ : code_.magnitude;
    if (bits == negative_zero_) bits = 0;
    return code_.unrotated(bits) & range_;
  }

 private:
  code code_;
  Word range_ = 0;
  // The rest are 0 for integers. A key whose `tested_` bits exceed `infinity_` counts as `merged_`.
  Word tested_ = 0;
  Word merged_ = 0;
  Word negative_zero_ = 0;
  Word infinity_ = 0;
  int spare_bits_;
};

}  // namespace warpwright::detail
