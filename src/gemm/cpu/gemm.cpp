// Cuts C into blocks, which threads multiply with nothing shared but the inputs.

#include <algorithm>
#include <atomic>
#include <climits>

#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "gemm/cpu/block.hpp"

namespace warpwright::detail::gemm::cpu {
namespace {

/// At this size, packing is about 2% of a block's work, and its running sums take 4 MiB of f32.
constexpr std::int64_t max_block_side = 1056;
/// Multiply-adds that are worth waking a thread for.
constexpr double work_per_thread = 1 << 18;

/// Blocks about as tall as they are wide, in a number that keeps all of `threads` busy.
product_part block_for(const product& whole, const block_multiplier& kernel, int threads) {
  std::int64_t down = divide_up(whole.m, max_block_side);
  std::int64_t across = divide_up(whole.n, max_block_side);
  const auto block = [&] {
    return product_part{
        .batches = 1,
        .m = round_up<std::int64_t>(divide_up(whole.m, down), kernel.tile_rows),
        .n = round_up<std::int64_t>(divide_up(whole.n, across), kernel.tile_columns)};
  };
  const auto balanced = [&] {
    const std::int64_t count = whole.batches * down * across;
    return 10 * count >= 9 * round_up<std::int64_t>(count, threads);
  };
  while (!balanced()) {
    const product_part now = block();
    const bool can_narrow = now.n > kernel.tile_columns;
    if (now.m > kernel.tile_rows && (now.m > now.n || !can_narrow)) {
      ++down;
    } else if (can_narrow) {
      ++across;
    } else {
      break;
    }
  }
  return block();
}

}  // namespace

void multiply(const context& ctx, const product& given) {
  const product whole = given.along_rows();
  const block_multiplier kernel = choose_block_multiplier(whole.a.type);
  const double work =
      static_cast<double>(whole.batches * whole.m * whole.n) * static_cast<double>(whole.k + 1);
  const int wanted =
      threads_for(ctx, static_cast<int>(std::min<double>(work / work_per_thread, INT_MAX)));
  const product_part size = block_for(whole, kernel, wanted);
  const std::int64_t down = divide_up(whole.m, size.m);
  const std::int64_t across = divide_up(whole.n, size.n);
  const std::int64_t blocks = whole.batches * down * across;
  const auto threads = static_cast<int>(std::min<std::int64_t>(wanted, blocks));

  const std::size_t bytes =
      round_up(kernel.scratch_bytes(size.m, size.n, whole.k), allocation_alignment);
  const scratch_lease scratch(ctx, "gemm", {.bytes = threads * bytes});
  if (scratch.measuring()) return;

  trace_route(ctx, "gemm", {"blocks"});
  std::atomic<std::int64_t> taken = 0;
  parallel_for(ctx, threads, [&](int thread) {
    for (std::int64_t index = taken++; index < blocks; index = taken++) {
      const product_part box{index / (down * across),
                             index / across % down * size.m,
                             index % across * size.n,
                             1,
                             size.m,
                             size.n};
      kernel.multiply(whole.part(box), scratch.data<std::byte>(thread * bytes));
    }
  });
}

}  // namespace warpwright::detail::gemm::cpu
