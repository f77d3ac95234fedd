#include <cub/block/block_radix_rank.cuh>
#include <cub/block/radix_rank_sort_operations.cuh>
#include <type_traits>

#include "cli/bench/rank/rank_kernel.cuh"

namespace warpwright::cli::peers {

template <int Threads, int Items, rank_algorithm Algorithm>
struct cub_ranker {
  using block = std::conditional_t<
      Algorithm == rank_algorithm::match, cub::BlockRadixRankMatch<Threads, rank_bits, false>,
      cub::BlockRadixRank<Threads, rank_bits, false, Algorithm == rank_algorithm::memoize>>;
  using storage = typename block::TempStorage;

  template <class Code>
  __device__ static void rank(Code (&codes)[Items], int first_bit, int (&ranks)[Items],
                              storage& memory) {
    block(memory).RankKeys(codes, ranks, cub::ShiftDigitExtractor<Code>(first_bit, rank_bits));
  }
};

void rank_with_cub(const rank_launch& call) { rank_launcher<cub_ranker>::launch(call); }

}  // namespace warpwright::cli::peers
