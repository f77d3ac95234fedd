#pragma once

#include <optional>

#include "reference/segment_shapes.hpp"
#include "reference/segmented.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {

using reference::slicing;

/// A way to cut a contiguous array, on a device, as a call takes it and as the reference does.
class placed_cut {
 public:
  /// Along the middle axis of `outer x length x inner`.
  static placed_cut along_axis(std::int64_t outer, std::int64_t length, std::int64_t inner);
  /// Rows of `columns` items, of which there are `rows` or else as many as the offsets cover.
  static placed_cut by_offsets(const context& ctx, const std::vector<std::int64_t>& offsets,
                               std::int64_t columns = 1, dtype offset_type = dtype::i32,
                               std::optional<std::int64_t> rows = std::nullopt);

  std::int64_t items() const { return shape.size(); }
  segments cut() const;

  layout shape;
  slicing slices;
  dtype offset_type = dtype::i32;
  std::optional<guarded> offsets;
};

/// Offsets from 0 for these lengths.
std::vector<std::int64_t> offsets_for(const std::vector<std::int64_t>& lengths);

/// What a guarded output holds.
dense_array read_back(const guarded& output, dtype type);

struct segmented_variation {
  std::optional<dtype> output = std::nullopt;
  segmented_options options = {};
  /// Items between a 256-byte boundary and the input.
  std::size_t offset = 0;
};

dense_array reduce_segments(const context& ctx, const dense_array& items, const placed_cut& cut,
                            op operation, const segmented_variation& how = {});

/// Whether each slice that is not empty has the reference's bits for that slice alone. Of very many
/// slices it checks some hundreds.
::testing::AssertionResult slices_agree(const context& ctx, const dense_array& items,
                                        const placed_cut& cut, const std::vector<op>& operations,
                                        const segmented_variation& how = {});

struct scan_variation {
  std::optional<dtype> output = std::nullopt;
  scan_options options = {};
  /// Items between a 256-byte boundary and the input, and the output.
  std::size_t offset = 0;
  bool in_place = false;
};

/// With no `cut`, the whole array.
dense_array scan_copy(const context& ctx, const dense_array& items, const placed_cut* cut,
                      const scan_variation& how = {});

::testing::AssertionResult scan_agrees(const context& ctx, const dense_array& items,
                                       const placed_cut* cut, const scan_variation& how = {});

/// -1, 0 and 1 at random, whose running sums even f32 holds exactly.
dense_array unit_steps(dtype type, std::int64_t count);

std::vector<double> values_of(const dense_array& items);
bool same_bytes(const dense_array& a, const dense_array& b);

}  // namespace warpwright::testing
