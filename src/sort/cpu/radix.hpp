#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <utility>
#include <vector>

#include <warpwright/detail/core/host_fold.hpp>

// One stable pass of a CPU radix sort: keys and values go to buckets chosen by their keys.

namespace warpwright::detail::sort::cpu {

inline constexpr int bucket_count = 256;
using bucket_sizes = std::array<std::int64_t, bucket_count>;

/// Keys and their values, side by side.
template <class Key>
struct sort_items {
  Key* keys;
  std::byte* values;
  int value_bytes;

  sort_items from(std::int64_t index) const {
    return {keys + index, values + (index * value_bytes), value_bytes};
  }

  void copy_to(const sort_items& other, std::int64_t count) const {
    if (keys != other.keys) std::copy_n(keys, count, other.keys);
    if (values != other.values) std::copy_n(values, count * value_bytes, other.values);
  }
};

/// A load may have to wait for the address of every store before it, so these loops load a group of
/// indices before they store by any.
inline constexpr int group_items = 8;

/// A bucket is written in order, so its next cache line is soon needed.
[[gnu::always_inline]] inline void prefetch_next_line(const void* written) {
  __builtin_prefetch(static_cast<const std::byte*>(written) + 64, 1);
}

/// `to[places[i]] = from[i]`, for items of any size.
template <class Place>
void scatter_items(const void* from, void* to, int bytes, const Place* places, int count) {
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  int done = 0;
  const auto in_groups = [&]<class Item>(Item) {
    for (; done + group_items <= count; done += group_items) {
      std::array<std::int64_t, group_items> where{};
      std::array<Item, group_items> items{};
      for (int i = 0; i < group_items; ++i) {
        where[i] = places[done + i];
        std::memcpy(&items[i], source + ((done + i) * sizeof(Item)), sizeof(Item));
      }
      for (int i = 0; i < group_items; ++i) {
        std::memcpy(target + (where[i] * sizeof(Item)), &items[i], sizeof(Item));
        prefetch_next_line(target + (where[i] * sizeof(Item)));
      }
    }
  };
  if (bytes == 1) in_groups(std::uint8_t{});
  if (bytes == 2) in_groups(std::uint16_t{});
  if (bytes == 4) in_groups(std::uint32_t{});
  if (bytes == 8) in_groups(std::uint64_t{});
  for (; bytes > 0 && done < count; ++done)
    std::memcpy(target + (places[done] * bytes), source + (done * bytes), bytes);
}

inline constexpr int batch_items = 256;

/// Calls `visit(i, bucket)` on `count` keys, at most a batch. The buckets are all computed first,
/// in a loop that can vectorise.
template <class Key, class BucketOf, class Visit>
void for_each_bucket(const Key* keys, int count, BucketOf bucket_of, Visit visit) {
  std::uint8_t buckets[batch_items];
  for (int i = 0; i < count; ++i) buckets[i] = bucket_of(keys[i]);
  int done = 0;
  for (; done + group_items <= count; done += group_items) {
    std::uint64_t group = 0;
    std::memcpy(&group, buckets + done, group_items);
    for (int i = 0; i < group_items; ++i) visit(done + i, (group >> (8 * i)) % bucket_count);
  }
  for (; done < count; ++done) visit(done, buckets[done]);
}

/// Calls `visit(thread, begin, end)` on each thread's share of `count` items.
template <class Visit>
void in_shares(const context& ctx, int threads, std::int64_t count, Visit visit) {
  const auto task = [&](int thread) {
    visit(thread, count * thread / threads, count * (thread + 1) / threads);
  };
  threads == 1 ? task(0) : parallel_for(ctx, threads, task);
}

/// Turns each share's number of items in each of the first `buckets` into the place of its first.
inline void turn_sizes_to_starts(std::vector<bucket_sizes>& shares, int buckets) {
  std::int64_t start = 0;
  for (int bucket = 0; bucket < buckets; ++bucket) {
    for (bucket_sizes& own : shares) start += std::exchange(own[bucket], start);
  }
}

/// Where neighbouring items are often in one bucket, each would wait for the store to its counter.
/// So the next loops take this many items at a time, of which none waits for another.
inline constexpr int counter_ways = 4;

/// Counts the items from `begin` to `end` in each bucket.
template <class BucketAt>
bucket_sizes histogram_of(std::int64_t begin, std::int64_t end, BucketAt bucket_at) {
  std::array<bucket_sizes, counter_ways> tallies{};
  for (; begin + counter_ways <= end; begin += counter_ways) {
    std::array<unsigned, counter_ways> buckets{};
    for (int i = 0; i < counter_ways; ++i) buckets[i] = bucket_at(begin + i);
    for (int i = 0; i < counter_ways; ++i) ++tallies[i][buckets[i]];
  }
  for (; begin < end; ++begin) ++tallies[0][bucket_at(begin)];
  for (int i = 1; i < counter_ways; ++i)
    std::ranges::transform(tallies[0], tallies[i], tallies[0].begin(), std::plus());
  return tallies[0];
}

/// Calls `visit(i, place)` on the items from `begin` to `end`, each of which takes the `next` place
/// of its bucket.
template <class BucketAt, class Visit>
void take_places(std::int64_t begin, std::int64_t end, bucket_sizes& next, BucketAt bucket_at,
                 Visit visit) {
  for (; begin + counter_ways <= end; begin += counter_ways) {
    std::array<unsigned, counter_ways> buckets{};
    std::array<std::int64_t, counter_ways> places{};
    for (int i = 0; i < counter_ways; ++i) {
      buckets[i] = bucket_at(begin + i);
      places[i] = next[buckets[i]];
      for (int j = 0; j < i; ++j) places[i] += buckets[j] == buckets[i] ? 1 : 0;
    }
    for (int i = 0; i < counter_ways; ++i) next[buckets[i]] = places[i] + 1;
    for (int i = 0; i < counter_ways; ++i) visit(begin + i, places[i]);
  }
  for (; begin < end; ++begin) visit(begin, next[bucket_at(begin)]++);
}

/// Stores `item_at(i)` at each place that `take_places` gives.
template <class BucketAt, class ItemAt, class Item>
void scatter_by_bucket(std::int64_t begin, std::int64_t end, bucket_sizes next, BucketAt bucket_at,
                       ItemAt item_at, Item* to) {
  take_places(begin, end, next, bucket_at, [item_at, to](std::int64_t i, std::int64_t place) {
    to[place] = static_cast<Item>(item_at(i));
    prefetch_next_line(to + place);
  });
}

/// Moves `count` items on `threads` threads, and gives each bucket's end.
template <class Key, class BucketOf>
bucket_sizes radix_pass(const context& ctx, int threads, const sort_items<Key>& from,
                        const sort_items<Key>& to, std::int64_t count, BucketOf bucket_of) {
  std::vector<bucket_sizes> cursors(threads);
  const auto on_each_share = [&](auto visit) {
    in_shares(ctx, threads, count, [&](int thread, std::int64_t begin, std::int64_t end) {
      bucket_sizes own = cursors[thread];
      for (std::int64_t first = begin; first < end; first += batch_items)
        visit(own, from.from(first),
              static_cast<int>(std::min<std::int64_t>(batch_items, end - first)));
      cursors[thread] = own;
    });
  };

  on_each_share([bucket_of](bucket_sizes& sizes, const sort_items<Key>& batch, int size) {
    for_each_bucket(batch.keys, size, bucket_of, [&](int, unsigned bucket) { ++sizes[bucket]; });
  });
  turn_sizes_to_starts(cursors, bucket_count);
  on_each_share([bucket_of, to](bucket_sizes& next, const sort_items<Key>& batch, int size) {
    std::int64_t places[batch_items];
    for_each_bucket(batch.keys, size, bucket_of,
                    [&](int i, unsigned bucket) { places[i] = next[bucket]++; });
    scatter_items(batch.keys, to.keys, sizeof(Key), places, size);
    scatter_items(batch.values, to.values, to.value_bytes, places, size);
  });
  return cursors.back();
}

}  // namespace warpwright::detail::sort::cpu
