#pragma once

#include <cstdint>

#include <warpwright/cuda/warp/scan.cuh>
#include <warpwright/detail/core/staging.cuh>

#include "reduce/segmented/estimated_sums.hpp"

namespace warpwright::detail::segmented::gpu {

/// The running sums, in f64, of a few hundred consecutive items, in one warp's shared memory. If
/// the items' magnitudes show that no sum can round, the sum of any stretch is the difference of
/// two running sums. The whole warp calls every member function.
template <class Item>
class prefix_window {
  using reducer = estimated_sum<Item, 1>;
  static constexpr int row_items = 16;
  /// A lane's row holds the sum before each of its items, and then the sum of all earlier rows. An
  /// odd number of vectors makes the rows start in different banks.
  static constexpr int row_words = row_items + 2;
  static constexpr int row_vectors = row_items * sizeof(Item) / vector_bytes;
  /// The sum of a stretch combines at most two running sums from each row.
  static constexpr int growth_bits = log2_up(2 * warp_width);

 public:
  static constexpr int vector_items = vector_bytes / sizeof(Item);
  static constexpr int items = row_items * warp_width;

  /// One extra row stands for the window's end. The items are staged in this memory too.
  struct alignas(vector_bytes) storage {
    double rows[warp_width + 1][row_words];
  };

  /// Windows lie among the `count` items from the aligned `first`, rounded up to a vector.
  __device__ prefix_window(storage& shared, const Item* first, int count)
      : shared_(shared), first_(first), count_(count) {}

  __device__ int count() const { return count_; }
  __device__ int start() const { return start_; }

  /// Moves the window to start at the vector that holds item `place`. Returns false if the sums
  /// might round, in which case they must not be read.
  __device__ bool move_to(int place) {
    start_ = place & -vector_items;
    auto* staged = reinterpret_cast<uint4*>(&shared_);
    const unsigned lane = threadIdx.x % warp_width;
    __syncwarp();  // The last window's sums have been read.
    stage_vectors<row_vectors * warp_width, unfilled::zeroed>(
        first_ + start_, static_cast<int>(divide_up<unsigned>(count_ - start_, vector_items)),
        [&](unsigned own, int round) { return shared_address(staged + swizzled(own) + round); });
    finish_staging();

    uint4 vectors[row_vectors];
#pragma unroll
    for (int i = 0; i < row_vectors; ++i) vectors[i] = staged[swizzled(lane * row_vectors) ^ i];
    Item row[row_items];
    memcpy(static_cast<void*>(row), vectors, sizeof(row));
    __syncwarp();  // Every lane has its items, whose place the sums now take.
    return store_sums(row);
  }

  /// The sum of the items `[begin, end)`, counted from the window's start.
  __device__ double sum(unsigned begin, unsigned end) const { return before(end) - before(begin); }

 private:
  /// The swizzle avoids bank conflicts both when the warp writes consecutive vectors and when each
  /// lane reads its row.
  __device__ static unsigned swizzled(unsigned vector) {
    return vector ^ ((vector / (line_bytes / vector_bytes)) % row_vectors);
  }

  __device__ double before(unsigned index) const {
    const double* row = shared_.rows[index / row_items];
    return row[row_items] + row[index % row_items];
  }

  __device__ bool store_sums(const Item (&row)[row_items]) {
    double* sums = shared_.rows[lane_index()];
    typename reducer::state state = reducer{}.identity();
#pragma unroll
    for (int i = 0; i < row_items; i += 2) {
      const typename reducer::state next = reducer{}.fold_item(state, row[i]);
      reinterpret_cast<double2*>(sums)[i / 2] = {state.sum.terms[0], next.sum.terms[0]};
      state = reducer{}.fold_item(next, row[i + 1]);
    }
    const double through =
        warp_inclusive_scan(state.sum.terms[0], [](double a, double b) { return a + b; });
    sums[row_words + row_items] = through;
    if (lane_index() == 0) sums[row_items] = shared_.rows[warp_width][0] = 0;
    __syncwarp();  // The sums are stored.

    const std::uint32_t least = __reduce_min_sync(all_lanes, state.least);
    // The peak overlooks infinities and NaNs.
    const std::uint32_t peak =
        __reduce_max_sync(all_lanes, larger(state.peak, exact::size_key(state.sum.terms[0])));
    return exact::span_of_sums(peak, exact::lowest_bit<float>(least, dtype_of<Item>) - growth_bits)
        .fits_f64();
  }

  storage& shared_;
  const Item* first_;
  int count_;
  int start_ = -items;
};

}  // namespace warpwright::detail::segmented::gpu
