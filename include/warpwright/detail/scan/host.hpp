#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/scan/task.hpp>

// Scans with a reducer on the CPU.

namespace warpwright::detail::scan {

/// Calls `visit(index)` for each head in `[begin, end)`, in order.
template <class Visit>
void for_each_head(const scan_task& task, std::int64_t begin, std::int64_t end, Visit visit) {
  if (const scan_offsets offsets = task.offsets) {
    for (std::int64_t next = offsets.first_from(begin, 0, offsets.count()), last = -1;
         next < offsets.count() && offsets[next] < end;) {
      if (offsets[next] == last) [[unlikely]] {
        next = offsets.next_from(last + 1, next, offsets.count());  // Past the empty segments.
      } else {
        visit(last = offsets[next++]);
      }
    }
  } else {
    const std::int64_t length = task.row_length.value;
    for (std::int64_t head = round_up(begin, length); head < end; head += length) visit(head);
  }
}

/// The last head at or before `index`.
inline std::int64_t head_before(const scan_task& task, std::int64_t index) {
  const scan_offsets& offsets = task.offsets;
  if (offsets) return offsets[offsets.first_from(index + 1, 0, offsets.count()) - 1];
  return task.row_length.quotient(index) * task.row_length.value;
}

/// Calls `visit(i, item)` for `count` items of an array, from index `begin` on.
template <class T, class Visit>
void for_each_place(const sequence& array, T* data, std::int64_t begin, std::int64_t count,
                    Visit visit) {
  const std::int64_t stride = array.row_stride();
  for (std::int64_t i = 0; i < count;) {
    auto [offset, left_in_row] = array.locate(begin + i);
    for (const std::int64_t end = smaller(i + left_in_row, count); i < end; ++i, offset += stride)
      visit(i, data[offset]);
  }
}

/// Scans on from `state`, and returns the last state.
template <class Item, class Reducer>
state_of<Reducer> scan_contiguous(const Reducer& reducer, state_of<Reducer> state,
                                  const Item* items, result_of<Reducer>* results,
                                  std::int64_t count, bool exclusive) {
  std::int64_t i = 0;
  if constexpr (scans_spans<Reducer, Item>) {
    i = reducer.scan_span(state, items, results, count, exclusive);
  }
  for (; i < count; ++i) {
    const state_of<Reducer> before = state;
    state = reducer.combine(state, reducer.lift(items[i]));
    results[i] = reducer.finish(exclusive ? before : state);
  }
  return state;
}

/// Scans the items `[begin, end)`, given at `items`. If the chunk `is_awaited`, the part that
/// continues into the next chunk is folded first, so the next chunk waits only for one `combine`.
/// The scan then finds that part's items in the cache.
template <class Item, class Reducer>
void scan_chunk(const scan_task& task, const Reducer& reducer, row_range chunk, const Item* items,
                result_of<Reducer>* results, state_of<Reducer>& carry, const in_turn& turn,
                bool is_awaited) {
  const std::int64_t last_head = head_before(task, chunk.end - 1);
  const std::int64_t open = larger(last_head, chunk.begin);
  const bool continues = is_awaited && head_before(task, chunk.end) < chunk.end;
  const state_of<Reducer> tail =
      fold_contiguous(reducer, items + (open - chunk.begin), continues ? chunk.end - open : 0);
  state_of<Reducer> start;
  turn([&] {
    start = carry;
    carry = continues && last_head < chunk.begin ? reducer.combine(carry, tail) : tail;
  });

  state_of<Reducer> state = start;
  std::int64_t from = 0;
  const auto scan_to = [&, exclusive = task.exclusive](std::int64_t index) {
    const std::int64_t to = index - chunk.begin;
    state = scan_contiguous(reducer, state, items + from, results + from, to - from, exclusive);
    from = to;
  };
  for_each_head(task, chunk.begin, chunk.end, [&](std::int64_t head) {
    scan_to(head);
    state = reducer.identity();
  });
  scan_to(chunk.end);
}

/// The items in a chunk: few enough to stay in L2, and fixed, so that the thread count cannot
/// change a result.
template <class Item, class Result>
inline constexpr std::int64_t chunk_items = 65536 / larger(sizeof(Item), sizeof(Result));

template <class Item, class Reducer>
void scan_in_chunks(const context& ctx, const scan_task& task, const Reducer& reducer) {
  using result = result_of<Reducer>;
  const row_range covered = task.covered();
  const std::int64_t count = covered.end - covered.begin;
  const int threads = threads_for(ctx, count / chunk_items<Item, result>);
  // One thread need not fold anything, if that cannot change a result.
  const bool is_whole =
      threads == 1 && order_free<Reducer> && task.input.contiguous() && task.output.contiguous();
  const std::int64_t length = is_whole ? larger<std::int64_t>(count, 1) : chunk_items<Item, result>;
  state_of<Reducer> carry = reducer.identity();
  for_each_chunk_in_order(
      ctx, threads, divide_up(count, length),
      [&](std::int64_t chunk, int /*thread*/, const in_turn& turn) {
        const std::int64_t begin = covered.begin + (chunk * length);
        const std::int64_t size = smaller(length, covered.end - begin);
        const auto* items = static_cast<const Item*>(task.input.data);
        auto* results = task.output_data<result>();
        std::unique_ptr<Item[]> gathered;
        std::unique_ptr<result[]> scanned;
        if (!task.input.contiguous()) {
          gathered = std::make_unique_for_overwrite<Item[]>(size);
          for_each_place(task.input, items, begin, size,
                         [to = gathered.get()](std::int64_t i, const Item& item) { to[i] = item; });
        }
        if (!task.output.contiguous()) scanned = std::make_unique_for_overwrite<result[]>(size);
        scan_chunk(task, reducer, {begin, begin + size}, gathered ? gathered.get() : items + begin,
                   scanned ? scanned.get() : results + begin, carry, turn,
                   begin + size < covered.end);
        if (!scanned) return;
        for_each_place(task.output, results, begin, size,
                       [from = scanned.get()](std::int64_t i, result& place) { place = from[i]; });
      });
}

/// Some neighbouring columns of one matrix, which are walked together so that memory is used in
/// whole lines.
template <class Item, class Reducer>
class column_strip {
 public:
  static constexpr auto most_columns = larger<std::int64_t>(2048 / sizeof(state_of<Reducer>), 1);
  using states = state_of<Reducer>[most_columns];

  static std::int64_t count_in(const column_shape& shape) {
    return shape.count / shape.columns.value * divide_up(shape.columns.value, most_columns);
  }

  column_strip(const scan_task& task, const Reducer& reducer, std::int64_t index)
      : task_(task), reducer_(reducer) {
    const column_shape& shape = task.by_columns;
    const std::int64_t in_matrix = divide_up(shape.columns.value, most_columns);
    const std::int64_t first = index % in_matrix * most_columns;
    columns = smaller(most_columns, shape.columns.value - first);
    first_ = (index / in_matrix * shape.columns.value) + first;
  }

  std::int64_t columns;

  void clear(states& sums) const {
    for (std::int64_t i = 0; i < columns; ++i) sums[i] = reducer_.identity();
  }

  /// Moves `sums` down the rows, and if it `Writes`, writes their results.
  template <bool Writes>
  void walk(states& sums, row_range rows) const {
    const column_shape& shape = task_.by_columns;
    if (shape.input.column == 1 && shape.output.column == 1) {
      walk_with<Writes>(sums, rows, 1, 1);
    } else {
      walk_with<Writes>(sums, rows, shape.input.column, shape.output.column);
    }
  }

 private:
  template <bool Writes>
  [[gnu::always_inline]] void walk_with(states& sums, row_range rows, std::int64_t input_step,
                                        std::int64_t output_step) const {
    // Copies, which the compiler need not load again after each store.
    const column_shape shape = task_.by_columns;
    const Reducer reducer = reducer_;
    const std::int64_t width = columns;
    const bool exclusive = task_.exclusive;
    const Item* items = static_cast<const Item*>(task_.input.data) + shape.top(shape.input, first_);
    auto* results = task_.output_data<result_of<Reducer>>() + shape.top(shape.output, first_);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      for (std::int64_t i = 0; i < width; ++i) {
        const state_of<Reducer> before = sums[i];
        const state_of<Reducer> after = reducer.combine(
            before, reducer.lift(items[(row * shape.input.row) + (i * input_step)]));
        sums[i] = after;
        if constexpr (Writes)
          results[(row * shape.output.row) + (i * output_step)] =
              reducer.finish(exclusive ? before : after);
      }
    }
  }

  const scan_task& task_;
  const Reducer& reducer_;
  std::int64_t first_;
};

/// Threads take whole strips. If the strips are too few for that, and the grouping cannot change a
/// result, threads take pieces of each strip in order and pass its sums along.
template <class Item, class Reducer>
void scan_by_columns(const context& ctx, const scan_task& task, const Reducer& reducer) {
  using strip = column_strip<Item, Reducer>;
  const std::int64_t rows = task.by_columns.rows;
  const std::int64_t strips = strip::count_in(task.by_columns);
  const int threads = threads_for(ctx, tasks_for(task.input.count));
  if (!order_free<Reducer> || 3 * strips >= 2 * threads) {
    const std::int64_t share = divide_up(strips, tasks_for(task.input.count));
    return parallel_for(ctx, static_cast<int>(divide_up(strips, share)), [&](int part) {
      typename strip::states sums;
      for (std::int64_t index = part * share; index < smaller((part + 1) * share, strips);
           ++index) {
        const strip own(task, reducer, index);
        own.clear(sums);
        own.template walk<true>(sums, {0, rows});
      }
    });
  }

  const std::int64_t height = divide_up(min_task_items, strip(task, reducer, 0).columns);
  const std::int64_t pieces = divide_up(rows, height);
  typename strip::states carry;
  for_each_chunk_in_order(
      ctx, threads, strips * pieces, [&](std::int64_t chunk, int /*thread*/, const in_turn& turn) {
        const strip own(task, reducer, chunk / pieces);
        const std::int64_t top = chunk % pieces * height;
        const row_range piece{top, smaller(top + height, rows)};
        typename strip::states sums;
        own.clear(sums);
        if (piece.end < rows) own.template walk<false>(sums, piece);
        turn([&] {
          if (top == 0) own.clear(carry);
          for (std::int64_t i = 0; i < own.columns; ++i)
            sums[i] = std::exchange(carry[i], reducer.combine(carry[i], sums[i]));
        });
        own.template walk<true>(sums, piece);
      });
}

/// Returns whether there is anything to scan, and if so reports the route.
inline bool starts_on_cpu(const context& ctx, const scan_task& task, bool by_columns) {
  if (scratch_lease(ctx, "scan", {}).measuring() || task.input.count == 0) return false;
  trace_route(ctx, task.title(), {by_columns ? "columns" : "chunks"});
  return true;
}

template <class Item, class Reducer>
void host_scan(const context& ctx, const scan_task& task, const Reducer& reducer) {
  if (!starts_on_cpu(ctx, task, task.by_columns.lie_across)) return;
  if (task.by_columns.lie_across) return scan_by_columns<Item>(ctx, task, reducer);
  scan_in_chunks<Item>(ctx, task, reducer);
}

}  // namespace warpwright::detail::scan
