// A kernel for every warp and block piece. It has no host code and includes no standard header, so
// nvcc, NVRTC and HIP all compile it. Each kernel is for one block of `threads` threads, and each
// tile has `items` items in a thread.

#include <warpwright/cuda/block/reduce.cuh>
#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/cuda/block/sort.cuh>
#include <warpwright/cuda/exact_accumulator.cuh>

namespace ww = warpwright;

// An odd number of warps leaves a wavefront of 64 lanes half empty.
constexpr int threads = 160;
constexpr int items = 8;

/// Writes six rows of `threads` results. The two reductions are in the first thread of each warp
/// and of the block.
extern "C" __global__ void __launch_bounds__(threads)
    reduce_and_scan(const long long* values, long long* results) {
  __shared__ ww::block_storage<long long> storage[3];
  const auto add = [](long long a, long long b) { return a + b; };
  const long long value = values[threadIdx.x];
  const long long found[] = {ww::warp_reduce(value, add),
                             ww::block_reduce(value, add, storage[0]),
                             ww::warp_inclusive_scan(value, add),
                             ww::warp_exclusive_scan(value, add, 0LL),
                             ww::block_inclusive_scan(value, add, storage[1]).prefix,
                             ww::block_exclusive_scan(value, add, 0LL, storage[2]).prefix};
  ww::block_store<ww::arrangement::striped, threads>(results, found);
}

/// Copies the first `count` keys through every arrangement, and through their codes.
extern "C" __global__ void __launch_bounds__(threads)
    copy_tile(const float* keys, int count, float* copies) {
  using codec = ww::key_codec<float>;
  __shared__ ww::exchange_storage<float, threads, items> storage[2];
  float own[items];
  ww::block_load<ww::arrangement::striped, threads>(keys, own, count);
  ww::block_exchange<ww::arrangement::striped, ww::arrangement::warp_striped>(own, storage[0]);
  for (float& key : own) key = codec::decode(codec::encode(key));
  ww::block_exchange<ww::arrangement::warp_striped, ww::arrangement::blocked>(own, storage[1]);
  ww::block_store<ww::arrangement::blocked, threads>(copies, own, count);
}

template <ww::rank_algorithm Algorithm, int Bits>
__device__ void rank_by_low_bits(const unsigned* keys, int* ranks) {
  using ranker = ww::block_rank<threads, items, Bits, Algorithm>;
  __shared__ typename ranker::storage storage;
  unsigned own[items];
  int own_ranks[items];
  ww::block_load<ranker::order, threads>(keys, own);
  ranker::rank(own, 0, own_ranks, storage);
  ww::block_store<ranker::order, threads>(ranks, own_ranks);
}

/// Writes four tiles of ranks: by the low 4 bits with each algorithm, and then by the low 8 bits.
extern "C" __global__ void __launch_bounds__(threads) rank_tile(const unsigned* keys, int* ranks) {
  constexpr int size = threads * items;
  rank_by_low_bits<ww::rank_algorithm::basic, 4>(keys, ranks);
  rank_by_low_bits<ww::rank_algorithm::memoize, 4>(keys, ranks + size);
  rank_by_low_bits<ww::rank_algorithm::match, 4>(keys, ranks + (2 * size));
  rank_by_low_bits<ww::rank_algorithm::match, 8>(keys, ranks + (3 * size));
}

/// Sorts a tile of keys and a tile of values in place.
extern "C" __global__ void __launch_bounds__(threads) sort_tile(float* keys, int* values) {
  using sorter = ww::block_sort<float, threads, items, int>;
  __shared__ sorter::storage storage;
  float own_keys[items];
  int own_values[items];
  ww::block_load<ww::arrangement::blocked, threads>(keys, own_keys);
  ww::block_load<ww::arrangement::blocked, threads>(values, own_values);
  sorter::sort(own_keys, own_values, storage);
  ww::block_store<ww::arrangement::blocked, threads>(keys, own_keys);
  ww::block_store<ww::arrangement::blocked, threads>(values, own_values);
}

template <class Item>
__device__ void sum_exactly(const Item* values, int count, Item* total, long long* state) {
  using accumulator = ww::exact_accumulator<Item>;
  __shared__ typename accumulator::storage storage;
  typename accumulator::spill_storage spill;
  accumulator sum(spill);
  for (int i = threadIdx.x; i < count; i += threads) sum.add(values[i]);
  sum.merge_block(storage);
  if (threadIdx.x > 0) return;
  *total = sum.round();
  sum.store(state);
}

extern "C" __global__ void __launch_bounds__(threads)
    exact_sum_f32(const float* values, int count, float* total, long long* state) {
  sum_exactly(values, count, total, state);
}

extern "C" __global__ void __launch_bounds__(threads)
    exact_sum_f64(const double* values, int count, double* total, long long* state) {
  sum_exactly(values, count, total, state);
}
