#include <algorithm>
#include <bit>

#include <warpwright/cuda/runtime.cuh>
#include <warpwright/detail/scratch.hpp>

#include "sort/cuda/count_kernels.cuh"
#include "sort/cuda/finish_kernel.cuh"
#include "sort/cuda/scatter_kernel.cuh"

namespace warpwright::detail::gpu {
namespace {

/// Where the passes' buffers lie in their scratch.
struct long_buffers {
  std::size_t bytes = 0;
  std::size_t spare_keys;
  std::size_t output_keys;
  std::size_t spare_values;
  std::size_t plan;
  std::size_t tile_counts;
  std::size_t warp_starts;
  std::size_t group_counts;
  std::size_t group_varying;

  long_buffers(const sort_job& job, int length) {
    const std::int64_t tiles = most_tiles(job, length);
    const auto groups = smaller<std::int64_t>(tiles, max_groups);
    spare_keys = reserve(bytes, job.count * job.keys.item_bytes);
    output_keys = reserve(bytes, job.keys.to == nullptr ? job.count * job.keys.item_bytes : 0);
    spare_values = reserve(bytes, job.count * job.values.item_bytes);
    plan = reserve(bytes, sizeof(pass_plan));
    tile_counts = reserve(bytes, tiles * digit_count * sizeof(unsigned));
    warp_starts =
        reserve(bytes, tiles * pass_warps(!job.bare()) * digit_count * sizeof(std::uint16_t));
    group_counts = reserve(bytes, groups * digit_count * sizeof(std::uint64_t));
    group_varying = reserve(bytes, groups * sizeof(std::uint64_t));
  }
};

pass_outline outline_of(const sort_job& job, int spare_bits) {
  pass_outline outline{larger(divide_up(job.end_bit - job.begin_bit, digit_bits), 1),
                       spare_bits + job.begin_bit, job.keys.in_place() || job.values.in_place(), 0};
  // Under this count, the launches of a second round that is not needed cost more than passes save.
  constexpr std::int64_t worth_trying = 1 << 21;
  if (job.keys.item_bytes == 8 && job.whole() && job.count >= worth_trying && outline.digits >= 6) {
    // Two bits to spare leave a quarter of the keys in runs. A float's exponent varies in many
    // bits, and tells few keys apart.
    outline.enough_bits =
        std::bit_width(static_cast<std::uint64_t>(job.count)) + (is_float(job.type) ? 11 : 2);
  }
  if (outline.in_place || outline.enough_bits > 0) outline.digits = round_up(outline.digits, 2);
  return outline;
}

template <class Word, bool Stable>
void run_passes(const sort_launch& call, std::byte* scratch) {
  const sort_job& job = call.job;
  const int device = call.ctx.device();
  cudaStream_t stream = call.ctx.stream();
  const int length = call.segments.tile_length;
  const long_buffers buffers(job, length);
  const std::int64_t tiles = most_tiles(job, length);
  const int multiprocessors = device_attribute(device, cudaDevAttrMultiProcessorCount);
  const key_order<Word> order = job.order<Word>();
  const pass_outline outline = outline_of(job, order.spare_bits());

  using scatter = tile_scatter<Word, Stable>;
  constexpr int threads = pass_threads<Stable>;
  const auto fits = [&](std::size_t stage_bytes) {
    return scatter::line_bytes(length, job.keys.item_bytes) + (length * stage_bytes) +
               sizeof(typename scatter::storage) <=
           max_shared_bytes(device);
  };
  const int key_bytes = job.keys.item_bytes;
  const int unit = fits(call.values.unit) ? call.values.unit : smaller(call.values.unit, 4);
  const bool values_early = unit == job.values.item_bytes && fits(key_bytes + unit);
  const int stage_bytes = values_early ? key_bytes + unit : larger(key_bytes, unit);
  launch_shape scattering{.threads = threads,
                          .shared_bytes = scatter::line_bytes(length, job.keys.item_bytes) +
                                          (Stable ? length * stage_bytes : 0),
                          .chained = true};
  allow_shared_bytes(scatter_kernel<Word, Stable>, device, scattering.shared_bytes,
                     sizeof(typename scatter::storage));
  scattering.blocks = static_cast<int>(smaller<std::int64_t>(
      tiles, resident_blocks(scatter_kernel<Word, Stable>, device, scattering)));

  const auto homes_of = [&](const column_move& column, void* output, std::size_t spare,
                            int column_unit) {
    return pass_column{
        {const_cast<void*>(column.from), output, output != nullptr ? scratch + spare : nullptr},
        column.item_bytes,
        column_unit};
  };
  pass_arguments<Word> pass{
      .order = order,
      .segments = call.segments,
      .keys =
          homes_of(call.keys, job.keys.to != nullptr ? job.keys.to : scratch + buffers.output_keys,
                   buffers.spare_keys, call.keys.unit),
      .values = homes_of(call.values, job.values.to, buffers.spare_values, unit),
      .tile_length = length,
      .values_early = values_early,
      .plan = reinterpret_cast<pass_plan*>(scratch + buffers.plan),
      .tile_counts = reinterpret_cast<unsigned*>(scratch + buffers.tile_counts),
      .warp_starts = reinterpret_cast<std::uint16_t*>(scratch + buffers.warp_starts),
      .group_counts = reinterpret_cast<std::uint64_t*>(scratch + buffers.group_counts),
      .group_varying = reinterpret_cast<Word*>(scratch + buffers.group_varying),
      .groups = static_cast<int>(
          smaller<std::int64_t>(tiles, smaller(1024 / threads * multiprocessors, max_groups))),
      .round = 0,
      .digit = 0,
      .shift = 0};

  const auto run_round = [&] {
    for (pass.digit = 0; pass.digit < outline.digits; ++pass.digit) {
      // A digit past the word's end stands for a copy, and may repeat the top bit.
      pass.shift =
          smaller<int>(outline.first_shift + (digit_bits * pass.digit), (8 * sizeof(Word)) - 1);
      const int planners = pass.round + pass.digit == 0 ? 1 : 0;
      launch("sort", count_kernel<Word, Stable>,
             {.blocks = pass.groups, .threads = threads, .chained = true}, stream, pass);
      launch(
          "sort", group_scan_kernel<Word>,
          {.blocks = group_scan_blocks + planners, .threads = group_scan_threads, .chained = true},
          stream, pass, outline);
      launch("sort", scatter_kernel<Word, Stable>, scattering, stream, pass);
    }
  };
  run_round();
  if constexpr (sizeof(Word) == 8) {
    if (outline.enough_bits == 0) return;
    launch_shape finishing{.threads = finish_threads, .chained = true};
    finishing.blocks = resident_blocks(finish_kernel<Stable>, device, finishing);
    launch("sort", finish_kernel<Stable>, finishing, stream, pass);
    pass.round = 1;
    run_round();
  }
}

}  // namespace

int tile_length(const sort_job& job, int device) {
  // Runs of one digit must be long, as memory is slow at the sectors that two of them share. This
  // gives them 256 bytes on average, where shared memory allows.
  const int word_bytes = larger(job.keys.item_bytes, job.bare() ? 2 : 4);
  const std::size_t key_room = job.bare() ? word_bytes : word_bytes + 4;
  constexpr std::size_t counter_room = 20 * 1024;
  int longest = 65536 / word_bytes;
  while ((longest * key_room) + counter_room > max_shared_bytes(device)) longest /= 2;
  // A small sort's time is that of a few tiles, one after another, so it gets short ones.
  constexpr std::int64_t enough_tiles = 128;
  const auto wanted =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(job.count / enough_tiles));
  return static_cast<int>(
      std::clamp<std::int64_t>(wanted, rank_batch * warp_width * pass_warps(!job.bare()), longest));
}

std::int64_t most_tiles(const sort_job& job, std::int64_t length) {
  if (job.offsets) return (job.count / length) + (job.count / longest_medium);
  return job.count / job.row_length * divide_up(job.row_length, length);
}

std::size_t long_scratch(const sort_job& job, int length) {
  return long_buffers(job, length).bytes;
}

void sort_long(const sort_launch& call, std::byte* scratch) {
  dispatch_sort(call.job,
                [&]<class Word, bool Stable>() { run_passes<Word, Stable>(call, scratch); });
}

}  // namespace warpwright::detail::gpu
