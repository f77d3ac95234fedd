#pragma once

#include <cstdint>
#include <memory>

#include <warpwright/detail/core/fold.hpp>
#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/scan/task.hpp>

namespace warpwright::detail::scan {

template <class Reducer>
void mend_results(const Reducer& reducer, const state_of<Reducer>& last,
                  result_of<Reducer>* results, std::int64_t count, std::int64_t stride) {
  if constexpr (mends_results<Reducer>) reducer.mend(last, results, count, stride);
}

/// Scans on from `state`.
template <class Item, class Reducer>
void scan_contiguous(const Reducer& reducer, state_of<Reducer> state, const Item* items,
                     result_of<Reducer>* results, std::int64_t count, bool exclusive) {
  std::int64_t i = 0;
  if constexpr (scans_spans<Reducer, Item>) {
    i = reducer.scan_span(state, items, results, count, exclusive);
  }
  for (; i < count; ++i) {
    const state_of<Reducer> before = state;
    state = reducer.combine(state, reducer.lift(items[i]));
    results[i] = reducer.finish(exclusive ? before : state);
  }
  mend_results(reducer, state, results, count, 1);
}

/// The last head at or before `index`.
inline std::int64_t head_before(const scan_task& task, std::int64_t index) {
  if (task.offsets) return task.offsets[task.offsets.first_from(index + 1) - 1];
  return task.row_length.quotient(index) * task.row_length.value;
}

/// Scans the items `[begin, end)`, given at `items`. The part that continues into the next chunk is
/// folded first, so the next chunk waits only for one `combine`. The scan then finds that part's
/// items in the cache.
template <class Item, class Reducer>
void scan_chunk(const scan_task& task, const Reducer& reducer, std::int64_t begin, std::int64_t end,
                const Item* items, result_of<Reducer>* results, state_of<Reducer>& carry,
                const in_turn& turn) {
  const std::int64_t last_head = head_before(task, end - 1);
  const std::int64_t open = larger(last_head, begin);
  const bool continues = end < task.input.count && head_before(task, end) < end;
  const state_of<Reducer> tail =
      fold_contiguous(reducer, items + (open - begin), continues ? end - open : 0);
  state_of<Reducer> state;
  turn([&] {
    state = carry;
    carry = continues && last_head < begin ? reducer.combine(carry, tail) : tail;
  });

  const offset_table offsets = task.offsets;
  const std::int64_t row_length = task.row_length.value;
  const bool exclusive = task.exclusive;
  std::int64_t next = offsets ? offsets.first_from(begin + 1) : (begin / row_length) + 1;
  for (std::int64_t from = begin; from < end; ++next) {
    const std::int64_t to = smaller(offsets ? offsets[next] : next * row_length, end);
    scan_contiguous(reducer, state, items + (from - begin), results + (from - begin), to - from,
                    exclusive);
    state = reducer.identity();
    from = to;
  }
}

/// The items in a chunk: few enough to stay in L2, and fixed, so that the thread count cannot
/// change a result.
template <class Item, class Result>
inline constexpr std::int64_t chunk_items = 65536 / larger(sizeof(Item), sizeof(Result));

template <class Item, class Reducer>
void scan_in_chunks(const context& ctx, const scan_task& task, const Reducer& reducer) {
  using result = result_of<Reducer>;
  constexpr std::int64_t length = chunk_items<Item, result>;
  state_of<Reducer> carry = reducer.identity();
  const row_range covered = task.offsets ? task.offsets.covered() : row_range{0, task.input.count};
  const std::int64_t chunks = divide_up(covered.end - covered.begin, length);
  for_each_chunk_in_order(
      ctx, threads_for(ctx, chunks), chunks,
      [&](std::int64_t chunk, int /*thread*/, const in_turn& turn) {
        const std::int64_t begin = covered.begin + (chunk * length);
        const std::int64_t end = smaller(begin + length, covered.end);
        const auto* items = static_cast<const Item*>(task.input.data);
        auto* results = task.output_data<result>();
        if (task.input.contiguous() && task.output.contiguous()) {
          return scan_chunk(task, reducer, begin, end, items + begin, results + begin, carry, turn);
        }
        const auto gathered = std::make_unique_for_overwrite<Item[]>(length);
        const auto scanned = std::make_unique_for_overwrite<result[]>(length);
        for (std::int64_t i = begin; i < end; ++i)
          gathered[i - begin] = items[task.input.locate(i).offset];
        scan_chunk(task, reducer, begin, end, gathered.get(), scanned.get(), carry, turn);
        for (std::int64_t i = begin; i < end; ++i)
          results[task.output.locate(i).offset] = scanned[i - begin];
      });
}

/// Walks down the rows with a stretch of columns at a time, so that memory is used in whole lines.
template <class Item, class Reducer>
void scan_by_columns(const context& ctx, const scan_task& task, const Reducer& reducer) {
  constexpr auto stretch = larger<std::int64_t>(2048 / sizeof(state_of<Reducer>), 1);
  const column_shape& shape = task.by_columns;
  const std::int64_t stretches = divide_up(shape.columns, stretch);
  const std::int64_t units = shape.matrices * stretches;
  const std::int64_t share = divide_up(units, tasks_for(task.input.count));
  parallel_for(ctx, static_cast<int>(divide_up(units, share)), [&](int part) {
    state_of<Reducer> states[stretch];
    for (std::int64_t unit = part * share; unit < smaller((part + 1) * share, units); ++unit) {
      const std::int64_t matrix = unit / stretches;
      const std::int64_t first = unit % stretches * stretch;
      const std::int64_t columns = smaller(stretch, shape.columns - first);
      for (std::int64_t i = 0; i < columns; ++i) states[i] = reducer.identity();
      auto* top = task.output_data<result_of<Reducer>>() + (matrix * shape.output.matrix) + first;
      for (std::int64_t row = 0; row < shape.rows; ++row) {
        const Item* items = static_cast<const Item*>(task.input.data) +
                            (matrix * shape.input.matrix) + (row * shape.input.row) + first;
        auto* results = top + (row * shape.output.row);
        for (std::int64_t i = 0; i < columns; ++i) {
          const state_of<Reducer> before = states[i];
          states[i] = reducer.combine(before, reducer.lift(items[i]));
          results[i] = reducer.finish(task.exclusive ? before : states[i]);
        }
      }
      for (std::int64_t i = 0; i < columns; ++i)
        mend_results(reducer, states[i], top + i, shape.rows, shape.output.row);
    }
  });
}

template <class Item, class Reducer>
void host_scan(const context& ctx, const scan_task& task, const Reducer& reducer) {
  if (scratch_lease(ctx, "scan", {}).measuring() || task.input.count == 0) return;
  trace_route(ctx, task.title(), {task.by_columns.columns > 0 ? "columns" : "chunks"});
  if (task.by_columns.columns > 0) return scan_by_columns<Item>(ctx, task, reducer);
  scan_in_chunks<Item>(ctx, task, reducer);
}

}  // namespace warpwright::detail::scan
