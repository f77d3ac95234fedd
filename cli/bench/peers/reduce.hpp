#pragma once

#include <functional>
#include <optional>
#include <string>

#include <warpwright/reduce.hpp>

// What a user would call in our place. Inputs are contiguous, outputs have the usual result dtype,
// and scratch is allocated beforehand. Where a peer has no such call, there is no peer.

namespace warpwright::cli::peers {

struct peer {
  std::string name;
  std::function<void()> run;
};

/// Plain vectorised loops on the context's threads.
std::optional<peer> cpu_reduce(const context& ctx, const array_view& input,
                               const output_view& output, op operation);

std::string cub_version();
std::optional<peer> cub_reduce(const context& ctx, const array_view& input,
                               const output_view& output, op operation);

/// CUB's `gpu_to_gpu` mode, for f32.
std::optional<peer> cub_reproducible_sum(const context& ctx, const array_view& input,
                                         const output_view& output);

/// For the commutative reducers of `cli/bench/cases/reducers.hpp`.
template <class Item, class State, class Reducer>
std::optional<peer> cub_custom(const context& ctx, const typed_view<const Item>& input,
                               State* output, Reducer reducer);

}  // namespace warpwright::cli::peers
