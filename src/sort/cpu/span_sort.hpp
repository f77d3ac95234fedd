#pragma once

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "sort/cpu/codes.hpp"
#include "sort/cpu/filter.hpp"
#include "sort/cpu/network.hpp"
#include "sort/cpu/places.hpp"
#include "sort/cpu/radix.hpp"
#include "sort/job.hpp"

namespace warpwright::detail::sort::cpu {

/// Fewer keys than this are not worth a thread.
inline constexpr std::int64_t keys_per_thread = 1 << 15;

inline const hwy::Sorter& vqsort() {
  thread_local const hwy::Sorter sorter;
  return sorter;
}

/// Sends keys to buckets of about equal size that rise with their codes, going by a sample.
template <class Key>
class balanced_buckets {
 public:
  template <class CodeAt>
  balanced_buckets(std::int64_t count, CodeAt code_at) {
    // VQSort takes no bytes.
    std::vector<std::common_type_t<Key, std::uint32_t>> sample(samples_per_bucket * bucket_count);
    for (std::size_t i = 0; i < sample.size(); ++i)
      sample[i] = code_at(count / std::ssize(sample) * i);
    // Trim the sample's ends, so that a few outliers do not stretch the range.
    const auto edge = std::ssize(sample) / bucket_count / 2;
    vqsort()(sample.data(), sample.size(), hwy::SortAscending{});
    range_ = {static_cast<Key>(sample[edge]), static_cast<Key>(sample[sample.size() - 1 - edge]),
              0};
    range_.shift = std::max(
        static_cast<int>(std::bit_width(static_cast<Key>(range_.most - range_.least))) - bin_bits,
        0);
    std::size_t below = 0;
    for (std::size_t bin = 0; bin < buckets_.size(); ++bin) {
      while (below + 1 < sample.size() && range_.bin_of(sample[below]) < bin) ++below;
      buckets_[bin] = below * bucket_count / sample.size();
    }
  }

  /// The lookup captures copies of its fields, so the compiler knows that stores cannot change
  /// them.
  auto lookup() const {
    return
        [table = buckets_.data(), range = range_](Key code) { return table[range.bin_of(code)]; };
  }

 private:
  /// A bucket's size follows from several keys, and the sample is still quick to sort.
  static constexpr std::size_t samples_per_bucket = 8;
  static constexpr int bin_bits = 12;  // The table stays in L1.

  struct code_range {
    Key least;
    Key most;
    int shift;

    std::size_t bin_of(Key code) const {
      return static_cast<Key>(smaller(larger(code, least), most) - least) >> shift;
    }
  } range_{};
  std::array<std::uint8_t, 1 << bin_bits> buckets_{};
};

/// Sorts one segment from `from` into `to`, which may be the same, with `spare` as room for a copy.
/// A long segment is first cut into buckets, which threads then sort one at a time. That step is
/// skipped for keys that two radix passes sort, and for bare 32-bit keys on one thread. Bare keys
/// wider than a byte go to a network or to VQSort. Other keys take a network or stable radix passes
/// over the top bits that tell them apart, and runs that are still out of order are sorted again.
template <class Key>
class span_sorter {
  using items = sort_items<Key>;

 public:
  span_sorter(const context& ctx, const sort_job& job)
      : ctx_(ctx), order_(job.order<Key>()), bare_(job.bare() && sizeof(Key) > 1) {}

  void sort(const items& from, const items& to, const items& spare, std::int64_t count,
            int threads) const {
    constexpr std::int64_t cached = 1 << 17;
    // On 32-bit keys, eight levels of VQSort's partitioning are faster than one radix pass, so
    // buckets pay only by sharing the work among threads.
    const bool whole = bare_ ? sizeof(Key) == 4 && threads == 1 : sizeof(Key) <= 2;
    // In the cache, a radix pass on a few threads costs about as much as VQSort on one.
    const bool shares = threads > 1 && (!bare_ || sizeof(Key) == 4);
    if (whole || count < (shares ? 2 * keys_per_thread : cached))
      return sort_directly(from, to, spare, count, threads);

    // Bare keys are sorted where they lie, so they may as well go straight to the output.
    const items cut = bare_ && from.keys != to.keys ? to : spare;
    if constexpr (sizeof(Key) == 4) {
      if (bare_ && threads <= max_filter_threads) {
        const part_bounds at = filter_into_parts(ctx_, threads, order_, from.keys, cut.keys, count);
        return parallel_for(ctx_, threads, [&](int part) {
          sort_codes(cut.keys + at[part], to.keys + at[part], at[part + 1] - at[part]);
        });
      }
    }
    const key_order<Key> order = order_;
    const auto code = [order](Key key) { return order.rank_code(key); };
    const balanced_buckets<Key> buckets(count,
                                        [&](std::int64_t index) { return code(from.keys[index]); });
    const auto cut_by = [&](auto code_of) {
      return radix_pass(
          ctx_, threads, from, cut, count,
          [bucket_of = buckets.lookup(), code_of](Key key) { return bucket_of(code_of(key)); });
    };
    // An integer's code takes one instruction.
    const bucket_sizes ends = order.merges_keys()
                                  ? cut_by(code)
                                  : cut_by([flip = order.encode(0), range = order.range()](
                                               Key key) -> Key { return (key ^ flip) & range; });

    const auto sort_bucket = [&](int bucket, bool shared) {
      const std::int64_t begin = bucket == 0 ? 0 : ends[bucket - 1];
      const std::int64_t size = ends[bucket] - begin;
      if (shared != (!bare_ && threads > 1 && size > count / threads / 2)) return;
      sort_directly(cut.from(begin), to.from(begin), spare.from(begin), size, shared ? threads : 1);
    };
    for (int bucket = 0; bucket < bucket_count; ++bucket) sort_bucket(bucket, true);
    std::atomic<int> taken = 0;
    const auto take_buckets = [&](int) {
      for (int bucket = taken++; bucket < bucket_count; bucket = taken++)
        sort_bucket(bucket, false);
    };
    threads == 1 ? take_buckets(0) : parallel_for(ctx_, threads, take_buckets);
  }

  /// The whole argsort of up to `few_keys` keys.
  template <class Index>
  void argsort_few(const Key* keys, Index* indices, int count) const {
    alignas(64) place places[few_keys];
    places_of_few(keys, count, places);
    for (int i = 0; i < count; ++i) indices[places[i]] = i;
  }

 private:
  /// Replaces `few_keys` for bare keys, for which the alternative is a network.
  static constexpr int few_bare = 8;
  /// Passes sort by this many more bits than the count has. If keys are spread evenly, fewer than
  /// one key in 64 then agrees with another key in all those bits.
  static constexpr int extra_bits = 6;

  /// Sorts bare keys that are held as their codes with the bits of `flip` flipped, in place, and
  /// decodes them into `keys`, which may be `codes`. With the top bit flipped, they sort as signed.
  void sort_codes(Key* codes, Key* keys, std::int64_t count, Key flip = 0) const {
    flip == 0
        ? vqsort()(codes, count, hwy::SortAscending{})
        : vqsort()(reinterpret_cast<std::make_signed_t<Key>*>(codes), count, hwy::SortAscending{});
    if (are_codes(flip) && codes == keys) return;
    std::transform(codes, codes + count, keys,
                   [order = order_, flip](Key code) { return order.decode(code ^ flip); });
  }

  /// Whether each key is its own code with the bits of `flip` flipped.
  bool are_codes(Key flip) const { return !order_.merges_keys() && order_.encode(0) == flip; }

  /// Moves up to `network_keys` items in stable order of their digits. The network sorts words that
  /// have a digit above an index of `index_bits`.
  template <class DigitOf>
  static void network_pass(const items& from, const items& to, int count, int index_bits,
                           DigitOf digit_of) {
    std::uint32_t words[network_keys];
    words[0] = 0;  // GCC cannot tell that there is an item.
    for (int i = 0; i < count; ++i)
      words[i] = (static_cast<std::uint32_t>(digit_of(from.keys[i])) << index_bits) | i;
    sort_by_network(key_order<std::uint32_t>(dtype::u32, false), words, words, count);
    int places[network_keys];
    for (int i = 0; i < count; ++i) places[words[i] & ((1U << index_bits) - 1)] = i;
    scatter_items(from.keys, to.keys, sizeof(Key), places, count);
    scatter_items(from.values, to.values, to.value_bytes, places, count);
  }

  /// `from` may also be `spare`.
  // NOLINTNEXTLINE(misc-no-recursion): each level leaves at least 16 bits fewer to sort.
  void sort_directly(const items& from, const items& to, const items& spare, std::int64_t count,
                     int threads) const {
    if (count <= (bare_ ? few_bare : few_keys)) return sort_few(from, to, static_cast<int>(count));
    const key_order<Key> order = order_;
    if constexpr (sizeof(Key) > 1) {
      if (bare_ && count <= network_keys)
        return sort_by_network(order, from.keys, to.keys, static_cast<int>(count));
      if (bare_) {
        // Before AVX-512, vectors compare only as signed. So that is the order for all keys but
        // those that are unsigned codes already.
        const Key flip = are_codes(0) ? 0 : Key{1} << ((8 * sizeof(Key)) - 1);
        if (!are_codes(flip) || from.keys != to.keys)
          std::transform(from.keys, from.keys + count, to.keys,
                         [order, flip](Key key) -> Key { return order.encode(key) ^ flip; });
        return sort_codes(to.keys, to.keys, count, flip);
      }
    }

    code_spread<Key> spread(order.rank_code(from.keys[0]));
    spread.add(order, from.keys, count);
    // Passes take only the top bits, but enough bits that few keys agree in all of them.
    const Key least = spread.least;
    const int lowest = spread.lowest();
    const int top = spread.top();
    const auto count_bits = static_cast<int>(std::bit_width<std::uint64_t>(count - 1));
    // A network takes all the bits that fit beside an index. It is quicker than two passes, and
    // than one that has more buckets than keys.
    const bool by_network = count <= network_keys && (top - lowest > 8 || count < 256);
    const int enough = by_network ? 32 - count_bits : round_up(count_bits + extra_bits, 8);
    const int first = std::max(lowest, top - enough);
    items now = from;
    for (int shift = first; shift < top; shift += by_network ? enough : 8) {
      const items& next =
          now.keys == to.keys || (now.values == to.values && to.value_bytes > 0) ? spare : to;
      const auto digit_of = [order, least, shift](Key key) {
        return static_cast<Key>(order.rank_code(key) - least) >> shift;
      };
      if (by_network) {
        network_pass(now, next, static_cast<int>(count), count_bits, digit_of);
      } else {
        radix_pass(ctx_, threads, now, next, count,
                   [digit_of](Key key) { return static_cast<std::uint8_t>(digit_of(key)); });
      }
      now = next;
    }
    now.copy_to(to, count);
    if (first == lowest) return;

    const auto code_at = [order, keys = to.keys](std::int64_t i) {
      return order.rank_code(keys[i]);
    };
    const auto top_at = [&](std::int64_t i) { return (code_at(i) - least) >> first; };
    for (std::int64_t end = 1; end < count; ++end) {
      if (code_at(end - 1) <= code_at(end)) continue;
      std::int64_t begin = end - 1;
      while (begin > 0 && top_at(begin - 1) == top_at(begin)) --begin;
      while (end < count && top_at(end) == top_at(begin)) ++end;
      sort_directly(to.from(begin), to.from(begin), spare.from(begin), end - begin,
                    end - begin < 2 * keys_per_thread ? 1 : threads);
    }
  }

  using place = lane_for<Key>;

  void places_of_few(const Key* keys, int count, place (&places)[few_keys]) const {
    alignas(64) place codes[few_keys];
    with_quickest_code(order_, bare_, [&](auto code_of) {
      for (int i = 0; i < count; ++i)
        codes[i] = static_cast<place>(code_of(keys[i])) ^ std::numeric_limits<place>::min();
    });
    find_places(codes, count, places);
  }

  void sort_few(const items& from, const items& to, int count) const {
    alignas(64) place places[few_keys];
    places_of_few(from.keys, count, places);
    Key keys[few_keys];
    std::byte values[few_keys * max_value_bytes];
    const items apart{from.keys == to.keys ? keys : from.keys,
                      from.values == to.values && !bare_ ? values : from.values, from.value_bytes};
    from.copy_to(apart, count);
    for (int i = 0; i < count; ++i) to.keys[places[i]] = apart.keys[i];
    if (!bare_) scatter_items(apart.values, to.values, to.value_bytes, places, count);
  }

  const context& ctx_;
  key_order<Key> order_;
  bool bare_;
};

}  // namespace warpwright::detail::sort::cpu
