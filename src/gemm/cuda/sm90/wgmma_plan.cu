#include "gemm/cuda/sm90/wgmma_plan.cuh"

#include <cudaTypedefs.h>

#include <algorithm>
#include <array>

#include <warpwright/detail/core/runtime.cuh>

#include "core/text.hpp"
#include "gemm/cuda/pack.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

/// An array as TMA sees it: contiguous rows, and up to two more axes.
struct box_source {
  const void* data;
  dtype type;
  std::array<std::int64_t, 4> extents;
  /// Of the axes after the first.
  std::array<std::int64_t, 3> strides;

  /// The same rows, as a window of `box_rows` that can end at any row: the third axis gives that
  /// row. A box that starts inside the window is clipped where the window ends, as a box that
  /// reaches past a group must be.
  box_source windowed(int box_rows) const {
    const std::int64_t stride = extents[1] > 1 ? strides[0] : round_up<std::int64_t>(extents[0], 8);
    return {item_after(data, type, -box_rows * stride),
            type,
            {extents[0], box_rows, extents[1] + 1, 1},
            {stride, stride, 0}};
  }
};

/// TMA rounds f32 to tf32 as it loads.
CUtensorMap tensor_map(const box_source& source, int box_row_bytes, int box_rows,
                       CUtensorMapL2promotion promotion) {
  const auto encode = WARPWRIGHT_DRIVER(cuTensorMapEncodeTiled, 12000);
  const std::size_t item_bytes = size_of(source.type);
  std::array<cuuint64_t, 4> extents{};
  std::ranges::copy(source.extents, extents.begin());
  std::array<cuuint64_t, 3> strides{};
  // An axis of one item still needs a valid stride.
  for (std::size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] = extents[axis + 1] > 1 ? source.strides[axis] * item_bytes : 16;
  const std::array<cuuint32_t, 4> box{static_cast<cuuint32_t>(box_row_bytes / item_bytes),
                                      static_cast<cuuint32_t>(box_rows), 1, 1};
  const std::array<cuuint32_t, 4> steps{1, 1, 1, 1};
  CUtensorMap map{};
  const CUresult status = encode(
      &map, item_bytes == 4 ? CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : CU_TENSOR_MAP_DATA_TYPE_UINT16, 4,
      const_cast<void*>(source.data), extents.data(), strides.data(), box.data(), steps.data(),
      CU_TENSOR_MAP_INTERLEAVE_NONE,
      box_row_bytes == 128 ? CU_TENSOR_MAP_SWIZZLE_128B : CU_TENSOR_MAP_SWIZZLE_64B, promotion,
      CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS)
    throw device_error(
        "gemm", text("the driver refused a tensor map, with error ", static_cast<int>(status)));
  return map;
}

/// `sharers` blocks of a cluster, `sharer_step` apart, need the same lines.
operand_feed feed_for(const gemm_job& job, const gemm_operand& source, int lines, int tile_lines,
                      int sharers, int sharer_step, CUtensorMap& map) {
  const matrix_counts matrices(source, job.outers, job.batches);
  const std::int64_t k = is_split(job.how) ? packed_pitch(job.how, job.k) : job.k;
  const bool k_is_cut = job.groups.cuts == group_axis::k;
  operand_feed feed{};
  feed.across = major_order_of(source, lines, k) == major_order::mn_major;
  feed.batch_step = matrices.batches > 1 ? 1 : 0;
  feed.outer_step = matrices.outers > 1 ? 1 : 0;
  int row_bytes = stage_row_bytes;
  int rows = k_block;
  box_source array{source.data,
                   source.type,
                   {lines, k, matrices.batches, matrices.outers},
                   {source.k_stride, source.batch_stride, source.outer_stride}};
  if (k_is_cut) array = array.windowed(k_block);
  if (feed.across) {
    row_bytes = row_bytes_across(tile_lines);
    feed.boxes = divide_up(2 * tile_lines, row_bytes);
  } else {
    // If the operand has fewer lines than the tile, the tensor cores read past them into whatever
    // follows in shared memory. The sums of those extra lines are dropped.
    rows = std::min(tile_lines, round_up(lines, 8 * sharers));
    std::swap(array.extents[0], array.extents[1]);
    array.strides[0] = source.line_stride;
    feed.boxes = 1;
  }
  feed.box_bytes = rows * row_bytes;
  feed.share_rows = rows / sharers;
  feed.share_bytes = feed.box_bytes / sharers;
  for (int i = 0; i < sharers; ++i) feed.sharers |= 1U << (i * sharer_step);
  // L2 promotion pays where many tiles wait for the same lines. For an operand that is read only
  // once, it would only crowd L2.
  const bool reused = std::min(job.output.m, job.output.n) >= 512;
  map =
      tensor_map(array, row_bytes, feed.share_rows,
                 reused ? CU_TENSOR_MAP_L2_PROMOTION_L2_256B : CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
  return feed;
}

}  // namespace

wgmma_plan plan_wgmma(const gemm_job& job, const gemm_tile& tile, int shared_limit) {
  const job_output& output = job.output;
  const destination& c = output.c;
  gemm_job whole_tiles = job;
  if (job.joins_pieces) whole_tiles.pieces = 1;
  wgmma_plan plan{.a = {},
                  .b = {},
                  .order = tile_order(whole_tiles, tile.rows * tile.cluster_rows,
                                      tile.columns * tile.cluster_columns),
                  .tile = tile,
                  .stages = 0,
                  .stage_bytes = 0,
                  .fetch_turns = 1,
                  .staging_offset = 0,
                  .staging_slots = 1,
                  .stored_boxes = stored_boxes(job, tile),
                  .joined_pieces = job.joins_pieces ? job.pieces : 0,
                  .job = job,
                  .maps = {}};
  plan.a = feed_for(job, job.a, output.m, tile.rows, tile.cluster_columns, tile.cluster_rows,
                    plan.maps[0]);
  plan.b = feed_for(job, job.b, output.n, tile.columns, tile.cluster_rows, 1, plan.maps[1]);

  if (plan.stored_boxes > 0) {
    // With two slots the widest tile still has room for four stages.
    plan.staging_slots = std::min(plan.stored_boxes, 2);
    const box_source array{c.data,
                           c.type,
                           {output.n, output.m, job.batches, job.outers},
                           {c.row_stride, c.batch_stride, c.outer_stride}};
    plan.maps[2] =
        tensor_map(job.groups.cuts == group_axis::rows ? array.windowed(subtile_rows) : array,
                   stage_row_bytes, subtile_rows, CU_TENSOR_MAP_L2_PROMOTION_NONE);
  }
  const bool has_slabs = std::min(job.k, job.piece_depth) > job.order.slab_depth;
  if (has_slabs && tile.columns > 2 * totals_in_registers(job.how)) plan.staging_slots = 2;

  plan.stage_bytes = plan.a.bytes() + plan.b.bytes();
  // Reading on past the last stage must stay inside the block's memory.
  const int overrun = ((tile.rows + tile.columns) * stage_row_bytes) - plan.stage_bytes;
  plan.staging_slots =
      std::max(plan.staging_slots, divide_up(overrun, plan.warps() * staging_bytes));
  // Each stage takes time to set up, so a shallow product gets few stages. It still needs a stage
  // for each fetching warp, and some more to start loading the next tiles.
  constexpr int least_stages = 6;
  const auto useful =
      static_cast<int>(std::clamp<std::int64_t>(stages_per_tile(job), least_stages, max_stages));
  plan.stages = std::min(useful, (shared_limit - plan.shared_bytes()) / plan.stage_bytes);
  const int messages = job.joins_pieces ? round_up(plan.warps(), job.pieces) : 0;
  plan.staging_offset = std::max(plan.stages * plan.stage_bytes, messages * plan.message_bytes());
  // A warp takes some 300 cycles to issue a stage's loads, which is longer than a small stage takes
  // to multiply, so several warps take turns. Large stages are better issued in order, so that the
  // first lands soonest.
  if (plan.stage_bytes < 32 * 1024) plan.fetch_turns = plan.stage_bytes < 16 * 1024 ? 4 : 2;
  return plan;
}

}  // namespace warpwright::detail::gemm::gpu
