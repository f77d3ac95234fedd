// Shares segments among threads. Each long segment in turn gets all the threads, and every other
// segment gets one thread.

#include <cstring>
#include <tuple>

#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/item_bits.hpp"
#include "sort/cpu/counting.hpp"
#include "sort/cpu/item_size.hpp"
#include "sort/cpu/narrow_argsort.hpp"
#include "sort/cpu/presorted.hpp"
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

/// The most strays for which `presorted_order` beats a sort, or -1 if it is not worth a try. It
/// runs on one thread, and bare keys have the faster sort.
template <class Key>
int64_t most_strays(const sort_job& job, int64_t length, int threads) {
  if (!job.bare()) return length < presorted_order<Key>::least_count ? -1 : length / 8;
  if (length <= few_keys || threads > static_cast<int>(sizeof(Key) / 2) + 1) return -1;
  return sizeof(Key) == 8 && threads == 1 ? length / 16 : 0;
}

/// Calls `visit` with an argsort's output, from the index at `begin` on.
template <class Visit>
auto with_indices(const sort_job& job, int64_t begin, Visit visit) {
  return job.values.item_bytes == 4 ? visit(static_cast<std::uint32_t*>(job.values.to) + begin)
                                    : visit(static_cast<std::uint64_t*>(job.values.to) + begin);
}

template <class Index, class Key>
void write_indices(const presorted_order<Key>& found, Index* indices, int64_t count) {
  Index* next = found.falls() ? indices + count : indices;
  for (const auto [first, length] : found.stretches()) {
    if (found.falls()) {
      next -= length;
      for (int64_t i = 0; i < length; ++i) next[i] = static_cast<Index>(first + length - 1 - i);
    } else {
      for (int64_t i = 0; i < length; ++i) next[i] = static_cast<Index>(first + i);
      next += length;
    }
  }
}

/// Puts a segment's keys or its values in order. `from` may be `to`.
template <class Key>
void move_items(const presorted_order<Key>& found, const void* from, void* to, void* spare,
                int bytes, int64_t count) {
  const bool stays = found.stretches().size() == 1 && !found.falls();
  if (bytes == 0 || (stays && from == to)) return;
  const auto* source =
      static_cast<const std::byte*>(from == to ? std::memcpy(spare, from, count * bytes) : from);
  auto* target = static_cast<std::byte*>(to);
  with_item_size(bytes, [&](auto size) {
    int64_t done = 0;
    for (const auto [first, length] : found.stretches()) {
      if (found.falls()) {
        for (int64_t i = 0; i < length; ++i)
          std::memcpy(target + ((count - 1 - done - i) * size), source + ((first + i) * size),
                      size);
      } else {
        std::memcpy(target + (done * size), source + (first * size), length * size);
      }
      done += length;
    }
  });
}

template <class Key>
void write_presorted(const presorted_order<Key>& found, const sort_job& job,
                     const sort_items<Key>& spare, int64_t begin, int64_t length) {
  if (job.keys.to == nullptr)
    return with_indices(job, begin, [&](auto* indices) { write_indices(found, indices, length); });
  const auto move = [&](const sort_column& column, void* room) {
    const int64_t skipped = begin * column.item_bytes;
    move_items(found, static_cast<const std::byte*>(column.from) + skipped,
               static_cast<std::byte*>(column.to) + skipped, room, column.item_bytes, length);
  };
  move(job.keys, spare.keys);
  move(job.values, spare.values);
}

/// Sorts the batch's segments, the first of which starts at `begin`.
template <class Key>
void sort_short_segments(const sort_job& job, short_segments<Key>& batch, int64_t begin) {
  const int count = batch.count;
  batch.find_places(job.order<Key>(), job.bare(), static_cast<const Key*>(job.keys.from) + begin);
  if (job.keys.to == nullptr) {
    return with_indices(job, begin, [&](auto* indices) {
      for (int i = 0; i < count; ++i) indices[batch.places[i]] = i - batch.starts[i];
    });
  }
  for (const sort_column& column : {job.keys, job.values}) {
    const int bytes = column.item_bytes;
    std::byte apart[short_segments<Key>::most_keys * max_value_bytes];
    const void* from = static_cast<const std::byte*>(column.from) + (begin * bytes);
    if (column.in_place()) from = std::memcpy(apart, from, std::size_t{1} * count * bytes);
    scatter_items(from, static_cast<std::byte*>(column.to) + (begin * bytes), bytes, batch.places,
                  count);
  }
}

/// Chooses the way to sort each of a job's segments.
template <class Key>
class segment_sorter {
  using items = sort_items<Key>;

 public:
  segment_sorter(const context& ctx, const sort_job& job, std::byte* scratch, int64_t row_length)
      : ctx_(ctx), job_(job), row_length_(row_length), sorter_(ctx, job) {
    const sort_buffers buffers(job);
    const auto items_at = [&](const void* keys, const void* values) {
      return items{static_cast<Key*>(const_cast<void*>(keys)),
                   static_cast<std::byte*>(const_cast<void*>(values)), buffers.value_bytes};
    };
    void* values = job.narrows_indices() ? scratch + buffers.output : job.values.to;
    from_ = items_at(job.keys.from, gives_indices() ? values : job.values.from);
    to_ = items_at(gives_indices() ? scratch + buffers.output : job.keys.to, values);
    spare_ = items_at(scratch + buffers.spare_keys, scratch + buffers.spare_values);
  }

  int64_t length_of(int64_t segment) const { return start_of(segment + 1) - start_of(segment); }

  bool sorts_rows_in_lanes() const {
    return job_.bare() && !job_.offsets && row_length_ <= lane_row_keys;
  }

  /// Sorts the segments from `segment` to `end` on this thread.
  void sort_range(int64_t segment, int64_t end) const {
    if (sorts_rows_in_lanes()) {
      const int64_t rows = (end - segment) / lane_rows * lane_rows;
      const int64_t begin = start_of(segment);
      sort_by_network(job_.order<Key>(), from_.keys + begin, to_.keys + begin,
                      static_cast<int>(row_length_), rows);
      segment += rows;
    }
    presorted_order<Key> found(job_.order<Key>(), job_.bare());
    // The segments take turns in the same scratch, since new memory is slow to touch.
    const int64_t room = start_of(segment);
    while (segment < end) {
      if (length_of(segment) == 0) {
        ++segment;
        continue;
      }
      short_segments<Key> batch;
      int64_t next = segment;
      for (; next < end && batch.has_room_for(length_of(next)); ++next)
        batch.add(static_cast<int>(length_of(next)));
      if (next - segment >= short_segments<Key>::least_segments) {
        sort_short_segments(job_, batch, start_of(segment));
        segment = next;
      } else {
        for (next = std::max(next, segment + 1); segment < next; ++segment)
          sort_one(segment, room, 1, found);
      }
    }
  }

  /// The segment uses the scratch arrays from the item at `room` on.
  void sort_one(int64_t segment, int64_t room, int threads, presorted_order<Key>& found) const {
    const int64_t begin = start_of(segment);
    const int64_t length = length_of(segment);
    const items spare = spare_.from(room);
    const int64_t strays = most_strays<Key>(job_, length, threads);
    if (strays >= 0 && found.find(from_.keys + begin, length, strays))
      return write_presorted(found, job_, spare, begin, length);
    if (gives_indices() && length <= few_keys) {
      return with_indices(job_, begin, [&](auto* output) {
        sorter_.argsort_few(from_.keys + begin, output, static_cast<int>(length));
      });
    }
    // Bare bytes that are too few to count would pay for every bucket of a radix pass.
    if (sizeof(Key) == 1 && job_.bare() && length < counting_sort<Key>::least_count)
      return sort_by_network(job_.order<Key>(), from_.keys + begin, to_.keys + begin,
                             static_cast<int>(length));
    // Vectors find the range of narrow keys sooner than a dictionary numbers them.
    constexpr bool is_narrow = sizeof(Key) <= 2;
    if (is_narrow && try_narrow_codes(begin, length, spare, threads)) return;
    if (try_counting(begin, length, spare, threads)) return;
    if (!is_narrow && try_narrow_codes(begin, length, spare, threads)) return;

    if (gives_indices()) return argsort_as_pairs(begin, length, room, threads);
    sorter_.sort(from_.from(begin), to_.from(begin), spare, length, threads);
  }

 private:
  bool gives_indices() const { return job_.keys.to == nullptr; }
  int64_t start_of(int64_t segment) const {
    return job_.offsets ? job_.offsets[segment] : segment * row_length_;
  }

  /// Sorts the keys with their indices as values. The output holds the indices, or else it holds
  /// the keys until narrowed indices are widened into it.
  void argsort_as_pairs(int64_t begin, int64_t length, int64_t room, int threads) const {
    const bool narrows = job_.narrows_indices();
    auto* const wide = narrows ? static_cast<std::uint64_t*>(job_.values.to) + begin : nullptr;
    const items sorted{narrows ? reinterpret_cast<Key*>(wide) : to_.keys + room,
                       to_.from(narrows ? room : begin).values, to_.value_bytes};
    for (int64_t i = 0; i < length; ++i) store_bits(sorted.values, i, sorted.value_bytes, i);
    sorter_.sort({from_.keys + begin, sorted.values, sorted.value_bytes}, sorted, spare_.from(room),
                 length, threads);
    if (narrows) std::copy_n(reinterpret_cast<std::uint32_t*>(sorted.values), length, wide);
  }

  bool try_narrow_codes(int64_t begin, int64_t length, const items& spare, int threads) const {
    if (!gives_indices()) return false;
    return with_indices(job_, begin, [&](auto* indices) {
      return narrow_argsort(ctx_, threads, job_.order<Key>(), from_.keys + begin, length,
                            spare.keys, reinterpret_cast<std::uint32_t*>(spare.values), indices);
    });
  }

  bool try_counting(int64_t begin, int64_t length, const items& spare, int threads) const {
    const bool suits_network = job_.bare() && sizeof(Key) > 1 && length <= network_keys;
    if (length < counting_sort<Key>::least_count || suits_network) return false;
    const items from = from_.from(begin);
    counting_sort<Key> counted(ctx_, job_.order<Key>(), job_.bare());
    if (!counted.find(from.keys, length, threads, reinterpret_cast<std::uint8_t*>(spare.keys)))
      return false;
    if (gives_indices()) {
      with_indices(job_, begin, [&](auto* indices) { counted.write_indices(indices); });
    } else {
      const bool in_place = job_.values.in_place();
      if (in_place) std::copy_n(from.values, length * from.value_bytes, spare.values);
      counted.write_items(in_place ? spare.values : from.values, to_.from(begin));
    }
    return true;
  }

  const context& ctx_;
  const sort_job& job_;
  int64_t row_length_;
  span_sorter<Key> sorter_;
  items from_{};
  items to_{};
  items spare_{};
};

template <class Key>
void sort_segments(const context& ctx, const sort_job& job, std::byte* scratch) {
  const row_range covered = covered_by(job.offsets, job.live, job.count);
  const int64_t count = covered.end - covered.begin;
  const int64_t row_length = std::min(job.row_length, count);
  if (count == 0) return;
  const int threads = threads_for(ctx, count / keys_per_thread);
  const auto first_from = [&](int64_t key) {
    return job.offsets ? job.offsets.first_from(covered.begin + key) : divide_up(key, row_length);
  };
  const segment_sorter<Key> sorter(ctx, job, scratch, row_length);
  if (threads == 1) return sorter.sort_range(first_from(0), first_from(count));

  // A task takes the segments that start in its range of keys. Only the last of them can be long.
  const int64_t longest_alone = std::max(count / threads / 4, 2 * keys_per_thread);
  const int64_t task_keys =
      round_up(std::min(longest_alone, divide_up<int64_t>(count, 16 * threads)),
               sorter.sorts_rows_in_lanes() ? lane_rows * row_length : 1);
  const auto tasks = static_cast<int>(divide_up(count, task_keys));
  const auto segments_of = [&](int task) {
    const int64_t first = first_from(task * task_keys);
    const int64_t end = first_from(std::min((task + 1) * task_keys, count));
    const bool ends_long = first < end && sorter.length_of(end - 1) > longest_alone;
    return std::tuple(first, ends_long ? end - 1 : end, ends_long);
  };
  // A job that is one long segment has nothing for the tasks.
  if (!job.whole() || count <= longest_alone) {
    parallel_for(ctx, tasks, [&](int task) {
      const auto [first, end, ends_long] = segments_of(task);
      sorter.sort_range(first, end);
    });
  }
  presorted_order<Key> found(job.order<Key>(), job.bare());
  for (int task = 0; task < tasks; ++task) {
    if (const auto [first, end, ends_long] = segments_of(task); ends_long)
      sorter.sort_one(end, 0, threads, found);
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

}  // namespace warpwright::detail::sort::cpu
