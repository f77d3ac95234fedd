#pragma once

#include <cstdint>
#include <functional>
#include <new>
#include <string_view>

#include <warpwright/context.hpp>
#include <warpwright/detail/core/api.hpp>
#include <warpwright/detail/core/arithmetic.hpp>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/sequence.hpp>

namespace warpwright::detail {

/// With fewer items, doing the work takes less time than waking a thread.
inline constexpr std::int64_t min_task_items = 32768;
/// Enough to balance a large machine.
inline constexpr std::int64_t max_tasks = 256;

/// The tasks among which to share work on this many items.
inline std::int64_t tasks_for(std::int64_t items) {
  return larger<std::int64_t>(smaller(items / min_task_items, max_tasks), 1);
}

/// The number of threads to plan for, when the work could keep `wanted` threads busy. Small work
/// skips the query of the thread limit, which takes a system call.
inline int threads_for(const context& ctx, std::int64_t wanted) {
  return wanted <= 1 ? 1 : static_cast<int>(smaller<std::int64_t>(wanted, ctx.threads()));
}

/// Runs `task(0)` to `task(count - 1)` on the context's threads, each under the default
/// floating-point environment, and rethrows an exception from any of them. The tasks may all run on
/// one thread, in order, so none may wait for a later one.
WARPWRIGHT_API void parallel_for(const context& ctx, int count,
                                 const std::function<void(int)>& task);

/// Runs a step for one chunk at a time, in order of chunk.
using in_turn = std::function<void(const std::function<void()>& step)>;
using chunk_work = std::function<void(std::int64_t chunk, int thread, const in_turn& turn)>;

/// Calls `work` for each chunk, on threads that are numbered below `threads`. Each call must call
/// its `turn` exactly once.
WARPWRIGHT_API void for_each_chunk_in_order(const context& ctx, int threads, std::int64_t chunks,
                                            const chunk_work& work);

/// Calls `visit(items, count, first_index)` on contiguous spans that cover `[begin, end)` in order.
/// Strided items are gathered first.
template <class Item, class Visit>
void for_each_span(const sequence& items, std::int64_t begin, std::int64_t end, Visit&& visit) {
  // Well inside the L1 cache, and long enough to spread the cost of a visit.
  constexpr auto capacity = larger<std::int64_t>(8192 / sizeof(Item), 1);
  const auto* data = static_cast<const Item*>(items.data);
  const std::int64_t stride = items.row_stride();
  Item gathered[capacity];

  while (begin < end) {
    sequence::place place = items.locate(begin);
    std::int64_t count = smaller(place.left_in_row, end - begin);
    if (stride == 1 && (count >= capacity || begin + count == end)) {
      visit(data + place.offset, count, begin);
    } else {
      count = smaller(capacity, end - begin);
      for (std::int64_t i = 0; i < count; ++i) {
        if (place.left_in_row == 0) place = items.locate(begin + i);
        gathered[i] = data[place.offset];
        place.offset += stride;
        --place.left_in_row;
      }
      visit(static_cast<const Item*>(gathered), count, begin);
    }
    begin += count;
  }
}

/// Cuts `[0, count)` into pieces, gets each one's state from `fold(begin, end)` in parallel, and
/// gives `finish` the result of `merge(total, piece)` over them in order. The cuts depend on
/// `count` alone, so the number of threads changes no bit.
template <class State, class Fold, class Merge, class Finish>
void fold_in_pieces(const context& ctx, std::string_view operation, std::int64_t count, Fold&& fold,
                    Merge&& merge, Finish&& finish) {
  const std::int64_t piece =
      round_up(larger<std::int64_t>(divide_up(count, max_tasks), 1), min_task_items);
  const auto pieces = static_cast<int>(larger<std::int64_t>(divide_up(count, piece), 1));

  const scratch_lease scratch(ctx, operation, {.bytes = pieces > 1 ? pieces * sizeof(State) : 0});
  if (scratch.measuring()) return;
  auto* partials = scratch.data<State>();
  if (pieces > 1) {
    parallel_for(ctx, pieces, [&](int index) {
      new (partials + index) State(fold(index * piece, smaller((index + 1) * piece, count)));
    });
  }
  // The merge runs as a task too, so that it gets the default floating-point environment.
  parallel_for(ctx, 1, [&](int) {
    State total = pieces > 1 ? partials[0] : fold(std::int64_t{0}, count);
    for (int index = 1; index < pieces; ++index) merge(total, partials[index]);
    finish(total);
  });
}

}  // namespace warpwright::detail
