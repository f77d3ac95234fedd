#pragma once

#include <algorithm>
#include <cstdint>

#include "core/number_traits.hpp"
#include "reduce/cpu/lane_kernels.hpp"
#include "reduce/slicing.hpp"

// Reads the inputs of a reduction that has more to it than plain items: factors, a mask, NaNs to
// skip or rows to take.

namespace warpwright::detail::reduce::cpu {

/// Neighbours along one side: `count` of them, from item `index` of slice `slice`.
struct stretch {
  side along;
  std::int64_t slice;
  std::int64_t index;
  int count;
};

/// `Bits` has the width of an item. A vector may be read past the end of what is returned.
template <class Bits>
class stretch_reader {
 public:
  explicit stretch_reader(const slicing& slices)
      : slices_(slices),
        largest_number_(
            static_cast<Bits>(slices.skip_nan ? format_of(slices.type).infinity() : 0)) {
    for (const role array : {items_role, factors_role, mask_role}) {
      if (!slices.has(array)) continue;
      const int overread = overread_bytes / (array == mask_role ? 1 : int{sizeof(Bits)});
      const std::int64_t end = slices.span_of(array).highest + 1 - overread;
      for (const side along : {kept_side, reduced_side})
        readable_[array][along] =
            slices.steps[array][along] == 1 && !takes(array, along) ? end : INT64_MIN;
    }
  }

  /// With `skip_nan`, the greatest magnitude that is kept.
  Bits largest_number() const { return largest_number_; }

  /// The items where they lie, if they are contiguous, or else a copy in `room`.
  template <class T>
  [[gnu::always_inline]] const T* read(role array, const stretch& part, T* room) const {
    const auto* data = reinterpret_cast<const T*>(slices_.data[array]);
    const side along = part.along;
    const std::int64_t first = along == kept_side ? part.slice : part.index;
    const std::int64_t start = along == kept_side ? term(array, reduced_side, part.index)
                                                  : term(array, kept_side, part.slice);
    if (start + first + part.count <= readable_[array][along]) return data + start + first;
    copy(array, along, data + start, first, part.count, room);
    return room;
  }

  /// How many items from `index` on `read` returns where they lie, in each of the slices from
  /// `first` to `last`.
  std::int64_t in_place(role array, std::int64_t first, std::int64_t last,
                        std::int64_t index) const {
    const std::int64_t end = readable_[array][reduced_side];
    const bool is_even = slices_.steps[array][kept_side] != slicing::uneven;
    if (end == INT64_MIN || (first < last && (!is_even || takes(array, kept_side)))) return 0;
    return end - index - larger(term(array, kept_side, first), term(array, kept_side, last));
  }

  /// Finds the first item of `part`, which is a row, and of the rows that follow it.
  template <class T>
  void locate_rows(role array, const stretch& part, int rows, const void** starts) const {
    const T* top =
        reinterpret_cast<const T*>(slices_.data[array]) + term(array, kept_side, part.slice);
    if (is_only_taken(array, reduced_side))
      return for_each_taken(part.index, rows,
                            [=](int row, std::int64_t offset) { starts[row] = top + offset; });
    for (int row = 0; row < rows; ++row)
      starts[row] = top + term(array, reduced_side, part.index + row);
  }

  /// A row of `count` items may be read where it lies if it starts below this address.
  template <class T>
  std::uintptr_t row_limit(role array, int count) const {
    const std::int64_t end = readable_[array][kept_side];
    if (end == INT64_MIN) return 0;
    return reinterpret_cast<std::uintptr_t>(slices_.data[array]) + ((end - count + 1) * sizeof(T));
  }

  /// For a reduction that `filters`: 1 for each item that is kept, and 0 for the others. `factors`
  /// may be null.
  void mark(const stretch& part, const Bits* items, const Bits* factors, std::uint8_t* kept) const {
    const int count = part.count;
    if (slices_.has(mask_role)) {
      const std::uint8_t* mask = read(mask_role, part, kept);
      for (int i = 0; i < count; ++i) kept[i] = mask[i] != 0 ? 1 : 0;
    } else {
      std::fill_n(kept, count, 1);
    }
    for (const Bits* each : {items, factors}) {
      if (each == nullptr || !slices_.skip_nan) continue;
      const Bits largest = largest_number_;
      // The sign of the difference tells, since few instruction sets compare 64-bit lanes.
#pragma omp simd
      for (int i = 0; i < count; ++i) {
        const auto size = static_cast<Bits>(each[i] & (static_cast<Bits>(~Bits{0}) >> 1));
        kept[i] &= static_cast<std::uint8_t>(static_cast<Bits>(size - largest - 1) >>
                                             ((8 * sizeof(Bits)) - 1));
      }
    }
  }

 private:
  bool takes(role array, side which) const {
    return slices_.gathers(array) && which == slices_.take_side;
  }

  /// Whether the terms of a side are just those of consecutive indices in `take`.
  bool is_only_taken(role array, side which) const {
    return takes(array, which) && slices_.steps[array][which] == 0 &&
           slices_.steps[take_role][which] == 1;
  }

  /// Calls `visit(i, term)` for `count` indices in `take`.
  template <class Visit>
  void for_each_taken(std::int64_t first, int count, Visit visit) const {
    const auto walk = [=, stride = slices_.take_stride](const auto* rows) {
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) visit(i, rows[first + i] * stride);
    };
    slices_.take.wide ? walk(static_cast<const std::int64_t*>(slices_.take.data))
                      : walk(static_cast<const std::int32_t*>(slices_.take.data));
  }

  template <class T>
  [[gnu::noinline]] void copy(role array, side along, const T* line, std::int64_t first, int count,
                              T* to) const {
    if (is_only_taken(array, along))
      return for_each_taken(first, count,
                            [=](int i, std::int64_t offset) { to[i] = line[offset]; });
    // Items are evenly spaced along the innermost axis, unless `take` gathers along that.
    const int axis = slices_.bounds[along + 1] - 1;
    const divisor& extent = slices_.extents[axis];
    const std::int64_t stride = slices_.strides[array][axis];
    const bool is_gathered = takes(array, along) && slices_.strides[take_role][axis] != 0;
    const bool is_even = !takes(array, along) && slices_.steps[array][along] != slicing::uneven;
    std::int64_t left = is_even ? count : ((extent.quotient(first) + 1) * extent.value) - first;
    for (const std::int64_t end = first + count; first < end; left = extent.value) {
      const std::int64_t length = is_gathered ? 1 : smaller(left, end - first);
      const T* from = line + term(array, along, first);
      if (stride == 1 && length > 4) {
        std::copy_n(from, length, to);
      } else if (stride == 0) {
        std::fill_n(to, length, *from);
      } else {
#pragma GCC unroll 4
        for (std::int64_t i = 0; i < length; ++i) to[i] = from[i * stride];
      }
      to += length;
      first += length;
    }
  }

  [[gnu::always_inline]] std::int64_t term(role array, side which, std::int64_t index) const {
    const std::int64_t offset = slices_.offset(array, which, index);
    if (!takes(array, which)) return offset;
    return offset + (slices_.take[slices_.offset(take_role, which, index)] * slices_.take_stride);
  }

  const slicing& slices_;
  Bits largest_number_;
  /// The offset up to which each array's items may be read where they lie, along each side.
  std::int64_t readable_[input_roles][2]{};
};

/// Calls `function.template operator()<Bits>()` with the unsigned type of a dtype's width.
template <class Function>
decltype(auto) dispatch_width(dtype type, Function&& function) {
  return dispatch(type, [&]<class T>() { return function.template operator()<bits_of<T>>(); });
}

}  // namespace warpwright::detail::reduce::cpu
