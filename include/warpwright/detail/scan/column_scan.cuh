#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/scan/task.hpp>

// A scan down columns. Each thread walks down one column, and neighbouring threads take
// neighbouring columns. If there are too few columns to fill a GPU, they are cut into pieces: a
// first launch totals each piece, and further launches turn those totals into exclusive prefixes.

namespace warpwright::detail::scan {

inline constexpr int column_scan_threads = 256;

/// Partials are scanned in groups, so that many blocks share the work even with only two columns.
inline constexpr int thread_partials = 4;
inline constexpr int group_partials = thread_partials * column_scan_threads;

template <class Reducer>
struct column_scan_arguments {
  const void* input;
  result_of<Reducer>* output;
  column_shape shape;
  divisor columns;
  divisor pieces;
  std::int64_t piece_rows;
  /// By matrix, piece and column; null if there is one piece.
  state_of<Reducer>* partials;
  /// By matrix, group of pieces and column; null if there is one group.
  state_of<Reducer>* groups;
  Reducer reducer;
  bool exclusive;
};

/// One thread's walk down one column of one piece. `totalling` is true in the first launch, which
/// writes partials and no results.
template <class Item, class Reducer>
struct column_walk {
  const Item* items = nullptr;
  result_of<Reducer>* results = nullptr;
  /// 0 for a thread past the last piece.
  std::int64_t rows = 0;
  state_of<Reducer> state;

  /// `index` is the index of this walk's entry in `partials`.
  __device__ column_walk(const column_scan_arguments<Reducer>& arguments, std::int64_t index,
                         bool totalling)
      : state(arguments.reducer.identity()) {
    const auto& [input, output, shape, columns, pieces, piece_rows, partials, groups, reducer,
                 exclusive] = arguments;
    const std::int64_t matrix_piece = columns.quotient(index);
    const std::int64_t matrix = pieces.quotient(matrix_piece);
    if (matrix >= shape.matrices) return;
    const std::int64_t column = index - (matrix_piece * columns.value);
    const std::int64_t piece = matrix_piece - (matrix * pieces.value);
    const std::int64_t first_row = piece * piece_rows;
    items = static_cast<const Item*>(input) + (matrix * shape.input.matrix) +
            (first_row * shape.input.row) + column;
    results = output + (matrix * shape.output.matrix) + (first_row * shape.output.row) + column;
    rows = smaller(piece_rows, shape.rows - first_row);
    if (totalling || partials == nullptr) return;
    state = partials[index];
    if (groups == nullptr) return;
    const std::int64_t group =
        (matrix * divide_up<std::int64_t>(pieces.value, group_partials)) + (piece / group_partials);
    state = reducer.combine(groups[(group * columns.value) + column], state);
  }

  /// Takes in one more item, and gives the state that its result is made from.
  __device__ state_of<Reducer> step(const column_scan_arguments<Reducer>& arguments,
                                    const Item& item) {
    const state_of<Reducer> before = state;
    state = arguments.reducer.combine(before, arguments.reducer.lift(item));
    return arguments.exclusive ? before : state;
  }
};

template <class Item, class Reducer>
__global__ void __launch_bounds__(column_scan_threads)
    column_scan_kernel(const __grid_constant__ column_scan_arguments<Reducer> arguments,
                       bool totalling) {
  const std::int64_t thread = (std::int64_t{blockIdx.x} * column_scan_threads) + threadIdx.x;
  column_walk<Item, Reducer> walk(arguments, thread, totalling);
  constexpr int batch = larger(smaller<int>(64 / sizeof(Item), 16), 1);  // Loads in flight.
  for (std::int64_t left = walk.rows; left > 0; left -= batch) {
    const auto count = static_cast<int>(smaller<std::int64_t>(left, batch));
    Item loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i, walk.items += arguments.shape.input.row) {
      if (i < count) loaded[i] = *walk.items;
    }
#pragma unroll
    for (int i = 0; i < batch; ++i, walk.results += arguments.shape.output.row) {
      if (i >= count) break;
      const state_of<Reducer> state = walk.step(arguments, loaded[i]);
      if (!totalling) *walk.results = arguments.reducer.finish(state);
    }
  }
  if (totalling && walk.rows > 0) arguments.partials[thread] = walk.state;
}

/// A block takes one group of the `count` partials of one column, and replaces each partial with
/// its exclusive prefix within the group. The group's total goes to `totals`, unless `totals` is
/// null.
template <class Reducer>
__global__ void __launch_bounds__(column_scan_threads)
    partial_scan_kernel(const __grid_constant__ column_scan_arguments<Reducer> arguments,
                        state_of<Reducer>* partials, int count, state_of<Reducer>* totals) {
  using state = state_of<Reducer>;
  __shared__ block_storage<state, column_scan_threads> storage;
  const Reducer& reducer = arguments.reducer;
  const auto columns = static_cast<unsigned>(arguments.columns.value);
  const unsigned groups = divide_up(count, group_partials);
  const unsigned matrix_group = blockIdx.x / columns;
  const auto first =
      static_cast<int>((matrix_group % groups * group_partials) + (threadIdx.x * thread_partials));
  state* own =
      partials + ((((matrix_group / groups) * count) + first) * columns) + (blockIdx.x % columns);

  state loaded[thread_partials];
  state sum = reducer.identity();
#pragma unroll
  for (int i = 0; i < thread_partials; ++i) {
    loaded[i] = first + i < count ? own[i * columns] : reducer.identity();
    sum = reducer.combine(sum, loaded[i]);
  }
  auto [before, total] = block_exclusive_scan(sum, combiner(reducer), reducer.identity(), storage);
#pragma unroll
  for (int i = 0; i < thread_partials; ++i) {
    if (first + i < count) own[i * columns] = before;
    before = reducer.combine(before, loaded[i]);
  }
  if (totals != nullptr && threadIdx.x == 0) totals[blockIdx.x] = total;
}

}  // namespace warpwright::detail::scan
