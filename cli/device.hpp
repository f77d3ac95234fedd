#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <warpwright/buffer.hpp>
#include <warpwright/context.hpp>
#include <warpwright/system.hpp>

#include "reference/dense_array.hpp"

namespace warpwright::cli {

/// Code behind `if constexpr (has_cuda)` may name functions that only a CUDA build defines.
inline constexpr bool has_cuda = WARPWRIGHT_WITH_CUDA != 0;

/// The context for `--device cpu|cuda|cuda:N|N`. With no choice made: a GPU if there is one.
context open_device(std::string_view choice);

/// `ctx` must be a GPU's.
gpu_info gpu_of(const context& ctx);

/// "cuda:0 (NVIDIA H100)" or "cpu (8 threads, AVX2)".
std::string describe(const context& ctx);

/// An array where a context can read it: a copy on its GPU, or the array itself.
class resident_array {
 public:
  resident_array(const context& ctx, const reference::dense_array& items);

  const array_view& view() const { return view_; }

 private:
  std::optional<buffer> copy_;
  array_view view_;
};

}  // namespace warpwright::cli
