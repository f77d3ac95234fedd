// Cuts C into blocks, which threads multiply with nothing shared but the inputs. With split-K, the
// threads also share out the k of each block.

#include <algorithm>
#include <atomic>

#include <warpwright/detail/core/host_fold.hpp>

#include "gemm/cpu/block.hpp"
#include "gemm/cpu/route.hpp"

namespace warpwright::detail::gemm::cpu {
namespace {

using std::int64_t;

/// A stack of products, cut into blocks.
class block_grid {
 public:
  explicit block_grid(const route& chosen)
      : stack_(chosen.stack),
        size_(chosen.block),
        batches_(divide_up(stack_.first.batches, size_.batches)),
        down_(divide_up(stack_.first.m, size_.m)),
        across_(divide_up(stack_.first.n, size_.n)) {}

  int64_t count() const { return stack_.count() * batches_ * down_ * across_; }

  product operator[](int64_t index) const {
    const auto next_place = [&](int64_t places) {
      return std::exchange(index, index / places) % places;
    };
    product_part box = size_;
    box.column = next_place(across_) * size_.n;
    box.row = next_place(down_) * size_.m;
    box.batch = next_place(batches_) * size_.batches;
    return stack_[index].part(box);
  }

 private:
  const product_stack& stack_;
  product_part size_;
  int64_t batches_;
  int64_t down_;
  int64_t across_;
};

template <class Sum>
void multiply_blocks(const context& ctx, const route& chosen, const micro_kernels<Sum>& kernels) {
  const block_grid blocks(chosen);
  const block_multiplier<Sum> multiply_block(kernels, chosen.how,
                                             chosen.stack.first.part(chosen.block));
  const int64_t count = blocks.count();
  const auto threads = static_cast<int>(std::min<int64_t>(chosen.threads, count));
  const std::size_t bytes = round_up(multiply_block.scratch_bytes(), allocation_alignment);
  // An allocation would add a tenth to the time of a small product.
  alignas(allocation_alignment) std::byte on_stack[8192];
  const bool is_small = threads * bytes <= sizeof(on_stack);
  const scratch_lease scratch(ctx, "gemm", {.bytes = is_small ? 0 : threads * bytes});
  if (scratch.measuring()) return;

  std::byte* memory = is_small ? on_stack : scratch.data<std::byte>();
  std::atomic<int64_t> taken = threads;
  const auto work = [&](int thread) {
    for (int64_t index = thread; index < count; index = taken++)
      multiply_block(blocks[index], memory + (thread * bytes));
  };
  parallel_for(ctx, threads, std::ref(work));
}

/// The sums of a block so far: of the slabs of its current part, and of its earlier parts.
struct running_totals {
  float* part;
  double* earlier;
  int64_t items;

  /// Adds the sums of the items of k from `begin` to `end`, out of `k`. After the last, `sums` has
  /// the final sums.
  void add(float* sums, int64_t begin, int64_t end, int64_t k) const {
    const bool ends_part = end % part_depth == 0 || end == k;
    if (begin % part_depth != 0) {
      float* to = ends_part ? sums : part;
      for (int64_t i = 0; i < items; ++i) to[i] = part[i] + sums[i];
    } else if (!ends_part) {
      std::copy_n(sums, items, part);
    }
    if (!ends_part || k <= part_depth) return;
    if (end <= part_depth) {
      std::copy_n(sums, items, earlier);
    } else if (end < k) {
      for (int64_t i = 0; i < items; ++i) earlier[i] += sums[i];
    } else {
      for (int64_t i = 0; i < items; ++i) sums[i] = static_cast<float>(earlier[i] + sums[i]);
    }
  }
};

/// Split-K. A task multiplies some pieces of one block's k, and then adds their sums in its turn,
/// so the threads change no bit.
void multiply_pieces(const context& ctx, const route& chosen, const micro_kernels<float>& kernels) {
  const block_grid blocks(chosen);
  const product largest = chosen.stack.first.part(chosen.block);
  const int64_t depth = chosen.piece_depth;
  const int64_t task_depth = chosen.task_pieces * depth;
  const int64_t block_tasks = divide_up(largest.k, task_depth);
  const int64_t tasks = blocks.count() * block_tasks;
  const auto threads = static_cast<int>(std::min<int64_t>(chosen.threads, tasks));
  const product piece = pieces_of(largest, 1, depth, nullptr);
  const block_multiplier<float> multiply_whole_pieces(kernels, chosen.how, piece);
  const block_multiplier<float> multiply_rest(kernels, chosen.how_for_rest, piece);
  const item_movers output = choose_movers(largest.c.type);

  const std::size_t items = largest.m * largest.n;
  std::size_t thread_bytes =
      std::max(multiply_whole_pieces.scratch_bytes(), multiply_rest.scratch_bytes());
  const std::size_t sums_at = reserve(
      thread_bytes, round_up(chosen.task_pieces * items * sizeof(float), allocation_alignment));
  std::size_t bytes = threads * thread_bytes;
  const std::size_t part_at = reserve(bytes, items * sizeof(float));
  const std::size_t earlier_at = reserve(bytes, items * sizeof(double));
  const scratch_lease scratch(ctx, "gemm", {.bytes = bytes});
  if (scratch.measuring()) return;

  // Turns go through the pieces of one block before those of the next, so one block's totals
  // suffice.
  const auto work = [&](int64_t task, int thread, const in_turn& turn) {
    const product block = blocks[task / block_tasks];
    const int64_t first = task % block_tasks * task_depth;
    const product share = block.along_k(first, task_depth);
    const running_totals totals{scratch.data<float>(part_at), scratch.data<double>(earlier_at),
                                block.m * block.n};
    auto* own = scratch.data<std::byte>(thread * thread_bytes);
    auto* sums = reinterpret_cast<float*>(own + sums_at);
    const int64_t whole = share.k / depth;
    if (whole > 0) multiply_whole_pieces(pieces_of(share, whole, depth, sums), own);
    if (const int64_t rest = share.k % depth; rest > 0) {
      multiply_rest(
          pieces_of(share.along_k(whole * depth, rest), 1, rest, sums + (whole * totals.items)),
          own);
    }
    const auto add_pieces = [&] {
      for (int64_t begin = first; begin < first + share.k; begin += depth, sums += totals.items)
        totals.add(sums, begin, std::min(begin + depth, block.k), block.k);
    };
    turn(std::ref(add_pieces));
    if (first + share.k == block.k) output.finish(sums - totals.items, block.m, block.n, block.c);
  };
  for_each_chunk_in_order(ctx, threads, tasks, std::ref(work));
}

template <class Sum>
void multiply_in(const context& ctx, const product_stack& given, precision mode) {
  const micro_kernels<Sum>& kernels = choose_micro_kernels<Sum>();
  const route chosen = choose_route(ctx, given, mode, kernels.shape);
  trace(ctx, chosen);
  if constexpr (std::is_same_v<Sum, float>) {
    if (chosen.piece_depth > 0) return multiply_pieces(ctx, chosen, kernels);
  }
  multiply_blocks(ctx, chosen, kernels);
}

}  // namespace

void multiply(const context& ctx, const product_stack& given, precision mode) {
  (given.first.a.type == dtype::f64 ? multiply_in<double> : multiply_in<float>)(ctx, given, mode);
}

}  // namespace warpwright::detail::gemm::cpu
