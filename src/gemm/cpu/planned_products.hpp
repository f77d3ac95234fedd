#pragma once

#include <algorithm>
#include <optional>

#include <warpwright/detail/core/host_fold.hpp>

#include "core/cpu/parallel.hpp"
#include "gemm/cpu/block.hpp"
#include "gemm/cpu/route.hpp"

// Cuts C into blocks, which threads multiply with nothing shared but the inputs. With split-K, the
// threads also share out the k of each block.

namespace warpwright::detail::gemm::cpu {

/// A stack of products, cut into blocks.
class block_grid {
 public:
  explicit block_grid(const route& chosen)
      : stack_(chosen.stack),
        size_(chosen.block),
        batches_(divide_up(stack_.first.batches, size_.batches)),
        down_(divide_up(stack_.first.m, size_.m)),
        across_(divide_up(stack_.first.n, size_.n)) {}

  std::int64_t count() const { return stack_.count() * batches_ * down_ * across_; }

  product operator[](std::int64_t index) const {
    const auto next_place = [&](std::int64_t places) {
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
  std::int64_t batches_;
  std::int64_t down_;
  std::int64_t across_;
};

/// Adds `items` sums of each of `count` slabs to `totals`, in order.
template <class Sum>
void add_slabs(Sum* totals, const Sum* slabs, std::int64_t count, std::int64_t items,
               std::int64_t pitch) {
  constexpr int few_items = 4;  // Their sums are best kept in registers.
  for (std::int64_t i = 0; i < items && items <= few_items; ++i) {
    Sum total = totals[i];
    for (std::int64_t slab = 0; slab < count; ++slab) total += slabs[(slab * pitch) + i];
    totals[i] = total;
  }
  for (std::int64_t slab = 0; slab < count && items > few_items; ++slab) {
    for (std::int64_t i = 0; i < items; ++i) totals[i] += slabs[(slab * pitch) + i];
  }
}

/// Some items of the sums of a block so far: of the slabs of its current part, and of its earlier
/// parts.
template <class Sum>
struct running_totals {
  Sum* part;
  part_total* earlier;
  /// The block's items, which are also the distance between the sums of two pieces.
  std::int64_t items;
  /// The items that are worked on.
  std::int64_t first;
  std::int64_t end;

  /// Adds `count` slabs to the current part. If they begin it, the first already holds their sum.
  void add(const Sum* sums, std::int64_t count, bool begins_part) const {
    if (begins_part) {
      std::copy(sums + first, sums + end, part + first);
    } else {
      add_slabs(part + first, sums + first, count, end - first, items);
    }
  }

  /// Ends the part that has index `index`. After the last, `part` has the final sums.
  void end_part(std::int64_t index, bool is_last) const {
    if (index == 0) std::fill(earlier + first, earlier + end, part_total{});
    for (std::int64_t i = first; i < end; ++i) earlier[i].add(part[i], index);
    for (std::int64_t i = first; i < end && is_last; ++i)
      part[i] = static_cast<Sum>(earlier[i].value());
  }

  /// Runs the epilogue on the final sums, in up to three rectangles.
  void finish(const product& block) const {
    const item_movers output = choose_movers(block.c.type);
    for (std::int64_t i = first; i < end;) {
      const std::int64_t column = i % block.n;
      const std::int64_t columns = std::min(block.n - column, end - i);
      const std::int64_t rows = columns == block.n ? (end - i) / block.n : 1;
      output.finish(part + i, rows, columns, block.c.from(0, i / block.n, column));
      i += rows * columns;
    }
  }
};

/// A stack of products, with its route and the layout of its scratch.
template <class Sum>
class planned_products {
 public:
  planned_products(const context& ctx, const product_stack& given, precision mode,
                   bool underflows = false)
      : ctx_(ctx),
        kernels_(choose_micro_kernels<Sum>()),
        route_(choose_route(ctx, given, mode, kernels_.shape, underflows)),
        blocks_(route_),
        multiply_(kernels_, route_.how, largest_piece()),
        tasks_(blocks_.count()),
        thread_bytes_(multiply_.scratch_bytes()) {
    const std::size_t items = route_.block.m * route_.block.n;
    if (splits_k()) {
      multiply_rest_.emplace(kernels_, route_.how_for_rest, largest_piece());
      tasks_ *= route_.block_tasks;
      thread_bytes_ = std::max(thread_bytes_, multiply_rest_->scratch_bytes());
    }
    threads_ = static_cast<int>(std::min<std::int64_t>(route_.threads, tasks_));
    thread_bytes_ = round_up(thread_bytes_, allocation_alignment);
    bytes_ = threads_ * thread_bytes_;
    if (!splits_k()) return;
    const std::int64_t last_depth = given.first.k - ((route_.block_tasks - 1) * task_depth());
    const auto pieces = std::max(route_.task_pieces, divide_up(last_depth, route_.piece_depth));
    task_bytes_ = round_up(pieces * items * sizeof(Sum), allocation_alignment);
    sums_at_ = reserve(bytes_, std::min(route_.wave_tasks, tasks_) * task_bytes_);
    part_at_ = reserve(bytes_, items * sizeof(Sum));
    if (given.first.k > part_depth) earlier_at_ = reserve(bytes_, items * sizeof(part_total));
  }
  planned_products(const planned_products&) = delete;
  planned_products& operator=(const planned_products&) = delete;
  ~planned_products() = default;

  const route& chosen() const { return route_; }
  std::size_t scratch_bytes() const { return bytes_; }

  void run(std::byte* scratch) const {
    splits_k() ? multiply_pieces(scratch) : multiply_blocks(scratch);
  }

 private:
  bool splits_k() const { return route_.piece_depth > 0; }
  std::int64_t task_depth() const { return route_.task_pieces * route_.piece_depth; }

  product largest_piece() const {
    const product block = route_.stack.first.part(route_.block);
    return splits_k() ? pieces_of(block, 1, route_.piece_depth, nullptr) : block;
  }

  void multiply_blocks(std::byte* scratch) const {
    parallel_ranges(ctx_, threads_, tasks_,
                    [this, scratch](std::int64_t first, std::int64_t end, int thread) {
                      for (std::int64_t index = first; index < end; ++index)
                        multiply_(blocks_[index], scratch + (thread * thread_bytes_));
                    });
  }

  /// Some pieces of one block's k.
  struct split_task {
    product block;
    std::int64_t first;
    std::int64_t end;
    Sum* sums;
  };

  split_task task_at(std::int64_t index, std::byte* scratch) const {
    const std::int64_t place = index % route_.block_tasks;
    const std::int64_t first = place * task_depth();
    return {blocks_[index / route_.block_tasks], first,
            place + 1 < route_.block_tasks ? first + task_depth() : route_.stack.first.k,
            reinterpret_cast<Sum*>(scratch + sums_at_ + (index % route_.wave_tasks * task_bytes_))};
  }

  /// Calls `visit(sums, pieces, begins_part, end)` on a task's stretch of each part.
  template <class Visit>
  void for_each_part(const split_task& task, Visit visit) const {
    const std::int64_t depth = route_.piece_depth;
    for (std::int64_t begin = task.first, end = 0; begin < task.end; begin = end) {
      end = std::min(round_up(begin + 1, part_depth), task.end);
      visit(task.sums + ((begin - task.first) / depth * task.block.m * task.block.n),
            divide_up(end - begin, depth), begin % part_depth == 0, end);
    }
  }

  void multiply_task(const split_task& task, std::byte* own) const {
    const std::int64_t depth = route_.piece_depth;
    const std::int64_t items = task.block.m * task.block.n;
    const product share = task.block.along_k(task.first, task.end - task.first);
    const std::int64_t whole = share.k / depth;
    if (whole > 0) multiply_(pieces_of(share, whole, depth, task.sums), own);
    if (const std::int64_t rest = share.k % depth; rest > 0 && multiply_rest_) {
      (*multiply_rest_)(
          pieces_of(share.along_k(whole * depth, rest), 1, rest, task.sums + (whole * items)), own);
    }
    // A part that begins in this task needs nothing from the earlier tasks.
    for_each_part(task,
                  [&](Sum* sums, std::int64_t pieces, bool begins_part, std::int64_t /*stop*/) {
                    if (begins_part) add_slabs(sums, sums + items, pieces - 1, items, items);
                  });
  }

  /// Adds the items from `first` up to `end` of a task's sums to the totals.
  void add_task(const split_task& task, std::int64_t first, std::int64_t end,
                std::byte* scratch) const {
    const std::int64_t items = task.block.m * task.block.n;
    const std::int64_t k = task.block.k;
    const running_totals<Sum> totals{reinterpret_cast<Sum*>(scratch + part_at_),
                                     reinterpret_cast<part_total*>(scratch + earlier_at_), items,
                                     std::min(first, items), std::min(end, items)};
    for_each_part(task, [&](Sum* sums, std::int64_t pieces, bool begins_part, std::int64_t stop) {
      totals.add(sums, pieces, begins_part);
      if (k > part_depth && (stop % part_depth == 0 || stop == k))
        totals.end_part((stop - 1) / part_depth, stop == k);
    });
    if (task.end == k) totals.finish(task.block);
  }

  /// Split-K. The threads multiply a wave of tasks, and then share out the items of a block and add
  /// each item's sums in order, so the threads change no bit. Tasks go through the pieces of one
  /// block before those of the next, so one block's totals suffice.
  void multiply_pieces(std::byte* scratch) const {
    constexpr std::int64_t line_items = 64 / sizeof(Sum);
    const std::int64_t share = round_up(
        divide_up<std::int64_t>(route_.block.m * route_.block.n, route_.adders), line_items);
    for (std::int64_t wave = 0; wave < tasks_; wave += route_.wave_tasks) {
      const std::int64_t count = std::min(route_.wave_tasks, tasks_ - wave);
      const auto multiply = [=, this](std::int64_t first, std::int64_t end, int thread) {
        for (std::int64_t index = wave + first; index < wave + end; ++index)
          multiply_task(task_at(index, scratch), scratch + (thread * thread_bytes_));
      };
      const auto add = [=, this](std::int64_t first, std::int64_t end, int /*thread*/) {
        for (std::int64_t index = wave; index < wave + count; ++index)
          add_task(task_at(index, scratch), first * share, end * share, scratch);
      };
      parallel_ranges(ctx_, threads_, count, std::ref(multiply));
      parallel_ranges(ctx_, route_.adders, route_.adders, std::ref(add));
    }
  }

  const context& ctx_;
  const micro_kernels<Sum>& kernels_;
  route route_;
  block_grid blocks_;
  block_multiplier<Sum> multiply_;
  /// For the end of k that is shorter than a piece.
  std::optional<block_multiplier<Sum>> multiply_rest_;
  std::int64_t tasks_;
  int threads_ = 1;
  std::size_t thread_bytes_;
  /// For the sums of one task of split-K.
  std::size_t task_bytes_ = 0;
  std::size_t sums_at_ = 0;
  std::size_t part_at_ = 0;
  std::size_t earlier_at_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace warpwright::detail::gemm::cpu
