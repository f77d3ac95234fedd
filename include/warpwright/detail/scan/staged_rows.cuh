#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/scan/task.hpp>

namespace warpwright::detail::scan {

/// A tile in dynamic shared memory, as a row of consecutive items for each thread. A thread turns
/// its row's items into results in place: the items lie at the row's end, so results written from
/// the row's start never overwrite an unread item.
template <class Item, class Result, int Vectors = (scan_row_bytes / vector_bytes) + 1,
          int RowBytes = scan_row_bytes>
class staged_rows {
  static constexpr int widest = larger(sizeof(Item), sizeof(Result));
  static constexpr int narrowest = smaller(sizeof(Item), sizeof(Result));

 public:
  using item = Item;
  using result = Result;

  /// At most 64, so that one word has a bit for each item. Rows that can do so fill all their
  /// `Vectors`, because a scan's speed grows with the data that it holds in shared memory.
  static constexpr int row_items =
      widest == narrowest && (widest == 4 || widest == 8)
          ? Vectors * vector_bytes / widest
          : smaller<int>(std::bit_floor<unsigned>(RowBytes / widest), 64);
  /// A bit for each item of a row, set at a head.
  using head_mask = std::conditional_t<(row_items > 32), unsigned long long, unsigned>;

 private:
  template <class T>
  static constexpr unsigned vectors_of = divide_up<unsigned>(row_items * sizeof(T), vector_bytes);
  static constexpr int items_offset =
      round_up<int>(row_items * (widest - sizeof(Item)), vector_bytes);
  /// The items that a thread reads, or writes, at a time.
  static constexpr int run_items =
      smaller<int>(std::bit_floor<unsigned>(larger(vector_bytes / narrowest, 1)), row_items);
  static constexpr int runs = row_items / run_items;

 public:
  static constexpr unsigned item_vectors = vectors_of<Item>;
  static constexpr unsigned result_vectors = vectors_of<Result>;
  /// An odd number of vectors, so that the threads' rows start in different banks.
  static constexpr int row_bytes =
      (((items_offset / vector_bytes) + item_vectors) | 1) * vector_bytes;

  // These count from the start of row `first`.
  __device__ static Item* item_at(unsigned first, unsigned index) {
    return place<Item, row_items>(first, index, items_offset);
  }
  __device__ static Result* result_at(unsigned first, unsigned index) {
    return place<Result, row_items>(first, index, 0);
  }
  __device__ static uint4* item_vector(unsigned first, unsigned index) {
    return place<uint4, item_vectors>(first, index, items_offset);
  }
  __device__ static uint4* result_vector(unsigned first, unsigned index) {
    return place<uint4, result_vectors>(first, index, 0);
  }

  /// Calls `step(item, is_head)` along this thread's row. What it returns, if anything, is the
  /// item's result. Most rows have no head, and skip the tests by setting `Heads` to false.
  template <bool Heads, bool Unrolled, class Step>
  __device__ __forceinline__ static void walk(head_mask heads, Step step) {
    const auto* own_items = reinterpret_cast<const run<Item>*>(item_at(threadIdx.x, 0));
    run<Item> next = own_items[0];
    constexpr int unrolled = Unrolled ? 2 + int{runs % 3 == 0} : 1;
#pragma unroll unrolled
    for (int index = 0; index < runs; ++index, heads >>= run_items) {
      const run<Item> items = next;
      if (index + 1 < runs) next = own_items[index + 1];  // Its latency hides behind this run.
      const auto step_at = [&](int i) {
        return step(items.of[i], Heads && (static_cast<unsigned>(heads) >> i & 1) != 0);
      };
      if constexpr (std::is_void_v<decltype(step_at(0))>) {
#pragma unroll
        for (int i = 0; i < run_items; ++i) step_at(i);
      } else {
        run<Result> results;
#pragma unroll
        for (int i = 0; i < run_items; ++i) results.of[i] = step_at(i);
        own_results()[index] = results;
      }
    }
  }

  /// As `walk`, in the least code.
  template <class Step>
  __device__ __forceinline__ static void walk_singly(head_mask heads, Step step) {
#pragma unroll 1
    for (int i = 0; i < row_items; ++i, heads >>= 1) {
      const auto step_here = [&] {
        return step(Item(item_at(threadIdx.x, 0)[i]), (heads & 1) != 0);
      };
      if constexpr (std::is_void_v<decltype(step_here())>) {
        step_here();
      } else {
        result_at(threadIdx.x, 0)[i] = step_here();
      }
    }
  }

  /// Replaces each result of this thread's row with `change(result)`.
  template <class Change>
  __device__ __forceinline__ static void change_results(Change change) {
#pragma unroll 1
    for (int index = 0; index < runs; ++index) {
      run<Result> results = own_results()[index];
#pragma unroll
      for (Result& each : results.of) each = change(each);
      own_results()[index] = results;
    }
  }

 private:
  template <class T>
  struct alignas(std::gcd(run_items * sizeof(T), std::size_t{vector_bytes})) run {
    T of[run_items];
  };

  __device__ static run<Result>* own_results() {
    return reinterpret_cast<run<Result>*>(result_at(threadIdx.x, 0));
  }

  template <class T, unsigned InRow>
  __device__ static T* place(unsigned first, unsigned index, int offset) {
    constexpr unsigned padding = row_bytes - (InRow * sizeof(T));
    return reinterpret_cast<T*>(dynamic_shared() + (first * row_bytes) + offset +
                                (index * unsigned{sizeof(T)}) + (index / InRow * padding));
  }
};

/// For a scan that is too short to fill the GPU, whose time is that of one thread's row.
template <class Rows, class Item = typename Rows::item, class Result = typename Rows::result>
using shortened =
    std::conditional_t<(Rows::row_items > 20),
                       staged_rows<Item, Result, 4, 16 * larger(sizeof(Item), sizeof(Result))>,
                       Rows>;

}  // namespace warpwright::detail::scan
