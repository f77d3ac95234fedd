// The public block pieces for tiles: load, store, exchange, rank and sort.

#include <algorithm>
#include <numeric>

#include <warpwright/cuda/block/sort.cuh>

#include "tests/cuda/handles.cuh"
#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

using gpu_tile_collectives = gpu_test;

template <class T>
std::vector<T> read(const guarded& memory) {
  const std::vector<std::byte> bytes = memory.contents();
  std::vector<T> items(bytes.size() / sizeof(T));
  std::memcpy(items.data(), bytes.data(), bytes.size());
  return items;
}

template <class Ranker, class Key, int Threads, int Items>
__global__ void __launch_bounds__(Threads)
    rank_kernel(const Key* keys, int first_bit, int* ranks, int* counts) {
  __shared__ typename Ranker::storage storage;
  Key own[Items];
  int own_ranks[Items];
  int own_counts[Ranker::digits_per_thread];
  block_load<Ranker::order, Threads>(keys, own);
  Ranker::rank(own, first_bit, own_ranks, storage, own_counts);
  block_store<Ranker::order, Threads>(ranks, own_ranks);
  block_store<arrangement::blocked, Threads>(counts, own_counts, Ranker::digit_count);
}

template <class Key, int Threads, int Items, int Bits, rank_algorithm Algorithm, bool Descending>
void check_rank() {
  SCOPED_TRACE(__PRETTY_FUNCTION__);
  using ranker = block_rank<Threads, Items, Bits, Algorithm, Descending>;
  constexpr std::int64_t size = Threads * Items;
  const context gpu = context::cuda();
  for (const dense_array& keys : {awkward_keys(dtype_of<Key>, size),
                                  generate_keys(dtype_of<Key>, size, key_pattern::equal)}) {
    for (const int bit : {0, key_codec<Key>::bits - Bits}) {
      const guarded input(gpu, keys.bytes());
      const guarded ranks(gpu, size * sizeof(int));
      const guarded counts(gpu, ranker::digit_count * sizeof(int));
      rank_kernel<ranker, Key, Threads, Items><<<1, Threads>>>(
          input.view<Key>(1).data, bit, ranks.view<int>(1).data, counts.view<int>(1).data);
      check(cudaGetLastError());

      const std::vector<std::int64_t> order = sorted_order(
          keys, std::array<std::int64_t, 2>{0, size}, {Descending, bit, bit + Bits}, false);
      std::vector<int> wanted_ranks(size);
      std::vector<int> wanted_counts(ranker::digit_count);
      for (int rank = 0; rank < size; ++rank) {
        wanted_ranks[order[rank]] = rank;
        const auto own =
            static_cast<int>(key_codec<Key>::digit(keys.items<Key>()[rank], bit, Bits));
        for (int digit = 0; digit < ranker::digit_count; ++digit)
          wanted_counts[digit] += static_cast<int>(Descending ? own > digit : own < digit);
      }
      EXPECT_TRUE(read<int>(ranks) == wanted_ranks) << bit;
      EXPECT_EQ(read<int>(counts), wanted_counts) << bit;
    }
  }
}

template <rank_algorithm Algorithm>
void check_algorithm() {
  check_rank<std::uint8_t, 32, 1, 1, Algorithm, false>();
  check_rank<std::int16_t, 96, 3, 2, Algorithm, true>();
  check_rank<float16, 1024, 2, 3, Algorithm, false>();
  check_rank<float, 256, 16, 4, Algorithm, true>();
  check_rank<std::int64_t, 160, 5, 5, Algorithm, false>();
  check_rank<bfloat16, 128, 4, 6, Algorithm, false>();
  check_rank<double, 96, 7, 7, Algorithm, true>();
  check_rank<std::int32_t, 64, 9, 8, Algorithm, false>();
}

TEST_F(gpu_tile_collectives, basic_rank_is_stable_and_counts_digits) {
  check_algorithm<rank_algorithm::basic>();
}

TEST_F(gpu_tile_collectives, memoize_rank_is_stable_and_counts_digits) {
  check_algorithm<rank_algorithm::memoize>();
}

TEST_F(gpu_tile_collectives, match_rank_is_stable_and_counts_digits) {
  check_algorithm<rank_algorithm::match>();
  check_rank<std::uint32_t, 512, 3, 8, rank_algorithm::automatic, true>();
}

template <class Key, int Threads, int Items, bool Descending>
__global__ void __launch_bounds__(Threads)
    sort_kernel(const Key* keys, int begin_bit, int* places) {
  using sorter = block_sort<Key, Threads, Items, int, Descending>;
  __shared__ typename sorter::storage storage;
  Key own[Items];
  int own_places[Items];
  block_load<arrangement::blocked, Threads>(keys, own);
  for (int i = 0; i < Items; ++i)
    own_places[i] = tile_index<arrangement::blocked, Threads, Items>(i);
  sorter::sort(own, own_places, storage, begin_bit);
  block_store<arrangement::blocked, Threads>(places, own_places);
}

template <class Key, int Threads, int Items, bool Descending>
void check_sort() {
  constexpr std::int64_t size = Threads * Items;
  const dense_array keys = awkward_keys(dtype_of<Key>, size);
  const guarded input(context::cuda(), keys.bytes(), sizeof(Key));
  const guarded places(context::cuda(), size * sizeof(int));
  for (const int begin_bit : {0, 5, key_codec<Key>::bits}) {
    sort_kernel<Key, Threads, Items, Descending>
        <<<1, Threads>>>(input.view<Key>(1).data, begin_bit, places.view<int>(1).data);
    check(cudaGetLastError());
    EXPECT_TRUE(std::ranges::equal(
        read<int>(places),
        sorted_order(keys, std::array<std::int64_t, 2>{0, size}, {Descending, begin_bit}, false)))
        << begin_bit;
  }
}

TEST_F(gpu_tile_collectives, block_sort_is_stable_with_either_kind_of_rank) {
  check_sort<float, 128, 16, true>();
  check_sort<std::int64_t, 64, 3, false>();
}

__global__ void exchange_kernel(const int* from, int count, int* to) {
  __shared__ exchange_storage<int, 64, 3> storage;
  int own[3];
  block_load<arrangement::striped, 64>(from, own, count, -1);
  block_exchange<arrangement::striped, arrangement::warp_striped>(own, storage);
  block_store<arrangement::warp_striped, 64>(to, own, count + 2);
}

TEST_F(gpu_tile_collectives, a_partial_tile_keeps_its_order_through_an_exchange) {
  std::vector<int> items(150);
  std::iota(items.begin(), items.end(), 0);
  const guarded from(context::cuda(), bytes_of(items));
  const guarded to(context::cuda(), 152 * sizeof(int));
  exchange_kernel<<<1, 64>>>(from.view<int>(1).data, 150, to.view<int>(1).data);
  check(cudaGetLastError());
  items.insert(items.end(), {-1, -1});
  EXPECT_EQ(read<int>(to), items);
}

TEST(key_codes, decoding_gives_every_key_back) {
  for (unsigned bits = 0; bits < 65536; ++bits) {
    const auto key = detail::bit_cast<float16>(static_cast<std::uint16_t>(bits));
    ASSERT_EQ(key_codec<float16>::decode(key_codec<float16>::encode(key)).bits, bits);
  }
}

}  // namespace
}  // namespace warpwright::testing
