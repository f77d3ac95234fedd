// Verifies and times `block_rank` on an AMD GPU, in the 135 cases of `warpwright bench rank`.
// docs/kernels.md says how to build it. A case ranks each key by every one of its digits.
//
//   rank [KEYS]   KEYS is the number of keys in each case: by default 2^26, and at least one tile

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include <warpwright/cuda/block/rank.cuh>
#include <warpwright/cuda/warp/reduce.cuh>

#include "cli/bench/rank/rank_case.hpp"

namespace {

namespace ww = warpwright;
using ww::cli::rank_bits;

void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "rank: %s\n", hipGetErrorString(status));
  std::exit(2);
}

template <class T>
auto allocate(std::size_t count) {
  T* memory = nullptr;
  check(hipMalloc(&memory, count * sizeof(T)));
  return std::shared_ptr<T>(memory, hipFree);
}

auto make_event() {
  hipEvent_t event = nullptr;
  check(hipEventCreate(&event));
  return std::shared_ptr<ihipEvent_t>(event, hipEventDestroy);
}

/// Each block ranks one tile by every digit in turn. With `all_ranks` it writes a tile of ranks for
/// each digit. A timed launch writes only a checksum from each warp, so that no pass can be
/// dropped.
template <class Key, int Threads, int Items, ww::rank_algorithm Algorithm>
__global__ void __launch_bounds__(Threads)
    rank_tiles(const Key* keys, int* all_ranks, unsigned* checksums) {
  using ranker = ww::block_rank<Threads, Items, rank_bits, Algorithm>;
  constexpr std::size_t size = Threads * Items;
  constexpr int passes = ww::key_codec<Key>::bits / rank_bits;
  __shared__ typename ranker::storage storage;
  Key own[Items];
  ww::block_load<ranker::order, Threads>(keys + (blockIdx.x * size), own);
  unsigned checksum = 0;
#pragma unroll 1
  for (int pass = 0; pass < passes; ++pass) {
    int ranks[Items];
    ranker::rank(own, pass * rank_bits, ranks, storage);
    if (all_ranks != nullptr)
      ww::block_store<ranker::order, Threads>(all_ranks + (((blockIdx.x * passes) + pass) * size),
                                              ranks);
#pragma unroll
    for (const int rank : ranks) checksum = (checksum * ww::cli::rank_multiplier) + rank;
    __syncthreads();  // The storage is free.
  }
  checksum = ww::warp_reduce(checksum, [](unsigned a, unsigned b) { return a + b; });
  if (ww::lane_index() == 0)
    checksums[((std::size_t{blockIdx.x} * Threads) + threadIdx.x) / ww::warp_width] = checksum;
}

/// The ranks that a stable sort gives a tile, for each digit in turn.
template <class Key>
void append_ranks(const Key* tile, int size, std::vector<int>& ranks) {
  constexpr int bits = 8 * sizeof(Key);
  constexpr std::uint64_t sign = std::is_signed_v<Key> ? std::uint64_t{1} << (bits - 1) : 0;
  for (int bit = 0; bit < bits; bit += rank_bits) {
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int index) {
      return ((static_cast<std::uint64_t>(tile[index]) ^ sign) >> bit) % (1 << rank_bits);
    });
    const std::size_t first = ranks.size();
    ranks.resize(first + size);
    for (int rank = 0; rank < size; ++rank) ranks[first + order[rank]] = rank;
  }
}

/// Random keys on the CPU and on the GPU, and the cases that rank them.
template <class Key>
class rank_cases {
 public:
  rank_cases(const char* key_name, std::size_t count)
      : key_name_(key_name),
        count_(count),
        keys_(std::max<std::size_t>(count, largest_tile)),
        on_gpu_(allocate<Key>(keys_.size())),
        checksums_(allocate<unsigned>(keys_.size() / ww::warp_width)) {
    std::ranges::generate(keys_, std::mt19937_64{});
    check(
        hipMemcpy(on_gpu_.get(), keys_.data(), keys_.size() * sizeof(Key), hipMemcpyHostToDevice));
  }

  /// Prints a line for each case, and returns the number of cases that were wrong.
  int run_all() const {
    return [this]<std::size_t... Shapes>(std::index_sequence<Shapes...>) {
      int wrong = 0;
      ((wrong += this->template run_shape<Shapes>()), ...);
      return wrong;
    }(std::make_index_sequence<ww::cli::rank_threads.size() * ww::cli::rank_items.size()>{});
  }

 private:
  using kernel = void (*)(const Key*, int*, unsigned*);
  static constexpr int largest_tile = ww::cli::rank_threads.back() * ww::cli::rank_items.back();
  static constexpr int verified_tiles = 16;
  static constexpr int timed_launches = 9;

  template <std::size_t Shape>
  int run_shape() const {
    using enum ww::rank_algorithm;
    constexpr int threads = ww::cli::rank_threads[Shape / ww::cli::rank_items.size()];
    constexpr int items = ww::cli::rank_items[Shape % ww::cli::rank_items.size()];
    const std::pair<const char*, kernel> algorithms[] = {
        {"basic", rank_tiles<Key, threads, items, basic>},
        {"memoize", rank_tiles<Key, threads, items, memoize>},
        {"match", rank_tiles<Key, threads, items, match>}};
    int wrong = 0;
    for (const auto& [name, function] : algorithms)
      wrong += run_case(name, function, threads, items) ? 0 : 1;
    return wrong;
  }

  bool run_case(const char* algorithm, kernel function, int threads, int items) const {
    const int size = threads * items;
    const int tiles = std::max(static_cast<int>(count_ / size), 1);
    const bool right = verify(function, threads, size, std::min(tiles, verified_tiles));
    const double seconds = median_seconds(function, threads, tiles);
    std::printf("%-4s %7d %5d  %-9s %-6s %10.1f %8.2f\n", key_name_, threads, items, algorithm,
                right ? "right" : "WRONG", seconds * 1e6, 1e-9 * tiles * size / seconds);
    std::fflush(stdout);
    return right;
  }

  void launch(kernel function, int threads, int tiles, int* ranks) const {
    function<<<tiles, threads>>>(on_gpu_.get(), ranks, checksums_.get());
    check(hipGetLastError());
  }

  bool verify(kernel function, int threads, int size, int tiles) const {
    std::vector<int> wanted;
    for (int tile = 0; tile < tiles; ++tile) append_ranks(&keys_[tile * size], size, wanted);
    const std::size_t bytes = wanted.size() * sizeof(int);
    const auto ranks = allocate<int>(wanted.size());
    check(hipMemset(ranks.get(), 0xff, bytes));
    launch(function, threads, tiles, ranks.get());
    std::vector<int> found(wanted.size());
    check(hipMemcpy(found.data(), ranks.get(), bytes, hipMemcpyDeviceToHost));
    return found == wanted;
  }

  double median_seconds(kernel function, int threads, int tiles) const {
    const auto start = make_event();
    const auto end = make_event();
    std::array<float, timed_launches> milliseconds{};
    for (float& each : milliseconds) {
      check(hipEventRecord(start.get()));
      launch(function, threads, tiles, nullptr);
      check(hipEventRecord(end.get()));
      check(hipEventSynchronize(end.get()));
      check(hipEventElapsedTime(&each, start.get(), end.get()));
    }
    std::ranges::sort(milliseconds);
    return milliseconds[timed_launches / 2] * 1e-3;
  }

  const char* key_name_;
  std::size_t count_;
  std::vector<Key> keys_;
  std::shared_ptr<Key> on_gpu_;
  std::shared_ptr<unsigned> checksums_;
};

}  // namespace

int main(int argc, char** argv) {
  unsigned count = 1U << 26;
  const std::string_view given = argc > 1 ? argv[1] : "";
  const auto [stop, failure] = std::from_chars(given.begin(), given.end(), count);
  if (argc > 2 || (argc == 2 && (failure != std::errc{} || stop != given.end()))) {
    std::fprintf(stderr, "usage: rank [KEYS], where KEYS is a whole number under 2^32\n");
    return 2;
  }
  hipDeviceProp_t gpu{};
  check(hipGetDeviceProperties(&gpu, 0));
  std::printf("%s (%s), with wavefronts of %d lanes\n", gpu.name, gpu.gcnArchName, gpu.warpSize);
  std::printf("keys threads items  algorithm ranks     time/us  Gkeys/s\n");
  int wrong = rank_cases<std::int32_t>("i32", count).run_all();
  wrong += rank_cases<std::uint8_t>("u8", count).run_all();
  wrong += rank_cases<std::int64_t>("i64", count).run_all();
  std::printf("%d cases were wrong\n", wrong);
  return wrong == 0 ? 0 : 1;
}
