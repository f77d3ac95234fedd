#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/dtype.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright::detail {

enum class nan_place : std::uint8_t { lowest, highest };

/// Maps the bits of any dtype, one to one, to unsigned codes that rise or fall with the values. The
/// bits and the code lie at the top of a `Word`. -0 counts as less than +0. The dtype and the
/// direction are data, so one kernel serves all of a width. Sorts and extrema both order by this.
template <class Word>
struct monotone_code {
  static constexpr int word_bits = 8 * sizeof(Word);

  Word flip = 0;
  /// For floats only. `magnitude` masks the bits below the sign. Adding `rotation` wraps the NaNs
  /// at one end of the code range round to join the NaNs at the other end.
  Word magnitude = 0;
  Word rotation = 0;

  WARPWRIGHT_HOST_DEVICE constexpr monotone_code(dtype type, bool falling, nan_place nans) {
    const Word all = from_bit(spare_bits(type));
    flip = static_cast<Word>((is_unsigned(type) ? 0 : sign()) ^ (falling ? all : 0));
    if (!is_float(type)) return;
    magnitude = static_cast<Word>(all ^ sign());
    const auto nans_per_sign = static_cast<Word>(magnitude ^ infinity(type));
    rotation = static_cast<Word>(nans == nan_place::lowest ? nans_per_sign : 0 - nans_per_sign);
  }

  WARPWRIGHT_HOST_DEVICE constexpr Word encode(Word bits) const {
    return static_cast<Word>(unrotated(bits) + rotation);
  }
  WARPWRIGHT_HOST_DEVICE constexpr Word decode(Word code) const {
    return fold(static_cast<Word>((code - rotation) ^ flip));
  }
  /// Leaves each NaN at the end that its sign gives it.
  WARPWRIGHT_HOST_DEVICE constexpr Word unrotated(Word bits) const {
    return static_cast<Word>(fold(bits) ^ flip);
  }

  /// The bits of a word that lie below an item.
  WARPWRIGHT_HOST_DEVICE static constexpr int spare_bits(dtype type) {
    return word_bits - (8 * static_cast<int>(size_of(type)));
  }
  WARPWRIGHT_HOST_DEVICE static constexpr Word from_bit(int bit) {
    return bit < word_bits ? static_cast<Word>(~std::uint64_t{0} << bit) : 0;
  }
  WARPWRIGHT_HOST_DEVICE static constexpr Word sign() { return from_bit(word_bits - 1); }
  WARPWRIGHT_HOST_DEVICE static constexpr Word infinity(dtype type) {
    const int exponent_bits = type == dtype::f16 ? 5 : 8 + (type == dtype::f64 ? 3 : 0);
    return static_cast<Word>(from_bit(word_bits - 1 - exponent_bits) ^ sign());
  }

 private:
  /// Converts a float's sign-magnitude order to two's complement order, or back, by inverting the
  /// magnitude of a negative value.
  WARPWRIGHT_HOST_DEVICE constexpr Word fold(Word bits) const {
    const auto negative =
        static_cast<Word>(static_cast<std::make_signed_t<Word>>(bits) >> (word_bits - 1));
    return static_cast<Word>(bits ^ (negative & magnitude));
  }
};

}  // namespace warpwright::detail
