#pragma once

#include <cstdint>
#include <map>
#include <string>

#include <warpwright/context.hpp>

namespace warpwright::golden {

/// Keyed by "DEVICES CASE". DEVICES says which devices share those bits: `all`, `cpu`, `gpu` or
/// `hopper`.
using hashes = std::map<std::string, std::uint64_t>;

/// Runs every operation on fixed inputs, and hashes the results. It leaves out the cases whose bits
/// depend on the model of GPU, unless the GPU is a Hopper that runs its own kernels.
hashes compute(const context& ctx);

/// A file has a line "DEVICES CASE HASH" for each.
hashes load(const std::string& path);
void save(const std::string& path, const hashes& all);

/// A line for each computed hash that differs from the recorded one, or has none.
std::string differences(const hashes& computed, const hashes& recorded);

}  // namespace warpwright::golden
