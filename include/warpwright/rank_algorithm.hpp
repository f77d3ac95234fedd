#pragma once

#include <warpwright/detail/core/standard.hpp>
#include <warpwright/host_device.hpp>

namespace warpwright {

/// How `block_rank` counts digits.
enum class rank_algorithm : std::uint8_t {
  automatic,
  basic,    ///< Packed counters for each thread; blocked keys.
  memoize,  ///< As `basic`, with the counters kept in registers while they are scanned.
  match,    ///< Votes in each warp; warp-striped keys.
};

/// The algorithm that `automatic` picks. Packed counters cost each thread work for every possible
/// digit, which pays only if the thread has enough keys.
WARPWRIGHT_HOST_DEVICE constexpr rank_algorithm fastest_rank(int threads, int items, int bits) {
  // Counters of 16 bits then take at most 32 KiB of the 48 KiB of shared memory that a block has.
  const bool fits = threads << bits <= 16384;
  if (!fits || bits > 5 || 4 * items < 1 << bits) return rank_algorithm::match;
  // Large tiles have no registers to spare.
  return threads * items >= 8192 ? rank_algorithm::basic : rank_algorithm::memoize;
}

}  // namespace warpwright
