#include "sort/cuda/sample/shape.hpp"

#include <algorithm>
#include <cmath>

#include <warpwright/detail/core/launch_tables.hpp>
#include <warpwright/detail/core/runtime.cuh>

namespace warpwright::detail::sort::gpu::sample {
namespace {

using std::int64_t;

/// Two blocks fit in a Hopper multiprocessor, so one can work while the other waits for memory.
constexpr std::size_t block_bytes = std::size_t{113} * 1024;
/// A block takes hardly less time over fewer items.
constexpr int least_length = 1024;

int capacity_for(const context& ctx, const sort_job& job) {
  const int value_bytes = job.narrows_indices() ? 4 : smaller(job.values.item_bytes, 8);
  const std::size_t counter_bytes = job.bare() ? most_buckets * sizeof(unsigned) : 0;
  const std::size_t room = smaller(block_bytes, max_shared_bytes(ctx.device())) - line_bytes -
                           static_bytes - counter_bytes;
  return smaller<int>(room / (job.keys.item_bytes + value_bytes) / threads * threads, most_items);
}

}  // namespace

std::optional<sort_shape> shape_for(const context& ctx, const sort_job& job) {
  const sort_table& table = tables_of(ctx).sort;
  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  const int capacity = capacity_for(ctx, job);
  const auto share =
      larger<int64_t>(round_up<int64_t>(job.count / multiprocessors, threads), least_length);
  sort_shape shape{};
  shape.levels = 1;
  shape.capacity = capacity;
  shape.tile_length = static_cast<int>(smaller<int64_t>(share, capacity));

  // A bucket that overflows a block is slow, and the shorter the sort, the more it shows. So only
  // long sorts fill their blocks well, and they take a larger sample.
  const bool has_waves = share >= 4 * int64_t{capacity};
  const int sixteenths = share >= 64 * int64_t{capacity} ? 16 : 9 + (has_waves ? 3 : 0);
  const int fullest = smaller(capacity * table.bucket_percent * sixteenths / 1600, capacity);
  const auto least = divide_up<int64_t>(job.row_length, table.fan_out);
  const int64_t wanted =
      has_waves ? fullest : std::clamp<int64_t>(share / 2, least_length, capacity / 3);
  shape.bucket_length = static_cast<int>(smaller<int64_t>(larger(wanted, least), fullest));
  const int halves = 2 * capacity / shape.bucket_length;
  shape.oversampling = halves >= 6 ? 8 : 16 * (halves >= 5 ? 1 : 2);
  auto buckets = divide_up<int64_t>(job.row_length, shape.bucket_length);
  if (buckets <= table.fan_out && buckets * shape.oversampling <= most_items) {
    shape.fan_outs[0] = static_cast<int>(buckets);
    shape.samples_in_tiles = job.count <= int64_t{multiprocessors} * capacity;
    return shape;
  }

  shape.bucket_length = fullest;
  shape.oversampling = 32;
  shape.tile_length = capacity;  // So that a segment has no more tiles than windows.
  buckets = divide_up<int64_t>(job.row_length, fullest);
  // A segment may be twice its mean length, so the last level leaves half its buckets spare.
  for (shape.levels = 2; shape.levels <= most_levels; ++shape.levels) {
    const double last = std::min(std::pow(buckets, 1.0 / shape.levels), table.fan_out / 2.0);
    const double others = std::ceil(std::pow(buckets / last, 1.0 / (shape.levels - 1)));
    if (others > table.fan_out) continue;
    std::fill_n(shape.fan_outs, shape.levels - 1, static_cast<int>(others));
    shape.fan_outs[shape.levels - 1] = smaller(static_cast<int>(3 * last), table.fan_out);
    return shape;
  }
  return std::nullopt;
}

}  // namespace warpwright::detail::sort::gpu::sample
