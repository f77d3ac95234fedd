#pragma once

#include <bit>
#include <cstdint>

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/strided/workers.cuh"

namespace warpwright::detail::gemm::gpu {

/// The strided kernel's arguments.
struct strided_plan {
  strided_plan(const gemm_job& given, const strided_shape& chosen)
      : strided_plan(given, chosen, block_layout(given, chosen)) {}

  strided_plan(const gemm_job& given, const strided_shape& chosen, const block_layout& layout)
      : order(in_whole_blocks(given, chosen), chosen.rows, chosen.columns),
        shape(chosen),
        pieces_are_slabs(given.pieces > 1 && given.piece_depth == given.order.slab_depth),
        slab_shift(std::countr_zero<std::uint64_t>(given.order.slab_depth)),
        adds_units(layout.adds_units),
        side_by_side(layout.side_by_side),
        part_at(layout.part_at),
        earlier_at(layout.earlier_at),
        bytes(layout.bytes),
        tasks_across(layout.tasks_across),
        tasks_down(layout.tasks_down),
        share(layout.share),
        rows(chosen.rows),
        columns(chosen.columns),
        a(layout.a, given, chosen),
        b(layout.b, given, chosen),
        job(given) {}

  tile_order order;
  strided_shape shape;
  bool pieces_are_slabs;
  int slab_shift;
  /// As in `block_layout`.
  bool adds_units;
  int side_by_side;
  int part_at;
  int earlier_at;
  int bytes;
  short_divisor tasks_across;
  short_divisor tasks_down;
  short_divisor share;
  short_divisor rows;
  short_divisor columns;
  box_feed a;
  box_feed b;
  gemm_job job;
};

/// For offsets that cut rows. Tiles are numbered as if each group had one spare tile before it,
/// which gives every group room and lets a search find a tile's group. Returns false for a spare
/// tile.
__device__ inline bool find_group_rows(const strided_plan& plan, tile_place& tile) {
  const gemm_job& job = plan.job;
  const offset_table& offsets = job.groups.offsets;
  // A search among bad offsets might never reach the bad one.
  if (blockIdx.x < job.batches && threadIdx.x == 0)
    group_range(offsets, static_cast<int>(blockIdx.x));
  const auto first_row_of = [&](std::int64_t group) {
    auto rest = static_cast<int>(smaller<std::uint64_t>(offsets[group], offsets.rows));
    return (plan.rows.take_from(rest) + static_cast<int>(group)) * plan.rows.value;
  };
  const auto group = static_cast<int>(first_where(
      job.batches - 1, [&](std::int64_t index) { return first_row_of(index + 1) > tile.row; }));
  const row_range rows = group_range(offsets, group);
  const int within = tile.row - first_row_of(group);
  tile.batch = tile.layer = group;
  tile.row = static_cast<int>(rows.begin) + within;
  tile.row_end = static_cast<int>(rows.end);
  return within >= 0 && within < rows.end - rows.begin;
}

/// One block's work. If its units are slabs, it goes through one slab of each. Otherwise it goes
/// through all the slabs of its piece of k.
template <class Worker, int ARuns, int BRuns>
class strided_block {
 public:
  using item = typename Worker::item;
  using sum = typename Worker::sum;

  __device__ __forceinline__ strided_block(const strided_plan& plan, const tile_place& tile,
                                           int units)
      : plan_(plan),
        tile_(tile),
        units_(units),
        a_(box_of(plan.a, plan.job.a, 0, tile.row,
                  smaller(plan.shape.rows, tile.row_end - tile.row))),
        b_(box_of(plan.b, plan.job.b, plan.a.bytes, tile.column,
                  smaller(plan.shape.columns, plan.job.output.n - tile.column))) {}

  __device__ __forceinline__ void run() {
    // Past the end of k, a chain's products are -0, which changes no sum.
    run_loader<item, Worker::splits, ARuns, !Worker::reads_matrices> a_runs(a_, units_);
    run_loader<item, Worker::splits, BRuns, false> b_runs(b_, units_);
    const int depth = plan_.shape.depth;
    const std::int64_t slab_depth = plan_.job.order.slab_depth;
    const std::int64_t end =
        plan_.shape.units_are_slabs ? smaller(tile_.depth, slab_depth) : tile_.depth;
    const task_lines own = lines_of(Worker::reads_matrices ? lane_index() % 8 : lane_index() / 4);
    const bool works = Worker::is_warp
                           ? __any_sync(all_lanes, static_cast<int>(own.unit < units_)) != 0
                           : own.unit < units_;
    bool has_large = false;

    // Each turn loads one stage while it multiplies the stage before.
#pragma unroll 1
    for (std::int64_t k = 0;; k += depth) {
      if (k < end) {
        a_runs.load(left_from(k), depth);
        b_runs.load(left_from(k), depth);
      }
      if (k > 0 && works)
        worker_.add(a_, b_, inside(own), smaller(left_from(k - depth), depth), plan_.job.mirrored);
      if (works && (k >= end || (k > 0 && (k & (slab_depth - 1)) == 0))) {
        const std::int64_t slab_k = larger<std::int64_t>(k - 1, 0) & -slab_depth;
        const bool is_final = k >= end || plan_.pieces_are_slabs;
        end_slab(slab_k, is_final, has_large);
        if (is_final && !plan_.adds_units)
          store_sums(plan_.pieces_are_slabs ? static_cast<int>(slab_k >> plan_.slab_shift) : 0);
        worker_ = {};
        has_large = false;
      }
      if (k >= end) break;
      if (k > 0) __syncthreads();  // The workers have read the stage before.
      std::uint32_t peak = 0;
      a_runs.store(peak);
      b_runs.store(peak);
      // The workers read what all threads have stored.
      if constexpr (Worker::splits) {
        has_large |= __syncthreads_or(static_cast<int>(may_overflow(peak))) != 0;
      } else {
        __syncthreads();
      }
    }
    if (plan_.adds_units) add_units();
  }

 private:
  __device__ __forceinline__ operand_box box_of(const box_feed& feed, const gemm_operand& source,
                                                int place, int line, int lines) const {
    const item* first = matrix_at<item>(source, tile_) + (line * source.line_stride) +
                        (tile_.first_k * source.k_stride);
    return {feed, reinterpret_cast<const std::byte*>(first), dynamic_shared() + place, lines};
  }

  __device__ int left_from(std::int64_t k) const {
    return static_cast<int>(smaller<std::int64_t>(tile_.depth - k, far_k));
  }

  /// This thread's lines. For a warp, they are those of place `eighth` in each 8 rows and columns
  /// of its results. A unit from `units_` on does not exist.
  __device__ task_lines lines_of(int eighth) const {
    auto column = static_cast<int>(Worker::is_warp ? threadIdx.x / warp_width : threadIdx.x);
    int row = plan_.tasks_across.take_from(column);
    const int unit = plan_.tasks_down.take_from(row);
    if constexpr (!Worker::is_warp)
      return {unit, row, plan_.tasks_down.value, column, plan_.tasks_across.value};
    const int along = plan_.share.take_from(eighth);
    return {along < plan_.side_by_side ? (unit * plan_.side_by_side) + along : units_,
            (row * 8 * Worker::rows) + eighth, plan_.share.value,
            (column * 4 * Worker::columns) + eighth, plan_.share.value};
  }

  __device__ task_lines inside(task_lines lines) const {
    if (lines.unit >= units_) lines.unit = 0;
    return lines;
  }

  /// Where this thread's sums lie in the tile. A row or a column that it does not have is -1.
  struct sum_places {
    int unit;
    int rows[Worker::rows];
    int columns[Worker::columns];
  };

  __device__ __forceinline__ sum_places places() const {
    const int lane = lane_index();
    const task_lines own = lines_of(lane / 4);
    sum_places found{own.unit, {}, {}};
#pragma unroll
    for (int i = 0; i < Worker::rows; ++i) {
      const int row = own.row + (i * own.row_step);
      found.rows[i] = own.unit < units_ && row < a_.lines ? row : -1;
    }
#pragma unroll
    for (int j = 0; j < Worker::columns; ++j) {
      int column = own.column + (j * own.column_step);
      if constexpr (Worker::is_warp) {
        // A result off the diagonal mixes two units.
        const int place = (lane % 4 * 2) + (j % 2);
        column = own.column + (j / 2 * own.column_step) + place - (lane / 4);
        int rest = place;
        int own_rest = lane / 4;
        if (plan_.share.take_from(rest) != plan_.share.take_from(own_rest)) column = -1;
      }
      found.columns[j] = column < b_.lines ? column : -1;
    }
    return found;
  }

  /// Adds the slab from `k` to the totals, in the order that `summation` defines. After the last,
  /// the worker has the final sums, unless the block is to add its units.
  __device__ __forceinline__ void end_slab(std::int64_t k, bool is_last, bool has_large) {
    const summation& order = plan_.job.order;
    if constexpr (Worker::splits) {
      worker_.join();
      if (has_large) [[unlikely]] {
        const task_lines own = inside(lines_of(lane_index() / 4));
        worker_.redo(a_, b_, own, k,
                     smaller(left_from(k) - (own.unit * plan_.a.unit_depth),
                             static_cast<int>(order.slab_depth)));
      }
    }
    if (plan_.pieces_are_slabs || (k == 0 && is_last && !plan_.adds_units)) return;
    const sum_places own = places();
    const auto for_each_sum = [&](auto visit) {
#pragma unroll
      for (int index = 0; index < Worker::rows * Worker::columns; ++index) {
        const int row = own.rows[index / Worker::columns];
        const int column = own.columns[index % Worker::columns];
        if ((row | column) >= 0)
          visit(worker_.sum_at(index / Worker::columns, index % Worker::columns),
                (((own.unit * plan_.rows.value) + row) * plan_.columns.value) + column);
      }
    };
    auto* parts = reinterpret_cast<sum*>(dynamic_shared() + plan_.part_at);
    const bool begins_part = (k & (order.part_depth - 1)) == 0;
    for_each_sum([&](sum& total, int index) {
      parts[index] = total = begins_part ? total : parts[index] + total;
    });

    if (tile_.depth <= order.part_depth ||
        (!is_last && ((k + order.slab_depth) & (order.part_depth - 1)) != 0))
      return;
    auto* earlier = reinterpret_cast<part_total*>(dynamic_shared() + plan_.earlier_at);
    const std::int64_t part = k >> (63 - __clzll(order.part_depth));
    for_each_sum([&](sum& total, int index) {
      part_total all = part == 0 ? part_total{} : earlier[index];
      all.add(total, part);
      earlier[index] = all;
      total = static_cast<sum>(all.value());
    });
  }

  __device__ __forceinline__ void add_units() const {
    __syncthreads();  // Each thread adds up sums that several workers have stored.
    const int items = plan_.rows.value * plan_.columns.value;
    const int slabs = divide_up(left_from(0), plan_.a.unit_depth);
#pragma unroll 1
    for (auto index = static_cast<int>(threadIdx.x); index < items; index += strided_threads) {
      int column = index;
      const int row = plan_.columns.take_from(column);
      if (row >= a_.lines || column >= b_.lines) continue;
      const sum* slab = reinterpret_cast<const sum*>(dynamic_shared() + plan_.part_at) + index;
      sum total = *slab;
#pragma unroll 4
      for (int i = 1; i < slabs; ++i) total += slab[i * items];
      store_item(plan_.job.output.c, corner_of(tile_).moved(row, column), total);
    }
  }

  /// `round` counts the pieces that the block has stored before.
  __device__ __forceinline__ void store_sums(int round) {
    const destination& c = plan_.job.output.c;
    const sum_places own = places();
    item_place corner = corner_of(tile_);
    corner.batch += round + (own.unit * (plan_.shape.units_are_slabs ? 1 : plan_.job.pieces));
    // A bias changes either from row to row or from column to column.
    sum biases[Worker::rows + Worker::columns];
    load_biases(c.bias, biases, [&](int i) {
      const int row = i < Worker::rows ? own.rows[i] : 0;
      const int column = i < Worker::rows ? 0 : own.columns[i - Worker::rows];
      return corner_of(tile_).moved(larger(row, 0), larger(column, 0));
    });
    const epilogue<sum> last_step(c);
    with_any_item_type<sum>(c.type, [&]<class Item>(Item*) {
      Item* first = item_at<Item>(c, corner);
#pragma unroll
      for (int index = 0; index < Worker::rows * Worker::columns; ++index) {
        const int i = index / Worker::columns;
        const int j = index % Worker::columns;
        const sum bias = c.bias.row_stride != 0 ? biases[i] : biases[Worker::rows + j];
        if ((own.rows[i] | own.columns[j]) >= 0)
          last_step.write(&worker_.sum_at(i, j), &bias,
                          first + (own.rows[i] * c.row_stride) + (own.columns[j] * c.column_stride),
                          1, 0);
      }
    });
  }

  const strided_plan& plan_;
  tile_place tile_;
  int units_;
  operand_box a_;
  operand_box b_;
  Worker worker_;
};

/// A block stages boxes of any strides through its registers; see `strided/plan.hpp`. A small
/// product takes one stage, and so one trip to memory.
template <class Worker, int ARuns, int BRuns, int Resident>
__global__ void __launch_bounds__(strided_threads, Resident)
    strided_kernel(const __grid_constant__ strided_plan plan) {
  const gemm_job& job = plan.job;
  tile_place tile = plan.order[static_cast<int>(blockIdx.x)];
  // The order counts in whole blocks.
  int units = plan.shape.units;
  const int piece = plan.pieces_are_slabs ? static_cast<int>(tile.first_k >> plan.slab_shift)
                                          : tile.layer - (tile.batch * job.pieces);
  if (!plan.shape.units_are_slabs) {
    tile.batch *= units;
    units = smaller(units, job.batches - tile.batch);
  } else if (plan.pieces_are_slabs) {
    units = smaller(units, job.pieces - piece);
  }
  tile.layer = (tile.batch * job.pieces) + piece;
  wait_for_prior_grid();
  if (job.groups.cuts != group_axis::none) [[unlikely]] {
    if (!(job.groups.cuts == group_axis::rows ? find_group_rows(plan, tile)
                                              : narrow_to_group(job, tile)))
      return;
  }
  strided_block<Worker, ARuns, BRuns>(plan, tile, units).run();
}

}  // namespace warpwright::detail::gemm::gpu
