#pragma once

#include <cstdint>
#include <vector>

#include <warpwright/reduce.hpp>

#include "reference/dense_array.hpp"
#include "reference/scalar.hpp"

namespace warpwright::reference {

/// A contiguous array seen as rows of `columns` items, in segments between `offsets`. Slice `i` is
/// column `i % columns` of segment `i / columns`.
struct slicing {
  std::vector<std::int64_t> offsets;
  std::int64_t columns = 1;

  /// Along the middle axis of `outer x length x inner`.
  static slicing along_axis(std::int64_t outer, std::int64_t length, std::int64_t inner);

  std::int64_t slices() const { return (std::ssize(offsets) - 1) * columns; }
  std::int64_t length(std::int64_t slice) const {
    return offsets[(slice / columns) + 1] - offsets[slice / columns];
  }
  /// The index in the array of a slice's first item. The rest are `columns` apart.
  std::int64_t first(std::int64_t slice) const {
    return (offsets[slice / columns] * columns) + (slice % columns);
  }
};

/// A copy of one slice's items.
dense_array items_of_slice(const dense_array& items, const slicing& cut, std::int64_t slice);

/// How a large result compares with the reference.
struct comparison {
  /// The index of a wrong output, or -1.
  std::int64_t wrong = -1;
  /// The largest error over the largest output.
  double error = 0;
};

/// Checks every slice's sum against a `long double` one. With `exact`, the error allowed is one
/// rounding, and some thousands of slices, the longest too, must have MPFR's very bits. Without, it
/// is that of adding in f32.
comparison compare_sums(const dense_array& items, const slicing& cut, const dense_array& sums,
                        bool exact);

/// Checks every output of a scan. Sums of floats may be off by one rounding of the output and by
/// what the running sum's own roundings add up to: in the worst case, or with `random_data` in
/// practice.
comparison compare_scan(const dense_array& items, const slicing& cut, const dense_array& outputs,
                        op operation, bool exclusive, bool random_data = true);

}  // namespace warpwright::reference
