#pragma once

#include <array>
#include <cstdint>

#include <warpwright/context.hpp>
#include <warpwright/rank_algorithm.hpp>

// The kernels of `bench rank`. Each block ranks one tile by every 4-bit digit of its keys in turn.
// A thread folds its ranks into a checksum, so no pass can be dropped, and each warp writes its
// total.

namespace warpwright::cli {

inline constexpr std::array rank_dtypes{dtype::i32, dtype::u8, dtype::i64};
inline constexpr std::array rank_threads{128, 256, 512};
inline constexpr std::array rank_items{1, 4, 8, 16, 32};
inline constexpr int rank_bits = 4;

/// Odd, so that any one wrong rank changes the checksum.
inline constexpr std::uint32_t rank_multiplier = 0x9e3779b1;

struct rank_case {
  dtype type;
  int threads;
  int items;
  rank_algorithm algorithm;
};

struct rank_launch {
  context ctx;
  /// Its algorithm is not `automatic`.
  rank_case shape;
  const void* keys;
  int tiles;
  std::uint32_t* checksums;
};

void rank_with_ours(const rank_launch& call);

namespace peers {
/// `BlockRadixRank` without and with memoization, or `BlockRadixRankMatch`.
void rank_with_cub(const rank_launch& call);
}  // namespace peers

}  // namespace warpwright::cli
