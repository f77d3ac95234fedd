#include <warpwright/detail/segmented/host.hpp>

#include <algorithm>
#include <limits>
#include <vector>

namespace warpwright::detail::segmented {
namespace {

/// From this many rows, the whole-array code repays its set-up.
constexpr std::int64_t whole_rows = 4096;
/// The whole-array code reads one column at a time, so with more columns than this it wastes too
/// much of each cache line.
constexpr std::int64_t whole_columns = 4;
/// Tasks take columns in multiples of this: a cache line's worth or more of all but 8-bit items.
constexpr std::int64_t column_step = 32;
/// Reading fewer columns of each row is slow, so tasks are narrower than this only to keep all
/// threads busy.
constexpr std::int64_t streaming_columns = 512;

/// The work that comes before a segment, counting a row and a segment alike.
std::int64_t work_before(const slice_grid& grid, std::int64_t segment) {
  return segment + (grid.offsets ? grid.offsets[segment] - grid.offsets[0] : segment * grid.rows);
}

std::int64_t segment_at(const slice_grid& grid, std::int64_t work) {
  return first_where(grid.segments,
                     [&](std::int64_t segment) { return work_before(grid, segment) >= work; });
}

/// Calls `visit(segment)` on each segment in `[begin, end)` that has more than `rows` rows,
/// skipping the stretches that are too short to hold such a segment.
template <class Visit>
void for_each_longer(const slice_grid& grid, std::int64_t begin, std::int64_t end,
                     std::int64_t rows, Visit visit) {
  constexpr std::int64_t stretch = 64;
  for (; begin < end; begin += stretch) {
    const std::int64_t stop = std::min(begin + stretch, end);
    if (work_before(grid, stop) - work_before(grid, begin) <= rows) continue;
    for (std::int64_t segment = begin; segment < stop; ++segment) {
      if (grid[segment].count > rows) visit(segment);
    }
  }
}

sequence items_of_result(const slice_grid& grid, std::size_t item_bytes, std::int64_t index) {
  const slice rows = grid[index / grid.columns];
  const std::int64_t offset = rows.offset + (index % grid.columns * grid.column_stride);
  const auto* first =
      static_cast<const std::byte*>(grid.data) + (offset * static_cast<std::int64_t>(item_bytes));
  return in_row_major_order(
      {first, item_bytes, 1, layout::strided({rows.count}, {grid.row_stride}), device_kind::cpu});
}

}  // namespace

void for_each_slice_block(const context& ctx, const slice_grid& grid, std::size_t item_bytes,
                          const std::function<void(const slice_block&)>& reduce_block,
                          const whole_reduction& whole) {
  if (scratch_lease(ctx, "segmented_reduce", {}).measuring() || grid.results() == 0) return;
  const std::int64_t work = work_before(grid, grid.segments);
  const std::int64_t tasks = tasks_for(work * grid.columns);
  const std::int64_t stretches = std::min(tasks, grid.segments);
  const auto columns_of_one_in = [&](std::int64_t parts) {
    return round_up<std::int64_t>(divide_up(grid.columns, divide_up(parts, stretches)),
                                  column_step);
  };
  const std::int64_t task_columns =
      std::max(columns_of_one_in(tasks),
               std::min(columns_of_one_in(threads_for(ctx, tasks)), streaming_columns));
  const std::int64_t column_tasks = divide_up(grid.columns, task_columns);

  const std::int64_t most_rows =
      grid.columns <= whole_columns ? whole_rows : std::numeric_limits<std::int64_t>::max();
  // All threads share a slice that is too much of the work to leave to one thread, if the slice is
  // also long enough to make several tasks.
  const std::int64_t huge_rows = std::max<std::int64_t>(work / 64, 8 * min_task_items);
  const auto reduce_whole = [&](const context& threads, std::int64_t segment) {
    for (std::int64_t index = segment * grid.columns; index < (segment + 1) * grid.columns;
         ++index) {
      whole(threads, items_of_result(grid, item_bytes, index), index);
    }
  };

  std::vector<std::vector<std::int64_t>> huge(stretches);
  const context one_thread = context::cpu({.threads = 1});
  parallel_for(ctx, static_cast<int>(stretches * column_tasks), [&](int task) {
    const std::int64_t stretch = task / column_tasks;
    const std::int64_t first_column = task % column_tasks * task_columns;
    const std::int64_t share = divide_up(work, stretches);
    const slice_block block{segment_at(grid, stretch * share),
                            segment_at(grid, (stretch + 1) * share), first_column,
                            std::min(first_column + task_columns, grid.columns), most_rows};
    reduce_block(block);
    for_each_longer(grid, block.first_segment, block.end_segment, most_rows,
                    [&](std::int64_t segment) {
                      if (grid[segment].count > huge_rows) return huge[stretch].push_back(segment);
                      reduce_whole(one_thread, segment);
                    });
  });

  // Huge slices get a context without the caller's scratch, which has no room for their partial
  // results.
  for (const std::vector<std::int64_t>& segments : huge) {
    for (const std::int64_t segment : segments)
      reduce_whole(context::cpu({.threads = threads_for(ctx, max_tasks)}), segment);
  }
}

}  // namespace warpwright::detail::segmented
