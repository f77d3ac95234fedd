// Orders a reduction's axes, and chooses its route.

#include "reduce/cpu/slices.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "core/text.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

/// A shorter run leaves most of a vector empty.
constexpr std::int64_t least_run = 8;
/// So many slices fill enough lanes to be worth gathering.
constexpr std::int64_t least_gathered = 8;
/// Fewer columns leave most lanes empty, so each is gathered by itself if it is long.
constexpr std::int64_t least_columns = 4;
/// A strip with fewer items is gathered sooner than its own call is made.
constexpr std::int64_t least_strip = 64;
/// A slice of this length repays the cost of gathering it by itself.
constexpr std::int64_t long_slice = 32;

/// A broadcast axis counts as the outermost.
std::int64_t spacing(std::int64_t stride) {
  return stride == 0 ? layout::max_size + 1 : std::abs(stride);
}

struct axis {
  std::int64_t extent;
  std::int64_t stride;
  /// The stride in the output.
  std::int64_t place;
};

struct axis_list {
  std::array<axis, layout::max_rank> axes{};
  std::size_t rank = 0;

  void push(const axis& next) { axes[rank++] = next; }

  /// Outermost first. The unused entries stay last.
  void sort_by_address() {
    std::ranges::sort(axes, std::greater{}, [](const axis& each) {
      return std::pair(each.place > 0 ? spacing(each.stride) : 0, each.place);
    });
  }

  operand part_of(operand array, std::int64_t axis::* stride) const {
    std::array<std::int64_t, layout::max_rank> shape{};
    std::array<std::int64_t, layout::max_rank> strides{};
    for (std::size_t i = 0; i < rank; ++i) {
      shape[i] = axes[i].extent;
      strides[i] = axes[i].*stride;
    }
    array.layout = layout::strided({shape.data(), rank}, {strides.data(), rank});
    return array;
  }
};

sequence first_integers(std::int64_t count) {
  return {.data = nullptr, .count = count, .rank = 1, .shape = {}, .strides = {1}};
}

route choose_route(const slice_set& slices) {
  const sequence& items = slices.items;
  const std::int64_t mean_length =
      slices.offsets ? items.count / slices.offsets.segments : items.count;
  if (slices.columns < least_columns && mean_length >= long_slice && items.rank == 1)
    return route::slices;
  const bool side_by_side = slices.columns > 1 && slices.column_stride == 1;
  const bool lie_across =
      slices.columns > 1 && spacing(slices.column_stride) < spacing(items.row_stride());
  if (slices.offsets) {
    if (side_by_side) return route::columns;
    return lie_across && slices.columns >= least_gathered ? route::gathered_columns : route::slices;
  }
  if (side_by_side && slices.columns * items.count >= least_strip) return route::columns;
  const std::int64_t run = items.shape[items.rank - 1].value;
  if ((items.row_stride() == 1 && run >= least_run) || slices.results() < least_gathered)
    return route::slices;
  return lie_across || run < long_slice ? route::gathered_columns : route::slices;
}

}  // namespace

slice_set::slice_set(const operand& input, axis_set reduced, bool ordered, const offset_table& cuts)
    : item_bytes(static_cast<std::int64_t>(input.item_bytes)), offsets(cuts) {
  const layout& shape = input.layout;
  axis_list within;
  axis_list kept;
  std::int64_t place = 1;
  for (int i = shape.rank() - 1; i >= 0; --i) {
    if (reduced[i] || shape.extent(i) == 1) continue;
    kept.push({shape.extent(i), shape.stride(i), place});
    place *= shape.extent(i);
  }
  for (int i = 0; i < shape.rank(); ++i) {
    if (reduced[i]) within.push({shape.extent(i), shape.stride(i), 0});
  }

  const operand slice = within.part_of(input, &axis::stride);
  items = ordered || cuts ? in_row_major_order(slice) : in_memory_order(slice);
  data = static_cast<const std::byte*>(items.data);
  const offset_range span = offsets_of(shape);
  begin = static_cast<const std::byte*>(input.data) + (span.lowest * item_bytes);
  end = begin + (shape.size() > 0 ? (span.highest - span.lowest + 1) * item_bytes : 0);

  if (kept.rank > 1) kept.sort_by_address();
  line_starts = in_row_major_order(kept.part_of(input, &axis::stride));
  places = cuts ? first_integers(cuts.segments * line_starts.count)
                : in_row_major_order(kept.part_of(input, &axis::place));
  // The innermost axis is the columns.
  columns = line_starts.shape[line_starts.rank - 1].value;
  column_stride = line_starts.row_stride();
  line_starts.rank = larger(line_starts.rank - 1, 1);
  line_starts.count /= columns;
  chosen = choose_route(*this);
}

slice_set::slice_set(const sequence& all, std::size_t size)
    : data(static_cast<const std::byte*>(all.data)),
      item_bytes(static_cast<std::int64_t>(size)),
      begin(data),
      end(data + size),
      items(all),
      line_starts(first_integers(1)),
      places(line_starts) {
  for (int i = 0; i < all.rank; ++i)
    (all.strides[i] < 0 ? begin : end) += all.strides[i] * (all.shape[i].value - 1) * item_bytes;
}

std::string_view slice_set::route_name() const {
  return name_from("route", chosen, {"slices", "columns", "gathered_columns"});
}

}  // namespace warpwright::detail::reduce::cpu
