#include "gemm/cuda/strided/shapes.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;
using shape_visitor = std::function<void(const strided_shape&)>;

/// Keeps the spare tiles of groups countable.
constexpr int max_rows = 512;
/// Keeps a block's depth under `far_k`.
constexpr int max_rounds = 4096;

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
        slab_(std::min({job.k, job.order.slab_depth, job.most_group_depth})),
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
           rows * columns <= worker_.in_block() * worker_.rows() * worker_.columns()) {
      strided_shape shape = base_;
      shape.rows = balanced(m, rows, worker_.rows());
      shape.columns = balanced(output.n, columns, worker_.columns());
      list_units(shape);
      if (rows >= m && columns >= output.n) return;
      (columns >= output.n || (rows <= columns && rows < m) ? rows : columns) *= 2;
    }
  }

 private:
  void list_units(strided_shape shape) const {
    const bool is_whole = shape.rows == job_.output.m && shape.columns == job_.output.n;
    // A batch's matrices share a block if they are small, or if their items lie side by side.
    const bool interleaves =
        std::abs(job_.a.batch_stride) == 1 || std::abs(job_.b.batch_stride) == 1;
    const int batches =
        (is_whole || interleaves) && job_.groups.cuts == group_axis::none ? job_.batches : 1;
    for (int units = 1; units < 2 * int64_t{batches}; units *= 2) {
      shape.units = std::min(units, batches);
      if (!list_depths(shape, is_whole && units >= batches)) break;
      // Further rounds spread the cost of starting a block.
      if (job_.piece_depth != job_.order.slab_depth) continue;
      const double blocks = tiles_in(job_, shape.rows, shape.columns) / shape.units;
      for (const int each : {1, 2, 4}) {
        shape.rounds =
            static_cast<int>(std::min(std::ceil(blocks / (each * device_.multiprocessors)),
                                      real(std::min(job_.pieces, max_rounds))));
        if (shape.rounds > 1) list_depths(shape, false);
      }
      shape.rounds = 1;
    }
    const int64_t slabs = divide_up(
        std::min({job_.k, job_.piece_depth == job_.order.slab_depth ? job_.k : job_.piece_depth,
                  job_.most_group_depth}),
        job_.order.slab_depth);
    shape.units_are_slabs = true;
    if (job_.piece_depth == job_.order.slab_depth) {
      for (shape.units = 2;
           shape.units < 2 * slabs && list_depths(shape, is_whole && shape.units >= slabs);)
        shape.units *= 2;
    } else if (slabs > 1 && slabs * job_.order.slab_depth <= job_.order.part_depth) {
      shape.units = static_cast<int>(slabs);
      list_depths(shape, true);
    }
  }

  /// Lists the deepest stage that fits, and returns whether there is one.
  bool list_depths(strided_shape shape, bool is_largest) const {
    constexpr int most_depth = 1024;
    const int warp_depth = job_.how == method::bf16x6 ? k_block : 16;
    const int least_depth = worker_.is_warp ? warp_depth : run_items_of(size_of(job_.a.type));
    const int deepest = std::max(
        static_cast<int>(std::bit_ceil<std::uint64_t>(std::min<int64_t>(slab_, most_depth))),
        least_depth);
    for (shape.depth = deepest; shape.depth >= least_depth; shape.depth /= 2) {
      const block_layout layout(job_, shape);
      if (layout.tasks > worker_.in_block()) return false;
      if (!layout.fits(worker_) || layout.bytes > device_.shared_bytes) continue;
      // Idle threads are worth having only to spread a small product over the GPU.
      const bool is_busy =
          layout.a.runs + layout.b.runs > strided_threads || 2 * layout.tasks > worker_.in_block();
      const double blocks =
          tiles_in(job_, shape.rows, shape.columns) / (layout.adds_units ? 1 : shape.units);
      if (is_busy || is_largest || blocks <= 4 * device_.multiprocessors) visit_(shape);
      return true;
    }
    return false;
  }

  const gemm_job& job_;
  worker_shape worker_;
  const device_facts& device_;
  const shape_visitor& visit_;
  int64_t slab_;
  strided_shape base_;
};

/// In cycles.
struct step_costs {
  /// For 16 items of k. The time of a multiprocessor that a warp takes for each line that a lane
  /// reads, and for each of the worker's products.
  double line;
  double product;
  /// The time of a warp that runs alone: at least, and for each cycle of the above.
  double chain;
  double alone;
  /// For a warp to load and store a run in each lane.
  double run;
  double launch;
};

/// Costs in cycles, fitted to an H200's timings of these shapes on the survey's products. A latency
/// is what a block takes alone; the other costs keep a multiprocessor busy.
constexpr struct {
  step_costs steps[5] = {{9.91, 1.74, 22.6, 4.91, 34.2, 2400},
                         {9.3, 14.7, 110, 3.45, 33.9, 2550},
                         {1.25, 1.98, 11.7, 3.45, 14, 2960},
                         {1.11, 10.7, 141, 2.13, 46.6, 2180},
                         {0.342, 22.6, 59.8, 4.24, 27.9, 2410}};
  double block = 1260;
  double block_latency = 1090;
  double memory_latency = 214;
  double stage = 112;
  double stage_latency = 809;
  double run_latency = 5.93;
  double scalar_run = 3.37;
  double request_line = 0.302;
  double slab_sum = 13.6;
  double slab_latency = 866;
  double stored_sum = 13.1;
  double stored_sum_latency = 115;
  double adding = 868;
  double added_unit = 4.03;
  double byte_received = 0.0234;
  double byte_from_l2 = 0.0516;
  double segment_overhead = 24.3;
} cost;

step_costs step_costs_of(const gemm_job& job, const worker_shape& worker) {
  const bool is_f64 = job.a.type == dtype::f64;
  if (!worker.is_warp) return cost.steps[is_f64 ? 1 : 0];
  if (is_f64) return cost.steps[4];
  return cost.steps[job.how == method::halves ? 2 : 3];
}

/// What one stage's load of a box takes.
struct load_work {
  /// That are fetched.
  double bytes;
  /// Runs for each thread.
  double turns;
  double busy;
  /// The cache lines that the warps' loads touch.
  double lines;

  load_work(const box_layout& box, const step_costs& step, int item, double items)
      : turns(divide_up(box.runs, strided_threads)) {
    // The bytes of neighbouring items, among all of a box's runs and among a warp's.
    double span = item;
    double warp_span = item;
    double gaps = 1;
    const int run_items = run_items_of(item);
    const auto join = [&](const box_layout::bit_field& bits, int64_t stride, int step_items) {
      const double distance = real(std::abs(stride));
      if (bits.mask + step_items == 1 || distance == 0 || distance > std::max(2 * span, 32.0))
        return;
      if (span == item) gaps = distance / item;
      span += distance * (((bits.mask + 1) * step_items) - 1);
      if (bits.shift < 5)
        warp_span = distance * step_items * std::min(bits.mask + 1, 32 >> bits.shift);
    };
    for (int turn = 0; turn < 3; ++turn) {
      const auto rank = [&](int64_t stride, int before) {
        return int{std::pair(std::abs(box.k_stride), 0) < std::pair(std::abs(stride), before)} +
               int{std::pair(std::abs(box.line_stride), 1) < std::pair(std::abs(stride), before)} +
               int{std::pair(std::abs(box.unit_stride), 2) < std::pair(std::abs(stride), before)};
      };
      if (rank(box.k_stride, 0) == turn) join(box.k_bits, box.k_stride, run_items);
      if (rank(box.line_stride, 1) == turn) join(box.line_bits, box.line_stride, 1);
      if (rank(box.unit_stride, 2) == turn) join(box.unit_bits, box.unit_stride, 1);
    }
    bytes = items * item * gaps * (1 + (cost.segment_overhead / span));
    const double warps = divide_up(box.runs, 32);
    busy = warps * (step.run + (box.takes_vectors ? 0 : cost.scalar_run));
    const double lane_bytes = item * gaps * (std::abs(box.k_stride) <= 2 * item ? run_items : 1);
    const double request_lines = std::min(32 * lane_bytes * ((1 / warp_span) + (1.0 / 128)), 32.0);
    lines = items / run_items / 32 * (box.takes_vectors ? 2 : run_items) * request_lines;
  }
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

  const gemm_job whole_blocks = in_whole_blocks(job, shape);
  const double blocks =
      tiles_in(job.groups.cuts == group_axis::rows ? job : whole_blocks, shape.rows, shape.columns);
  const double per_multiprocessor = std::ceil(blocks / device.multiprocessors);
  const int resident =
      std::min(worker.resident(job.how), (device.shared_bytes + 1024) / (layout.bytes + 1024));
  const double depth =
      real(std::max<int64_t>(shape.units_are_slabs ? std::min(tile_depth(job), job.order.slab_depth)
                                                   : tile_depth(whole_blocks),
                             1));
  const double stages = std::ceil(depth / shape.depth);
  const double slabs = std::ceil(depth / real(job.order.slab_depth));
  const double steps = (worker.is_warp ? std::ceil(depth / 16) : std::ceil(depth / 4) / 4) / stages;

  const double warp_tasks = worker.is_warp ? layout.tasks : divide_up(layout.tasks, 32);
  const int sums = worker.down * worker.across * (worker.is_warp ? 4 : 1);
  const double step_busy =
      (((worker.down * (worker.is_warp ? 2 : 1)) + worker.across) * step.line) +
      (worker.down * worker.across * step.product);
  const auto item = static_cast<int>(size_of(job.a.type));
  const auto work_of = [&](const box_layout& box) {
    const int lines = box.bytes / box.line_pitch;
    return load_work(box, step, item, lines * depth / stages);
  };
  const load_work a = work_of(layout.a);
  const load_work b = work_of(layout.b);

  const double stage_busy =
      cost.stage + slowest({a.busy + b.busy + (warp_tasks * steps * step_busy),
                            (a.lines + b.lines) * cost.request_line});
  const double busy =
      cost.block + (stages * stage_busy) +
      (warp_tasks * sums *
       (cost.stored_sum + ((slabs - 1) * (shape.rounds > 1 ? cost.stored_sum : cost.slab_sum))));

  const double storing =
      cost.stage_latency + slowest({(a.turns + b.turns) * step.run * cost.run_latency,
                                    (a.lines + b.lines) * cost.request_line});
  const double working =
      steps * slowest({step.chain + (step.alone * step_busy), warp_tasks * step_busy});
  const double waiting = cost.memory_latency + ((a.bytes + b.bytes) * cost.byte_received);
  const double ending =
      layout.adds_units ? cost.adding + (divide_up(shape.rows * shape.columns, strided_threads) *
                                         shape.units * cost.added_unit)
                        : 0;
  const double latency = cost.block_latency + waiting + working + (stages * storing) +
                         ((stages - 1) * slowest({working, waiting})) +
                         ((slabs - 1) * cost.slab_latency) + (sums * cost.stored_sum_latency) +
                         ending;

  return step.launch +
         slowest(
             {per_multiprocessor * busy, std::max(per_multiprocessor / resident, 1.0) * latency,
              blocks * stages * (a.bytes + b.bytes) * cost.byte_from_l2 / device.multiprocessors,
              memory_cycles(job)});
}

}  // namespace warpwright::detail::gemm::gpu
