#include "reference/rounding.hpp"

#include <mpfr.h>

namespace warpwright::reference {
namespace {

/// In MPFR's terms, where a value is a fraction in [0.5, 1) times a power of two.
struct mpfr_format {
  int precision;
  int min_exponent;
  int max_exponent;
};

mpfr_format mpfr_format_of(dtype type) {
  switch (type) {
    case dtype::f16: return {11, -23, 16};
    case dtype::bf16: return {8, -132, 128};
    case dtype::f32: return {24, -148, 128};
    default: return {53, -1073, 1024};
  }
}

}  // namespace

scalar float_scalar(dtype type, double value) {
  return dispatch(type, [&]<class T>() { return scalar::of(static_cast<T>(value)); });
}

__extension__ mpz_class big(__int128 value) {
  return (mpz_class(static_cast<std::int64_t>(value >> 64)) << 64) +
         static_cast<std::uint64_t>(value);
}

scalar round_root_to(dtype type, const mpq_class& value) {
  // Every tie of every format is a whole number of these units, so an inexact root rounds as the
  // middle of its unit does.
  constexpr int unit_bits = 1100;
  const mpq_class scaled = value << (2 * unit_bits);
  const mpz_class root = sqrt(mpz_class(scaled.get_num() / scaled.get_den()));
  const mpz_class halves = (2 * root) + (mpq_class(root * root) == scaled ? 0 : 1);
  return round_to(type, mpq_class(halves) >> (unit_bits + 1));
}

scalar round_to(dtype type, const mpq_class& value) {
  if (!is_float(type)) {
    const mpz_class low = value.get_num() & ((mpz_class(1) << 64) - 1);
    return {type, low.get_ui()};
  }
  const mpfr_format format = mpfr_format_of(type);
  mpfr_t rounded;
  mpfr_init2(rounded, format.precision);
  int direction = mpfr_set_q(rounded, value.get_mpq_t(), MPFR_RNDN);

  const mpfr_exp_t usual_min = mpfr_get_emin();
  const mpfr_exp_t usual_max = mpfr_get_emax();
  mpfr_set_emin(format.min_exponent);
  mpfr_set_emax(format.max_exponent);
  direction = mpfr_check_range(rounded, direction, MPFR_RNDN);
  mpfr_subnormalize(rounded, direction, MPFR_RNDN);
  mpfr_set_emin(usual_min);
  mpfr_set_emax(usual_max);

  const double result = mpfr_get_d(rounded, MPFR_RNDN);
  mpfr_clear(rounded);
  return float_scalar(type, result);
}

}  // namespace warpwright::reference
