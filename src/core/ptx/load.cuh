#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/cuda_requirements.cuh>
#include <warpwright/detail/core/float_format.hpp>

// Loads of read-only data, and stores, with a predicate. Given plain C++, the compiler rebuilds the
// whole address under each predicate, which takes several times as many instructions.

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

/// Likewise stores an item of 16 or 32 bits, if it is `wanted`.
template <class Item>
__device__ __forceinline__ void store_if(bool wanted, Item* first, int stride, int steps,
                                         Item item) {
#define WARPWRIGHT_STORE_IF(type, constraint, bits)                                               \
  asm volatile(                                                                                   \
      "{\n .reg .pred wanted;\n .reg .b64 place;\n setp.ne.b32 wanted, %1, 0;\n"                  \
      "mad.wide.s32 place, %3, %4, %2;\n @wanted st.global." type " [place], %0;\n}"              \
      :                                                                                           \
      : constraint(bit_cast<bits>(item)), "r"(static_cast<int>(wanted)), "l"(first), "r"(stride), \
        "r"(steps * static_cast<int>(sizeof(Item)))                                               \
      : "memory")
  if constexpr (sizeof(Item) == 2) {
    WARPWRIGHT_STORE_IF("b16", "h", std::uint16_t);
  } else {
    WARPWRIGHT_STORE_IF("b32", "r", std::uint32_t);
  }
#undef WARPWRIGHT_STORE_IF
}

/// Starts to bring a sector into L1, by copying from it to a word of shared memory that nothing
/// reads. A prefetch leaves more of the wait to the load that follows.
__device__ inline void touch_in_l1(const void* address, std::uint32_t spare_word) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4, 1;"
               :
               : "r"(spare_word), "l"(reinterpret_cast<std::uintptr_t>(address) / 4 * 4));
}

}  // namespace warpwright::detail
// NOLINTEND(bugprone-branch-clone)
