#pragma once

#include <cstdint>

#include "gemm/cuda/sm90/wgmma_ring.cuh"
#include "gemm/cuda/split.cuh"

// What a warpgroup does with the stages of one slab, for each `method`. `sum` leaves the slab's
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
template <class Item, wgmma_type Type, bool AcrossA, bool AcrossB, int MaxWidth = 256>
struct plain_method {
  using narrow = Item;
  static constexpr int stage_items = stage_row_bytes / sizeof(Item);
  static constexpr int max_width = MaxWidth;
  static constexpr method kind = Type == wgmma_type::tf32 ? method::tf32 : method::halves;

  template <int Width>
  __device__ __forceinline__ static void sum(float (&sums)[max_width / 2], ring_reader& ring,
                                             int stages) {
    __builtin_assume(stages > 0);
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

/// Multiplies f32 that was split into 16-bit parts. Each block of k takes a stage for each part.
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

  template <int Width>
  __device__ __forceinline__ static void sum(float (&sums)[max_width / 2], ring_reader& ring,
                                             int stages) {
    __builtin_assume(stages > 0);
    constexpr int count = Width / 2;
    float large[count];
    float small[count];
#pragma unroll
    for (int i = 0; i < count; ++i) sums[i] = large[i] = small[i] = 0;

    ring_stage held[2] = {};
#pragma unroll 1
    for (int i = 0; i < stages; i += parts_of(Kind)) {
      if constexpr (Kind == method::bf16x6) {
        add_block_in_three<Width>(large, small, ring, held[0], i > 0);
      } else {
        add_block_in_two<Width>(large, small, ring, held, i > 0);
      }
      pin_sums<count>(large);
#pragma unroll
      for (int j = 0; j < count; ++j) sums[j] += large[j];
      pin_sums<count>(large);
    }
    wait_for_wgmma<0>();
    ring.release(held[0]);
    if constexpr (Kind == method::f16x3) ring.release(held[1]);
    pin_sums<count>(small);
#pragma unroll
    for (int j = 0; j < count; ++j) sums[j] = joined_sum<Kind>(sums[j], small[j]);
  }

 private:
  // Each of these returns when `large` is ready. The small products are still reading the stages
  // that it leaves `held`.

  template <int Width>
  __device__ __forceinline__ static void add_block_in_three(float (&large)[Width / 2],
                                                            float (&small)[Width / 2],
                                                            ring_reader& ring, ring_stage& held,
                                                            bool holds) {
    const bool mirrored = ring.plan().job.mirrored;
    ring_stage stages[3] = {};
    // A stage has four runs of 32 bytes, and each is one part of one step of 16 items.
    const auto place = [&](std::uint32_t ring_stage::* operand, int step, bf16_part part) {
      const int run = (3 * step) + part;
      return stages[run / 4].*operand + (run % 4 * 2);
    };
    const auto multiply = [](float (&to)[Width / 2], std::uint32_t a, std::uint32_t b, bool add) {
      wgmma<wgmma_type::bf16, Width, false, false>(to, wgmma_descriptor(a, stage_row_bytes),
                                                   wgmma_descriptor(b, stage_row_bytes), add);
    };
    const auto add_large = [&](int step) {
      multiply(large, place(&ring_stage::a, step, high_part),
               place(&ring_stage::b, step, high_part), step > 0);
    };
    const auto add_small = [&](int step) {
      for_small_products<false>([&](bf16_part of_a, bf16_part of_b) {
        multiply(
            small, mirrored ? place(&ring_stage::a, step, of_b) : place(&ring_stage::a, step, of_a),
            mirrored ? place(&ring_stage::b, step, of_a) : place(&ring_stage::b, step, of_b), true);
      });
    };
#pragma unroll
    for (int step = 0; step < 3; ++step) {
      stages[step] = ring.take();
      open_wgmma_group();
      add_small(step);
      add_large(step);
      if (step == 2) add_large(3);
      close_wgmma_group();
      if (step == 1) continue;
      wait_for_wgmma<1>();
      step == 0 ? ring.release(held, holds) : ring.release(stages[0]);
    }
    open_wgmma_group();
    add_small(3);
    close_wgmma_group();
    wait_for_wgmma<1>();
    ring.release(stages[1]);
    held = stages[2];
  }

  template <int Width>
  __device__ __forceinline__ static void add_block_in_two(float (&large)[Width / 2],
                                                          float (&small)[Width / 2],
                                                          ring_reader& ring, ring_stage (&held)[2],
                                                          bool holds) {
    const ring_stage high = ring.take();
    open_wgmma_group();
    multiply_stage<wgmma_type::f16, Width>(large, high.a, high.b, false);
    close_wgmma_group();
    wait_for_wgmma<1>();
    ring.release(held[0], holds);
    ring.release(held[1], holds);

    // The order of the two small products is that of `for_small_products`.
    const bool mirrored = ring.plan().job.mirrored;
    const ring_stage low = ring.take();
    open_wgmma_group();
    multiply_stage<wgmma_type::f16, Width>(small, mirrored ? low.a : high.a,
                                           mirrored ? high.b : low.b, true);
    multiply_stage<wgmma_type::f16, Width>(small, mirrored ? high.a : low.a,
                                           mirrored ? low.b : high.b, true);
    close_wgmma_group();
    wait_for_wgmma<1>();
    held[0] = high;
    held[1] = low;
  }
};

}  // namespace warpwright::detail::gemm::gpu
