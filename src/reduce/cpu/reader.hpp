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
  /// The longest stretch.
  static constexpr int most = 1024;

  explicit stretch_reader(const slicing& slices)
      : slices_(slices),
        largest_number_(static_cast<Bits>(slices.skip_nan ? format_of(slices.type).infinity() : 0)) {
    for (const role array : {items_role, factors_role})
      readable_[array] = slices.span_of(array).highest + 1 - overread_bytes / std::int64_t{sizeof(Bits)};
    readable_[mask_role] = INT64_MAX;
  }

  /// The items where they lie, if they are contiguous, or else a copy in `room`.
  template <class T = Bits>
  const T* read(role array, const stretch& part, T* room) const {
    const auto* data = reinterpret_cast<const T*>(slices_.data[array]);
    const side along = part.along;
    const std::int64_t first = along == kept_side ? part.slice : part.index;
    const std::int64_t start = along == kept_side ? term(array, reduced_side, part.index)
                                                  : term(array, kept_side, part.slice);
    const std::int64_t step = slices_.steps[array][along];
    const bool takes = slices_.gathers(array) && along == slices_.take_side;
    const auto copy = [&](auto offset_of) {
#pragma GCC unroll 4
      for (int i = 0; i < part.count; ++i) room[i] = data[start + offset_of(first + i)];
    };
    if (takes && step == 0 && slices_.steps[take_role][along] == 1) {
      const auto by = [&, stride = slices_.take_stride](const auto* rows) {
        copy([=](std::int64_t index) { return rows[index] * stride; });
      };
      slices_.take.wide ? by(static_cast<const std::int64_t*>(slices_.take.data))
                        : by(static_cast<const std::int32_t*>(slices_.take.data));
    } else if (takes || step == slicing::uneven) {
      copy([&](std::int64_t index) { return term(array, along, index); });
    } else if (step == 1 && start + first + part.count <= readable_[array]) {
      return data + start + first;
    } else {
      copy([=](std::int64_t index) { return index * step; });
    }
    return room;
  }

  /// For a reduction that `filters`: 1 for each item that is kept, and 0 for the others. `factors` may
  /// be null.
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
        kept[i] &= static_cast<std::uint8_t>(
            static_cast<Bits>(size - largest - 1) >> ((8 * sizeof(Bits)) - 1));
      }
    }
  }

 private:
  std::int64_t term(role array, side which, std::int64_t index) const {
    const std::int64_t offset = slices_.offset(array, which, index);
    if (!slices_.gathers(array) || which != slices_.take_side) return offset;
    return offset + (slices_.take[slices_.offset(take_role, which, index)] * slices_.take_stride);
  }

  const slicing& slices_;
  Bits largest_number_;
  /// The offset up to which each array's items may be read where they lie.
  std::int64_t readable_[input_roles]{};
};

/// Calls `function.template operator()<Bits>()` with the unsigned type of a dtype's width.
template <class Function>
decltype(auto) dispatch_width(dtype type, Function&& function) {
  return dispatch(type, [&]<class T>() { return function.template operator()<bits_of<T>>(); });
}

}  // namespace warpwright::detail::reduce::cpu
