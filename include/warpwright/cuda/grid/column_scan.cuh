#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/detail/fold.hpp>
#include <warpwright/detail/scan_task.hpp>

// A scan down columns. A thread walks down one column, beside its neighbours. Where columns are too
// few to fill a GPU they are cut into pieces: a first launch totals the pieces, and a second turns
// each total into what comes before it.

namespace warpwright::detail {

inline constexpr int column_scan_threads = 256;

template <class T>
inline constexpr int loads_in_flight = larger(smaller<int>(64 / sizeof(T), 16), 1);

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
  Reducer reducer;
  bool exclusive;
};

/// `totalling` is the first launch, which writes partials and no results.
template <class Item, class Reducer>
__global__ void __launch_bounds__(column_scan_threads)
    column_scan_kernel(const __grid_constant__ column_scan_arguments<Reducer> arguments,
                       bool totalling) {
  const auto& [input, output, shape, columns, pieces, piece_rows, partials, reducer, exclusive] =
      arguments;
  const std::int64_t thread = (std::int64_t{blockIdx.x} * column_scan_threads) + threadIdx.x;
  const std::int64_t matrix_piece = columns.quotient(thread);
  const std::int64_t matrix = pieces.quotient(matrix_piece);
  if (matrix >= shape.matrices) return;
  const std::int64_t column = thread - (matrix_piece * columns.value);
  const std::int64_t first_row = (matrix_piece - (matrix * pieces.value)) * piece_rows;
  const Item* items = static_cast<const Item*>(input) + (matrix * shape.input.matrix) +
                      (first_row * shape.input.row) + column;
  auto* results = output + (matrix * shape.output.matrix) + (first_row * shape.output.row) + column;

  constexpr int batch = loads_in_flight<Item>;
  state_of<Reducer> state =
      totalling || partials == nullptr ? reducer.identity() : partials[thread];
  for (std::int64_t left = smaller(piece_rows, shape.rows - first_row); left > 0; left -= batch) {
    const auto count = static_cast<int>(smaller<std::int64_t>(left, batch));
    Item loaded[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i, items += shape.input.row) {
      if (i < count) loaded[i] = *items;
    }
#pragma unroll
    for (int i = 0; i < batch; ++i, results += shape.output.row) {
      if (i >= count) break;
      const state_of<Reducer> before = state;
      state = reducer.combine(before, reducer.lift(loaded[i]));
      if (!totalling) *results = reducer.finish(exclusive ? before : state);
    }
  }
  if (totalling) partials[thread] = state;
}

/// A block takes one column's partials.
template <class Reducer>
__global__ void __launch_bounds__(column_scan_threads)
    partial_scan_kernel(const __grid_constant__ column_scan_arguments<Reducer> arguments) {
  __shared__ block_storage<state_of<Reducer>, column_scan_threads> storage;
  const Reducer& reducer = arguments.reducer;
  const std::int64_t columns = arguments.columns.value;
  const auto pieces = static_cast<unsigned>(arguments.pieces.value);
  const std::int64_t matrix = arguments.columns.quotient(blockIdx.x);
  state_of<Reducer>* partials = arguments.partials + (matrix * columns * (pieces - 1)) + blockIdx.x;
  const unsigned share = divide_up(pieces, blockDim.x);
  const unsigned end = smaller((threadIdx.x + 1) * share, pieces);

  const auto for_each_partial = [&](auto visit) {
    constexpr int batch = loads_in_flight<state_of<Reducer>>;
    for (unsigned first = threadIdx.x * share; first < end; first += batch) {
      state_of<Reducer> loaded[batch];
#pragma unroll
      for (int i = 0; i < batch; ++i) loaded[i] = partials[smaller(first + i, end - 1) * columns];
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (first + i < end) visit(loaded[i], partials[(first + i) * columns]);
      }
    }
  };

  state_of<Reducer> state = reducer.identity();
  for_each_partial([&](const auto& piece, auto&) { state = reducer.combine(state, piece); });
  state = block_exclusive_scan(state, combiner(reducer), reducer.identity(), storage).prefix;
  for_each_partial([&](const auto& piece, auto& place) {
    place = state;
    state = reducer.combine(state, piece);
  });
}

}  // namespace warpwright::detail
