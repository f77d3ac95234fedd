// Shares segments among threads. Each long segment in turn gets all the threads, and every other
// segment gets one thread.

#include <cstring>

#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/item_bits.hpp"
#include "sort/cpu/span_sort.hpp"

namespace warpwright::detail::sort::cpu {
namespace {

using std::int64_t;

struct sort_buffers {
  std::size_t bytes = 0;
  int value_bytes;
  std::size_t spare_keys;
  /// Only for an argsort: the 32-bit indices if it narrows them, and otherwise the sorted keys.
  std::size_t output;
  std::size_t spare_values;

  explicit sort_buffers(const sort_job& job)
      : value_bytes(job.narrows_indices() ? 4 : job.values.item_bytes),
        spare_keys(reserve(bytes, job.count * job.keys.item_bytes)),
        output(job.keys.to != nullptr
                   ? 0
                   : reserve(bytes, job.count * (job.narrows_indices() ? 4 : job.keys.item_bytes))),
        spare_values(reserve(bytes, job.count * value_bytes)) {}
};

template <class Key>
void sort_segments(const context& ctx, const sort_job& job, std::byte* scratch) {
  const sort_buffers buffers(job);
  const auto items_at = [&](const void* keys, const void* values) {
    return sort_items<Key>{static_cast<Key*>(const_cast<void*>(keys)),
                           static_cast<std::byte*>(const_cast<void*>(values)), buffers.value_bytes};
  };
  const bool indices = job.keys.to == nullptr;
  const bool narrow = job.narrows_indices();
  void* values = narrow ? scratch + buffers.output : job.values.to;
  const sort_items<Key> from = items_at(job.keys.from, indices ? values : job.values.from);
  const sort_items<Key> to = items_at(indices ? scratch + buffers.output : job.keys.to, values);
  const sort_items<Key> spare =
      items_at(scratch + buffers.spare_keys, scratch + buffers.spare_values);

  const row_range covered = covered_by(job.offsets, job.live, job.count);
  const int64_t count = covered.end - covered.begin;
  const int64_t row_length = std::min(job.row_length, count);
  if (count == 0) return;
  const int threads = threads_for(ctx, count / keys_per_thread);
  const int64_t longest_alone =
      threads == 1 ? count : std::max(count / threads / 4, 2 * keys_per_thread);
  const auto start_of = [&](int64_t segment) {
    return job.offsets ? job.offsets[segment] : segment * row_length;
  };
  const auto first_from = [&](int64_t key) {
    return job.offsets ? job.offsets.first_from(covered.begin + key) : divide_up(key, row_length);
  };
  const span_sorter<Key> sorter(ctx, job);
  const auto sort_segment = [&](int64_t segment, bool shared) {
    const int64_t begin = start_of(segment);
    const int64_t length = start_of(segment + 1) - begin;
    if (shared != (length > longest_alone)) return;
    for (int64_t i = 0; indices && i < length; ++i)
      store_bits(to.values, begin + i, to.value_bytes, i);
    sort_items<Key> sorted = to.from(begin);
    std::uint64_t* wide = narrow ? static_cast<std::uint64_t*>(job.values.to) + begin : nullptr;
    if (narrow) sorted.keys = reinterpret_cast<Key*>(wide);
    sorter.sort(from.from(begin), sorted, spare.from(begin), length, shared ? threads : 1);
    if (narrow) std::copy_n(reinterpret_cast<std::uint32_t*>(sorted.values), length, wide);
  };

  // A task takes the segments that start in its stretch of keys. Only the last of them can be long.
  const int64_t stretch = std::min(longest_alone, divide_up<int64_t>(count, 16 * threads));
  const auto tasks = static_cast<int>(divide_up(count, stretch));
  const auto segments_of = [&](int task) {
    return std::pair(first_from(task * stretch), first_from(std::min((task + 1) * stretch, count)));
  };
  const auto run_task = [&](int task) {
    for (auto [segment, end] = segments_of(task); segment < end; ++segment)
      sort_segment(segment, false);
  };
  if (threads > 1) parallel_for(ctx, tasks, run_task);
  for (int task = 0; task < tasks; ++task) {
    if (threads == 1) run_task(task);
    if (const auto [first, end] = segments_of(task); first < end) sort_segment(end - 1, true);
  }
}

}  // namespace

std::size_t sort_scratch(const context& /*ctx*/, const sort_job& job) {
  return sort_buffers(job).bytes;
}

void run_sort(const context& ctx, const sort_job& job, std::byte* scratch) {
  trace_route(ctx, job.title, {step_if(job.copies, "copy"), job.bare() ? "bare_keys" : "stable"});
  switch (job.keys.item_bytes) {
    case 1: return sort_segments<std::uint8_t>(ctx, job, scratch);
    case 2: return sort_segments<std::uint16_t>(ctx, job, scratch);
    case 4: return sort_segments<std::uint32_t>(ctx, job, scratch);
    default: return sort_segments<std::uint64_t>(ctx, job, scratch);
  }
}

void run_copy(const context& ctx, const strided_copy& copy) {
  const row_range items = copy.items();
  const int64_t count = items.end - items.begin;
  const int tasks = threads_for(ctx, count / keys_per_thread);
  parallel_for(ctx, tasks, [&](int task) {
    const auto share = divide_up<int64_t>(count, tasks);
    const int64_t first = items.begin + (task * share);
    for (int64_t index = first; index < std::min(first + share, items.end); ++index) {
      std::byte* dense = static_cast<std::byte*>(copy.dense) + (index * copy.item_bytes);
      std::byte* strided = static_cast<std::byte*>(const_cast<void*>(copy.strided.data)) +
                           (copy.strided.locate(index).offset * copy.item_bytes);
      std::memcpy(copy.to_dense ? dense : strided, copy.to_dense ? strided : dense,
                  copy.item_bytes);
    }
  });
}

}  // namespace warpwright::detail::sort::cpu
