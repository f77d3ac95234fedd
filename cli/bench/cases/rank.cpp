// Block radix rank beside CUB's, for each key type, block size, items a thread and algorithm.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "cli/bench/large_result.hpp"
#include "cli/bench/meter.hpp"
#include "cli/bench/rank/rank_case.hpp"
#include "cli/bench/workload.hpp"

namespace warpwright::cli::bench {
namespace {

constexpr int warp_width = 32;
constexpr std::array algorithm_names{"automatic", "basic", "memoize", "match"};

/// A tile's checksums, from ranks found by a stable sort.
std::vector<std::uint32_t> checksums_of(const reference::dense_array& keys, const rank_case& shape,
                                        std::int64_t tile) {
  const int size = shape.threads * shape.items;
  const auto bits = static_cast<int>(8 * size_of(shape.type));
  std::vector<std::uint64_t> codes(size);
  for (int i = 0; i < size; ++i) {
    codes[i] = keys.at((tile * size) + i).bits;
    if (!is_unsigned(shape.type)) codes[i] ^= std::uint64_t{1} << (bits - 1);
  }
  std::vector<std::uint32_t> of_threads(shape.threads);
  for (int bit = 0; bit < bits; bit += rank_bits) {
    std::vector<int> order(size);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {},
                             [&](int index) { return (codes[index] >> bit) % (1 << rank_bits); });
    std::vector<int> ranks(size);
    for (int rank = 0; rank < size; ++rank) ranks[order[rank]] = rank;
    // In either arrangement a thread's items come in rising order of index.
    for (int index = 0; index < size; ++index) {
      const int striped = (index / (warp_width * shape.items) * warp_width) + (index % warp_width);
      std::uint32_t& checksum =
          of_threads[shape.algorithm == rank_algorithm::match ? striped : index / shape.items];
      checksum = (checksum * rank_multiplier) + ranks[index];
    }
  }
  std::vector<std::uint32_t> of_warps(shape.threads / warp_width);
  for (int thread = 0; thread < shape.threads; ++thread)
    of_warps[thread / warp_width] += of_threads[thread] * ((2U * thread) + 1);
  return of_warps;
}

[[maybe_unused]] contender entrant(const std::string& name, const large_result& result,
                                   const std::shared_ptr<const dataset>& data,
                                   const rank_launch& call, void (*launch)(const rank_launch&)) {
  const auto compare = [data, call](const reference::dense_array& checksums) {
    constexpr int sampled = 4;  // The first tile, the last, and two between.
    for (std::int64_t i = 0; i < sampled; ++i) {
      const std::int64_t tile = i * (call.tiles - 1) / (sampled - 1);
      const std::vector<std::uint32_t> wanted = checksums_of(data->host, call.shape, tile);
      if (!std::ranges::equal(wanted, checksums.items<std::uint32_t>().subspan(tile * wanted.size(),
                                                                               wanted.size())))
        return reference::comparison{tile};
    }
    return reference::comparison{};
  };
  return result.entrant(name, [=] { launch(call); }, compare);
}

/// `automatic` meets whichever of CUB's three is fastest.
contest prepare(workload& work, rank_case shape, std::int64_t count) {
  const std::shared_ptr<const dataset> data = work.data({shape.type, count});
  const auto tiles = static_cast<int>(count / shape.threads / shape.items);
  const large_result result(work.ctx(), dtype::u32,
                            std::int64_t{tiles} * shape.threads / warp_width);
  rank_launch ours{work.ctx(), shape, data->device.view().data, tiles,
                   static_cast<std::uint32_t*>(result.view().data)};
  rank_launch theirs = ours;
  contest entrants;
  if constexpr (has_cuda) {
    if (shape.algorithm == rank_algorithm::automatic) {
      ours.shape.algorithm = fastest_rank(shape.threads, shape.items, rank_bits);
      std::vector<std::function<void()>> calls;
      for (const rank_algorithm each :
           {rank_algorithm::basic, rank_algorithm::memoize, rank_algorithm::match}) {
        theirs.shape.algorithm = each;
        calls.emplace_back([theirs] { peers::rank_with_cub(theirs); });
      }
      const std::vector<timing> times = time_in_turn(*make_meter(work.ctx()), calls, 3);
      theirs.shape.algorithm = static_cast<rank_algorithm>(
          1 + std::ranges::min_element(times, {}, &timing::median) - times.begin());
    }
    entrants.ours = entrant("ours", result, data, ours, rank_with_ours);
    entrants.peer =
        entrant(fmt::format("CUB {}", algorithm_names.at(static_cast<int>(theirs.shape.algorithm))),
                result, data, theirs, peers::rank_with_cub);
  }
  entrants.work.bytes =
      static_cast<double>(std::int64_t{tiles} * shape.threads * shape.items * size_of(shape.type));
  entrants.work.keys = entrants.work.bytes * 8 / rank_bits;
  return entrants;
}

std::vector<row> rows(workload& work) {
  std::vector<row> list;
  if (!work.on_gpu()) return list;
  const bool all = work.full() || work.names_families();
  const std::int64_t count = work.chosen_size().value_or(1 << 27);
  const auto add = [&](const rank_case& shape) {
    const bool headline = shape.type == dtype::i32 && shape.threads == 256 && shape.items == 16 &&
                          shape.algorithm == rank_algorithm::automatic;
    const std::int64_t tiles = count / shape.threads / shape.items;
    if (shape.type != work.chosen_type().value_or(shape.type) || tiles == 0 || tiles > INT32_MAX ||
        !(all || headline))
      return;
    const char* algorithm = algorithm_names.at(static_cast<int>(shape.algorithm));
    list.push_back({fmt::format("{}/{}x{}/{}", work.label({shape.type, count}), shape.threads,
                                shape.items, algorithm),
                    [&work, shape, count] { return prepare(work, shape, count); },
                    all ? fmt::format("block rank, {}", algorithm) : ""});
  };
  for (const dtype type : rank_dtypes) {
    for (const int threads : rank_threads) {
      for (const int items : rank_items) {
        for (const rank_algorithm each : {rank_algorithm::basic, rank_algorithm::memoize,
                                          rank_algorithm::match, rank_algorithm::automatic})
          add({type, threads, items, each});
      }
    }
  }
  return list;
}

const family registered("rank", rows);

}  // namespace
}  // namespace warpwright::cli::bench
