#pragma once

#include <cstddef>
#include <cstdint>

#include <warpwright/detail/core/staging.cuh>
#include <warpwright/detail/scan/heads.cuh>
#include <warpwright/detail/scan/look_back.cuh>
#include <warpwright/detail/scan/staged_rows.cuh>

namespace warpwright::detail::scan {

/// A block's stretch of a scan through one sequence, with heads where rows or segments start. Each
/// warp moves its own part between global and shared memory. Scans by offsets are compiled
/// separately, since the registers for offsets would make the others spill.
///
/// `column_tile` has the same members. The whole block calls each, unless it only reads a value.
template <class Rows, class State, bool ByOffsets>
class line_tile {
  using item = typename Rows::item;
  using result = typename Rows::result;
  static constexpr int row_items = Rows::row_items;
  static constexpr int warp_items = row_items * warp_width;

 public:
  using rows = Rows;
  static constexpr bool by_columns = false;

  struct plan {
    look_back<State> tree;
    /// With offsets: the items that they cover, and the index of the first offset at or after each
    /// tile's start. `first_offsets` has one more entry for the end.
    scan_window* window;
    const std::int64_t* first_offsets;
    /// How far ahead a block prefetches.
    std::int64_t prefetch_items;
    unsigned prefetch_tiles;
    scan_task task;
  };

  struct shared_memory {
    row_storage<State> warps;
    typename look_back<State>::shared_memory levels;
  };

  static std::size_t dynamic_bytes(int threads) {
    return (threads * Rows::row_bytes) + (ByOffsets ? threads * row_items / 8 : 0);
  }

  typename Rows::head_mask heads = 0;

  __device__ explicit line_tile(const plan& given) : plan_(given) {
    const scan_task& task = given.task;
    if constexpr (ByOffsets) wait_for_prior_grid();
    const row_range items = ByOffsets ? given.window->items_to_write()
                                      : task.in_scan_order({0, task.live.of(task.input.count)});
    const std::int64_t start =
        (ByOffsets ? 0 : items.begin) + (std::int64_t{blockIdx.x} * blockDim.x * row_items);
    // Tile 0 runs even if the offsets cover no item, because they must still be checked.
    exists_ = start < items.end || (ByOffsets && blockIdx.x == 0);
    publishes_ = start + (blockDim.x * row_items) < items.end;
    first_ = start + (first_row() * row_items);
    const auto items_before = [&](std::int64_t index) {
      return static_cast<int>(
          larger<std::int64_t>(smaller<std::int64_t>(index - first_, warp_items), 0));
    };
    skipped_ = ByOffsets ? items_before(items.begin) : 0;
    count_ = skipped_ < warp_items ? items_before(items.end) : 0;
    items_ = items;
  }

  /// If this is false, the block has nothing to do but to leave the tree.
  __device__ bool exists() const { return exists_; }
  /// Whether another tile follows this one.
  __device__ bool publishes() const { return publishes_; }
  /// The tile's number in the tree, its columns, and the column of this thread.
  __device__ unsigned number() const { return blockIdx.x; }
  __device__ int columns() const { return 1; }
  __device__ int column() const { return 0; }
  __device__ std::size_t node(unsigned tile, int /*column*/) const {
    return plan_.tree.node_of(tile, plan_.tree.level_of(tile));
  }

  /// Stages the items, and finds the heads.
  __device__ __forceinline__ void load() {
    const scan_task& task = plan_.task;
    start_load();
    using mask = typename Rows::head_mask;
    if constexpr (ByOffsets) {
      heads = segment_heads<mask, row_items>(
          task.offsets, plan_.first_offsets, plan_.window,
          reinterpret_cast<unsigned*>(dynamic_shared() + (blockDim.x * Rows::row_bytes)));
    } else {
      heads = row_heads<mask, row_items>(task.row_length, first_ + (lane_index() * row_items));
    }
    finish_staging();
    const std::int64_t ahead = first_ + plan_.prefetch_items;
    if (task.input.contiguous() && (!ByOffsets || ahead >= items_.begin))
      prefetch_items_at<item, warp_items>(task.input.data, ahead, items_.end);
    if constexpr (ByOffsets)
      prefetch_offsets(task.offsets, plan_.first_offsets, blockIdx.x + plan_.prefetch_tiles);
  }

  /// Stages the items again, after a barrier.
  __device__ void reload() const {
    stage_from(0);
    finish_staging();
  }

  /// See `staged_rows::walk`.
  template <bool Unrolled = true, class Step>
  __device__ __forceinline__ void walk(Step step) const {
    if (!has_items()) return;
    // The vote only keeps lanes on one loop, so any set of them may take it. A vote of the whole
    // warp before the return is not safe: ptxas 13.0 moves it below, where it waits for ever for
    // the rest.
    const bool any_heads = __any_sync(__activemask(), static_cast<int>(heads != 0)) != 0;
    any_heads ? Rows::template walk<true, Unrolled>(heads, step)
              : Rows::template walk<false, Unrolled>(heads, step);
  }
  __device__ bool has_items() const { return lane_index() * row_items < count_; }

  /// The values of the tile's rows before this thread's.
  template <class T, class Combine>
  __device__ __forceinline__ carried<T> before_row(const T& row, Combine combine, const T& identity,
                                                   row_storage<T>& storage) const {
    return scan_rows(row, heads != 0, combine, identity, storage);
  }

  /// The state before this thread's row. The thread that publishes a node calls
  /// `published(column, state)`, and a barrier follows.
  template <class Combine, class Published>
  __device__ __forceinline__ State start(const State& row, Combine combine, const State& identity,
                                         shared_memory& shared, Published published) const {
    carried<State> prefix = before_row(row, combine, identity, shared.warps);
    const auto last_warp = static_cast<int>(blockDim.x / warp_width) - 1;
    const bool has_head =
        __any_sync(all_lanes,
                   static_cast<int>(shared.warps[smaller(lane_index(), last_warp)].has_head)) != 0;
    const auto total = [&] {
      carried<State> all = shared.warps[last_warp];
      follow_warps(all, last_warp, combine, shared.warps);
      return all;
    };
    plan_.tree.follow_tiles(prefix, has_head, publishes_, total, identity, combine, shared.levels,
                            [&](const State& state) { published(0, state); });
    return prefix.state;
  }

  __device__ __forceinline__ void store() const {
    __syncwarp();  // Every row holds its results.
    const sequence& output = plan_.task.output;
    auto* results = plan_.task.template output_data<result>();
    const unsigned whole = skipped_ > 0 ? 0 : vector_rows(output, results + first_);
    if (whole > 0) {
#pragma unroll
      for (unsigned turn = 0; turn < Rows::result_vectors; ++turn) {
        const unsigned vector = (turn * warp_width) + (threadIdx.x % warp_width);
        if (vector < whole * Rows::result_vectors)
          store_streaming(reinterpret_cast<uint4*>(results + first_) + vector,
                          *Rows::result_vector(first_row(), vector));
      }
    }
    for_each_item(output, results, skipped_ + (static_cast<int>(whole) * row_items),
                  [](int index, result* to) { *to = *Rows::result_at(first_row(), index); });
  }

 private:
  __device__ static unsigned first_row() { return threadIdx.x / warp_width * warp_width; }

  __device__ __forceinline__ void start_load() const {
    const sequence& input = plan_.task.input;
    const auto* items = static_cast<const item*>(input.data);
    const int whole = vector_rows(input, items + first_);
    if (whole > 0) {
      stage_vectors<Rows::item_vectors * warp_width>(
          items + first_, whole * Rows::item_vectors, [&](unsigned lane, int round) {
            return shared_address(Rows::item_vector(first_row(), lane + round));
          });
    }
    for_each_item(input, items, whole * row_items, [](int index, const item* from) {
      stage_item(Rows::item_at(first_row(), index), from);
    });
    stage_from(count_);
  }

  /// Also fills up the last row with copies of the last item.
  __device__ __forceinline__ void stage_from(int begin) const {
    const sequence& input = plan_.task.input;
#pragma unroll 1
    for (int i = begin + lane_index(); i < round_up(count_, row_items); i += warp_width) {
      stage_item(Rows::item_at(first_row(), i),
                 static_cast<const item*>(input.data) +
                     input.locate(first_ + smaller(i, count_ - 1)).offset);
    }
  }

  /// The rows that can move as vectors: all whole ones, if the array allows vectors.
  template <class T>
  __device__ int vector_rows(const sequence& array, const T* first) const {
    const bool allowed = row_items * sizeof(T) % vector_bytes == 0 && array.contiguous() &&
                         reinterpret_cast<std::uintptr_t>(first) % vector_bytes == 0;
    return allowed ? static_cast<int>(static_cast<unsigned>(count_) / row_items) : 0;
  }

  /// Calls `visit(index, address)` for the warp's items from `begin` on.
  template <class T, class Visit>
  __device__ __forceinline__ void for_each_item(const sequence& array, T* data, int begin,
                                                Visit visit) const {
    if (begin >= count_) return;
    int index = begin + lane_index();
    if (array.rank > 2) {
#pragma unroll 1
      for (; index < count_; index += warp_width)
        visit(index, data + array.locate(first_ + index).offset);
      return;
    }
    // A step of a warp's width passes some whole rows of the array, and may pass the end of one
    // more.
    const sequence::place start = array.locate(first_ + index);
    const std::int64_t length = array.rank == 2 ? array.shape[1].value : layout::max_size;
    const int whole = length > warp_width ? 0 : warp_width / static_cast<int>(length);
    const int rest = warp_width - (whole * static_cast<int>(length));
    const std::int64_t step = (whole * array.strides[0]) + (rest * array.row_stride());
    const std::int64_t longer_step =
        array.rank == 2 ? step + array.strides[0] - (length * array.row_stride()) : 0;
    // Clamping changes no step within the warp's items.
    const auto period = static_cast<int>(smaller<std::int64_t>(length, 2 * warp_items));
    auto left = static_cast<int>(smaller<std::int64_t>(start.left_in_row, 2 * warp_items));
    T* address = data + start.offset;
    constexpr int unrolled = sizeof(T) < 4 ? 16 : 4;  // Narrow items are not copied asynchronously.
#pragma unroll unrolled
    for (; index < count_; index += warp_width) {
      visit(index, address);
      left -= rest;
      address += left > 0 ? step : longer_step;
      left += left > 0 ? 0 : period;
    }
  }

  const plan& plan_;
  row_range items_;
  /// The warp has `count_` items from `first_` on, and writes all but the first `skipped_`.
  std::int64_t first_;
  int skipped_;
  int count_;
  bool exists_;
  bool publishes_;
};

}  // namespace warpwright::detail::scan
