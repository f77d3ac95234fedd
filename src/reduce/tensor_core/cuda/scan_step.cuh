#pragma once

#include <cstdint>
#include <type_traits>

#include <warpwright/float16.hpp>

#include "reduce/tensor_core/cuda/steps.cuh"

namespace warpwright::detail::tensor_core::gpu {

struct scan_output {
  void* data;
  /// f32, or else the input's type.
  bool wide;
  bool aligned;
  bool exclusive;
};

/// Scans steps. The four lanes of a quad hold 32 items, a row of the matrix. Multiplying that row
/// by triangular matrices of ones gives each lane the running sums of its own 8 items. Shuffles
/// then carry the sums between quads.
template <bool Bfloat>
class step_scanner {
  using running_sums = float[vector_items];

 public:
  __device__ step_scanner(const slice_plan& plan, const scan_output& output)
      : plan_(plan), output_(output) {
    // In `b`, a lane holds the weights of its own place in a quad, for one output of lane `target`.
    const int source = lane_index() % 4;
    const int target = lane_index() / 8;
    const bool second_output = (lane_index() & 4) != 0;
    const bool earlier = source < target && (plan.vector_bits > 1 || source / 2 == target / 2);
    constexpr std::uint32_t both = one<Bfloat> * 0x10001;
    after_ = earlier ? both : 0;
    before_ = source == target ? both : after_;
    same_ = source == target && !second_output ? one<Bfloat> : before_;
  }

  /// Writes the step's results. `carry` is the slice's sum before the step, and is advanced past
  /// the step.
  __device__ void scan(const step_vectors& loaded, const step_places& places, float& carry) const {
#pragma unroll
    for (int i = 0; i < lane_vectors; i += 2)
      scan_two(loaded.of[i], loaded.of[i + 1], places, i, carry);
  }

  /// As `scan`, for the lane's vectors `index` and `index + 1`. `Whole` promises whole steps of one
  /// slice and an aligned output. It skips the tests for other cases, and lets `index` run on into
  /// later steps.
  template <bool Whole = false>
  __device__ void scan_two(uint4 first, uint4 second, const step_places& places, int index,
                           float& carry) const {
    running_sums sums[2];
    scan_quads(first, second, sums);
    // 0 x infinity is NaN, and would reach earlier outputs.
    if (__any_sync(all_lanes, static_cast<int>(!isfinite(sums[0][7] + sums[1][7]))) != 0) {
      scan_quad_plainly(first, sums[0]);
      scan_quad_plainly(second, sums[1]);
    }
    finish<Whole>(sums[0], places, index, carry);
    finish<Whole>(sums[1], places, index + 1, carry);
  }

 private:
  /// The weights with which a lane's pair of items number `pair` adds to a lane's pair of outputs
  /// number `wanted`.
  __device__ std::uint32_t weights(int pair, int wanted) const {
    if (pair == wanted) return same_;
    return pair < wanted ? before_ : after_;
  }

  __device__ void scan_quads(uint4 first, uint4 second, running_sums (&sums)[2]) const {
#pragma unroll
    for (int wanted = 0; wanted < 4; ++wanted) {
      float products[4] = {};
      mma_16x8x16<Bfloat>(products, {first.x, second.x, first.y, second.y},
                          {weights(0, wanted), weights(1, wanted)});
      mma_16x8x16<Bfloat>(products, {first.z, second.z, first.w, second.w},
                          {weights(2, wanted), weights(3, wanted)});
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i / 2][(2 * wanted) + (i % 2)] = products[i];
    }
  }

  __device__ void scan_quad_plainly(uint4 vector, running_sums& sums) const {
    std::conditional_t<Bfloat, bfloat16, float16> items[vector_items];
    memcpy(static_cast<void*>(items), &vector, vector_bytes);
#pragma unroll
    for (int i = 0; i < vector_items; ++i)
      sums[i] = (i > 0 ? sums[i - 1] : 0) + static_cast<float>(items[i]);
    const int place = lane_index() % (plan_.vector_bits > 1 ? 4 : 2);
    float earlier = 0;
#pragma unroll
    for (int distance = 3; distance > 0; --distance) {
      const float other = shuffle_up(sums[7], distance);
      if (place >= distance) earlier += other;
    }
#pragma unroll
    for (float& sum : sums) sum += earlier;
  }

  /// Adds what comes before the quad, and stores.
  template <bool Whole>
  __device__ void finish(running_sums& sums, const step_places& places, int vector,
                         float& carry) const {
    const int bits = Whole ? step_vector_bits : plan_.vector_bits;
    const int place = Whole ? lane_index() : places.place_of(vector);
    const int lane = place % warp_width;
    float before = 0;
    if (bits > 2) {
      const float last_quad = shuffle(sums[7], (lane_index() & ~3) - 1);
      if (lane >= 4) before = last_quad;
#pragma unroll
      for (int distance = 4; distance < warp_width; distance *= 2) {
        const float earlier = shuffle_up(before, distance);
        if (lane >= distance) before += earlier;
      }
    }
    const float start = bits == step_vector_bits || place >= warp_width ? carry : 0;
    before += start;
#pragma unroll
    for (float& sum : sums) sum += before;
    if (bits > lane_bits) carry = shuffle(sums[7], warp_width - 1);

    if (output_.exclusive) {
      const float last_lane = shuffle_up(sums[7], 1);
#pragma unroll
      for (int i = vector_items - 1; i > 0; --i) sums[i] = sums[i - 1];
      sums[0] = lane > 0 ? last_lane : start;
    }
    const bool dense = Whole || places.dense();
    store(sums,
          dense ? places.first_offset() + (((vector * warp_width) + lane_index()) * vector_items)
                : places.offset_of(vector),
          dense ? vector_items : places.items_of(vector), Whole || output_.aligned);
  }

  __device__ void store(const running_sums& sums, std::int64_t offset, int count,
                        bool aligned) const {
    const bool whole = aligned && count >= vector_items;
    if (output_.wide) {
      float* results = static_cast<float*>(output_.data) + offset;
      if (whole) {
        reinterpret_cast<float4*>(results)[0] = {sums[0], sums[1], sums[2], sums[3]};
        reinterpret_cast<float4*>(results)[1] = {sums[4], sums[5], sums[6], sums[7]};
        return;
      }
#pragma unroll
      for (int i = 0; i < vector_items; ++i) {
        if (i < count) results[i] = sums[i];
      }
      return;
    }
    std::uint16_t* results = static_cast<std::uint16_t*>(output_.data) + offset;
    std::uint32_t pairs[4];
#pragma unroll
    for (int i = 0; i < 4; ++i) pairs[i] = pack_halves<Bfloat>(sums[2 * i], sums[(2 * i) + 1]);
    if (whole) {
      store_streaming(reinterpret_cast<uint4*>(results), {pairs[0], pairs[1], pairs[2], pairs[3]});
      return;
    }
#pragma unroll
    for (int i = 0; i < vector_items; ++i) {
      if (i < count) results[i] = static_cast<std::uint16_t>(pairs[i / 2] >> (16 * (i % 2)));
    }
  }

  const slice_plan& plan_;
  const scan_output& output_;
  std::uint32_t before_;
  std::uint32_t same_;
  std::uint32_t after_;
};

}  // namespace warpwright::detail::tensor_core::gpu
