// With a CUB before 3.6 these rows have no peer. It lacks their calls, or has only slower ones that
// would flatter us.

#include "cli/bench/peers/reduce.hpp"
#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cub_reproducible_sum(const context& /*ctx*/, const array_view& /*input*/,
                                         const output_view& /*output*/) {
  return std::nullopt;
}

std::optional<peer> cub_reproducible_scan(const context& /*ctx*/, const array_view& /*input*/,
                                          const output_view& /*output*/) {
  return std::nullopt;
}

std::optional<peer> cub_segment_sums(const context& /*ctx*/, const array_view& /*input*/,
                                     const segments& /*cut*/, std::int64_t /*longest*/,
                                     const output_view& /*sums*/) {
  return std::nullopt;
}

std::optional<peer> cub_segmented_scan(const context& /*ctx*/, const array_view& /*input*/,
                                       const segments& /*cut*/, const output_view& /*output*/) {
  return std::nullopt;
}

}  // namespace warpwright::cli::peers
