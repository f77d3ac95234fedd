#include "sort/cuda/route.hpp"

#include "sort/cuda/plan.hpp"

namespace warpwright::detail::sort::gpu {

bool reads_strided(const sort_job& job) {
  // Each item then takes a sector of its own, which costs less than the copies' launches only if
  // there are few, both in all and for one block.
  constexpr std::int64_t few_items = 1 << 18;
  return !job.offsets && job.row_length <= medium_lengths[0] && job.count <= few_items;
}

route choose_route(const context& ctx, const sort_job& job) {
  if (job.offsets) {
    return {.checks_first = job.in_place(),
            .networks = true,
            .blocks = {job.count > short_length, job.count > medium_lengths[0]},
            .passes = job.count > longest_medium};
  }
  if (job.row_length <= short_length) return {.networks = true};
  if (job.row_length <= medium_lengths[0]) return {.blocks = {true, false}};
  if (job.row_length <= longest_medium) return {.blocks = {false, true}};
  if (job.keys.item_bytes == 1 && job.bare() && job.whole()) return {.counts_bytes = true};

  // A level costs about as much as a pass, as does the last kernel, but passes have more launches.
  if (job.keys.item_bytes >= 4 &&
      (job.values.from != nullptr || job.values.item_bytes < 8 || job.narrows_indices())) {
    const std::optional<sample::sort_shape> shape = sample::shape_for(ctx, job);
    if (shape && (shape->samples_in_tiles || shape->levels < digits_of(job)))
      return {.sample_sort = shape};
  }
  return {.passes = true};
}

}  // namespace warpwright::detail::sort::gpu
