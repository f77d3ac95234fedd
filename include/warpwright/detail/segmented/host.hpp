#pragma once

#include <cstdint>
#include <functional>

#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/segmented/slices.hpp>

// Segmented reductions with a user's reducer, on the CPU.

namespace warpwright::detail::segmented {

/// Some segments, and some of their columns.
struct slice_block {
  std::int64_t first_segment;
  std::int64_t end_segment;
  std::int64_t first_column;
  std::int64_t end_column;
  /// The block skips slices with more rows than this.
  std::int64_t most_rows;
};

/// Reduces one slice as a whole array, on the given context's threads, into result `index`.
using whole_reduction = std::function<void(const context&, const sequence&, std::int64_t index)>;

/// Calls `reduce_block` in parallel on blocks of about equal work. A slice that is long enough for
/// the whole-array code to be quicker goes to `whole`, on one thread or, if the slice is huge, on
/// all threads. That choice depends on the slice's length and on the grid's columns, which follow
/// from the input's shape and strides. It never depends on the number of threads.
WARPWRIGHT_API void for_each_slice_block(
    const context& ctx, const slice_grid& grid, std::size_t item_bytes,
    const std::function<void(const slice_block&)>& reduce_block, const whole_reduction& whole);

/// Folds `columns` neighbouring columns of the grid, from `items` down.
template <class Item, class Reducer>
void fold_columns(const Reducer& reducer, const slice_grid& grid, const Item* items,
                  std::int64_t rows, int columns, state_of<Reducer>* states) {
  for (int i = 0; i < columns; ++i) states[i] = reducer.identity();
  for (std::int64_t row = 0; row < rows; ++row) {
    for (int i = 0; i < columns; ++i) {
      states[i] = fold_item(reducer, states[i],
                            items[(row * grid.row_stride) + (i * grid.column_stride)], row);
    }
  }
}

/// The columns whose states stay in L1.
template <class State>
inline constexpr auto stretch_columns = larger<std::int64_t>(8192 / sizeof(State), 1);

/// Walks down the rows of a slice with a stretch of columns at a time, so that memory is read in
/// whole lines.
template <class Item, class Reducer, class Emit>
void reduce_columns(const slice_grid& grid, const slice_block& block, std::int64_t segment,
                    const Reducer& reducer, const Emit& emit) {
  constexpr auto stretch = stretch_columns<state_of<Reducer>>;
  const slice rows = grid[segment];
  state_of<Reducer> states[stretch];
  for (std::int64_t first = block.first_column; first < block.end_column; first += stretch) {
    const auto columns = static_cast<int>(smaller(stretch, block.end_column - first));
    // An empty array may have no address to count from.
    const std::int64_t offset = rows.count > 0 ? rows.offset + (first * grid.column_stride) : 0;
    fold_columns(reducer, grid, static_cast<const Item*>(grid.data) + offset, rows.count, columns,
                 states);
    for (int i = 0; i < columns; ++i)
      emit(states[i], (segment * grid.columns) + first + i, rows.count);
  }
}

/// Gives each result's state to `emit(state, index, count)`, or its items to `whole`.
template <class Item, class Reducer, class Emit>
void reduce_slices(const context& ctx, const slice_grid& grid, const Reducer& reducer,
                   const Emit& emit, const whole_reduction& whole) {
  const auto reduce_block = [&](const slice_block& block) {
    // Local copies, so that the compiler knows that stores to the output cannot change them.
    const slice_grid slices = grid;
    const Emit emit_here = emit;
    for (std::int64_t segment = block.first_segment; segment < block.end_segment; ++segment) {
      const slice rows = slices[segment];
      if (rows.count > block.most_rows) continue;
      if (slices.contiguous()) {
        const Item* items = static_cast<const Item*>(slices.data) + rows.offset;
        emit_here(fold_contiguous(reducer, items, rows.count), segment, rows.count);
      } else {
        reduce_columns<Item>(grid, block, segment, reducer, emit);
      }
    }
  };
  for_each_slice_block(ctx, grid, sizeof(Item), reduce_block, whole);
}

}  // namespace warpwright::detail::segmented
