// Cuts C into blocks, which threads multiply with nothing shared but the inputs. A deep product is
// also cut along k.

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
/// Split-K keeps three more words for each item of a block, so this side gives it as much scratch.
constexpr std::int64_t max_split_k_side = max_block_side / 2;
/// Multiply-adds that are worth waking a thread for.
constexpr double work_per_thread = 1 << 18;
/// The items of k in a split-K part. Adding up its 64 slabs in f32 loses less than their chains do.
/// It decides the results' bits.
constexpr std::int64_t part_depth = 16384;

/// Blocks about as tall as they are wide, in a number that keeps all of `threads` busy.
product_part block_for(const product& whole, const block_multiplier& kernel, int threads,
                       std::int64_t side) {
  std::int64_t down = divide_up(whole.m, side);
  std::int64_t across = divide_up(whole.n, side);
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

/// C cut into blocks.
struct block_grid {
  product_part size;
  std::int64_t down;
  std::int64_t across;
  std::int64_t count;

  block_grid(const product& whole, const block_multiplier& kernel, int threads, std::int64_t side)
      : size(block_for(whole, kernel, threads, side)),
        down(divide_up(whole.m, size.m)),
        across(divide_up(whole.n, size.n)),
        count(whole.batches * down * across) {}

  product_part operator[](std::int64_t index) const {
    return {index / (down * across),
            index / across % down * size.m,
            index % across * size.n,
            1,
            size.m,
            size.n};
  }
};

void multiply_blocks(const context& ctx, const product& whole, const block_multiplier& kernel,
                     summation how, int wanted) {
  const block_grid blocks(whole, kernel, wanted, max_block_side);
  const auto threads = static_cast<int>(std::min<std::int64_t>(wanted, blocks.count));
  const std::size_t bytes =
      round_up(kernel.scratch_bytes(blocks.size.m, blocks.size.n, whole.k), allocation_alignment);
  const scratch_lease scratch(ctx, "gemm", {.bytes = threads * bytes});
  if (scratch.measuring()) return;

  std::atomic<std::int64_t> taken = 0;
  parallel_for(ctx, threads, [&](int thread) {
    for (std::int64_t index = taken++; index < blocks.count; index = taken++)
      kernel.multiply(whole.part(blocks[index]), how, scratch.data<std::byte>(thread * bytes));
  });
}

/// Split-K. A thread sums one part of k for one block in f32. The parts are then added in f64, in
/// order, so the error does not grow with K and the threads change no bit.
void multiply_parts(const context& ctx, const product& whole, const block_multiplier& kernel,
                    int wanted) {
  const std::int64_t parts = divide_up(whole.k, part_depth);
  const block_grid blocks(whole, kernel, static_cast<int>(divide_up<std::int64_t>(wanted, parts)),
                          max_split_k_side);
  const auto threads = static_cast<int>(std::min<std::int64_t>(wanted, blocks.count * parts));
  const std::size_t items = std::min(blocks.size.m, whole.m) * std::min(blocks.size.n, whole.n);
  std::size_t bytes = round_up(kernel.scratch_bytes(blocks.size.m, blocks.size.n, part_depth),
                               allocation_alignment);
  const std::size_t sums_at = reserve(bytes, round_up(items * sizeof(float), allocation_alignment));
  const scratch_lease scratch(ctx, "gemm", {.bytes = (threads * bytes) + (items * sizeof(double))});
  if (scratch.measuring()) return;

  // Turns go through the parts of one block before those of the next, so one block's totals
  // suffice.
  auto* totals = scratch.data<double>(threads * bytes);
  for_each_chunk_in_order(
      ctx, threads, blocks.count * parts, [&](std::int64_t task, int thread, const in_turn& turn) {
        const product block = whole.part(blocks[task / parts]);
        const std::int64_t part = task % parts;
        auto* sums = scratch.data<float>((thread * bytes) + sums_at);
        product share = block.along_k(part * part_depth, part_depth);
        share.c = {sums, dtype::f32, block.n, 1, 0};
        kernel.multiply(share, summation::slabs, scratch.data<std::byte>(thread * bytes));

        const bool last = part + 1 == parts;
        turn([&] {
          for (std::int64_t i = 0; i < block.m * block.n; ++i) {
            totals[i] = part == 0 ? sums[i] : totals[i] + sums[i];
            if (last) sums[i] = static_cast<float>(totals[i]);
          }
        });
        for (std::int64_t row = 0; last && row < block.m; ++row)
          kernel.finish_row(sums + (row * block.n), block.n, block.c.from(0, row, 0));
      });
}

}  // namespace

void multiply(const context& ctx, const product& given, precision mode) {
  const product whole = given.along_rows();
  const block_multiplier kernel = choose_block_multiplier(whole.a.type);
  const double work =
      static_cast<double>(whole.batches * whole.m * whole.n) * static_cast<double>(whole.k + 1);
  const int threads =
      threads_for(ctx, static_cast<int>(std::min<double>(work / work_per_thread, INT_MAX)));
  const bool one_chain = mode == precision::ieee || whole.a.type == dtype::f64;
  const bool splits_k = !one_chain && whole.k > part_depth;
  trace_route(ctx, "gemm", {"blocks", step_if(splits_k, "split_k")});
  if (splits_k) return multiply_parts(ctx, whole, kernel, threads);
  multiply_blocks(ctx, whole, kernel, one_chain ? summation::chain : summation::slabs, threads);
}

}  // namespace warpwright::detail::gemm::cpu
