#include "gemm/cuda/strided/shapes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;
using shape_visitor = std::function<void(const strided_shape&)>;

/// The tasks that a worker may have, if each is done in one stage.
constexpr int most_turns = 8;
/// Keeps the spare tiles of groups countable.
constexpr int max_rows = 1024;

double real(int64_t count) { return static_cast<double>(count); }

/// A side of at most `most`, in whole `step`s, that cuts `extent` into nearly equal tiles.
int balanced(int extent, int most, int step) {
  return std::min(extent, round_up(divide_up(extent, divide_up(extent, most)), step));
}

class shape_lister {
 public:
  shape_lister(const gemm_job& job, bool transposes, int worker, const device_facts& device,
               const shape_visitor& visit)
      : job_(job),
        worker_(worker_shapes[worker]),
        device_(device),
        visit_(visit),
        depth_(std::max<int64_t>(std::min({job.k, job.piece_depth, job.most_group_depth}), 1)),
        slab_(std::min(depth_, job.order.slab_depth)),
        base_{.worker = worker, .transposes = transposes} {}

  /// Doubles the shorter side of the tile, from one task's up to the whole matrix.
  void list() const {
    const job_output& output = job_.output;
    const int m = job_.groups.cuts == group_axis::rows
                      ? std::min(output.m, 4 * divide_up(output.m, job_.batches))
                      : output.m;
    int rows = worker_.rows();
    int columns = worker_.columns();
    while (rows <= max_rows &&
           rows * columns <= most_tasks() * worker_.rows() * worker_.columns()) {
      strided_shape shape = base_;
      shape.rows = balanced(m, rows, worker_.rows());
      shape.columns = balanced(output.n, columns, worker_.columns());
      list_units(shape);
      if (rows >= m && columns >= output.n) return;
      (columns >= output.n || (rows <= columns && rows < m) ? rows : columns) *= 2;
    }
  }

 private:
  int most_tasks() const { return worker_.in_block() * (slab_ <= 64 ? most_turns : 1); }

  void list_units(strided_shape shape) const {
    const int64_t slabs = divide_up(std::max<int64_t>(job_.k, 1), job_.order.slab_depth);
    const bool is_whole = shape.rows == job_.output.m && shape.columns == job_.output.n;
    const int64_t batches = is_whole && job_.groups.cuts == group_axis::none ? job_.batches : 1;
    const int tasks =
        divide_up(shape.rows, worker_.rows()) * divide_up(shape.columns, worker_.columns());
    const int side_by_side = 8 / diagonal_share(worker_, shape.rows, shape.columns);
    const auto list_counts = [&](int first, int64_t most) {
      for (int units = first; units < 2 * most; units *= 2) {
        const int all_tasks = tasks * divide_up(units, side_by_side);
        if (all_tasks > most_tasks()) return;
        shape.units =
            shape.units_are_slabs ? units : static_cast<int>(std::min<int64_t>(units, most));
        // Idle workers are worth having only to spread a small product over the GPU.
        const double blocks =
            tiles_in(job_, shape.rows, shape.columns) /
            (shape.units_are_slabs && job_.piece_depth > job_.order.slab_depth ? 1 : shape.units);
        const bool is_largest = units >= most && is_whole;
        const int least_tasks = worker_.is_warp ? 2 : 32;
        if (all_tasks >= least_tasks || is_largest || blocks <= 4 * device_.multiprocessors)
          list_depths(shape, all_tasks);
      }
    };
    list_counts(static_cast<int>(std::min<int64_t>(side_by_side, batches)), batches);
    shape.units_are_slabs = true;
    if (slabs > 1) list_counts(2, std::min(slabs, job_.order.part_depth / job_.order.slab_depth));
  }

  /// The deepest stages that fit, and then a few shallower.
  void list_depths(strided_shape shape, int tasks) const {
    constexpr int least_stage_bytes = 8192;
    constexpr int64_t most_depth = 1024;
    int found = 0;
    for (int64_t depth = std::min(slab_, most_depth); found < 3;
         depth = std::bit_ceil<std::uint64_t>(depth) / 2) {
      shape.depth = static_cast<int>(depth);
      const int64_t items = int64_t{shape.units} * (shape.rows + shape.columns) * depth;
      const bool is_one_step = depth >= depth_ || (shape.units_are_slabs && depth == slab_ &&
                                                   shape.units * slab_ >= depth_);
      for (shape.ahead = is_one_step ? 1 : max_ahead;
           shape.ahead > 0 && items < device_.shared_bytes; --shape.ahead) {
        const block_layout layout(job_, shape);
        if (layout.bytes > device_.shared_bytes) continue;
        visit_(shape);
        if (layout.a.bytes + layout.b.bytes <= least_stage_bytes) return;
        ++found;
        break;
      }
      if (depth <= 16 || tasks > worker_.in_block()) return;
    }
  }

  const gemm_job& job_;
  worker_shape worker_;
  const device_facts& device_;
  const shape_visitor& visit_;
  int64_t depth_;
  int64_t slab_;
  strided_shape base_;
};

/// For 16 items of k.
struct step_costs {
  /// The cycles of a multiprocessor that a warp takes for each line that a lane loads, and for each
  /// of the worker's products.
  double line;
  double product;
  /// The cycles of a warp that runs alone: at least, and for each of the above.
  double chain;
  double alone;
};

/// Costs in cycles, fitted to an H200's timings of these shapes on the survey's products.
constexpr struct {
  step_costs steps[5] = {
      {16, 4, 100, 2}, {32, 8, 160, 2}, {4, 2, 40, 3}, {12, 12, 150, 3}, {8, 16, 120, 3}};
  double launch = 2500;
  double block = 150;
  double block_latency = 1000;
  double memory_latency = 1200;
  double stage = 60;
  double stage_latency = 250;
  double run = 8;
  double run_latency = 120;
  double vector = 4;
  double vector_latency = 25;
  double task = 15;
  double task_latency = 150;
  double kept_sum = 2;
  double item = 10;
  double item_latency = 150;
  double slab_latency = 10;
  double byte_received = 0.02;
  double byte_from_l2 = 0.045;
  double run_overhead = 24;
  double scattered_store = 20;
  double bank_conflict = 1;
} cost;

step_costs step_costs_of(const gemm_job& job, const worker_shape& worker) {
  const bool is_f64 = job.a.type == dtype::f64;
  if (!worker.is_warp) return cost.steps[is_f64 ? 1 : 0];
  if (is_f64) return cost.steps[4];
  return cost.steps[job.how == method::halves ? 2 : 3];
}

/// What one stage's copy of a box takes.
struct copy_work {
  double bytes;
  /// For the busiest thread.
  double runs;
  double vectors;
  double warps;

  explicit copy_work(const box_layout& box)
      : bytes(box.run_count() * (box.run_bytes + (cost.run_overhead *
                                                  (box.aligned && box.run_bytes >= 32 ? 0.5 : 1)))),
        runs(divide_up(box.run_count() << box.lane_shift(), strided_threads)),
        vectors(runs * divide_up(box.run_vectors(), 1 << box.lane_shift())),
        warps(std::ceil((box.run_count() << box.lane_shift()) / 32.0) / runs) {}

  double busy() const { return warps * ((runs * cost.run) + (vectors * cost.vector)); }
  double latency() const { return (runs * cost.run_latency) + (vectors * cost.vector_latency); }
};

}  // namespace

void for_each_strided_shape(const gemm_job& job, bool hopper, const device_facts& device,
                            const shape_visitor& visit) {
  // A tensor core's result has more rows than columns.
  const bool transposes = job.output.n > job.output.m && job.groups.cuts == group_axis::none;
  const gemm_job turned = transposes ? transposed(job) : job;
  for (int worker = 0; worker < std::ssize(worker_shapes); ++worker) {
    const bool takes_warps = job.how != method::fma || (hopper && job.a.type == dtype::f64);
    if (worker_shapes[worker].is_warp ? takes_warps : job.how == method::fma)
      shape_lister(turned, transposes, worker, device, visit).list();
  }
}

double strided_cycles(const gemm_job& given, const strided_shape& shape,
                      const device_facts& device) {
  const gemm_job job = shape.transposes ? transposed(given) : given;
  const block_layout layout(job, shape);
  const worker_shape worker = worker_shapes[shape.worker];
  const step_costs step = step_costs_of(job, worker);

  const double blocks =
      std::ceil(tiles_in(job, shape.rows, shape.columns) / (layout.adds_units ? 1 : shape.units));
  const double per_multiprocessor = std::ceil(blocks / device.multiprocessors);
  const int resident = std::min(worker.resident(job.how, size_of(job.a.type)),
                                (device.shared_bytes + 1024) / (layout.bytes + 1024));
  const double slab = real(std::clamp<int64_t>(tile_depth(job), 1, job.order.slab_depth));
  const double all_rounds =
      std::max(real(tile_depth(job)) / slab / (layout.adds_units ? shape.units : 1), 1.0);
  const double rounds = std::ceil(all_rounds);
  const double stages = std::ceil((layout.adds_units ? rounds : all_rounds) * slab / shape.depth);
  const double steps = worker.is_warp ? divide_up(shape.depth, 16) : shape.depth / 16.0;

  const double warp_tasks = worker.is_warp ? layout.tasks : divide_up(layout.tasks, 32);
  const double turns = divide_up(layout.tasks, worker.in_block());
  const int sums = worker.down * worker.across * (worker.is_warp ? 4 : 1);
  // A thread for each row meets four others in its bank, if the rows are a whole number of vectors
  // apart.
  const bool conflicts = !worker.is_warp && layout.tasks_across < 4 &&
                         layout.a.pitches[shape.rows > 1 ? line_axis : unit_axis] % 16 == 0;
  const double lines =
      (worker.down * (worker.is_warp ? 2 : 1) * (conflicts ? 1 + cost.bank_conflict : 1)) +
      worker.across;
  const double step_busy = (lines * step.line) + (worker.down * worker.across * step.product);
  const copy_work a(layout.a);
  const copy_work b(layout.b);
  const double items = real(layout.adds_units ? 1 : shape.units) * shape.rows * shape.columns;
  const int minor = layout.rows_are_minor ? shape.rows : shape.columns;
  const bool is_scattered = minor < (layout.rows_are_minor ? job.output.m : job.output.n);

  const double stage_busy =
      cost.stage + a.busy() + b.busy() + (warp_tasks * (cost.task + (steps * step_busy)));
  const double round_busy =
      (warp_tasks * sums * cost.kept_sum) + (std::ceil(items / 32) * cost.item);
  const double busy = cost.block + (stages * stage_busy) + (rounds * round_busy) +
                      (is_scattered ? items / minor * cost.scattered_store / 8 : 0);

  const double working =
      cost.stage_latency + a.latency() + b.latency() +
      (turns * (cost.task_latency + (steps * (step.chain + (step.alone * step_busy)))));
  const double waiting =
      (cost.memory_latency + ((a.bytes + b.bytes) * cost.byte_received)) / shape.ahead;
  const double round_latency =
      std::ceil(items / strided_threads) *
      (cost.item_latency + (layout.adds_units ? shape.units * cost.slab_latency : 0));
  const double latency = cost.block_latency + (waiting * shape.ahead) + working +
                         ((stages - 1) * slowest({working, waiting})) + (rounds * round_latency);

  const double bytes = stages * (a.bytes + b.bytes);
  return cost.launch +
         slowest({per_multiprocessor * busy, std::max(per_multiprocessor / resident, 1.0) * latency,
                  per_multiprocessor * bytes * cost.byte_received,
                  blocks * bytes * cost.byte_from_l2 / device.multiprocessors, memory_cycles(job)});
}

}  // namespace warpwright::detail::gemm::gpu
