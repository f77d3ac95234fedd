#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <warpwright/detail/core/key_order.hpp>

#include "sort/cpu/codes.hpp"
#include "sort/cpu/radix.hpp"

namespace warpwright::detail::sort::cpu {

/// The argsort of keys of any width whose codes vary in at most 16 neighbouring bits, by one or two
/// radix passes that move no keys. Between the passes, one 32-bit word holds an index and its key's
/// upper digit. It gives false for other keys, or for too many. The spare arrays have `count`
/// items.
template <class Key, class Index>
bool narrow_argsort(const context& ctx, int threads, key_order<Key> order, const Key* keys,
                    std::int64_t count, Key* spare_keys, std::uint32_t* spare_words,
                    Index* indices) {
  using std::int64_t;
  constexpr int index_bits = 24;
  if (count > int64_t{1} << index_bits) return false;
  code_spread<Key> spread(order.rank_code(keys[0]));
  // The first keys usually show that too many bits vary.
  for (const int64_t seen : {std::min<int64_t>(count, 16), count}) {
    spread.add(order, keys, seen);
    if (spread.top() - spread.lowest() > 16) return false;
  }

  using narrow = std::conditional_t<sizeof(Key) == 1, std::uint8_t, std::uint16_t>;
  auto* const codes = reinterpret_cast<narrow*>(spare_keys);
  in_shares(ctx, threads, count, [&](int, int64_t begin, int64_t end) {
    with_quickest_code(order, false, [=](auto code_of) {
      const Key least = spread.least;
      const int shift = std::min(spread.lowest(), spread.top());
      std::transform(keys + begin, keys + end, codes + begin, [=](Key key) {
        return static_cast<narrow>(static_cast<Key>(code_of(key) - least) >> shift);
      });
    });
  });

  const auto pass = [&](auto digit_at, auto item_at, auto* to) {
    std::vector<bucket_sizes> cursors(threads);
    in_shares(ctx, threads, count, [&](int thread, int64_t begin, int64_t end) {
      cursors[thread] = histogram_of(begin, end, digit_at);
    });
    turn_sizes_to_starts(cursors, bucket_count);
    in_shares(ctx, threads, count, [&](int thread, int64_t begin, int64_t end) {
      scatter_by_bucket(begin, end, cursors[thread], digit_at, item_at, to);
    });
  };
  const auto lower_digit = [codes](int64_t i) { return static_cast<std::uint8_t>(codes[i]); };
  if (spread.top() - spread.lowest() <= 8) {
    pass(lower_digit, [](int64_t i) { return i; }, indices);
    return true;
  }
  pass(
      lower_digit, [codes](int64_t i) { return (int64_t{codes[i] >> 8} << index_bits) | i; },
      spare_words);
  pass([spare_words](int64_t i) { return spare_words[i] >> index_bits; },
       [spare_words](int64_t i) { return spare_words[i] % (1U << index_bits); }, indices);
  return true;
}

}  // namespace warpwright::detail::sort::cpu
