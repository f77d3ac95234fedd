#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/scan/line_tile.cuh>

namespace warpwright::detail::scan {

/// The most columns in a tile, unless the tile has all their rows.
inline constexpr int max_linked_columns = 16;

struct column_tiling {
  int columns;
  /// The threads of each column. It is odd, so that the columns start in different banks.
  int pieces;
  int radix_bits;
  /// For the input and the output: neighbouring threads move this many columns of one row, and then
  /// go on to the next row.
  int input_width;
  int output_width;
};

/// A block's tile of a scan down columns, staged so that the tile's part of each column is
/// contiguous. A few threads scan each column's part, and each column has a tree of its own. See
/// `line_tile` for the members.
template <class Rows, class State>
class column_tile {
  using item = typename Rows::item;
  using result = typename Rows::result;
  static constexpr int row_items = Rows::row_items;

 public:
  using rows = Rows;
  static constexpr bool by_columns = true;

  struct plan {
    tile_tree<State> tree;
    column_tiling tiling;
    /// The tiles side by side.
    unsigned strips;
    /// How far ahead a block prefetches.
    unsigned prefetch_tiles;
    scan_task task;
  };

  struct shared_memory {
    row_storage<State> warps;
    block_storage<State, max_linked_columns * warp_width> totals;
    block_storage<State, max_linked_columns * warp_width> earlier;
  };

  static constexpr typename Rows::head_mask heads = 0;

  __device__ explicit column_tile(const plan& given, unsigned block = blockIdx.x)
      : plan_(given),
        number_(block / given.strips),
        strip_(block - (number_ * given.strips)),
        column_(static_cast<int>(threadIdx.x) / given.tiling.pieces) {}

  __device__ bool exists() const { return true; }
  __device__ bool publishes() const { return blockIdx.x + plan_.strips < gridDim.x; }
  __device__ unsigned number() const { return number_; }
  __device__ int columns() const {
    return static_cast<int>(
        smaller<std::int64_t>(plan_.task.by_columns.count - first_column(), plan_.tiling.columns));
  }
  __device__ int column() const { return column_; }
  __device__ std::size_t node(unsigned tile, int column) const {
    return plan_.tree.node(tile, first_column() + column);
  }

  __device__ __forceinline__ void load() const {
    reload();
    // Where the results are wider, it is the stores that take the time.
    if (const unsigned ahead = blockIdx.x + plan_.prefetch_tiles;
        sizeof(result) <= 2 * sizeof(item) && ahead < gridDim.x)
      column_tile(plan_, ahead).prefetch();
  }
  __device__ __forceinline__ void reload() const {
    for_each_item</*Pads=*/true>(static_cast<const item*>(plan_.task.input.data),
                                 plan_.task.by_columns.input, plan_.tiling.input_width,
                                 [](unsigned first, int index, const item* from) {
                                   stage_item(Rows::item_at(first, index), from);
                                 });
    finish_staging<scan_threads>();
  }

  template <bool Unrolled = true, class Step>
  __device__ __forceinline__ void walk(Step step) const {
    if (has_items()) Rows::template walk<false, Unrolled>(0, step);
  }
  __device__ bool has_items() const {
    return column_ < columns() && piece() * row_items < height();
  }

  template <class T, class Combine>
  __device__ __forceinline__ carried<T> before_row(const T& row, Combine combine, const T& identity,
                                                   row_storage<T>& storage) const {
    const bool is_first = piece() == 0;
    const T prefix = scan_rows(row, is_first, combine, identity, storage).state;
    return {is_first ? identity : prefix, false};
  }

  template <class Combine, class Published>
  __device__ __forceinline__ State start(const State& row, Combine combine, const State& identity,
                                         shared_memory& shared, Published published) const {
    const tile_tree<State>& tree = plan_.tree;
    const State prefix = before_row(row, combine, identity, shared.warps).state;
    if (tree.levels() == 0) return prefix;

    // A column's last thread has its totals, and keeps them in shared memory to spare registers.
    const bool is_last = column_ < columns() && piece() + 1 == plan_.tiling.pieces;
    if (is_last) {
      shared.totals[column_] = combine(prefix, row);
      shared.earlier[column_] = identity;
    }
    // First the nodes under the tile's own, so that it can publish before it waits for the others.
    const int own_level = smaller(tree.level_of(number_), tree.levels());
#pragma unroll 1
    for (int round = 0; round < 2; ++round) {
      const int high = round == 0 ? own_level : tree.levels();
      if (const int count = tree.count_earlier(number_, round * own_level, high); count > 0) {
        const State share = fold_nodes(high, count, combine, identity);
        __syncthreads();  // The last scan is done with the storage.
        const State others = before_row(share, combine, identity, shared.warps).state;
        if (is_last)
          shared.earlier[column_] = combine(combine(others, share), shared.earlier[column_]);
      }
      if (round == 0 && is_last && publishes()) {
        const State total = combine(shared.earlier[column_], shared.totals[column_]);
        tree.publish(node(number_, column_), {total, false});
        published(column_, total);
      }
    }
    __syncthreads();  // Every column's start is stored, and this block has read its last node.
    return combine(shared.earlier[smaller(column_, columns() - 1)], prefix);
  }

  __device__ __forceinline__ void store() const {
    __syncthreads();  // Every row holds its results.
    for_each_item</*Pads=*/false>(
        plan_.task.template output_data<result>(), plan_.task.by_columns.output,
        plan_.tiling.output_width,
        [](unsigned first, int index, result* to) { *to = *Rows::result_at(first, index); });
  }

 private:
  __device__ int piece() const {
    return static_cast<int>(threadIdx.x) - (column_ * plan_.tiling.pieces);
  }
  __device__ std::int64_t first_column() const {
    return std::int64_t{strip_} * plan_.tiling.columns;
  }
  __device__ std::int64_t first_row() const {
    return std::int64_t{number_} * (plan_.tiling.pieces * row_items);
  }
  __device__ int height() const {
    return static_cast<int>(smaller<std::int64_t>(plan_.task.by_columns.rows - first_row(),
                                                  plan_.tiling.pieces * row_items));
  }

  /// Prefetches the lines that start in the tile, so that tiles side by side fetch none twice.
  __device__ void prefetch() const {
    const column_shape& shape = plan_.task.by_columns;
    if (plan_.tree.levels() == 0 || shape.input.column != 1 || shape.input.row <= 0) return;
    constexpr int line_items = divide_up<int>(line_bytes, sizeof(item));
    const bool has_whole_lines = plan_.strips == 1 && shape.input.row < line_items;
    const int step = has_whole_lines ? line_items / static_cast<int>(shape.input.row) : 1;
    const std::size_t width = has_whole_lines ? line_bytes : columns() * sizeof(item);
    const item* const top = static_cast<const item*>(plan_.task.input.data) +
                            shape.top(shape.input, first_column() + columns() - 1) +
                            (first_row() * shape.input.row);
#pragma unroll 1
    for (auto row = static_cast<int>(threadIdx.x * step); row < height();
         row += blockDim.x * step) {
      const item* const last = top + (row * shape.input.row);
      if (reinterpret_cast<std::uintptr_t>(last) % line_bytes < width) prefetch_to_l2(last);
    }
  }

  /// This thread's share of the first `count` earlier nodes below level `high`.
  template <class Combine>
  __device__ __forceinline__ State fold_nodes(int high, int count, Combine combine,
                                              const State& identity) const {
    const int share = divide_up(count, plan_.tiling.pieces);
    const int end = column_ < columns() ? smaller(count, (piece() + 1) * share) : 0;
    State sum = identity;
#pragma unroll 1
    for (int i = piece() * share; i < end; ++i)
      sum = combine(sum,
                    plan_.tree.wait_for(node(plan_.tree.earlier(number_, high, i), column_)).state);
    return sum;
  }

  /// Calls `visit(first, index, address)` for the tile's items, where `first` is the first staged
  /// row of the item's column. With `Pads`, a column's last row is filled up with its last item.
  template <bool Pads, class T, class Visit>
  __device__ __forceinline__ void for_each_item(T* data, const column_shape::strides& strides,
                                                unsigned width, Visit visit) const {
    const int pieces = plan_.tiling.pieces;
    const unsigned run = threadIdx.x / width;
    const unsigned group = run / pieces;
    const auto column = static_cast<int>(threadIdx.x + ((group - run) * width));
    if (column >= columns()) return;
    T* const top = data + plan_.task.by_columns.top(strides, first_column() + column) +
                   (first_row() * strides.row);
    const int end = height();
    auto index = static_cast<int>(run - (group * pieces));
    T* address = top + (index * strides.row);
    const std::int64_t step = pieces * strides.row;
    constexpr int unrolled = sizeof(T) < 4 ? 16 : 4;  // Narrow items are not copied asynchronously.
#pragma unroll unrolled
    for (; index < end; index += pieces, address += step) visit(column * pieces, index, address);
#pragma unroll 1
    for (; Pads && index < round_up(end, row_items); index += pieces)
      visit(column * pieces, index, top + ((end - 1) * strides.row));
  }

  const plan& plan_;
  unsigned number_;
  unsigned strip_;
  int column_;
};

}  // namespace warpwright::detail::scan
