#pragma once

#include <cstdint>

#include <warpwright/cuda/block/scan.cuh>

#include "sort/cuda/sample/pieces.cuh"

// Chooses how a segment is cut into buckets, from a sample of its keys.

namespace warpwright::detail::sort::gpu::sample {

/// A run of keys from each of some even stretches of a segment, at a pseudo-random place, so that
/// no period of the keys can bias the sample. A run costs one trip to memory, but its keys may be
/// alike.
class sample_places {
 public:
  __device__ sample_places(const sort_shape& shape, std::int64_t length, int buckets, int run_bits)
      : run_bits_(run_bits) {
    const int most = smaller(buckets * shape.oversampling, shape.capacity) >> run_bits;
    const auto items = static_cast<double>(length);
    const double step = fmax(ceil(items / most), static_cast<double>(1 << run_bits));
    step_ = static_cast<std::int64_t>(step);
    count_ = buckets > 1 ? static_cast<int>(items / step) << run_bits : 0;
  }

  __device__ int count() const { return count_; }

  __device__ std::int64_t operator[](int index) const {
    const int run = index >> run_bits_;
    unsigned bits = (run + 1U) * 0x9e3779b9U;
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bU;
    bits = (bits ^ (bits >> 13)) * 0xc2b2ae35U;
    const std::uint64_t choices = step_ + 1 - (1 << run_bits_);
    return (run * step_) + static_cast<std::int64_t>(bits * choices >> 32) + index -
           (run << run_bits_);
  }

  /// The place of `index + 1`, given that of `index`.
  __device__ std::int64_t after(int index, std::int64_t place) const {
    if (((index + 1) & ((1 << run_bits_) - 1)) != 0) [[likely]]
      return place + 1;
    return (*this)[index + 1];
  }

  /// The first index whose place is not before `place`.
  __device__ int first_from(std::int64_t place) const {
    const int index = static_cast<int>(place / step_) << run_bits_;
    return index + static_cast<int>(smaller<std::int64_t>(
                       larger<std::int64_t>(place - (*this)[index], 0), 1 << run_bits_));
  }

 private:
  int run_bits_;
  std::int64_t step_;
  int count_;
};

template <class Word>
__device__ Word* splitter_tree() {
  return reinterpret_cast<Word*>(memory().tree);
}

__device__ inline int tree_depth(int buckets) { return 32 - __clz(buckets - 1); }

/// Whether even buckets would hold about as many of the sampled keys each. Those need no search,
/// and are more alike in length than sampled splitters could make them.
template <class Word, bool Stable>
__device__ bool spreads_evenly(const block_sorter<Word, Stable>& sampled, int count,
                               segment_plan<Word>& plan) {
  Word least = ~Word{0};
  Word most = 0;
#pragma unroll 2
  for (auto i = static_cast<int>(threadIdx.x); i < count; i += threads) {
    least = smaller(least, sampled.code_at(i));
    most = larger(most, sampled.code_at(i));
  }
  line()[threadIdx.x] = 0;
  share_bounds(least, most);
  plan.even = linear_map<Word>::over(least, most, plan.buckets);
#pragma unroll 2
  for (auto i = static_cast<int>(threadIdx.x); i < count; i += threads)
    atomicAdd(line() + plan.even.bucket(sampled.code_at(i)), 1);
  __syncthreads();  // The sample is counted.

  // Chance alone gives counts of Poisson's law. No count may stand out from that, and nor may
  // their variance.
  const unsigned own = line()[threadIdx.x];
  const auto items = static_cast<float>(count);
  const float mean = __fdividef(items, static_cast<float>(plan.buckets));
  const auto squares = static_cast<float>(scan_counts(own * own, memory().scan).total);
  const float excess = static_cast<float>(own) - mean;
  const bool stands_out = excess > 0 && excess * excess > 20 * mean;
  return __syncthreads_or(static_cast<int>(stands_out)) == 0 &&
         squares < 1.125F * items * (mean + 1);
}

/// Completes `plan` from the `count` staged keys. Any splitters are left in `splitter_tree`, in
/// breadth-first order. With `records`, the level's records of the segment are written too.
template <class Word, bool Stable>
__device__ __forceinline__ void choose_buckets(const level_call<Word>& call, unsigned segment,
                                               segment_plan<Word>& plan, int count, bool records) {
  const level<Word>& own = call.own;
  const block_sorter<Word, Stable> sampled(call.order, count);
  plan.searches = count > 0 && !spreads_evenly(sampled, count, plan);
  if (records && threadIdx.x == 0) own.plans[segment] = plan;
  if (!plan.searches) return;
  sampled.sort();

  // A bucket takes the codes above the splitter before it, up to and including its own.
  const auto bucket = static_cast<int>(threadIdx.x);
  const int splitters = plan.buckets - 1;
  Word splitter = ~Word{0};
  bucket_share share{};
  if (bucket < splitters) {
    const auto rank = static_cast<int>(static_cast<unsigned>((bucket + 1) * count) / plan.buckets);
    const Word code = splitter = sampled.code_of_rank(rank);
    if (sampled.code_of_rank(smaller(rank + 1, count - 1)) == code ||
        sampled.code_of_rank(larger(rank - 1, 0)) == code) {
      // The ranks of this key's copies, and the splitters that fall among them.
      const auto begin = first_where(rank, [&](auto i) { return sampled.code_of_rank(i) == code; });
      const auto end = first_where(count, [&](auto i) { return sampled.code_of_rank(i) > code; });
      const auto splitter_from = [&](unsigned from) {
        return larger(static_cast<int>(divide_up<unsigned>(from * plan.buckets, count)) - 1, 0);
      };
      const int first = splitter_from(begin);
      const int after = splitter_from(end);
      const int own_bucket = first + (code > 0 ? 1 : 0);
      if (after - first > 1 && bucket >= own_bucket) {
        share = {static_cast<std::uint16_t>(own_bucket),
                 static_cast<std::uint16_t>(after - own_bucket)};
      } else if (code > 0 && (after - first > 1 || rank - begin < end - rank)) {
        --splitter;  // A lone splitter goes to the nearer end of the copies.
      }
    }
  }
  const int nodes = 1 << tree_depth(plan.buckets);
  if (bucket < nodes) {
    const int node = (nodes + bucket + 1) >> __ffs(bucket + 1);
    const int entry = bucket + 1 < nodes ? node : 0;
    splitter_tree<Word>()[entry] = splitter;
    if (records) {
      own.trees[(std::int64_t{segment} * own.pitch) + entry] = splitter;
      own.shares[(std::int64_t{segment} * own.pitch) + bucket] = share;
    }
  }
  __syncthreads();  // The tree is complete, and the stage and the line are free.
}

/// The share of a bucket of the call's parent level.
template <class Word>
__device__ bucket_share share_of(const level_call<Word>& call, unsigned segment,
                                 const segment_plan<Word>& plan, int bucket) {
  if (!plan.searches || bucket >= plan.buckets) return {};
  return call.parent.shares[(std::int64_t{segment} * call.parent.pitch) + bucket];
}

/// Dividing doubles is exact enough, and takes far fewer instructions than dividing integers.
template <class Word>
__device__ segment_plan<Word> plan_for(const level_call<Word>& call, std::int64_t begin,
                                       std::int64_t length) {
  const auto parts = [&](int each) { return __double2uint_ru(static_cast<double>(length) / each); };
  segment_plan<Word> plan{.begin = begin, .tiles = parts(call.shape.tile_length), .length = length};
  plan.buckets = smaller<unsigned>(larger(parts(call.shape.bucket_length), 1U), call.own.fan_out);
  return plan;
}

/// Stages a sample of a row, and returns its count.
template <class Word>
__device__ int sample_row(const level_call<Word>& call, unsigned row, segment_plan<Word>& plan) {
  plan = plan_for(call, row * call.row_length, call.live.of(call.row_length));
  plan.first_tile = row * call.row_tiles;
  const sample_places places(call.shape, plan.length, plan.buckets, /*run_bits=*/1);
#pragma unroll 2
  for (auto i = static_cast<int>(threadIdx.x); i < places.count(); i += threads)
    stage_item(staged_keys<Word>() + i,
               static_cast<const Word*>(call.keys.from) + plan.begin + places[i]);
  finish_staging<threads>();
  return places.count();
}

/// The same for a bucket of the parent level, whose tiles and windows it also lists. A segment's
/// number is added to those of its tiles and windows, which leaves room for a last short one.
template <class Word>
__device__ int sample_bucket(const level_call<Word>& call, unsigned segment,
                             segment_plan<Word>& plan) {
  const unsigned parent_index = segment / call.parent.fan_out;
  const auto bucket = static_cast<int>(segment % call.parent.fan_out);
  const segment_plan<Word> parent = call.parent.plans[parent_index];
  const bucket_pieces<Word, false> pieces(call, parent, bucket);
  const unsigned tiles = parent.tiles;
  const auto stretch = divide_up<unsigned>(tiles, threads);
  const unsigned first_tile = smaller(threadIdx.x * stretch, tiles);
  const unsigned end_tile = smaller(first_tile + stretch, tiles);
  bucket_extent own{};
#pragma unroll 8
  for (unsigned tile = first_tile; tile < end_tile; ++tile)
    own = {own.length + pieces[tile].length, own.before + pieces[tile].start};
  const auto add = [](const bucket_extent& a, const bucket_extent& b) {
    return bucket_extent{a.length + b.length, a.before + b.before};
  };
  const auto [earlier, total] = block_exclusive_scan(
      own, add, bucket_extent{}, *reinterpret_cast<block_storage<bucket_extent, threads>*>(line()));

  const int tile_length = call.shape.tile_length;
  plan = plan_for(call, parent.begin + total.before, total.length);
  plan.is_equal = parent.is_equal || share_of(call, parent_index, parent, bucket).sharers > 0;
  if (plan.is_equal) plan.buckets = 1;
  const auto claim = [&](int length, unsigned all, auto mark) {
    const auto first = static_cast<unsigned>(plan.begin / length) + segment;
    const auto end = static_cast<unsigned>((plan.begin + plan.length) / length) + segment + 1;
    for (unsigned i = first + threadIdx.x; i < (segment + 1 < call.own.segments ? end : all);
         i += threads)
      mark(i);
    return first;
  };
  plan.first_tile = claim(tile_length, call.own.tiles,
                          [&](unsigned i) { call.own.sources[i].segment = segment; });
  if (call.window_owners != nullptr)
    plan.first_window = claim(call.shape.bucket_length, call.windows,
                              [&](unsigned i) { call.window_owners[i] = segment; });

  // Neighbours in a bucket lay far apart in the input, so longer runs will do.
  const sample_places places(call.shape, plan.length, plan.buckets, /*run_bits=*/2);
  std::int64_t position = earlier.length;
  auto next_tile = divide_up<std::int64_t>(position, tile_length);
  int next_sample = places.first_from(position);
  std::int64_t next_place = places[next_sample];
#pragma unroll 1
  for (unsigned tile = first_tile; tile < end_tile && own.length > 0; ++tile) {
    const auto [start, length] = pieces[tile];
    if (const std::int64_t skipped = (next_tile * tile_length) - position; skipped < length) {
      tile_source& source = call.own.sources[plan.first_tile + next_tile++];
      source.tile = tile;
      source.skipped = static_cast<int>(skipped);
    }
    const Word* keys = static_cast<const Word*>(call.keys.from) + pieces.begin_of(tile) + start;
    for (; next_sample < places.count() && next_place < position + length; ++next_sample) {
      stage_item(staged_keys<Word>() + next_sample, keys + (next_place - position));
      next_place = places.after(next_sample, next_place);
    }
    position += length;
  }
  finish_staging<threads>();
  return places.count();
}

/// A block plans one segment of a level.
template <class Word, bool Stable>
__global__ void __launch_bounds__(threads, 2)
    plan_kernel(const __grid_constant__ level_call<Word> call) {
  wait_for_prior_grid();
  segment_plan<Word> plan;
  const int count = call.parent.fan_out == 0 ? sample_row(call, blockIdx.x, plan)
                                             : sample_bucket(call, blockIdx.x, plan);
  choose_buckets<Word, Stable>(call, blockIdx.x, plan, count, /*records=*/true);
}

}  // namespace warpwright::detail::sort::gpu::sample
