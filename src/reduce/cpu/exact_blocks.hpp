#pragma once

#include <cstdint>

#include <warpwright/reduce.hpp>

namespace warpwright::detail::cpu {

/// A block and its f64 remainders stay in L1 for the passes that follow the first.
inline constexpr int block_items = 1024;

/// Adds `block_items` items to the words of an exact state.
using block_adder = void (*)(const void* items, std::int64_t* words);

/// The adder for the state that `dispatch_exact` gives, in this CPU's best instructions.
block_adder choose_block_adder(dtype type, op operation);

}  // namespace warpwright::detail::cpu
