#include "reduce/cuda/stage_plan.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace warpwright::detail::reduce::gpu {
namespace {

using std::int64_t;

/// With wider gaps between the items, staging the gaps too would leave the tiles too small.
constexpr int64_t widest_staged_stride = 4;

side other(side which) { return which == kept_side ? reduced_side : kept_side; }

/// The widest unit that is contiguous and aligned wherever a tile lies.
int unit_bits_for(const tile_job& job, role array, side inner) {
  const slicing& slices = job.slices;
  const int last = slices.bounds[inner + 1] - 1;
  if (slices.strides[array][last] != 1 || (slices.offsets && inner == reduced_side)) return 0;
  const int item_bytes = slices.item_bytes(array);
  // Whole vectors bypass L1, so every warp would queue at L2 for the few lines of a broadcast
  // array.
  constexpr int64_t few_bytes = 16384;
  const auto [lowest, highest] = slices.span_of(array);
  const bool is_small = !slices.gathers(array) && (highest - lowest) * item_bytes < few_bytes;
  auto multiples =
      static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(slices.data[array]) / item_bytes) |
      slices.extents[last].value | job.sides[inner] |
      ((is_small ? vector / 2 : vector) / item_bytes);
  for (int axis = 0; axis < slices.bounds[2]; ++axis)
    multiples |= axis == last ? 0 : slices.strides[array][axis];
  if (slices.gathers(array)) multiples |= slices.take_stride;
  return std::countr_zero(static_cast<std::uint64_t>(multiples));
}

/// Plans one array's copy for the job's `sides`, and returns the bytes that it takes in the stage.
int64_t plan_stage(tile_job& job, role array) {
  const slicing& slices = job.slices;
  stage_plan& stage = job.stages[array];
  const int size = slices.item_bytes(array);
  const auto closest = [&](side which) {
    const int64_t stride = std::abs(slices.strides[array][slices.bounds[which + 1] - 1]);
    return job.sides[which] == 1 || stride == 0 ? layout::max_size + 1 : stride;
  };
  const side inner = closest(kept_side) < closest(reduced_side) ? kept_side : reduced_side;
  const side outer = other(inner);
  const auto step_of = [&](side which) {
    return job.sides[which] == 1 ? 0 : slices.steps[array][which];
  };
  const int64_t along = step_of(inner);
  const int64_t apart = step_of(outer) * (step_of(outer) > 0 ? size : 1);
  stage = {
      .kind = copy_kind::gather, .inner = inner, .item_bytes = static_cast<std::uint8_t>(size)};

  const bool is_even = slices.steps[array][reduced_side] != slicing::uneven;
  if (slices.gathers(array) || !is_even || along < 0 || apart < 0 || along > widest_staged_stride) {
    stage.unit_bits = unit_bits_for(job, array, inner);
    if (inner == reduced_side && job.sides[kept_side] <= lanes && has_long_runs(slices, array))
      stage.kind = copy_kind::runs;
    stage.steps[inner] = size;
    stage.steps[outer] = job.sides[inner] * size;
    return int64_t{job.sides[outer]} * stage.steps[outer];
  }

  const int64_t line = (((job.sides[inner] - 1) * along) + 1) * size;
  int64_t pitch = apart;
  stage.kind = copy_kind::span;
  stage.data = slices.data[array];
  for (const side which : {kept_side, reduced_side}) {
    const int64_t step = slices.steps[array][which];
    stage.strides[which] = step == slicing::uneven ? step : step * size;
  }
  if (apart > line + (line / 4) + vector) {
    // The stage keeps each line's place within a vector, so that whole vectors can be copied.
    const int64_t tile_step =
        slices.offsets && inner == reduced_side ? size : job.sides[inner] * along * size;
    const bool aligned =
        (reinterpret_cast<std::uintptr_t>(slices.data[array]) | apart | tile_step) % vector == 0 &&
        slices.steps[array][inner] == along;
    pitch = aligned ? round_up<int64_t>(line, vector)
                    : line + vector - 1 + ((apart - line + 1) & (vector - 1));
    stage.kind = copy_kind::lines;
    stage.line_vectors =
        static_cast<int>(divide_up<int64_t>(line + (aligned ? 0 : vector - 1), vector));
    stage.line_reciprocal = divide_up(1 << 20, stage.line_vectors);
    stage.lines_at_once = larger(lanes / stage.line_vectors, 1);
    stage.lowest = slices.data[array] + (slices.span_of(array).lowest * size);
  }
  stage.steps[inner] = static_cast<int>(along * size);
  stage.steps[outer] = static_cast<int>(pitch);
  return ((job.sides[outer] - 1) * pitch) + line + vector - 1;
}

}  // namespace

bool has_long_runs(const slicing& slices, role array) {
  const int last = slices.bounds[2] - 1;
  const int64_t bytes = slices.extents[last].value * slices.item_bytes(array);
  const int least =
      slices.counts[kept_side] < gathered_slices / 2 ? 2 * line_bytes : 32 * line_bytes;
  return slices.steps[array][reduced_side] == slicing::uneven && !slices.gathers(array) &&
         slices.strides[array][last] == 1 && bytes >= least;
}

bool plan_stages(tile_job& job) {
  int64_t bytes = 0;
  bool gathers = false;
  for (const role array : {items_role, factors_role, mask_role}) {
    if (!job.slices.has(array)) continue;
    const int64_t needed = plan_stage(job, array);
    job.stages[array].base = static_cast<int>(bytes);
    bytes += round_up<int64_t>(needed, vector);
    gathers |= job.stages[array].kind == copy_kind::gather;
  }
  if (gathers) {
    for (stage_plan& stage : job.stages) stage.base += gather_table_bytes;
    bytes += gather_table_bytes;
  }
  if (!job.slices.has(factors_role))
    std::ranges::copy(job.stages[items_role].steps, job.stages[factors_role].steps);
  job.stage_bytes = static_cast<int>(larger<int64_t>(bytes, least_stage_bytes));
  const stage_plan& items = job.stages[items_role];
  job.grain = items.steps[reduced_side] == items.item_bytes ? vector / items.item_bytes : 1;
  return bytes <= most_stage_bytes;
}

}  // namespace warpwright::detail::reduce::gpu
