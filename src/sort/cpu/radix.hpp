#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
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
        __builtin_prefetch(target + (where[i] * sizeof(Item)) + 64, 1);  // The bucket's next line.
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

/// Moves `count` items on `threads` threads, and gives each bucket's end.
template <class Key, class BucketOf>
bucket_sizes radix_pass(const context& ctx, int threads, const sort_items<Key>& from,
                        const sort_items<Key>& to, std::int64_t count, BucketOf bucket_of) {
  std::vector<bucket_sizes> cursors(threads);
  const auto share = divide_up<std::int64_t>(count, threads);
  const auto on_each_share = [&](auto visit) {
    const auto task = [&](int thread) {
      bucket_sizes own = cursors[thread];
      const std::int64_t end = std::min((thread + 1) * share, count);
      for (std::int64_t first = thread * share; first < end; first += batch_items)
        visit(own, from.from(first),
              static_cast<int>(std::min<std::int64_t>(batch_items, end - first)));
      cursors[thread] = own;
    };
    threads == 1 ? task(0) : parallel_for(ctx, threads, task);
  };

  on_each_share([bucket_of](bucket_sizes& sizes, const sort_items<Key>& batch, int size) {
    for_each_bucket(batch.keys, size, bucket_of, [&](int, unsigned bucket) { ++sizes[bucket]; });
  });
  std::int64_t start = 0;
  for (int bucket = 0; bucket < bucket_count; ++bucket) {
    for (bucket_sizes& own : cursors) start += std::exchange(own[bucket], start);
  }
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
