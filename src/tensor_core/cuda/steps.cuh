#pragma once

#include <cstdint>

#include <warpwright/cuda/arch/convert.cuh>
#include <warpwright/cuda/arch/memory.cuh>
#include <warpwright/cuda/arch/mma.cuh>
#include <warpwright/cuda/arch/warp.cuh>
#include <warpwright/detail/arithmetic.hpp>

#include "tensor_core/call.hpp"

// A warp takes a step of 128 vectors at a time, four for each lane, and each vector has 8 items. A
// slice is a row, or a piece of a long one. It gets a power of two of the step's vectors, from 2 to
// all, and what it leaves over is masked with zeros.

namespace warpwright::detail::gpu {

inline constexpr int vector_items = vector_bytes / 2;
inline constexpr int lane_vectors = 4;
inline constexpr int step_vector_bits = 7;
inline constexpr int step_items = vector_items << step_vector_bits;

struct slice_plan {
  tensor_core_rows rows;
  /// log2 of the vectors that a slice gets in a step.
  int vector_bits;
  /// Of each row. Only a slice with the whole step can be a piece.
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
  __device__ step_places(const slice_plan& plan, std::int64_t task) : plan_(plan) {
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
  __device__ int slice_of(int vector) const { return slot(vector) >> plan_.vector_bits; }
  __device__ int place_of(int vector) const {
    return slot(vector) & ((1 << plan_.vector_bits) - 1);
  }

  __device__ std::int64_t offset_of(int vector) const {
    return ((row_ + slice_of(vector)) * plan_.rows.stride) + start_ +
           (place_of(vector) * vector_items);
  }

  /// The step is 1024 items that all exist and lie side by side, from `first_offset`.
  __device__ bool dense() const {
    if (plan_.vector_bits == step_vector_bits) return left() >= step_items;
    const int length = vector_items << plan_.vector_bits;
    return plan_.rows.length == length && plan_.rows.stride == length &&
           row_ + (1 << (step_vector_bits - plan_.vector_bits)) <= plan_.rows.count;
  }
  __device__ std::int64_t first_offset() const { return (row_ * plan_.rows.stride) + start_; }

  /// How many of the vector's items exist; it may be below 0 or above 8.
  __device__ int items_of(int vector) const {
    const auto in_step =
        static_cast<int>(larger<std::int64_t>(smaller<std::int64_t>(left(), step_items), 0));
    return row_ + slice_of(vector) < plan_.rows.count ? in_step - (place_of(vector) * vector_items)
                                                      : 0;
  }

 private:
  __device__ static int slot(int vector) { return (vector * warp_width) + lane_index(); }

  const slice_plan& plan_;
  std::int64_t row_;
  std::int64_t start_ = 0;
  std::int64_t end_;
};

struct step_vectors {
  uint4 of[lane_vectors];
};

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
  for (int i = 0; i < lane_vectors; ++i) {
    const std::uint16_t* items =
        static_cast<const std::uint16_t*>(plan.rows.data) + places.offset_of(i);
    const int count = places.items_of(i);
    if (plan.aligned && count >= vector_items) {
      loaded.of[i] = load_once(reinterpret_cast<const uint4*>(items));
    } else if (count > 0) {
      std::uint32_t words[4] = {};
#pragma unroll
      for (int j = 0; j < vector_items; ++j)
        words[j / 2] |= j < count ? std::uint32_t{items[j]} << (16 * (j % 2)) : 0;
      loaded.of[i] = {words[0], words[1], words[2], words[3]};
    }
  }
  return loaded;
}

template <bool Bfloat>
inline constexpr std::uint32_t one = Bfloat ? 0x3f80 : 0x3c00;

/// The sum of the 16 items that this lane and its neighbour hold. Each such pair of lanes gets a
/// row of the matrix to itself, which is multiplied by ones: with zeros there, 0 x infinity would
/// spoil other slices.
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

/// Adds up pair sums over groups of 2^bits lanes, in every lane.
__device__ inline float group_sum(float sum, int bits) {
#pragma unroll
  for (int bit = 1; bit < 5; ++bit) {
    if (bit < bits) sum += shuffle_xor(sum, 1 << bit);
  }
  return sum;
}

/// Writes the sum of each of a task's slices.
template <bool Bfloat>
__device__ void sum_task(const slice_plan& plan, std::int64_t task, float* slice_sums) {
  step_places places(plan, task);
  float sums[lane_vectors] = {};
  for (; places.left() > 0; places.advance()) {
    const step_vectors loaded = load_step(plan, places);
#pragma unroll
    for (int i = 0; i < lane_vectors; ++i) sums[i] += pair_sum<Bfloat>(loaded.of[i]);
  }
  if (plan.vector_bits > 5) {
    sums[0] += sums[1];
    sums[2] += sums[3];
  }
  if (plan.vector_bits > 6) sums[0] += sums[2];

  const std::int64_t first = task << (step_vector_bits - plan.vector_bits);
#pragma unroll
  for (int i = 0; i < lane_vectors; ++i) {
    if (((i * warp_width) & ((1 << plan.vector_bits) - 1)) != 0) continue;
    const float sum = group_sum(sums[i], plan.vector_bits);
    if (places.place_of(i) == 0 && first + places.slice_of(i) < plan.slices())
      slice_sums[first + places.slice_of(i)] = sum;
  }
}

/// Cuts rows into pieces only while there are fewer tasks than `warps`.
inline slice_plan plan_slices(const tensor_core_rows& rows, std::int64_t warps,
                              std::int64_t min_piece) {
  slice_plan plan{rows, 1, {}, 0, false};
  while (plan.vector_bits < step_vector_bits && (vector_items << plan.vector_bits) < rows.length)
    ++plan.vector_bits;
  const std::int64_t wanted = larger<std::int64_t>(warps / rows.count, 1);
  plan.piece_length = round_up(divide_up(rows.length, wanted), min_piece);
  plan.pieces = divisor(divide_up(rows.length, plan.piece_length));
  plan.aligned = reinterpret_cast<std::uintptr_t>(rows.data) % vector_bytes == 0 &&
                 (rows.count == 1 || rows.stride % vector_items == 0);
  return plan;
}

/// This warp's first task, and the step to its next.
__device__ inline std::int64_t grid_warp() {
  return ((std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x) / warp_width;
}
__device__ inline std::int64_t grid_warps() {
  return std::int64_t{gridDim.x} * blockDim.x / warp_width;
}

}  // namespace warpwright::detail::gpu
