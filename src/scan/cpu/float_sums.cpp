// Correctly rounded running sums on the CPU: cuts a scan into panels, and shares those among
// threads.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "scan/call.hpp"
#include "scan/cpu/blocks.hpp"
#include "scan/cpu/panel_scanner.hpp"

namespace warpwright::detail::scan::cpu {
namespace {

using std::int64_t;

/// Shallower lanes would spend more on their starts than on their items.
constexpr int least_depth = 16;
/// A thread is woken for this many items, which is fewer than for a plain sum.
constexpr int64_t thread_items = min_task_items / 4;

/// The panel for `rows` of some columns.
panel panel_for(int columns, int64_t rows) {
  const auto most =
      static_cast<int>(std::clamp<int64_t>(rows / least_depth, 1, max_lanes / columns));
  const int depth = divide_up(static_cast<int>(rows), most);
  const int pieces = divide_up(static_cast<int>(rows), depth);
  return {columns, pieces, depth, static_cast<int>(rows) - ((pieces - 1) * depth)};
}

/// A panel with room for any that `panel_for` gives with these arguments or smaller ones.
panel room_for(int columns, int64_t rows) {
  const auto depth =
      std::max<int64_t>(divide_up<int64_t>(rows, max_lanes / columns), 2 * least_depth);
  return {columns, max_lanes / columns, static_cast<int>(std::min(depth, rows)), 0};
}

/// The rows in a panel, such that `wanted` panels have `rows` between them, if panels can.
int64_t panel_rows(int columns, int64_t rows, int64_t wanted) {
  const int64_t pieces = max_lanes / columns;
  const int64_t panels = round_up(divide_up(rows, pieces * max_depth), wanted);
  // An odd depth keeps the lanes in different sets of the cache.
  return std::min(rows,
                  pieces * std::min<int64_t>(divide_up(rows, panels * pieces) | 1, max_depth));
}

/// An array of a scan by chunks. One whose items have no single stride goes through a copy.
class chunk_array {
 public:
  chunk_array(const sequence& array, dtype type, int64_t begin, int64_t count, const panel& shape)
      : array_(array), type_(type), begin_(begin), count_(count) {
    if (array.rank > 1) copy_ = std::make_unique_for_overwrite<std::byte[]>(count * size_of(type));
    places.stride = copy_ ? 1 : array.row_stride();
    for (int lane = 0; lane < shape.pieces; ++lane)
      places.tops[lane] = ((copy_ ? 0 : begin) + (int64_t{lane} * shape.depth)) * places.stride;
  }

  panel_places places;

  void* data() const { return copy_ ? copy_.get() : const_cast<void*>(array_.data); }
  void read() const {
    move([](auto& copied, const auto& item) { copied = item; });
  }
  void write() const {
    move([](const auto& copied, auto& item) { item = copied; });
  }

 private:
  template <class Move>
  void move(Move step) const {
    if (!copy_) return;
    dispatch(type_, [&]<class T>() {
      if constexpr (floating<T>) {
        for_each_place(
            array_, static_cast<T*>(const_cast<void*>(array_.data)), begin_, count_,
            [&, to = static_cast<T*>(data())](int64_t i, T& item) { step(to[i], item); });
      }
    });
  }

  const sequence& array_;
  dtype type_;
  int64_t begin_;
  int64_t count_;
  std::unique_ptr<std::byte[]> copy_;
};

/// Returns false if the chunk has no head.
bool find_heads(const scan_task& task, int64_t begin, int64_t end, int depth,
                std::uint64_t* heads) {
  std::fill_n(heads, depth, 0);
  bool found = false;
  std::uint64_t lane = 1;
  int64_t top = begin;
  for_each_head(task, begin, end, [&](int64_t head) {
    for (; head >= top + depth; top += depth) lane *= 2;
    heads[head - top] |= lane;
    found = true;
  });
  return found;
}

void scan_chunks(const scan_call& call, const panel_loops& loops) {
  const scan_task& task = call.task;
  const row_range covered = task.covered();
  const int64_t count = covered.end - covered.begin;
  if (count == 0) return;
  const int threads = threads_for(call.ctx, count / thread_items);
  const int64_t length = panel_rows(1, count, threads);
  std::vector<std::optional<panel_scanner>> scanners(threads);
  column_sum carry;
  const auto scan_chunk = [&](int64_t chunk, int thread, const in_turn& turn) {
    const int64_t begin = covered.begin + (chunk * length);
    const int64_t end = std::min(begin + length, covered.end);
    const link chain{chunk == 0, end == covered.end, &carry, turn};
    if (block_scanner(call).try_scan({begin, end}, chain)) return;

    if (!scanners[thread]) scanners[thread].emplace(loops, task.exclusive, room_for(1, length));
    panel shape = panel_for(1, end - begin);
    std::array<std::uint64_t, max_depth> heads;
    if (find_heads(task, begin, end, shape.depth, heads.data())) shape.heads = heads.data();
    const chunk_array input(task.input, call.input, begin, end - begin, shape);
    const chunk_array output(task.output, call.output, begin, end - begin, shape);
    input.read();
    scanners[thread]->scan(shape, input.data(), input.places, output.data(), output.places, chain);
    output.write();
  };
  for_each_chunk_in_order(call.ctx, threads, divide_up(count, length), scan_chunk);
}

/// Threads take whole strips of columns if there are enough, and otherwise panels in order.
void scan_columns(const scan_call& call, const panel_loops& loops) {
  const scan_task& task = call.task;
  const column_shape& shape = task.by_columns;
  const auto strips = divide_up<int64_t>(shape.count, max_lanes);
  const auto width = static_cast<int>(strips > 4 ? max_lanes : divide_up(shape.count, strips));
  const int threads = threads_for(call.ctx, task.input.count / thread_items);
  const bool takes_strips = threads == 1 || strips >= 2 * threads;
  const int64_t height =
      panel_rows(width, shape.rows, takes_strips ? 1 : divide_up<int64_t>(threads, strips));
  const int64_t panels = divide_up(shape.rows, height);

  const auto scan_panel = [&](panel_scanner& scanner, int64_t strip, int64_t index,
                              column_sum* carry, const in_turn& turn) {
    const int64_t top = index * height;
    // A narrower last strip is cut as the others are, so that it fits their memory.
    panel own = panel_for(width, std::min(height, shape.rows - top));
    own.columns = static_cast<int>(std::min<int64_t>(width, shape.count - (strip * width)));
    const auto places_in = [&](const column_shape::strides& array) {
      panel_places places;
      places.stride = array.row;
      const int64_t first = strip * width;
      int64_t column = first - (shape.columns.quotient(first) * shape.columns.value);
      int64_t place = shape.top(array, first) + (top * array.row);
      for (int lane = 0; lane < own.columns; ++lane) {
        places.tops[lane] = place;
        place += array.column;
        if (++column < shape.columns.value) continue;
        place += array.matrix - (std::exchange(column, 0) * array.column);
      }
      for (int lane = own.columns; lane < own.lanes(); ++lane)
        places.tops[lane] = places.tops[lane - own.columns] + (own.depth * array.row);
      return places;
    };
    scanner.scan(own, task.input.data, places_in(shape.input), task.output_data<void>(),
                 places_in(shape.output), {index == 0, index + 1 == panels, carry, turn});
  };

  if (takes_strips) {
    const auto share = divide_up<int64_t>(strips, threads == 1 ? 1 : 4 * threads);
    return parallel_for(call.ctx, static_cast<int>(divide_up(strips, share)), [&](int part) {
      panel_scanner scanner(loops, task.exclusive, room_for(width, height));
      std::vector<column_sum> carry(panels > 1 ? width : 0);
      const in_turn at_once = [](const std::function<void()>& step) { step(); };
      for (int64_t strip = part * share; strip < std::min((part + 1) * share, strips); ++strip) {
        for (int64_t index = 0; index < panels; ++index)
          scan_panel(scanner, strip, index, carry.data(), at_once);
      }
    });
  }
  std::vector<std::optional<panel_scanner>> scanners(threads);
  std::vector<column_sum> carry(width);
  for_each_chunk_in_order(
      call.ctx, threads, strips * panels, [&](int64_t chunk, int thread, const in_turn& turn) {
        if (!scanners[thread])
          scanners[thread].emplace(loops, task.exclusive, room_for(width, height));
        scan_panel(*scanners[thread], chunk / panels, chunk % panels, carry.data(), turn);
      });
}

}  // namespace

void scan_float_sums(const scan_call& call) {
  // A lane that has a whole row needs no start, and so no first pass. Blocks are quicker still.
  const scan_task& task = call.task;
  const column_shape& shape = task.by_columns;
  const bool suits_blocks = task.input.contiguous() && task.output.contiguous();
  const bool by_columns =
      shape.lie_across || (!suits_blocks && shape.count >= 8 && shape.rows <= max_depth);
  if (!starts_on_cpu(call.ctx, call.task, by_columns)) return;
  const panel_loops loops = choose_panel_loops(call.input, call.output);
  by_columns ? scan_columns(call, loops) : scan_chunks(call, loops);
}

}  // namespace warpwright::detail::scan::cpu
