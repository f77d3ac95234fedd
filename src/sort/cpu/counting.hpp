#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <warpwright/detail/core/key_order.hpp>

#include "sort/cpu/radix.hpp"

namespace warpwright::detail::sort::cpu {

/// A hash table with linear probing, which numbers distinct keys in the order that they come.
template <class Key>
class key_dictionary {
 public:
  /// `most` is at most `bucket_count`.
  key_dictionary(Key first, int most) : most_(most) { keys_[0] = first; }

  /// Gives each key's number, or false if there are too many distinct keys.
  bool encode(const Key* keys, std::int64_t count, std::uint8_t* numbers) {
    for (std::int64_t i = 0; i < count; ++i) {
      const Key key = keys[i];
      int number = slots_[slot_of(key)];
      if (keys_[number] != key) [[unlikely]] {
        number = probe(key);
        if (number == most_) return false;
      }
      numbers[i] = static_cast<std::uint8_t>(number);
    }
    return true;
  }

  std::span<const Key> keys() const { return std::span(keys_).first(size_); }

 private:
  /// Wider keys have 16 slots each, so that few collide. A byte is its own slot.
  static constexpr int slot_bits = sizeof(Key) == 1 ? 8 : 12;

  static std::size_t slot_of(Key key) {
    if constexpr (sizeof(Key) == 1) return key;
    return (key * std::uint64_t{0x9E37'79B9'7F4A'7C15}) >> (64 - slot_bits);  // Fibonacci hashing.
  }

  /// Finds or adds a key, or gives `most_`. A slot that holds 0 is free, unless it is the first
  /// key's slot.
  int probe(Key key) {
    std::size_t slot = slot_of(key);
    for (; slots_[slot] != 0 || slot == slot_of(keys_[0]); slot = (slot + 1) % slots_.size()) {
      if (keys_[slots_[slot]] == key) return slots_[slot];
    }
    if (size_ == most_) return most_;
    keys_[size_] = key;
    slots_[slot] = static_cast<std::uint8_t>(size_);
    return size_++;
  }

  std::array<std::uint8_t, 1 << slot_bits> slots_{};
  std::array<Key, bucket_count> keys_;
  int size_ = 1;
  int most_;
};

/// A stable counting sort of keys of any width that have few distinct values. Each thread encodes
/// its share of the keys by a dictionary of its own, and counts them. Only the distinct keys are
/// then sorted, and one pass takes each value or index straight to its place.
template <class Key>
class counting_sort {
  using int64_t = std::int64_t;

 public:
  /// With fewer keys, to clear the tables would be a large share of a sort.
  static constexpr int64_t least_count = 256;

  /// Bare keys are ordered by all their bits, and others as NumPy orders them.
  counting_sort(const context& ctx, key_order<Key> order, bool bare)
      : ctx_(ctx), order_(order), bare_(bare) {}

  /// False if another sort suits the number of distinct keys better. `numbers` is room for a byte a
  /// key, which is in use until the results are written.
  bool find(const Key* keys, int64_t count, int threads, std::uint8_t* numbers) {
    count_ = count;
    numbers_ = numbers;
    const auto most = static_cast<int>(std::min<int64_t>(count / least_repeats, bucket_count));
    // The first keys usually show that there are too many, before any thread is woken.
    key_dictionary<Key> all(keys[0], most);
    if (!all.encode(keys, std::min<int64_t>(count, 2 * most), numbers)) return false;
    if (bare_ && sizeof(Key) > 1 && threads == 1 && all.keys().size() <= few_for_vqsort)
      return false;

    shares_.assign(threads, {all});
    cursors_.resize(threads);
    on_each_share([&](int thread, int64_t begin, int64_t end) {
      share& own = shares_[thread];
      own.fits = own.dictionary.encode(keys + begin, end - begin, numbers + begin);
      if (own.fits)
        cursors_[thread] = histogram_of(begin, end, [numbers](int64_t i) { return numbers[i]; });
    });
    for (share& own : shares_) {
      const std::span<const Key> found = own.dictionary.keys();
      if (!own.fits || !all.encode(found.data(), std::ssize(found), own.buckets.data()))
        return false;
    }
    choose_buckets(all.keys());
    return true;
  }

  /// Writes the keys and values in order. `to.keys` may be the input, but the values must be apart.
  void write_items(const std::byte* values, const sort_items<Key>& to) const {
    if (!merges_) fill_keys(to.keys);
    if (!merges_ && to.value_bytes == 0) return;
    on_each_share([&](int thread, int64_t begin, int64_t end) {
      const std::span<const Key> keys = shares_[thread].dictionary.keys();
      bucket_sizes next = cursors_[thread];
      for (int64_t first = begin; first < end; first += batch_items) {
        const auto size = static_cast<int>(std::min<int64_t>(batch_items, end - first));
        int64_t places[batch_items];
        take_places(first, first + size, next, bucket_at(thread),
                    [&](int64_t i, int64_t place) { places[i - first] = place; });
        scatter_items(values + (first * to.value_bytes), to.values, to.value_bytes, places, size);
        for (int i = 0; merges_ && i < size; ++i) to.keys[places[i]] = keys[numbers_[first + i]];
      }
    });
  }

  template <class Index>
  void write_indices(Index* to) const {
    on_each_share([&](int thread, int64_t begin, int64_t end) {
      scatter_by_bucket(begin, end, cursors_[thread], bucket_at(thread), std::identity(), to);
    });
  }

 private:
  /// Keys that repeat less often on average do not repay the sort of the distinct keys.
  static constexpr int least_repeats = 16;
  /// VQSort on one thread is quicker than counting for up to this many distinct keys.
  static constexpr int few_for_vqsort = 8;

  struct share {
    key_dictionary<Key> dictionary;
    /// The bucket of each of the dictionary's numbers.
    std::array<std::uint8_t, bucket_count> buckets{};
    bool fits = false;
  };

  template <class Visit>
  void on_each_share(Visit visit) const {
    in_shares(ctx_, static_cast<int>(shares_.size()), count_, visit);
  }

  /// Gives a bucket to each distinct code, in rising order. Until now, a share's `buckets` are
  /// places in `distinct`, and its cursors are the counts of its own numbers.
  void choose_buckets(std::span<const Key> distinct) {
    std::array<std::pair<Key, int>, bucket_count> room;
    const auto codes = std::span(room).first(distinct.size());
    for (int i = 0; i < std::ssize(codes); ++i)
      codes[i] = {bare_ ? order_.encode(distinct[i]) : order_.rank_code(distinct[i]), i};
    std::ranges::sort(codes, {}, &std::pair<Key, int>::first);
    std::array<std::uint8_t, bucket_count> buckets{};
    used_ = 0;
    for (std::size_t i = 0; i < codes.size(); ++i) {
      if (i == 0 || codes[i].first != codes[i - 1].first)
        bucket_keys_[used_++] = distinct[codes[i].second];
      buckets[codes[i].second] = static_cast<std::uint8_t>(used_ - 1);
    }
    merges_ = used_ < std::ssize(distinct);

    for (std::size_t thread = 0; thread < shares_.size(); ++thread) {
      share& own = shares_[thread];
      const bucket_sizes counts = std::exchange(cursors_[thread], {});
      for (std::size_t number = 0; number < own.dictionary.keys().size(); ++number) {
        own.buckets[number] = buckets[own.buckets[number]];
        cursors_[thread][own.buckets[number]] += counts[number];
      }
    }
    turn_sizes_to_starts(cursors_, used_);
  }

  void fill_keys(Key* to) const {
    on_each_share([&](int, int64_t begin, int64_t end) {
      for (int bucket = 0; bucket < used_; ++bucket) {
        const int64_t next = bucket + 1 < used_ ? cursors_[0][bucket + 1] : count_;
        std::fill(to + std::clamp(cursors_[0][bucket], begin, end),
                  to + std::clamp(next, begin, end), Key{bucket_keys_[bucket]});
      }
    });
  }

  auto bucket_at(int thread) const {
    return [buckets = shares_[thread].buckets.data(), numbers = numbers_](int64_t i) {
      return buckets[numbers[i]];
    };
  }

  const context& ctx_;
  key_order<Key> order_;
  bool bare_;
  int64_t count_ = 0;
  const std::uint8_t* numbers_ = nullptr;
  std::vector<share> shares_;
  /// Where each share's keys start in each bucket.
  std::vector<bucket_sizes> cursors_;
  /// One key of each of the `used_` buckets.
  std::array<Key, bucket_count> bucket_keys_;
  int used_ = 0;
  /// Some bucket has keys with different bits, such as the two zeros.
  bool merges_ = false;
};

}  // namespace warpwright::detail::sort::cpu
