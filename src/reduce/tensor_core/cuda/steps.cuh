#pragma once

#include <cstdint>

#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/ptx/convert.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include "core/ptx/mma.cuh"

#include "reduce/tensor_core/call.hpp"

// A warp takes a step of 128 vectors at a time, four for each lane, and each vector has 8 items. A
// slice is a row, or a piece of a long row. Each slice gets a power of two of the step's vectors,
// from 2 to all 128, and the items that it does not fill are masked with zeros.

namespace warpwright::detail::tensor_core::gpu {

inline constexpr int vector_items = vector_bytes / 2;
inline constexpr int lane_vectors = 4;
inline constexpr int lane_bits = log2_up(warp_width);
inline constexpr int step_vector_bits = log2_up(lane_vectors * warp_width);
inline constexpr int step_items = vector_items << step_vector_bits;

struct slice_plan {
  tensor_core_rows rows;
  /// log2 of the vectors that a slice gets in a step.
  int vector_bits;
  /// The pieces in each row. A row is cut into pieces only if it takes all the vectors of a step.
  divisor pieces;
  std::int64_t piece_length;
  /// Every row starts on a vector's boundary.
  bool aligned;

  WARPWRIGHT_HOST_DEVICE std::int64_t slices() const { return rows.count * pieces.value; }
  /// A task is the slices that share their steps.
  WARPWRIGHT_HOST_DEVICE std::int64_t tasks() const {
    return (((slices() << vector_bits) - 1) >> step_vector_bits) + 1;
  }
};

/// Where a lane's vectors lie in the first step of a task.
class step_places {
 public:
  __device__ step_places(const slice_plan& plan, std::int64_t task) : plan_(&plan) {
    row_ = task << (step_vector_bits - plan.vector_bits);
    if (plan.pieces.value > 1) {
      row_ = plan.pieces.quotient(task);
      start_ = (task - (row_ * plan.pieces.value)) * plan.piece_length;
    }
    end_ = smaller(start_ + plan.piece_length, plan.rows.length);
  }

  /// The items of the slice from this step on.
  __device__ std::int64_t left() const { return end_ - start_; }
  __device__ void advance(int steps = 1) { start_ += std::int64_t{steps} * step_items; }

  /// The vector's slice, counted from the task's first, and its place among that slice's vectors.
  __device__ int slice_of(int vector) const { return slot(vector) >> plan_->vector_bits; }
  __device__ int place_of(int vector) const {
    return slot(vector) & ((1 << plan_->vector_bits) - 1);
  }

  __device__ std::int64_t offset_of(int vector) const {
    return ((row_ + slice_of(vector)) * plan_->rows.stride) + start_ +
           (place_of(vector) * vector_items);
  }

  /// The step is 1024 items that all exist and lie side by side, from `first_offset`.
  __device__ bool dense() const {
    if (plan_->vector_bits == step_vector_bits) return left() >= step_items;
    const int length = vector_items << plan_->vector_bits;
    return plan_->rows.length == length && plan_->rows.stride == length &&
           row_ + (1 << (step_vector_bits - plan_->vector_bits)) <= plan_->rows.count;
  }
  __device__ std::int64_t first_offset() const { return (row_ * plan_->rows.stride) + start_; }

  /// How many of the vector's items exist; it may be below 0 or above 8.
  __device__ int items_of(int vector) const {
    const auto in_step =
        static_cast<int>(larger<std::int64_t>(smaller<std::int64_t>(left(), step_items), 0));
    return row_ + slice_of(vector) < plan_->rows.count ? in_step - (place_of(vector) * vector_items)
                                                       : 0;
  }

 private:
  __device__ static int slot(int vector) { return (vector * warp_width) + lane_index(); }

  const slice_plan* plan_;
  std::int64_t row_;
  std::int64_t start_ = 0;
  std::int64_t end_;
};

struct step_vectors {
  uint4 of[lane_vectors];
};

__device__ inline uint4 load_vector(const slice_plan& plan, const step_places& places, int vector) {
  const std::uint16_t* items =
      static_cast<const std::uint16_t*>(plan.rows.data) + places.offset_of(vector);
  const int count = places.items_of(vector);
  if (count <= 0) return {};
  if (plan.aligned && count >= vector_items)
    return load_once(reinterpret_cast<const uint4*>(items));
  std::uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < vector_items; ++i)
    words[i / 2] |= i < count ? std::uint32_t{items[i]} << (16 * (i % 2)) : 0;
  return {words[0], words[1], words[2], words[3]};
}

__device__ inline step_vectors load_step(const slice_plan& plan, const step_places& places) {
  step_vectors loaded{};
  if (plan.aligned && places.dense()) {
    const auto* first = reinterpret_cast<const uint4*>(
        static_cast<const std::uint16_t*>(plan.rows.data) + places.first_offset());
#pragma unroll
    for (int i = 0; i < lane_vectors; ++i)
      loaded.of[i] = load_once(first + (i * warp_width) + lane_index());
    return loaded;
  }
#pragma unroll
  for (int i = 0; i < lane_vectors; ++i) loaded.of[i] = load_vector(plan, places, i);
  return loaded;
}

template <bool Bfloat>
inline constexpr std::uint32_t one = Bfloat ? 0x3f80 : 0x3c00;

/// The sum of the 16 items that this lane and its neighbour hold. Each such pair of lanes gets its
/// own row of the matrix, which is multiplied by ones. Separating the pairs with zero weights
/// instead would let 0 x infinity spoil other slices.
template <bool Bfloat>
__device__ float pair_sum(uint4 vector) {
  constexpr std::uint32_t ones = one<Bfloat> * 0x10001;
  const std::uint32_t low = (lane_index() & 2) == 0 ? ~0U : 0U;
  float sums[4] = {};
  mma_16x8x16<Bfloat>(sums, {vector.x & low, vector.x & ~low, vector.y & low, vector.y & ~low},
                      {ones, ones});
  mma_16x8x16<Bfloat>(sums, {vector.z & low, vector.z & ~low, vector.w & low, vector.w & ~low},
                      {ones, ones});
  return low != 0 ? sums[0] : sums[2];
}

/// Adds up each of a lane's pair sums over groups of 2^bits lanes, in every lane.
template <int Count>
__device__ void group_sums(float (&sums)[Count], int bits) {
#pragma unroll
  for (int bit = 1; bit < lane_bits; ++bit) {
    if (bit >= bits) break;
#pragma unroll
    for (float& sum : sums) sum += shuffle_xor(sum, 1 << bit);
  }
}

/// Writes the sum of each slice. A warp loads its next step before it finishes a task.
template <bool Bfloat>
__device__ void sum_slices(const slice_plan& plan, float* slice_sums) {
  const int bits = plan.vector_bits;
  std::int64_t task = grid_warp();
  if (task >= plan.tasks()) return;
  step_places places(plan, task);
  step_vectors loaded = load_step(plan, places);
  float sums[lane_vectors] = {};
  while (task < plan.tasks()) {
#pragma unroll
    for (int i = 0; i < lane_vectors; ++i) sums[i] += pair_sum<Bfloat>(loaded.of[i]);
    places.advance();
    const std::int64_t first = task << (step_vector_bits - bits);
    const bool ends = places.left() <= 0;
    if (ends) places = step_places(plan, task += grid_warps());
    if (task < plan.tasks()) loaded = load_step(plan, places);
    if (!ends) continue;

    if (bits > lane_bits) {
      sums[0] += sums[1];
      sums[2] += sums[3];
    }
    if (bits > lane_bits + 1) sums[0] += sums[2];
    group_sums(sums, bits);
    const auto slices = static_cast<int>(smaller<std::int64_t>(plan.slices() - first, step_items));
#pragma unroll
    for (int i = 0; i < lane_vectors; ++i) {
      if (places.place_of(i) == 0 && places.slice_of(i) < slices)
        slice_sums[first + places.slice_of(i)] = sums[i];
      sums[i] = 0;
    }
  }
}

/// Cuts rows into pieces only while there are fewer tasks than `warps`.
inline slice_plan plan_slices(const tensor_core_rows& rows, std::int64_t warps,
                              std::int64_t min_piece) {
  slice_plan plan{rows, 1, {}, 0, false};
  while (plan.vector_bits < step_vector_bits && (vector_items << plan.vector_bits) < rows.length)
    ++plan.vector_bits;
  const auto wanted = larger<std::int64_t>(warps / rows.count, 1);
  plan.piece_length = round_up(divide_up(rows.length, wanted), min_piece);
  plan.pieces = divisor(divide_up(rows.length, plan.piece_length));
  plan.aligned = reinterpret_cast<std::uintptr_t>(rows.data) % vector_bytes == 0 &&
                 (rows.count == 1 || rows.stride % vector_items == 0);
  return plan;
}

}  // namespace warpwright::detail::tensor_core::gpu
