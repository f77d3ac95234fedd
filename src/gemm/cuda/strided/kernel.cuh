#pragma once

#include <cstdint>

#include "gemm/cuda/epilogue.cuh"
#include "gemm/cuda/strided/workers.cuh"

namespace warpwright::detail::gemm::gpu {

/// The strided kernel's arguments.
struct strided_plan {
  strided_plan(const gemm_job& given, const strided_shape& chosen)
      : order(in_whole_blocks(given, chosen), chosen.rows, chosen.columns),
        shape(chosen),
        layout(given, chosen),
        a{layout.a},
        b{layout.b},
        tasks_across(layout.tasks_across),
        tasks_down(layout.tasks_down),
        share(layout.share),
        rows(chosen.rows),
        minor(layout.rows_are_minor ? chosen.rows : chosen.columns),
        major(layout.rows_are_minor ? chosen.columns : chosen.rows),
        job(given) {
    if (layout.rows_are_minor) job.output.c.transpose();
  }

  tile_order order;
  strided_shape shape;
  block_layout layout;
  box_feed a;
  box_feed b;
  short_divisor tasks_across;
  short_divisor tasks_down;
  short_divisor share;
  short_divisor rows;
  /// The sides of a tile. Neighbours along `minor` lie closest together in C.
  short_divisor minor;
  short_divisor major;
  /// Its C is turned so that its columns are the minor side.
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

/// One block's work. It goes through k in rounds, each of which sums one slab of each unit.
template <class Worker>
class strided_block {
 public:
  using item = typename Worker::item;
  using sum = typename Worker::sum;

  __device__ __forceinline__ strided_block(const strided_plan& plan, const tile_place& tile,
                                           int units)
      : plan_(plan),
        tile_(tile),
        a_(box_of(plan.a, plan.job.a, tile.row, smaller(plan.shape.rows, tile.row_end - tile.row),
                  units)),
        b_(box_of(plan.b, plan.job.b, tile.column,
                  smaller(plan.shape.columns, plan.job.output.n - tile.column), units)) {}

  __device__ __forceinline__ void run() {
    const int ahead = plan_.shape.ahead;
    const int stage_bytes = plan_.a.bytes + plan_.b.bytes;
    std::int64_t fetched = 0;
    int filling = 0;
    int reading = 0;
    const auto next_stage = [&](int& stage) {
      std::byte* memory = dynamic_shared() + (stage * stage_bytes);
      stage = stage + 1 == plan_.layout.stages ? 0 : stage + 1;
      return memory;
    };
    std::int64_t k = 0;
#pragma unroll 1
    for (int in_flight = 0;;) {
      if (fetched < tile_.depth) {
        std::byte* stage = next_stage(filling);
        const unit_depths depths = depths_from(fetched, plan_.shape.depth);
        a_.fetch(stage, fetched, depths);
        b_.fetch(stage + plan_.a.bytes, fetched, depths);
        fetched = after(fetched);
      }
      close_copy_group();
      if (in_flight == ahead) {
        multiply(next_stage(reading), k);
        k = after(k);
        if (k >= tile_.depth) return;
      } else if (++in_flight < ahead) {
        continue;
      }
      if (ahead == 1) wait_for_copy_groups<0>();
      if (ahead == 2) wait_for_copy_groups<1>();
      wait_for_copy_groups<max_ahead - 1>();
      __syncthreads();  // The next stage has landed, and every thread has finished with the last.
    }
  }

 private:
  __device__ __forceinline__ operand_box<item> box_of(const box_feed& feed,
                                                      const gemm_operand& source, int line,
                                                      int lines, int units) const {
    const item* first = matrix_at<item>(source, tile_) + (line * source.line_stride) +
                        (tile_.first_k * source.k_stride);
    return {feed, reinterpret_cast<const std::byte*>(first), units, lines};
  }

  __device__ std::int64_t slab_depth() const { return plan_.job.order.slab_depth; }
  __device__ std::int64_t round_depth() const {
    return slab_depth() * (plan_.shape.units_are_slabs ? plan_.shape.units : 1);
  }

  /// The first unit's k in the next stage.
  __device__ std::int64_t after(std::int64_t k) const {
    k += plan_.shape.depth;
    return (k & (slab_depth() - 1)) == 0 ? k + round_depth() - slab_depth() : k;
  }

  __device__ unit_depths depths_from(std::int64_t k, int most) const {
    return {static_cast<int>(smaller<std::int64_t>(tile_.depth - k, 1 << 30)),
            plan_.shape.units_are_slabs ? static_cast<int>(slab_depth()) : 0, most};
  }

  __device__ task_lines lines_of(int task) const {
    int column = task;
    int row = plan_.tasks_across.take_from(column);
    const int unit = plan_.tasks_down.take_from(row);
    if constexpr (!Worker::is_warp)
      return {unit, row, plan_.tasks_down.value, column, plan_.tasks_across.value, 0};
    const int share = plan_.share.value;
    int line = lane_index() / 4;
    const int along = plan_.share.take_from(line);
    return {
        along < plan_.layout.side_by_side ? (unit * plan_.layout.side_by_side) + along : a_.units,
        (row * 16 * Worker::down) + line,
        share,
        (column * 8 * Worker::across) + line,
        share,
        along * share};
  }

  __device__ __forceinline__ void multiply(const std::byte* stage, std::int64_t k) {
    const block_layout& layout = plan_.layout;
    const std::int64_t slab_k = k & -slab_depth();
    const std::int64_t end = k + plan_.shape.depth;
    const bool ends_slab = end - slab_k == slab_depth() || end >= tile_.depth;
    const unit_depths depths = depths_from(k, plan_.shape.depth);
    auto* sums = reinterpret_cast<sum*>(dynamic_shared() + layout.sums_at);
    constexpr int workers = Worker::is_warp ? strided_threads / warp_width : strided_threads;
    // A worker has more than one task only if each stage is a whole slab.
#pragma unroll 1
    for (int task = Worker::is_warp ? warp_ : static_cast<int>(threadIdx.x); task < layout.tasks;
         task += workers) {
      task_lines own = lines_of(task);
      const bool exists = own.unit < a_.units;
      own.unit = exists ? own.unit : 0;
      if (k == slab_k) worker_.begin_slab();
      worker_.add(a_, b_, stage, own, exists ? depths[own.unit] : 0, plan_.job.mirrored);
      if (!ends_slab) continue;
      sum* own_sums = sums + (own.unit * layout.unit_sums);
      const int row_pitch = layout.rows_are_minor ? 1 : layout.sums_pitch;
      const int column_pitch = layout.rows_are_minor ? layout.sums_pitch : 1;
      const int rows = exists ? a_.lines : 0;
      const slab_source slab{
          slab_k, exists ? depths_from(slab_k, static_cast<int>(slab_depth()))[own.unit] : 0};
      worker_.end_slab(a_, b_, own, slab, [&](int row, int column, sum value) {
        if (row < rows && column < b_.lines)
          own_sums[(row * row_pitch) + (column * column_pitch)] = value;
      });
    }
    if (!ends_slab) return;
    __syncthreads();  // Other threads add up the sums, and write them.
    end_round(sums, slab_k);
  }

  /// Adds a round's slabs to the totals, in the order that `summation` defines, and after the last
  /// round writes the output.
  __device__ __forceinline__ void end_round(const sum* sums, std::int64_t k) const {
    const block_layout& layout = plan_.layout;
    const std::int64_t part_depth = plan_.job.order.part_depth;
    const std::int64_t end = k + round_depth();
    const bool is_last = end >= tile_.depth;
    const bool begins_part = (k & (part_depth - 1)) == 0;
    const bool ends_part = (end & (part_depth - 1)) == 0 || is_last;
    const int slab_shift = 63 - __clzll(slab_depth());
    const int slabs =
        layout.adds_units
            ? static_cast<int>((smaller(end, tile_.depth) - k + slab_depth() - 1) >> slab_shift)
            : 1;
    auto* parts = reinterpret_cast<sum*>(dynamic_shared() + layout.part_at);
    auto* earlier = reinterpret_cast<part_total*>(dynamic_shared() + layout.earlier_at);

    const bool turned = layout.rows_are_minor;
    const int minors = turned ? a_.lines : b_.lines;
    const int majors = turned ? b_.lines : a_.lines;
    const int layer_step = plan_.shape.units_are_slabs ? 1 : plan_.job.pieces;
    const int items = (layout.adds_units ? 1 : a_.units) * plan_.major.value * plan_.minor.value;
#pragma unroll 1
    for (auto index = static_cast<int>(threadIdx.x); index < items; index += strided_threads) {
      int minor = index;
      int major = plan_.minor.take_from(minor);
      const int unit = plan_.major.take_from(major);
      if (minor >= minors || major >= majors) continue;
      const sum* slab = sums + (unit * layout.unit_sums) + (major * layout.sums_pitch) + minor;
      sum total = *slab;
      if (!begins_part) total += parts[index];
#pragma unroll 4
      for (int i = 1; i < slabs; ++i) total += slab[i * layout.unit_sums];
      if (!ends_part) {
        parts[index] = total;
        continue;
      }
      if (tile_.depth > part_depth) {
        part_total all = k < part_depth ? part_total{} : earlier[index];
        all.add(total, k >> (63 - __clzll(part_depth)));
        earlier[index] = all;
        total = static_cast<sum>(all.value());
        if (!is_last) continue;
      }
      store_item(plan_.job.output.c,
                 {tile_.outer, tile_.layer + (unit * layer_step),
                  (turned ? tile_.column : tile_.row) + major,
                  (turned ? tile_.row : tile_.column) + minor},
                 total);
    }
  }

  const strided_plan& plan_;
  tile_place tile_;
  operand_box<item> a_;
  operand_box<item> b_;
  int warp_ = block_warp();
  Worker worker_;
};

/// A block multiplies boxes of any strides through a ring of stages; see `strided/plan.hpp`. A
/// small product takes one stage, and so one trip to memory.
template <class Worker, int Resident>
__global__ void __launch_bounds__(strided_threads, Resident)
    strided_kernel(const __grid_constant__ strided_plan plan) {
  const gemm_job& job = plan.job;
  tile_place tile = plan.order[static_cast<int>(blockIdx.x)];
  // The order counts in blocks of units.
  int units = plan.shape.units;
  if (!plan.shape.units_are_slabs) {
    tile.layer += tile.batch * (units - 1) * job.pieces;
    tile.batch *= units;
    units = smaller(units, job.batches - tile.batch);
  } else if (!plan.layout.adds_units) {
    const int slab_shift = 63 - __clzll(job.order.slab_depth);
    const auto first = static_cast<int>(tile.first_k >> slab_shift);
    tile.layer = (tile.batch * job.pieces) + first;
    units = smaller(units, job.pieces - first);
  }
  wait_for_prior_grid();
  if (job.groups.cuts == group_axis::rows && !find_group_rows(plan, tile)) return;
  if (job.groups.cuts == group_axis::k && !narrow_to_group(job, tile)) return;
  strided_block<Worker>(plan, tile, units).run();
}

}  // namespace warpwright::detail::gemm::gpu
