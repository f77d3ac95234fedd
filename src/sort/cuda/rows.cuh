#pragma once

#include <algorithm>
#include <cstdint>

#include <warpwright/detail/sort/match_rank.cuh>

#include "sort/job.hpp"

// Where a segment lies in each of a sort's arrays, for the kernels that can read them with gaps.

namespace warpwright::detail::sort::gpu {

/// A segment's items in one array.
template <class Step>
struct row_place {
  std::int64_t first;
  Step step;

  __device__ std::int64_t operator[](int index) const { return first + (index * step); }
};

struct dense_rows {
  explicit dense_rows(const sort_job& /*job*/) {}

  /// The segment that starts at item `begin`; see `array_index`.
  __device__ static row_place<known_count<1>> at(int /*array*/, std::int64_t begin) {
    return {begin, {}};
  }
};

class strided_rows {
 public:
  explicit strided_rows(const sort_job& job) { std::copy_n(job.places, most_arrays, arrays_); }

  __device__ row_place<int> at(int array, std::int64_t begin) const {
    const sequence& places = arrays_[array];
    if (places.rank == 0) return {begin, 1};  // The array is absent.
    return {places.locate(begin).offset, static_cast<int>(places.row_stride())};
  }

 private:
  sequence arrays_[most_arrays];
};

}  // namespace warpwright::detail::sort::gpu
