#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>

#include "sort/cuda/passes.cuh"

// Which passes run, chosen on the GPU from the keys. Sets of digits are bit masks.

namespace warpwright::detail::sort::gpu {

inline constexpr int planner_threads = max_groups;

/// What the host knows of the passes.
struct pass_outline {
  /// The digits that the bit range has.
  int digits;
  int first_shift;
  bool in_place;

  __device__ int shift_of(int digit) const { return first_shift + (digit_bits * digit); }
};

template <class Word>
__device__ Word bits_of_any_thread(Word own) {
  __shared__ block_storage<Word> storage;
  return block_inclusive_scan(own, [](Word a, Word b) { return a | b; }, storage).total;
}

/// Adds a digit if the set has an odd number, so that the passes end in the buffer where they
/// began. All keys share the added digit, so its pass is only a copy.
__device__ inline unsigned made_even(unsigned digits) {
  return __popc(digits) % 2 == 0 ? digits : digits | (digits + 1);
}

/// Fills the steps with the `chosen` digits. The last pass writes to the output buffer.
template <class Word>
__device__ void plan_steps(pass_step* steps, const pass_outline& outline, unsigned chosen) {
  // A digit past the word's end stands for a copy, and may repeat the top bit.
  const auto shift_of = [&](int slot) {
    return static_cast<std::uint8_t>(smaller<int>(outline.shift_of(slot), (8 * sizeof(Word)) - 1));
  };
  const std::uint8_t first_shift = shift_of(__ffs(static_cast<int>(chosen)) - 1);
  ping_pong from = ping_pong::input;
  for (int slot = 0, left = __popc(chosen); slot < max_slots; ++slot) {
    const bool runs = (chosen >> slot & 1) != 0;
    if (runs) --left;
    const ping_pong to = left % 2 == 0 ? ping_pong::output : ping_pong::spare;
    steps[slot] = {runs, left == 0, from, to, shift_of(slot), first_shift};
    if (runs) from = to;
  }
}

/// After the first count, which has found the bits that vary. The whole block calls it.
template <class Word>
__device__ void make_plan(const pass_arguments<Word>& call, const pass_outline& outline,
                          unsigned groups) {
  const Word varying =
      bits_of_any_thread<Word>(threadIdx.x < groups ? call.group_varying[threadIdx.x] : 0);
  if (threadIdx.x > 0) return;
  unsigned needed = 0;
  for (int digit = 0; digit < outline.digits; ++digit) {
    if (outline.shift_of(digit) < 8 * sizeof(Word) &&
        digit_at(varying, outline.shift_of(digit)) != 0)
      needed |= 1U << digit;
  }
  needed = larger(needed, 1U);
  plan_steps<Word>(call.plan->steps, outline, outline.in_place ? made_even(needed) : needed);
}

}  // namespace warpwright::detail::sort::gpu
