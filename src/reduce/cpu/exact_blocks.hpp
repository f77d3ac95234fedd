#pragma once

#include <cstdint>

#include "exact/superaccumulator.hpp"

namespace warpwright::detail::reduce::cpu {

/// A block and its f64 remainders stay in L1 for the passes that follow the first.
inline constexpr int block_items = 1024;

/// Adds `block_items` items to the words of a superaccumulator.
using block_adder = void (*)(const void* items, std::int64_t* words);

/// In this CPU's best instructions.
block_adder choose_block_adder(dtype type, exact::moments held);

/// Writes each product of floats as an f64, and for f64 items its error too. Returns false if a
/// product is not finite, or its error may have underflowed.
bool split_products(dtype type, const void* items, const void* factors, int count, double* highs,
                    double* lows);

/// The f64 sum of some items, in any order, and their smallest and largest nonzero magnitudes. The
/// sum means nothing unless `largest` is finite.
struct span_survey {
  double sum;
  double smallest;
  double largest;
};

/// Surveys a multiple of `survey_step` items.
using span_surveyor = span_survey (*)(const void* items, std::int64_t count);
inline constexpr int survey_step = 16;

/// For f16, bf16 or f32.
span_surveyor choose_span_surveyor(dtype type);

}  // namespace warpwright::detail::reduce::cpu
