#include <warpwright/cuda/block/rank.cuh>

#include "cli/bench/rank/rank_kernel.cuh"

namespace warpwright::cli {

template <int Threads, int Items, rank_algorithm Algorithm>
using our_ranker = block_rank<Threads, Items, rank_bits, Algorithm>;

void rank_with_ours(const rank_launch& call) { rank_launcher<our_ranker>::launch(call); }

}  // namespace warpwright::cli
