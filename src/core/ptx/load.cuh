#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>

// Loads of read-only data with a predicate. Given plain C++, the compiler rebuilds the whole
// address under each predicate, which takes several times as many instructions.

// NOLINTBEGIN(bugprone-branch-clone): it cannot see into inline PTX.
namespace warpwright::detail {

/// The item that is `steps` times `stride` on from `first`, or `otherwise` if it is not `wanted`. A
/// 16-bit item comes as the low half of a word.
template <class Item, class Word>
__device__ __forceinline__ Word load_or(bool wanted, const Item* first, int stride, int steps,
                                        Word otherwise) {
#define WARPWRIGHT_LOAD_OR(type, constraint)                                            \
  asm volatile(                                                                         \
      "{\n .reg .pred wanted;\n .reg .b64 place;\n setp.ne.b32 wanted, %1, 0;\n"        \
      "mad.wide.s32 place, %3, %4, %2;\n @wanted ld.global.nc." type " %0, [place];\n}" \
      : constraint(otherwise)                                                           \
      : "r"(static_cast<int>(wanted)), "l"(first), "r"(stride),                         \
        "r"(steps * static_cast<int>(sizeof(Item))))
  if constexpr (sizeof(Item) == 2) {
    WARPWRIGHT_LOAD_OR("u16", "+r");
  } else if constexpr (sizeof(Item) == 4) {
    WARPWRIGHT_LOAD_OR("f32", "+f");
  } else {
    WARPWRIGHT_LOAD_OR("f64", "+d");
  }
#undef WARPWRIGHT_LOAD_OR
  return otherwise;
}

}  // namespace warpwright::detail
// NOLINTEND(bugprone-branch-clone)
