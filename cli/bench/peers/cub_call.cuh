#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdint>
#include <limits>
#include <memory>
#include <type_traits>

#include <warpwright/buffer.hpp>
#include <warpwright/detail/core/runtime.cuh>

#include "cli/bench/peers/reduce.hpp"

namespace warpwright::cli::peers {

/// The type that CUB knows `T` by.
template <class T>
using cuda_type =
    std::conditional_t<std::is_same_v<T, float16>, __half,
                       std::conditional_t<std::is_same_v<T, bfloat16>, __nv_bfloat16, T>>;

/// Wraps `call(scratch, scratch_bytes, count, stream)`. The count has 32 bits, with which CUB is at
/// its fastest; a larger input gets no peer.
template <class Call>
std::optional<peer> cub_peer(const std::string& name, const context& ctx, std::int64_t items,
                             const Call& call) {
  if (items > std::numeric_limits<int>::max()) return std::nullopt;
  const auto count = static_cast<int>(items);
  std::size_t bytes = 0;
  detail::check_cuda(call(nullptr, bytes, count, ctx.stream()), name);
  const auto scratch = std::make_shared<buffer>(ctx, bytes);
  return peer{name, [=, stream = ctx.stream()]() mutable {
                detail::check_cuda(call(scratch->data(), bytes, count, stream), name);
              }};
}

/// Calls `make(items, results)` with pointers of the input's type, which is f32 or i32.
template <class Make>
std::optional<peer> with_pointers(const array_view& input, const output_view& output,
                                  const Make& make) {
  if (input.type == dtype::f32)
    return make(static_cast<const float*>(input.data), static_cast<float*>(output.data));
  return make(static_cast<const int*>(input.data), static_cast<int*>(output.data));
}

std::optional<peer> cub_extremum(const context& ctx, const array_view& input,
                                 const output_view& output, op operation);

}  // namespace warpwright::cli::peers
