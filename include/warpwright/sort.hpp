#pragma once

#include <optional>
#include <type_traits>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/operand.hpp>
#include <warpwright/segments.hpp>

namespace warpwright {

struct sort_options {
  bool descending = false;
  /// Only the bits from `begin_bit` up to `end_bit` are compared; by default all bits are. The
  /// range applies to the unsigned integer that has the key's order, which for an unsigned key is
  /// the key itself.
  int begin_bit = 0;
  std::optional<int> end_bit = std::nullopt;
  /// One integer in the context's memory, read when the sort runs. Only the first `count` items are
  /// sorted, and the other outputs are left as they are.
  std::optional<array_view> count = std::nullopt;
};

/// The values that go with keys: numbers, or any trivially copyable type of 1 to 16 bytes.
template <class Void>
struct basic_values {
  detail::operand items;

  template <class Other>
    requires std::is_convertible_v<Other*, Void*>
  basic_values(const basic_view<Other>& view) : items(detail::operand_of(array_view(view))) {}

  template <class T>
    requires std::is_convertible_v<T*, Void*>
  basic_values(const typed_view<T>& view) : items(detail::operand_of(view)) {}
};

using values_view = basic_values<const void>;
using values_output = basic_values<void>;

// Each output has as many items as its input, and may be the very same array. The next three
// functions sort a whole array, taken in row-major order.

WARPWRIGHT_API void sort(const context& ctx, const array_view& keys, const output_view& sorted,
                         const sort_options& options = {});

/// Stable.
WARPWRIGHT_API void sort_pairs(const context& ctx, const array_view& keys,
                               const values_view& values, const output_view& sorted_keys,
                               const values_output& sorted_values,
                               const sort_options& options = {});

/// Stable. `indices` are integers of 32 or 64 bits.
WARPWRIGHT_API void argsort(const context& ctx, const array_view& keys, const output_view& indices,
                            const sort_options& options = {});

// The next three functions sort each segment on its own. Along an axis, all arrays have the same
// shape. With offsets, the keys have one axis, and outputs that lie outside every segment are left
// as they are. Indices count from the segment's start.

WARPWRIGHT_API void segmented_sort(const context& ctx, const array_view& keys, const segments& cut,
                                   const output_view& sorted, const sort_options& options = {});

WARPWRIGHT_API void segmented_sort_pairs(const context& ctx, const array_view& keys,
                                         const values_view& values, const segments& cut,
                                         const output_view& sorted_keys,
                                         const values_output& sorted_values,
                                         const sort_options& options = {});

WARPWRIGHT_API void segmented_argsort(const context& ctx, const array_view& keys,
                                      const segments& cut, const output_view& indices,
                                      const sort_options& options = {});

}  // namespace warpwright
