#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include <warpwright/array.hpp>
#include <warpwright/detail/core/api.hpp>

namespace warpwright {

/// How a GPU combines its threads' partial results. The CPU accepts a strategy and ignores it.
enum class strategy : std::uint8_t {
  automatic,
  two_pass_tree,      ///< A shared-memory tree in each block; a second launch merges the blocks.
  two_pass_shuffle,   ///< The tree, with the last 32 values combined by warp shuffles.
  two_pass_unrolled,  ///< As `two_pass_shuffle`, with the tree unrolled for its block size.
  single_pass,        ///< One launch: the last block to finish merges all blocks' results.
  cooperative,        ///< One cooperative launch with a grid sync, its grid capped by occupancy.

  // For sums of f16 and bf16. Matrix-multiply instructions add in f32, and round as they go.
  tensor_core,              ///< Whichever way is quickest.
  tensor_core_two_pass,     ///< Long rows and whole arrays take two launches.
  tensor_core_cooperative,  ///< Long rows and whole arrays take one launch, with a grid sync.
};

constexpr bool uses_tensor_cores(strategy how) { return how >= strategy::tensor_core; }

inline constexpr std::array tensor_core_strategies{
    strategy::tensor_core, strategy::tensor_core_two_pass, strategy::tensor_core_cooperative};

/// The strategies that work with any reducer.
inline constexpr std::array generic_strategies{
    strategy::automatic,         strategy::two_pass_tree, strategy::two_pass_shuffle,
    strategy::two_pass_unrolled, strategy::single_pass,   strategy::cooperative};

WARPWRIGHT_API std::string_view name(strategy how);

struct reduce_options {
  static constexpr int max_blocks = 65536;

  warpwright::strategy strategy = strategy::automatic;
  /// The GPU grid, up to `max_blocks`; 0 lets the library choose.
  int blocks = 0;
  /// Threads in a GPU block, a multiple of 32 up to 1024; 0 lets the library choose.
  int threads = 0;
  /// `var` and `std` divide by the item count minus `ddof`: 0 for a population, 1 for a sample.
  std::int64_t ddof = 0;
  /// These leave items out of a built-in reduction, as in `segmented_options`.
  std::optional<array_view> where = std::nullopt;
  bool skip_nan = false;
};

}  // namespace warpwright
