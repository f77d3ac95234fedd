#pragma once

#include <gmpxx.h>

#include "reference/scalar.hpp"

namespace warpwright::reference {

/// `value` in a float type, rounded to nearest-even by MPFR; or in a 64-bit integer type, modulo
/// 2^64.
scalar round_to(dtype type, const mpq_class& value);

/// The square root of `value` in a float type, rounded to nearest-even.
scalar round_root_to(dtype type, const mpq_class& value);

__extension__ mpz_class big(__int128 value);

/// A value that the float type holds exactly, an infinity or NaN.
scalar float_scalar(dtype type, double value);

}  // namespace warpwright::reference
