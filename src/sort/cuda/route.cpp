#include "sort/cuda/route.hpp"

#include "sort/cuda/plan.hpp"

namespace warpwright::detail::sort::gpu {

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

  const sort_table& table = tables_of(ctx).sort;
  const int least_split_bits =
      job.bare() && job.keys.item_bytes == 4 ? table.narrow_split_bits : table.split_bits;
  return {.passes = true,
          .may_split = job.whole() && job.count >> least_split_bits > 0 &&
                       digits_of(job) >= 2 * least_split_digits};
}

}  // namespace warpwright::detail::sort::gpu
