#include <algorithm>
#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "core/number_traits.hpp"
#include "sort/cuda/count_kernels.cuh"
#include "sort/cuda/run_kernel.cuh"
#include "sort/cuda/scatter_kernel.cuh"
#include "sort/cuda/window_kernel.cuh"

namespace warpwright::detail::sort::gpu {
namespace {

/// The mask of the exponent bits in a float key's code; 0 for an integer key.
template <class Word>
Word exponent_bits(const sort_job& job) {
  if (!is_float(job.type)) return 0;
  return static_cast<Word>(format_of(job.type).infinity());
}

/// The tile histograms have room for this many bytes of records, whatever the data's size.
constexpr std::size_t least_record_bytes = std::size_t{4} << 20;

/// The shared memory that a scatter needs beside its tile, for any keys.
constexpr std::size_t counter_room = std::size_t{20} << 10;

/// `widen_kernel` uses the largest block, and at most this many blocks, which is more than a GPU
/// runs at once. The blocks loop over the remaining tiles.
constexpr int widen_threads = 1024;
constexpr int most_widen_blocks = 4096;

/// Where the passes' buffers lie in their scratch.
struct long_buffers {
  std::size_t bytes = 0;
  std::size_t spare_keys = 0;
  std::size_t output_keys = 0;
  std::size_t spare_values = 0;
  std::size_t narrow_indices = 0;
  std::size_t plan;
  std::size_t windows;
  std::size_t group_counts;
  std::size_t group_varying;
  std::size_t histograms;
  std::size_t histogram_bytes;
  bool records_all;

  long_buffers(const sort_job& job, const sort_segments& segments) {
    const std::size_t key_bytes = job.count * job.keys.item_bytes;
    const std::size_t value_bytes = job.count * job.values.item_bytes;
    spare_keys = reserve(bytes, key_bytes);
    if (job.narrows_indices()) {
      spare_values = reserve(bytes, value_bytes / 2);
      narrow_indices = reserve(bytes, value_bytes / 2);
    } else {
      spare_values = reserve(bytes, value_bytes);
      output_keys = reserve(bytes, job.keys.to == nullptr ? key_bytes : 0);
    }

    const std::size_t copies = bytes;
    const std::int64_t tiles = segments.tile_room;
    const auto groups = smaller<std::int64_t>(tiles, max_groups);
    plan = reserve(bytes, sizeof(pass_plan));
    windows = reserve(bytes, segments.may_split ? most_windows(job) * sizeof(window_bounds) : 0);
    group_counts = reserve(bytes, groups * digit_count * sizeof(std::uint64_t));
    group_varying = reserve(bytes, groups * sizeof(std::uint64_t));

    // Scratch other than the copies of keys and values stays within a tenth of the data. The lists
    // take less than `count / 64` bytes of that.
    const std::size_t spent = bytes - copies + (job.count / 64);
    const std::size_t allowed = larger((key_bytes + value_bytes) / 10, spent) - spent;
    const std::size_t wanted = tiles * (tile_count_bytes + record_bytes(!job.bare()));
    histogram_bytes =
        smaller(wanted, larger(allowed, (tiles * tile_count_bytes) + least_record_bytes));
    records_all = histogram_bytes == wanted;
    histograms = reserve(bytes, histogram_bytes);
  }
};

/// Widens the long segments' indices from 32 to 64 bits.
template <class Word>
__global__ void __launch_bounds__(widen_threads)
    widen_kernel(const __grid_constant__ pass_arguments<Word> call, std::uint64_t* indices) {
  wait_for_prior_grid();
  const tile_list<Word> tiles(call, {});
  const auto* narrow = static_cast<const std::uint32_t*>(call.values.at(ping_pong::output));
  for (unsigned index = blockIdx.x; index < tiles.count(); index += gridDim.x) {
    const key_tile tile = tiles[index];
    write_ranks<widen_threads>(indices, tile.count, [&](int rank) {
      return placed_item<std::uint64_t>{narrow[tile.begin + rank], tile.begin + rank};
    });
  }
}

template <class Word, bool Stable>
class long_sorter {
  using scatter = tile_scatter<Word, Stable>;
  static_assert(sizeof(typename scatter::storage) + vector_bytes <= counter_room);
  static constexpr int threads = pass_threads<Stable>;

 public:
  long_sorter(const sort_launch& call, std::byte* scratch)
      : call_(call), job_(call.job), device_(call.ctx.device()) {
    const long_buffers buffers(job_, call.segments);
    const auto buffers_of = [&](const column_move& column, void* output, std::size_t spare) {
      return pass_column{
          {const_cast<void*>(column.from), output, output != nullptr ? scratch + spare : nullptr},
          column.item_bytes,
          column.unit};
    };
    const int multiprocessors = device_attribute(device_, cudaDevAttrMultiProcessorCount);
    pass_.segments = call.segments;
    pass_.ragged = static_cast<bool>(job_.offsets);
    pass_.keys_wanted = job_.keys.to != nullptr;
    pass_.keys =
        buffers_of(call.keys, pass_.keys_wanted ? job_.keys.to : scratch + buffers.output_keys,
                   buffers.spare_keys);
    pass_.values = buffers_of(call.values, job_.values.to, buffers.spare_values);
    if (job_.narrows_indices()) {
      pass_.keys = buffers_of(call.keys, job_.values.to, buffers.spare_keys);
      pass_.keys.output_gap = pass_.ragged ? job_.values.item_bytes - job_.keys.item_bytes : 0;
      pass_.values = buffers_of({nullptr, nullptr, 4, 4}, scratch + buffers.narrow_indices,
                                buffers.spare_values);
    }
    pass_.plan = reinterpret_cast<pass_plan*>(scratch + buffers.plan);
    pass_.windows = reinterpret_cast<window_bounds*>(scratch + buffers.windows);
    pass_.histograms = scratch + buffers.histograms;
    pass_.histogram_bytes = buffers.histogram_bytes;
    pass_.group_counts = reinterpret_cast<std::uint64_t*>(scratch + buffers.group_counts);
    pass_.group_varying = reinterpret_cast<Word*>(scratch + buffers.group_varying);
    pass_.groups = static_cast<int>(smaller<std::int64_t>(
        call.segments.tile_room, smaller(1024 / threads * multiprocessors, max_groups)));
    pass_.lowest_shift = pass_.order.spare_bits() + job_.begin_bit;
    outline_ = {digits_of(job_), pass_.lowest_shift, job_.in_place(),
                pass_.segments.may_split ? round_up(digits_of(job_), 2) - least_split_digits : 0};
    plan_scatter(buffers.records_all ? call.segments.tile_room
                                     : least_record_bytes / record_bytes(Stable));
  }

  void run() {
    if (pass_.segments.may_split) {
      launch_dependent(choose_split_kernel<Word>, {.threads = planner_threads}, outline_,
                       exponent_bits<Word>(job_));
      run_slots(outline_.top_slots);
      sort_runs();
    } else {
      run_slots(outline_.in_place ? round_up(outline_.digits, 2) : outline_.digits);
    }
    if (!job_.narrows_indices()) return;
    const auto blocks =
        static_cast<int>(smaller<std::int64_t>(pass_.segments.tile_room, most_widen_blocks));
    launch_dependent(widen_kernel<Word>, {.blocks = blocks, .threads = widen_threads},
                     static_cast<std::uint64_t*>(job_.values.to));
  }

 private:
  void plan_scatter(std::int64_t most_blocks) {
    const int length = pass_.segments.tile_length;
    const int key_bytes = job_.keys.item_bytes;
    const auto fits = [&](std::size_t stage_bytes) {
      return scatter::line_bytes(length, key_bytes) + (length * stage_bytes) +
                 sizeof(typename scatter::storage) <=
             max_shared_bytes(device_);
    };
    int& unit = pass_.values.unit;
    if (!fits(unit)) unit = smaller(unit, 4);
    pass_.values_early = unit == pass_.values.item_bytes && fits(key_bytes + unit);
    const int stage_bytes = pass_.values_early ? key_bytes + unit : larger(key_bytes, unit);
    scattering_ = resident<typename scatter::storage>(
        scatter_kernel<Word, Stable>, threads,
        scatter::line_bytes(length, key_bytes) + (Stable ? length * stage_bytes : 0), most_blocks);
  }

  /// As many blocks as run at once, up to `most`.
  template <class Storage, class Kernel>
  launch_shape resident(Kernel kernel, int block_threads, std::size_t shared_bytes,
                        std::int64_t most) const {
    launch_shape shape{.threads = block_threads, .shared_bytes = shared_bytes};
    allow_shared_bytes(kernel, device_, shared_bytes, sizeof(Storage));
    shape.blocks =
        static_cast<int>(smaller<std::int64_t>(most, resident_blocks(kernel, device_, shape)));
    return shape;
  }

  template <class Kernel, class... More>
  void launch_dependent(Kernel kernel, launch_shape shape, const More&... more) const {
    shape.dependent = true;
    launch("sort", kernel, shape, call_.ctx.stream(), pass_, more...);
  }

  void run_slots(int count) {
    for (const int end = pass_.slot + count; pass_.slot < end; ++pass_.slot) {
      const int planners = pass_.is_first() ? 1 : 0;
      launch_dependent(count_kernel<Word, Stable>, {.blocks = pass_.groups, .threads = threads});
      launch_dependent(group_scan_kernel<Word>,
                       {.blocks = group_scan_blocks + planners, .threads = group_scan_threads},
                       outline_);
      launch_dependent(scatter_kernel<Word, Stable>, scattering_);
    }
  }

  /// If the GPU chose not to split, the slots here take the rest of the digits, and nothing else
  /// has work.
  void sort_runs() {
    const std::int64_t windows = most_windows(job_);
    launch_dependent(
        run_kernel<Word, Stable>,
        {.blocks = static_cast<int>(divide_up<std::int64_t>(2 * (windows + 1), run_threads)),
         .threads = run_threads});
    run_slots(outline_.top_slots);

    using sorter = window_sorter<Word, Stable>;
    launch_dependent(
        window_kernel<Word, Stable>,
        resident<typename sorter::storage>(window_kernel<Word, Stable>, window_threads,
                                           sorter::shared_bytes(pass_.values.unit), windows));
    sort_medium(
        {call_.ctx, job_, pass_.segments, pass_.keys.between(ping_pong::output, ping_pong::output),
         pass_.values.between(ping_pong::output, ping_pong::output)},
        1);
  }

  const sort_launch& call_;
  const sort_job& job_;
  int device_;
  pass_arguments<Word> pass_{.order = job_.order<Word>()};
  pass_outline outline_{};
  launch_shape scattering_;
};

}  // namespace

int tile_length(const context& ctx, const sort_job& job) {
  const sort_table& table = tables_of(ctx).sort;
  const int word_bytes = larger(job.keys.item_bytes, job.bare() ? 2 : 4);
  const std::size_t key_room = job.bare() ? word_bytes : word_bytes + 4;
  int longest = table.tile_bytes / word_bytes;
  while ((longest * key_room) + counter_room > max_shared_bytes(ctx.device())) longest /= 2;
  const auto wanted =
      static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(job.count / table.enough_tiles));
  return static_cast<int>(
      std::clamp<std::int64_t>(wanted, rank_batch * warp_width * pass_warps(!job.bare()), longest));
}

std::size_t long_scratch(const sort_job& job, const sort_segments& segments) {
  return long_buffers(job, segments).bytes;
}

void sort_long(const sort_launch& call, std::byte* scratch) {
  dispatch_sort(call.job,
                [&]<class Word, bool Stable>() { long_sorter<Word, Stable>(call, scratch).run(); });
}

}  // namespace warpwright::detail::sort::gpu
