#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>

#include "sort/cuda/passes.cuh"

// Which passes run, chosen on the GPU from the bits that vary. Sets of digits are bit masks.

namespace warpwright::detail::gpu {

inline constexpr int planner_threads = max_groups;

/// What the host knows of the passes.
struct pass_outline {
  int digits;
  int first_shift;
  bool in_place;
  /// Varying bits that should leave only short runs of equal tops; 0 if that is not to be tried.
  int enough_bits;
};

/// Fills in a round's steps for the digits in `chosen`. `after` more steps follow them, and the
/// last of all must end in the output.
__device__ inline home plan_round(pass_step (&steps)[max_digits], const pass_outline& outline,
                                  unsigned chosen, home from, int after) {
  int left = __popc(chosen) + after;
  const int first_shift =
      outline.first_shift + (digit_bits * (__ffs(static_cast<int>(chosen)) - 1));
  for (int digit = 0; digit < outline.digits; ++digit) {
    const bool runs = (chosen >> digit & 1) != 0;
    if (runs) --left;
    const home to = left % 2 == 0 ? home::output : home::spare;
    steps[digit] = {runs, from, to, static_cast<std::uint8_t>(first_shift)};
    if (runs) from = to;
  }
  return from;
}

struct digit_choice {
  /// Those in which keys differ.
  unsigned needed = 0;
  /// The highest of them, as far as they have `enough_bits`.
  unsigned tops = 0;

  __device__ digit_choice(const pass_outline& outline, std::uint64_t varying) {
    int top_bits = 0;
    for (int digit = outline.digits - 1; digit >= 0; --digit) {
      const int shift = outline.first_shift + (digit_bits * digit);
      const int bits = shift < 64 ? __popc(digit_at(varying, shift)) : 0;
      if (bits == 0) continue;
      needed |= 1U << digit;
      // With its finish, a round in place must take an even number of steps.
      if (top_bits < outline.enough_bits || (outline.in_place && __popc(tops) % 2 == 0))
        tops = needed;
      top_bits += bits;
    }
  }
};

/// Whether two keys of a sample, one for each thread, agree from bit `shift` up. If they do, some
/// runs of equal tops are long. It may miss a pair, which costs only time.
__device__ inline bool tops_repeat(const pass_arguments<std::uint64_t>& call, int shift) {
  constexpr int slot_bits = 12;
  __shared__ std::uint64_t tops[planner_threads];
  __shared__ unsigned owners[1 << slot_bits];
  const std::int64_t step = call.segments.live.of(call.segments.row_length) / planner_threads;
  const std::uint64_t top = call.order.rank_code(static_cast<const std::uint64_t*>(
                                call.keys.homes[0])[threadIdx.x * step]) >>
                            shift;
  unsigned& owner = owners[top * 0x9e3779b97f4a7c15 >> (64 - slot_bits)];
  tops[threadIdx.x] = top;
  atomicExch(&owner, threadIdx.x);
  __syncthreads();  // Each slot has one owner.
  return __syncthreads_or(owner != threadIdx.x && tops[owner] == top ? 1 : 0) != 0;
}

/// The whole block calls it.
template <class Word>
__device__ void make_plan(const pass_arguments<Word>& call, const pass_outline& outline,
                          unsigned groups) {
  __shared__ block_storage<Word> storage;
  const auto either = [](Word a, Word b) { return a | b; };
  const Word own = threadIdx.x < groups ? call.group_varying[threadIdx.x] : 0;
  const auto [needed, tops] =
      digit_choice(outline, block_inclusive_scan(own, either, storage).total);
  const int top_shift = outline.first_shift + (digit_bits * (__ffs(static_cast<int>(tops)) - 1));
  bool finishes = false;
  if constexpr (sizeof(Word) == 8)
    finishes = outline.enough_bits > 0 && __popc(needed) - __popc(tops) >= 2 &&
               !tops_repeat(call, top_shift);
  if (threadIdx.x > 0) return;

  // A pass on a digit that all keys share is a copy.
  const auto made_even = [](unsigned digits) {
    return __popc(digits) % 2 == 0 ? digits : digits | (digits + 1);
  };
  const unsigned all = larger(needed, 1U);
  pass_plan& plan = *call.plan;
  plan.unfinished = 0;
  plan.finish_shift = top_shift;
  if (finishes) {
    plan.finish = {true, plan_round(plan.rounds[0], outline, tops, home::input, 1), home::output,
                   0};
    plan_round(plan.rounds[1], outline, made_even(all), home::output, 0);
  } else {
    plan.finish = {};
    plan_round(plan.rounds[0], outline, outline.in_place ? made_even(all) : all, home::input, 0);
  }
}

}  // namespace warpwright::detail::gpu
