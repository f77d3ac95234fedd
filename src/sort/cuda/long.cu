#include <algorithm>
#include <bit>
#include <tuple>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>

#include "sort/cuda/count_kernels.cuh"
#include "sort/cuda/scatter_kernel.cuh"

namespace warpwright::detail::sort::gpu {
namespace {

/// The tile histograms have room for this many bytes of records, whatever the data's size.
constexpr std::size_t least_record_bytes = std::size_t{4} << 20;

/// The shared memory that a scatter needs beside its tile, for any keys.
constexpr std::size_t counter_room = std::size_t{20} << 10;

/// Where the passes' buffers lie in their scratch.
struct long_buffers {
  std::size_t bytes = 0;
  column_buffers columns;
  std::size_t plan;
  std::size_t group_counts;
  std::size_t group_varying;
  std::size_t histograms;
  std::size_t histogram_bytes;
  bool records_all;

  long_buffers(const sort_job& job, const sort_segments& segments)
      : columns(job, /*uses_output=*/true, bytes) {
    const std::size_t copies = bytes;
    const std::int64_t tiles = segments.tile_room;
    const auto groups = smaller<std::int64_t>(tiles, max_groups);
    plan = reserve(bytes, sizeof(pass_plan));
    group_counts = reserve(bytes, groups * digit_count * sizeof(std::uint64_t));
    group_varying = reserve(bytes, groups * sizeof(std::uint64_t));

    // Scratch other than the copies of keys and values stays within a tenth of the data. The lists
    // take less than `count / 64` bytes of that.
    const std::size_t data_bytes = job.count * (job.keys.item_bytes + job.values.item_bytes);
    const std::size_t spent = bytes - copies + (job.count / 64);
    const std::size_t allowed = larger(data_bytes / 10, spent) - spent;
    const std::size_t wanted = tiles * (tile_count_bytes + record_bytes(!job.bare()));
    histogram_bytes =
        smaller(wanted, larger(allowed, (tiles * tile_count_bytes) + least_record_bytes));
    records_all = histogram_bytes == wanted;
    histograms = reserve(bytes, histogram_bytes);
  }
};

template <class Word, bool Stable>
class long_sorter {
  using scatter = tile_scatter<Word, Stable>;
  static_assert(sizeof(typename scatter::storage) + vector_bytes <= counter_room);
  static constexpr int threads = pass_threads<Stable>;

 public:
  long_sorter(const sort_launch& call, std::byte* scratch)
      : call_(call), job_(call.job), device_(call.ctx.device()) {
    const long_buffers buffers(job_, call.segments);
    const int multiprocessors = device_attribute(device_, cudaDevAttrMultiProcessorCount);
    pass_.segments = call.segments;
    pass_.ragged = static_cast<bool>(job_.offsets);
    std::tie(pass_.keys, pass_.values) = buffers.columns.placed(call, scratch);
    if (job_.narrows_indices()) pass_.wide_indices = static_cast<std::uint64_t*>(job_.values.to);
    pass_.plan = reinterpret_cast<pass_plan*>(scratch + buffers.plan);
    pass_.histograms = scratch + buffers.histograms;
    pass_.histogram_bytes = buffers.histogram_bytes;
    pass_.group_counts = reinterpret_cast<std::uint64_t*>(scratch + buffers.group_counts);
    pass_.group_varying = reinterpret_cast<Word*>(scratch + buffers.group_varying);
    pass_.groups = static_cast<int>(smaller<std::int64_t>(
        call.segments.tile_room, smaller(1024 / threads * multiprocessors, max_groups)));
    pass_.lowest_shift = pass_.order.spare_bits() + job_.begin_bit;
    outline_ = {digits_of(job_), pass_.lowest_shift, job_.in_place()};
    plan_scatter(buffers.records_all ? call.segments.tile_room
                                     : least_record_bytes / record_bytes(Stable));
  }

  void run() {
    const int slots = outline_.in_place ? round_up(outline_.digits, 2) : outline_.digits;
    for (; pass_.slot < slots; ++pass_.slot) {
      const int planners = pass_.is_first() ? 1 : 0;
      launch_dependent(count_kernel<Word, Stable>, {.blocks = pass_.groups, .threads = threads});
      launch_dependent(group_scan_kernel<Word>,
                       {.blocks = group_scan_blocks + planners, .threads = group_scan_threads},
                       outline_);
      launch_dependent(scatter_kernel<Word, Stable>, scattering_);
    }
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
