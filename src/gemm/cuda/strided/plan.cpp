#include "gemm/cuda/strided/plan.hpp"

#include <algorithm>
#include <bit>

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

constexpr int vector = 16;
/// The bytes in one word from each bank of shared memory.
constexpr int all_banks = 128;
/// Memory is fetched in sectors of this size, so a shorter gap costs nothing to copy.
constexpr int sector = 32;

/// The least pitch from `least` on that equals `stride` modulo a vector, and that moves each run on
/// by about `bank_step` bytes in the banks.
int pitch_for(int64_t stride, int least, int bank_step) {
  const auto misalignment = static_cast<int>(stride & (vector - 1));
  const int period = misalignment == 0 || least < all_banks ? 2 * bank_step : all_banks;
  return least + ((bank_step + misalignment - least) & (period - 1));
}

}  // namespace

box_layout::box_layout(const gemm_operand& source, const gemm_job& job, const strided_shape& shape,
                       int lines, int all_lines)
    : strides{}, pitches{}, spans{}, runs{1, 1, 1} {
  const auto item = static_cast<int>(size_of(source.type));
  const int64_t unit_stride =
      shape.units_are_slabs ? job.order.slab_depth * source.k_stride : source.batch_stride;
  strides[unit_axis] = unit_stride * item;
  strides[line_axis] = source.line_stride * item;
  strides[k_axis] = source.k_stride * item;
  const std::array extents{shape.units, lines, shape.depth};
  std::array order{k_axis, line_axis, unit_axis};
  const auto is_spread = [&](box_axis axis) { return extents[axis] > 1 && strides[axis] != 0; };

  // Short runs grow along further axes, unless that would put their neighbours in the same banks.
  // The last slab may be short, so slabs never share a run.
  std::ranges::sort(order, {}, [&](box_axis axis) { return strides[axis]; });
  run_bytes = item;
  for (const box_axis axis : order) {
    const int64_t stride = strides[axis];
    if (!is_spread(axis) || stride < 0 || (axis == unit_axis && shape.units_are_slabs)) continue;
    if (run_bytes >= all_banks || stride > run_bytes + sector || stride % sector == 0) break;
    spans[axis] = pitches[axis] = static_cast<int>(stride);
    run_bytes += (extents[axis] - 1) * spans[axis];
  }

  // A run starts wherever a box does, and at each step along the axes outside the run.
  int64_t starts = reinterpret_cast<std::intptr_t>(source.data) | (source.outer_stride * item);
  if (shape.units_are_slabs || job.groups.cuts != group_axis::none)
    starts |= source.batch_stride * item;
  const box_axis cut_axis = job.groups.cuts == group_axis::k ? k_axis : line_axis;
  const std::array<int64_t, 3> whole{job.batches, all_lines, job.k};
  for (const box_axis axis : order) {
    if (spans[axis] == 0 || (job.groups.cuts != group_axis::none && axis == cut_axis))
      starts |= strides[axis];
    if (extents[axis] < whole[axis]) starts |= strides[axis] * extents[axis];
  }
  aligned = starts % vector == 0;

  // No two runs may share a vector.
  const int slack = aligned ? 0 : 2 * (vector - item);
  int reach = run_bytes;
  for (const box_axis axis : {k_axis, line_axis, unit_axis}) {
    if (!is_spread(axis) || spans[axis] != 0) continue;
    // A warp's load takes four neighbouring f64 of each run, or eight f32 that lie across the
    // lines.
    const bool is_broad =
        worker_shapes[shape.worker].is_warp && (item == 8 || (item == 4 && axis == k_axis));
    runs[axis] = extents[axis];
    pitches[axis] = pitch_for(strides[axis], reach + slack, is_broad ? 2 * vector : vector);
    reach += (extents[axis] - 1) * pitches[axis];
  }
  bytes = round_up(reach + slack, vector);
}

int box_layout::lane_shift() const {
  // Eight lanes fetch a cache line. More share a run only if there are too few runs to go round.
  const auto spare = static_cast<int>(std::bit_floor<unsigned>(strided_threads / run_count()));
  const int vectors = aligned ? run_vectors() : std::max(run_vectors() - 1, 1);
  return std::countr_zero(std::min<unsigned>(std::max(spare, 8), std::bit_ceil<unsigned>(vectors)));
}

block_layout::block_layout(const gemm_job& job, const strided_shape& shape)
    : a(job.a, job, shape, shape.rows, job.output.m),
      b(job.b, job, shape, shape.columns, job.output.n) {
  const worker_shape worker = worker_shapes[shape.worker];
  tasks_down = divide_up(shape.rows, worker.rows());
  tasks_across = divide_up(shape.columns, worker.columns());
  share = diagonal_share(worker, shape.rows, shape.columns);
  side_by_side = 8 / share;
  tasks = tasks_down * tasks_across * divide_up(shape.units, side_by_side);

  const int64_t depth = std::min({job.k, job.piece_depth, job.most_group_depth});
  const bool has_slabs = depth > job.order.slab_depth;
  adds_units = shape.units_are_slabs && has_slabs;
  const destination& c = job.output.c;
  rows_are_minor =
      shape.columns == 1 || (shape.rows > 1 && std::abs(c.row_stride) < std::abs(c.column_stride));
  const int minor = rows_are_minor ? shape.rows : shape.columns;
  sums_pitch = minor % 16 == 0 ? minor + (rows_are_minor ? 4 : 8)
                               : minor;  // To spread a result over the banks.
  unit_sums = sums_pitch * (rows_are_minor ? shape.columns : shape.rows);

  const bool has_rounds = has_slabs && (!adds_units || depth > shape.units * job.order.slab_depth);
  const int64_t steps =
      divide_up<int64_t>(has_rounds ? depth : std::min(depth, job.order.slab_depth), shape.depth);
  stages = static_cast<int>(std::clamp<int64_t>(steps, 1, shape.ahead + 1));

  const auto sum_bytes = static_cast<int>(size_of(sum_type(job.a.type)));
  const int items = (adds_units ? 1 : shape.units) * shape.rows * shape.columns;
  sums_at = stages * (a.bytes + b.bytes);
  part_at = sums_at + round_up(shape.units * unit_sums * sum_bytes, vector);
  earlier_at = part_at + (has_rounds ? round_up(items * sum_bytes, vector) : 0);
  bytes = earlier_at +
          (depth > job.order.part_depth ? items * static_cast<int>(sizeof(part_total)) : 0);
}

gemm_job transposed(gemm_job job) {
  std::swap(job.a, job.b);
  std::swap(job.output.m, job.output.n);
  job.output.c.transpose();
  job.mirrored = !job.mirrored;
  return job;
}

gemm_job in_whole_blocks(const gemm_job& job, const strided_shape& shape) {
  gemm_job blocks = job;
  if (job.groups.cuts == group_axis::rows) {
    blocks.output.m = ((job.output.m / shape.rows) + job.batches) * shape.rows;
  } else if (!shape.units_are_slabs) {
    blocks.batches = divide_up(job.batches, shape.units);
  } else if (job.piece_depth == job.order.slab_depth) {
    blocks.pieces = divide_up(job.pieces, shape.units);
    blocks.piece_depth *= shape.units;
  }
  return blocks;
}

}  // namespace warpwright::detail::gemm::gpu
