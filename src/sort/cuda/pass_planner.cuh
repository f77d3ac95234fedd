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
  /// If the sort may split, the number of slots before its runs are listed. The same number of
  /// slots follows the listing. 0 if the sort may not split.
  int top_slots;

  __device__ int shift_of(int digit) const { return first_shift + (digit_bits * digit); }
};

/// Estimates whether runs of keys with equal top digits are short enough for windows, by counting
/// the distinct `top` values in a sample of one key per thread. The test is rough, and a wrong
/// answer costs only time.
__device__ inline bool runs_look_short(std::uint64_t top, std::int64_t count) {
  constexpr int slot_bits = 12;
  constexpr float tolerable_run = 1.5F * usual_run;
  constexpr float chance = 8;  // Three standard deviations of the repeats among 2^28 even keys.
  __shared__ std::uint64_t tops[planner_threads];
  __shared__ unsigned owners[1 << slot_bits];
  unsigned& owner = owners[top * 0x9e3779b97f4a7c15 >> (64 - slot_bits)];
  tops[threadIdx.x] = top;
  atomicExch(&owner, threadIdx.x);
  __syncthreads();  // Each slot has one owner.
  const int distinct = __syncthreads_count(owner == threadIdx.x || tops[owner] != top ? 1 : 0);
  const float runs = (static_cast<float>(count) / tolerable_run) + 1;
  return static_cast<float>(distinct) + chance >= -runs * expm1f(-planner_threads / runs);
}

template <class Word>
__device__ Word bits_of_any_thread(Word own) {
  __shared__ block_storage<Word> storage;
  return block_inclusive_scan(own, [](Word a, Word b) { return a | b; }, storage).total;
}

/// Looks in a sample for the highest digit at which a split leaves short runs, and saves two passes
/// or more.
template <class Word>
__global__ void __launch_bounds__(planner_threads)
    choose_split_kernel(const __grid_constant__ pass_arguments<Word> call, pass_outline outline,
                        Word exponent_bits) {
  wait_for_prior_grid();
  const std::int64_t count = call.segments.live.of(call.segments.row_length);
  const auto code_at = [&](std::uint64_t index) {
    return count > 0 ? call.order.rank_code(static_cast<const Word*>(call.keys.buffers[0])[index])
                     : 0;
  };
  // Sample at pseudo-random positions, since evenly spaced keys of a sorted input would never share
  // their top digits.
  std::uint64_t place = (threadIdx.x + 1) * 0x9e3779b97f4a7c15;
  place = (place ^ place >> 29) * 0xbf58476d1ce4e5b9;
  const Word code = code_at(__umul64hi(place, count));
  const Word varying = bits_of_any_thread<Word>(code ^ code_at(0));

  int split = outline.digits - least_split_digits;
  for (; split >= least_split_digits; --split) {
    const int shift = outline.shift_of(split);
    constexpr int longest_even_run = longest_run - (longest_run / 16);  // Room for chance.
    // A float's exponent varies in many bits, and tells few keys apart.
    const int telling_bits = __popcll((varying & ~exponent_bits) >> shift) +
                             smaller(__popcll((varying & exponent_bits) >> shift), 2);
    if (count >> telling_bits <= longest_even_run && runs_look_short(code >> shift, count)) break;
  }
  int saved = 0;
  for (int digit = 0; digit < split; ++digit)
    saved += digit_at(varying, outline.shift_of(digit)) != 0 ? 1 : 0;
  if (threadIdx.x > 0) return;
  call.plan->split_digit = saved >= least_split_digits ? split : 0;
  *call.segments.counts = {};
}

/// Adds a digit if the set has an odd number, so that the passes end in the buffer where they
/// began. All keys share the added digit, so its pass is only a copy.
__device__ inline unsigned made_even(unsigned digits) {
  return __popc(digits) % 2 == 0 ? digits : digits | (digits + 1);
}

/// Fills `slots` steps with the `chosen` digits, counted from `first_digit`. The last pass writes
/// to the output buffer.
template <class Word>
__device__ void plan_steps(pass_step* steps, int slots, const pass_outline& outline,
                           int first_digit, unsigned chosen, ping_pong start) {
  // A digit past the word's end stands for a copy, and may repeat the top bit.
  const auto shift_of = [&](int slot) {
    return static_cast<std::uint8_t>(
        smaller<int>(outline.shift_of(first_digit + slot), (8 * sizeof(Word)) - 1));
  };
  const std::uint8_t first_shift = shift_of(__ffs(static_cast<int>(chosen)) - 1);
  ping_pong from = start;
  for (int slot = 0, left = __popc(chosen); slot < slots; ++slot) {
    const bool runs = (chosen >> slot & 1) != 0;
    if (runs) --left;
    const ping_pong to = left % 2 == 0 ? ping_pong::output : ping_pong::spare;
    steps[slot] = {runs, start != ping_pong::input, from, to, shift_of(slot), first_shift};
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

  const int split = call.split_digit();
  const unsigned tops = larger(needed >> split, 1U);
  pass_step* steps = call.plan->steps;
  plan_steps<Word>(steps, max_slots, outline, split, outline.in_place ? made_even(tops) : tops,
                   ping_pong::input);
  if (split > 0)
    plan_steps<Word>(steps + outline.top_slots, outline.top_slots, outline, 0,
                     made_even(needed % (1U << split)), ping_pong::output);
}

}  // namespace warpwright::detail::sort::gpu
