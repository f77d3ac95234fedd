#pragma once

#include <cstdint>

#include <warpwright/detail/core/key_order.hpp>

namespace warpwright::detail::sort::cpu {

/// Up to here a network is quicker than VQSort, each of whose calls first asks the system for
/// random numbers.
inline constexpr int network_keys = 1024;

/// Rows of up to this many keys are sorted side by side, one in each lane, and stay in L1.
inline constexpr int lane_row_keys = 512;
/// The widest vectors have this many lanes.
inline constexpr int lane_rows = 16;

/// Sorts each of some neighbouring rows of `count` bare keys, which is at most `network_keys`.
/// `from` may be `to`.
template <class Key>
void sort_by_network(const key_order<Key>& order, const Key* from, Key* to, int count,
                     std::int64_t rows = 1);

}  // namespace warpwright::detail::sort::cpu
