#pragma once

#include <cstdint>

#include "sort/cuda/lists.cuh"
#include "sort/cuda/passes.cuh"

namespace warpwright::detail::sort::gpu {

inline constexpr int run_threads = 128;

/// Cuts keys that are sorted by their top digits into windows of whole runs. A pair of lanes finds
/// the two ends of the run that lies at a multiple of `window_step`, and the cut goes to the nearer
/// end. A run that is too long for a window is left out of the windows, and listed as a segment.
template <class Word, bool Stable>
__global__ void __launch_bounds__(run_threads)
    run_kernel(const __grid_constant__ pass_arguments<Word> call) {
  wait_for_prior_grid();
  if (call.split_digit() == 0) return;
  const std::int64_t count = call.segments.live.of(call.segments.row_length);
  const auto windows = divide_up<std::int64_t>(count, window_step);
  const std::int64_t window = ((std::int64_t{blockIdx.x} * run_threads) + threadIdx.x) / 2;
  const std::int64_t place = smaller(window * window_step, count);
  const bool forwards = threadIdx.x % 2 == 1;

  std::int64_t edge = place;
  if (place < count) {
    const Word* keys = static_cast<const Word*>(call.keys.at(ping_pong::output)) + place;
    const int shift = call.first_shift();
    const Word top = code_of<Stable>(call.order, *keys) >> shift;
    const auto in_run = [&](std::int64_t gap) {
      return code_of<Stable>(call.order, keys[forwards ? gap : -gap]) >> shift == top;
    };
    std::int64_t inside = 0;
    std::int64_t outside = forwards ? count - place : place + 1;
    if (outside > longest_medium && !in_run(longest_medium)) outside = longest_medium;
    while (outside - inside > 1) {
      const std::int64_t middle = (inside + outside) / 2;
      (in_run(middle) ? inside : outside) = middle;
    }
    edge += forwards ? outside : -inside;
  }
  const std::int64_t other = shuffle_xor(edge, 1);
  const std::int64_t begin = smaller(edge, other);
  const std::int64_t end = larger(edge, other);

  const bool too_long = end - begin > longest_run;
  const std::int64_t nearer = place - begin <= end - place ? begin : end;
  if (forwards && window < windows) call.windows[window].begin = too_long ? end : nearer;
  if (!forwards && window > 0 && window <= windows)
    call.windows[window - 1].end = too_long ? begin : nearer;
  const bool lists = forwards && too_long && place - begin < window_step;
  list_longer(call.segments, {begin, lists ? end - begin : 0});
}

}  // namespace warpwright::detail::sort::gpu
