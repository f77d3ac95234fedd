#include "gemm/cuda/strided/plan.hpp"

#include <algorithm>
#include <bit>

namespace warpwright::detail::gemm::gpu {

using std::int64_t;

box_layout::box_layout(const gemm_operand& source, const gemm_job& job, const strided_shape& shape,
                       int lines) {
  constexpr int vector = 16;
  const auto item = static_cast<int>(size_of(source.type));
  const int run_items = run_items_of(item);
  k_stride = source.k_stride * item;
  line_stride = source.line_stride * item;
  unit_stride =
      shape.units_are_slabs ? job.order.slab_depth * k_stride : source.batch_stride * item;
  // The last slab may be short, so even slabs that repeat each other are not shared.
  const int units = shape.units_are_slabs || unit_stride != 0 ? shape.units : 1;

  struct axis {
    bit_field* bits;
    int extent;
    int64_t stride;
  };
  std::array axes{axis{&k_bits, std::max(shape.depth / run_items, 1), k_stride},
                  axis{&line_bits, lines, line_stride}, axis{&unit_bits, units, unit_stride}};
  std::ranges::sort(axes, {}, [](const axis& each) { return std::abs(each.stride); });
  runs = 1;
  for (const axis& each : axes) {
    const auto places = static_cast<int>(std::bit_ceil<unsigned>(each.extent));
    *each.bits = {std::countr_zero<unsigned>(runs), places - 1};
    runs *= places;
  }

  // The padding puts neighbouring lines in different banks. A warp reads f64 two vectors to a line.
  const int padding = worker_shapes[shape.worker].is_warp && item == 8 ? 2 * vector : vector;
  line_pitch = (shape.depth * (job.how == method::bf16x6 ? 6 : item)) + padding;
  unit_pitch = units > 1 ? lines * line_pitch : 0;
  bytes = units * lines * line_pitch;
  const int64_t starts = reinterpret_cast<std::intptr_t>(source.data) | line_stride |
                         ((source.batch_stride | source.outer_stride) * item);
  takes_vectors = source.k_stride == 1 && starts % vector == 0 && job.groups.cuts != group_axis::k;
}

block_layout::block_layout(const gemm_job& job, const strided_shape& shape)
    : a(job.a, job, shape, shape.rows), b(job.b, job, shape, shape.columns) {
  const worker_shape worker = worker_shapes[shape.worker];
  tasks_down = divide_up(shape.rows, worker.rows());
  tasks_across = divide_up(shape.columns, worker.columns());
  share =
      worker.is_warp ? diagonal_share(shape.rows, shape.columns, worker.down, worker.across) : 8;
  side_by_side = 8 / share;
  tasks = tasks_down * tasks_across * divide_up(shape.units, side_by_side);

  const int64_t depth = std::min({job.k, job.piece_depth, job.most_group_depth});
  const bool has_slabs = depth > job.order.slab_depth;
  adds_units = shape.units_are_slabs && has_slabs;
  const int items = shape.units * shape.rows * shape.columns;
  part_at = a.bytes + b.bytes;
  earlier_at =
      part_at +
      (has_slabs ? round_up(items * static_cast<int>(size_of(sum_type(job.a.type))), 16) : 0);
  bytes = earlier_at +
          (depth > job.order.part_depth ? items * static_cast<int>(sizeof(part_total)) : 0);
}

gemm_job in_whole_blocks(const gemm_job& job, const strided_shape& shape) {
  gemm_job blocks = job;
  if (job.groups.cuts == group_axis::rows) {
    blocks.output.m = ((job.output.m / shape.rows) + job.batches) * shape.rows;
    return blocks;
  }
  if (!shape.units_are_slabs) blocks.batches = divide_up(job.batches, shape.units);
  if (job.piece_depth == job.order.slab_depth) {
    const int slabs = shape.units_are_slabs ? shape.units : shape.rounds;
    blocks.pieces = divide_up(job.pieces, slabs);
    blocks.piece_depth *= slabs;
  }
  return blocks;
}

}  // namespace warpwright::detail::gemm::gpu
