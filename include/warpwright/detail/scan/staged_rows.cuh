#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>

#include <warpwright/detail/core/staging.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include <warpwright/detail/scan/task.hpp>

namespace warpwright::detail::scan {

/// A warp's stretch of an array in shared memory, as a row of consecutive items for each lane. Its
/// loads and stores in global memory are coalesced. A lane turns its row's items into results in
/// place: the items lie at the row's end, so results written from the row's start never overwrite
/// an unread item.
template <class Item, class Result>
class staged_rows {
  static constexpr int widest = larger(sizeof(Item), sizeof(Result));
  static constexpr int narrowest = smaller(sizeof(Item), sizeof(Result));

 public:
  /// At most 64, so that one word has a bit for each item. Rows of 32-bit items and results also
  /// fill the vector that is padding in other rows, because a scan's speed grows with the data that
  /// it holds in shared memory.
  static constexpr int row_items =
      widest == 4 && narrowest == 4
          ? (scan_row_bytes + vector_bytes) / widest
          : smaller<int>(std::bit_floor<unsigned>(scan_row_bytes / widest), 64);
  static constexpr int warp_items = row_items * warp_width;
  /// The items that a lane reads, or writes, at a time.
  static constexpr int run_items =
      smaller<int>(std::bit_floor<unsigned>(larger(vector_bytes / narrowest, 1)), row_items);

 private:
  static constexpr int items_offset =
      round_up<int>(row_items * (widest - sizeof(Item)), vector_bytes);

 public:
  /// An odd number of vectors, so that the lanes' rows start in different banks.
  static constexpr int row_bytes =
      (divide_up<int>(items_offset + (row_items * sizeof(Item)), vector_bytes) | 1) * vector_bytes;

  template <class T>
  struct alignas(std::gcd(run_items * sizeof(T), std::size_t{vector_bytes})) run {
    T of[run_items];
  };

  /// The stretch starts at index `first` and has `count` items, which may be none.
  __device__ staged_rows(std::byte* shared, std::int64_t first, int count)
      : shared_(shared), first_(first), count_(count) {}

  __device__ bool lane_has_items() const { return lane_index() * row_items < count_; }

  /// The last row is filled up with copies of the last item. `finish_load` must follow.
  __device__ void start_load(const sequence& input) const {
    const Item* items = static_cast<const Item*>(input.data);
    const int rows = vector_rows(input, items + first_);
    if (rows > 0) {
      stage_vectors<row_vectors<Item> * warp_width>(
          items + first_, rows * row_vectors<Item>, [&](unsigned lane, int round) {
            return shared_address(vector_at<Item>(lane + round, items_offset));
          });
    }
    const int moved = rows * row_items;
#pragma unroll 4
    for (int i = moved + lane_index(); i < round_up(count_, row_items); i += warp_width) {
      *place_of<Item>(i, items_offset) =
          items[input.locate(first_ + smaller(i, count_ - 1)).offset];
    }
  }

  __device__ void finish_load() const { finish_staging(); }

  __device__ run<Item> read(int index) const {
    return reinterpret_cast<const run<Item>*>(shared_ + (lane_index() * row_bytes) +
                                              items_offset)[index];
  }

  __device__ void write(int index, const run<Result>& results) const {
    reinterpret_cast<run<Result>*>(shared_ + (lane_index() * row_bytes))[index] = results;
  }

  /// Leaves out the first `skipped` results.
  __device__ void store(const sequence& output, Result* results, int skipped) const {
    __syncwarp();  // Every row holds its results.
    const unsigned rows = skipped > 0 ? 0 : vector_rows(output, results + first_);
    if (rows > 0) {
#pragma unroll
      for (unsigned turn = 0; turn < row_vectors<Result>; ++turn) {
        const unsigned vector = (turn * warp_width) + (threadIdx.x % warp_width);
        if (vector < rows * row_vectors<Result>)
          store_streaming(reinterpret_cast<uint4*>(results + first_) + vector,
                          *vector_at<Result>(vector, 0));
      }
    }
    const int moved = skipped + (static_cast<int>(rows) * row_items);
#pragma unroll 1
    for (int i = moved + lane_index(); i < count_; i += warp_width) {
      results[output.locate(first_ + i).offset] = *place_of<Result>(i, 0);
    }
  }

 private:
  template <class T>
  __device__ T* place_of(unsigned index, int offset) const {
    return reinterpret_cast<T*>(shared_ + (index / row_items * row_bytes) + offset) +
           (index % row_items);
  }

  template <class T>
  static constexpr unsigned row_vectors = divide_up<unsigned>(row_items * sizeof(T), vector_bytes);

  /// The rows that can move as vectors: all whole ones, if the array allows vectors.
  template <class T>
  __device__ int vector_rows(const sequence& array, const T* first) const {
    const bool allowed = row_items * sizeof(T) % vector_bytes == 0 && array.contiguous() &&
                         reinterpret_cast<std::uintptr_t>(first) % vector_bytes == 0;
    return allowed ? static_cast<int>(static_cast<unsigned>(count_) / row_items) : 0;
  }

  template <class T>
  __device__ uint4* vector_at(unsigned vector, int offset) const {
    constexpr unsigned padding = row_bytes - (row_vectors<T> * vector_bytes);
    return reinterpret_cast<uint4*>(shared_ + offset + (vector * vector_bytes) +
                                    (vector / row_vectors<T> * padding));
  }

  std::byte* shared_;
  std::int64_t first_;
  int count_;
};

}  // namespace warpwright::detail::scan
