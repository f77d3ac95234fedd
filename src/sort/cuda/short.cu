#include <type_traits>

#include <warpwright/detail/core/runtime.cuh>

#include "sort/cuda/columns.cuh"
#include "sort/cuda/lists.cuh"
#include "sort/cuda/network.cuh"
#include "sort/cuda/rows.cuh"

namespace warpwright::detail::sort::gpu {
namespace {

constexpr int warps = 4;
static_assert(short_length == warp_width * lane_items);

/// A code and the key's place in its segment, which breaks ties.
template <class Word>
struct placed_code {
  Word code;
  unsigned place;

  __device__ bool operator<(const placed_code& other) const {
    if constexpr (sizeof(Word) == 4) {
      return (std::uint64_t{code} << 32 | place) < (std::uint64_t{other.code} << 32 | other.place);
    } else {
      return (uint128{code} << 32 | place) < (uint128{other.code} << 32 | other.place);
    }
  }
};

/// The stretch of a segment that one lane ends up with.
struct alignas(vector_bytes) lane_share {
  std::int64_t segment_begin;
  int first;
  int count;
};

template <class Word, class Rows>
struct short_arguments {
  key_order<Word> order;
  column_move keys;
  column_move values;
  sort_segments segments;
  offset_table offsets;
  int segments_per_warp;
  /// `check_offsets` has run, and nothing may be written if it found a bad offset.
  bool checked_first;
  Rows rows;
};

/// The lanes that a segment's team needs, as a power of two.
__device__ int team_bits(int length) {
  return 32 - __clz(static_cast<int>(static_cast<unsigned>(length - 1) / lane_items));
}

/// A segment by offsets, or none if they are bad.
__device__ key_span checked_span(const offset_table& offsets, list_counts& counts,
                                 std::int64_t index) {
  const std::int64_t begin = offsets[index];
  const std::int64_t end = offsets[smaller(index + 1, offsets.segments)];
  if (offsets.check(index, begin, end)) return {begin, end - begin};
  counts.bad = 1;
  return {0, 0};
}

/// One warp's shared memory, and its way from lanes' sorted items to memory.
template <class Result>
struct warp_results {
  /// One item of padding for each lane avoids bank conflicts in both writing and reading.
  Result items[warp_width][lane_items + 1];
  lane_share shares[warp_width];

  /// The lane whose share has this lane's `i`th item to write.
  __device__ static int owner_of(int i) {
    return static_cast<int>((i * warp_width / lane_items) +
                            (threadIdx.x % warp_width / lane_items));
  }

  /// Calls `visit(i, share, item)` on up to eight of the warp's items, skipping items that do not
  /// exist. Neighbouring lanes get neighbouring items.
  template <class Visit>
  __device__ __forceinline__ void for_each(Visit visit) const {
    const unsigned lane = threadIdx.x % warp_width;
#pragma unroll
    for (int i = 0; i < lane_items; ++i) {
      const int owner = owner_of(i);
      lane_share share = shares[owner];
      const Result item = items[owner][lane % lane_items];
      share.first += static_cast<int>(lane % lane_items);
      if (static_cast<int>(lane % lane_items) < share.count) visit(i, share, item);
    }
  }

  /// Gives `for_each` a way to find an item of a share in one array. `own` is the segment of this
  /// lane's share, in that array.
  template <class Step>
  __device__ static auto finder(const row_place<Step>& own) {
    // Strided segments are found once, and handed to the lanes that write their items.
    std::int64_t firsts[lane_items] = {};
    if constexpr (std::is_same_v<Step, int>) {
#pragma unroll
      for (int i = 0; i < lane_items; ++i) firsts[i] = shuffle(own.first, owner_of(i));
    }
    return [=](int i, const lane_share& share, int index) {
      return row_place<Step>{std::is_same_v<Step, int> ? firsts[i] : share.segment_begin,
                             own.step}[index];
    };
  }

  /// `items` are places in the segment.
  template <class Row>
  __device__ void move(const column_move& column, const Row& from, const Row& to) const {
    if (column.to == nullptr) return;
    const auto target = finder(to);
    if (column.from == nullptr) {
      return for_each([&](int i, const lane_share& share, Result place) {
        store_bits(column.to, target(i, share, share.first), column.item_bytes, place);
      });
    }
    const auto source = finder(from);
    with_unit(column.unit, [&]<class Unit>(Unit) {
      const int parts = column.item_bytes / static_cast<int>(sizeof(Unit));
#pragma unroll 1
      for (int part = 0; part < parts; ++part) {
        Unit loaded[lane_items] = {};
        for_each([&](int i, const lane_share& share, Result place) {
          loaded[i] =
              static_cast<const Unit*>(column.from)[(source(i, share, place) * parts) + part];
        });
        __syncwarp();  // In place, every item is read before any is written.
        for_each([&](int i, const lane_share& share, Result) {
          static_cast<Unit*>(column.to)[(target(i, share, share.first) * parts) + part] = loaded[i];
        });
      }
    });
  }
};

/// This lane is `member` of the team that sorts `keys`.
template <class Word, bool Stable, class Rows, class Result>
__device__ __forceinline__ void sort_teams(const short_arguments<Word, Rows>& call,
                                           const key_span& keys, int member,
                                           warp_results<Result>& results) {
  const auto length = static_cast<int>(keys.length);
  const int bits = team_bits(larger(length, 1));
  const int team = 1 << bits;
  const int valid = (length - member + team - 1) >> bits;
  const auto row = [&](bool is_values, bool is_output) {
    return call.rows.at(array_index(is_values, is_output), keys.begin);
  };
  const auto input = row(false, false);
  Word codes[lane_items];
  load_codes<Stable>(call.order, call.keys.from, call.keys.item_bytes, input[member],
                     team * input.step, lane_items, valid, codes);

  std::conditional_t<Stable, placed_code<Word>, Word> items[lane_items];
#pragma unroll
  for (int i = 0; i < lane_items; ++i) {
    const Word code = i < valid ? codes[i] : ~Word{0};
    if constexpr (Stable) {
      items[i] = {code, static_cast<unsigned>(member + (i * team))};
    } else {
      items[i] = code;
    }
  }
  sort_in_teams(items, team, shuffle(team, 0));

  const int lane = lane_index();
  __syncwarp();  // The last batch's results have been read.
  results.shares[lane] = {keys.begin, member * lane_items, length - (member * lane_items)};
#pragma unroll
  for (int i = 0; i < lane_items; ++i) {
    if constexpr (Stable) {
      results.items[lane][i] = items[i].place;
    } else {
      results.items[lane][i] = call.order.decode(items[i]);
    }
  }
  __syncwarp();  // This batch's results are written.
  if constexpr (Stable) {
    results.move(call.keys, input, row(false, true));
    results.move(call.values, row(true, false), row(true, true));
  } else {
    const auto target = results.finder(row(false, true));
    with_key<Word>(call.keys.item_bytes, [&]<class Key>(Key) {
      results.for_each([&](int i, const lane_share& share, Word word) {
        static_cast<Key*>(call.keys.to)[target(i, share, share.first)] = from_word<Key>(word);
      });
    });
  }
}

/// A warp takes up to 32 segments. Each short segment gets the smallest team of lanes that holds
/// it. The teams are laid out widest first, so that no team straddles a batch of 32 lanes, and the
/// warp sorts one batch at a time.
template <class Word, bool Stable, class Rows>
__global__ void __launch_bounds__(warps* warp_width)
    short_kernel(const __grid_constant__ short_arguments<Word, Rows> call) {
  __shared__ warp_results<std::conditional_t<Stable, unsigned, Word>> results[warps];
  __shared__ key_span team_keys[warps][warp_width];
  const sort_segments& segments = call.segments;
  const int warp = block_warp();
  const int lane = lane_index();
  wait_for_prior_grid();
  if (call.checked_first && segments.counts->bad != 0) return;

  for (std::int64_t first = grid_warp() * call.segments_per_warp; first < segments.rows;
       first += grid_warps() * call.segments_per_warp) {
    key_span own{0, 0};
    if (lane < call.segments_per_warp && first + lane < segments.rows) {
      own = call.offsets ? checked_span(call.offsets, *segments.counts, first + lane)
                         : key_span{(first + lane) * segments.row_length,
                                    segments.live.of(segments.row_length)};
    }
    if (__any_sync(all_lanes, own.length > short_length ? 1 : 0) != 0) list_longer(segments, own);

    const int bits =
        own.length > 0 && own.length <= short_length ? team_bits(static_cast<int>(own.length)) : -1;
    int first_lane = -1;
    int lanes = 0;
#pragma unroll
    for (int size = log2_up(warp_width); size >= 0; --size) {
      const unsigned alike = __ballot_sync(all_lanes, bits == size ? 1 : 0);
      if (bits == size) first_lane = lanes + (__popc(alike & lower_lanes()) << size);
      lanes += __popc(alike) << size;
    }

#pragma unroll 1
    for (int start = 0; start < lanes; start += warp_width) {
      const auto place = static_cast<unsigned>(first_lane - start);
      if (place < warp_width) team_keys[warp][place] = own;
      const unsigned heads = __reduce_or_sync(all_lanes, place < warp_width ? 1U << place : 0);
      __syncwarp();  // The teams' segments are stored.
      const int head = 31 - __clz(static_cast<int>(heads & (all_lanes >> (31 - lane))));
      const bool idle = start + lane >= lanes;
      sort_teams<Word, Stable>(call, idle ? key_span{0, 0} : team_keys[warp][head],
                               idle ? 0 : lane - head, results[warp]);
    }
  }
}

}  // namespace

void sort_short(const sort_launch& call) {
  // Enough segments for a few batches, but few enough that a small sort has many warps.
  constexpr int most_batches = 8;
  constexpr int enough_warps = 1 << 14;  // More than a GPU runs at once.
  constexpr int most_blocks = 1 << 30;   // It fits an `int`, and warps loop over the rest.
  const std::int64_t rows = call.segments.rows;
  const std::int64_t average = (call.job.count / rows) + 1;
  const auto batch = larger<std::int64_t>(short_length / average, 1);
  const auto per_warp = static_cast<int>(smaller<std::int64_t>(
      larger(batch, smaller(most_batches * batch, rows / enough_warps)), warp_width));
  const auto blocks = static_cast<int>(
      smaller<std::int64_t>(divide_up<std::int64_t>(rows, per_warp * warps), most_blocks));
  const sort_job& job = call.job;
  const auto start = [&]<class Rows>(const Rows& places) {
    dispatch_sort(job, [&]<class Word, bool Stable>() {
      launch("sort", short_kernel<Word, Stable, Rows>,
             {.blocks = blocks, .threads = warps * warp_width, .dependent = true},
             call.ctx.stream(),
             short_arguments<Word, Rows>{job.order<Word>(), call.keys, call.values, call.segments,
                                         job.offsets, per_warp, job.offsets && job.in_place(),
                                         places});
    });
  };
  job.places != nullptr ? start(strided_rows(job)) : start(dense_rows(job));
}

}  // namespace warpwright::detail::sort::gpu
