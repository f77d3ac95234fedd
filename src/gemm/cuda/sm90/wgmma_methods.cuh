#pragma once

#include <cstdint>

#include "gemm/cuda/sm90/wgmma_ring.cuh"

// What a warpgroup does with the stages of one tile, for each `method`. `sum` leaves the tile's
// sums in registers and has released every stage.

namespace warpwright::detail::gemm::gpu {

/// Starts `sums (+)= a * b` over one stage's k.
template <wgmma_type Type, int Width, bool AcrossA = false, bool AcrossB = false, int Size>
__device__ __forceinline__ void multiply_stage(float (&sums)[Size], std::uint32_t a,
                                               std::uint32_t b, bool add) {
  constexpr int b_row_bytes = AcrossB ? row_bytes_across(Width) : stage_row_bytes;
  // Each instruction takes 32 bytes of a row, or 16 rows, and descriptors count in 16 bytes.
  constexpr int a_step = AcrossA ? stage_row_bytes : 2;
  constexpr int b_step = AcrossB ? b_row_bytes : 2;
#pragma unroll
  for (int i = 0; i < stage_row_bytes / 32; ++i) {
    wgmma<Type, Width, AcrossA, AcrossB>(sums, wgmma_descriptor(a + (i * a_step), stage_row_bytes),
                                         wgmma_descriptor(b + (i * b_step), b_row_bytes),
                                         add || i > 0);
  }
}

/// One chain of tensor-core additions in order of k. `Item` is the type of a narrow C.
template <class Item, wgmma_type Type, bool AcrossA, bool AcrossB>
struct plain_method {
  using narrow = Item;
  static constexpr int stage_items = stage_row_bytes / sizeof(Item);
  static constexpr int max_width = 256;
  static constexpr method kind = Type == wgmma_type::tf32 ? method::tf32 : method::halves;

  template <int Width>
  __device__ __forceinline__ static void sum(float (&sums)[max_width / 2], ring_reader& ring,
                                             int stages) {
    ring_stage last{};
#pragma unroll 1
    for (int i = 0; i < stages; ++i) {
      const ring_stage stage = ring.take();
      open_wgmma_group();
      multiply_stage<Type, Width, AcrossA, AcrossB>(sums, stage.a, stage.b, i > 0);
      close_wgmma_group();
      wait_for_wgmma<1>();
      ring.release(last, i > 0);
      last = stage;
    }
    wait_for_wgmma<0>();
    ring.release(last);
    pin_sums<Width / 2>(sums);
  }
};

/// Multiplies f32 that was split into 16-bit parts. Each block of k has a stage for each part.
/// Tensor cores truncate as they add, so the product of the high parts starts from zero in each
/// block and joins the sums by a rounded addition, while the tensor cores work on the small
/// products. The small products are too small for truncation to matter, and have one chain of their
/// own.
template <method Kind>
struct split_method {
  using narrow = float;
  static constexpr int stage_items = k_block;
  static constexpr int max_width = 128;
  static constexpr method kind = Kind;
  static constexpr wgmma_type type = Kind == method::bf16x6 ? wgmma_type::bf16 : wgmma_type::f16;

  template <int Width>
  __device__ __forceinline__ static void sum(float (&sums)[max_width / 2], ring_reader& ring,
                                             int stages) {
    constexpr int count = Width / 2;
    const wgmma_plan& plan = ring.plan();
    float large[count];
    float small[count];
#pragma unroll
    for (int i = 0; i < count; ++i) sums[i] = large[i] = small[i] = 0;

    // The product with the high part of the caller's A always comes first, so that mirroring for
    // C's layout changes no bit.
    const auto add_crossed = [&](const ring_stage& high, const ring_stage& lower) {
      multiply_stage<type, Width>(small, plan.mirrored ? lower.a : high.a,
                                  plan.mirrored ? high.b : lower.b, true);
      multiply_stage<type, Width>(small, plan.mirrored ? high.a : lower.a,
                                  plan.mirrored ? lower.b : high.b, true);
    };
    ring_stage high{};
    ring_stage low{};
#pragma unroll 1
    for (int i = 0; i < stages; i += parts_of(Kind)) {
      const ring_stage first = ring.take();
      pin_sums<count>(large);
      open_wgmma_group();
      if constexpr (Kind == method::bf16x6) {
        multiply_stage<type, Width>(small, first.a, first.b, true);
      } else {
        multiply_stage<type, Width>(large, first.a, first.b, false);
      }
      close_wgmma_group();
      wait_for_wgmma<1>();
      ring.release(high, i > 0);
      ring.release(low, i > 0);

      if constexpr (Kind == method::bf16x6) {  // Its parts come middle, high, low.
        high = ring.take();
        open_wgmma_group();
        multiply_stage<type, Width>(large, high.a, high.b, false);
        add_crossed(high, first);
        close_wgmma_group();
      } else {
        high = first;
      }
      low = ring.take();
      open_wgmma_group();
      add_crossed(high, low);
      close_wgmma_group();
      wait_for_wgmma<1>();
      if constexpr (Kind == method::bf16x6) ring.release(first);
      pin_sums<count>(large);
#pragma unroll
      for (int j = 0; j < count; ++j) sums[j] += large[j];
    }
    wait_for_wgmma<0>();
    ring.release(high);
    ring.release(low);
    pin_sums<count>(small);
    constexpr float weight = Kind == method::f16x3 ? 1.0F / (1 << f16x3_low_scale) : 1;
#pragma unroll
    for (int j = 0; j < count; ++j) sums[j] = fmaf(small[j], weight, sums[j]);
  }
};

}  // namespace warpwright::detail::gemm::gpu
