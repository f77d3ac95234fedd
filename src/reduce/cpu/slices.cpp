// Chooses a reduction's route.

#include "reduce/cpu/slices.hpp"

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

sequence first_integers(std::int64_t count) {
  return {.data = nullptr, .count = count, .rank = 1, .shape = {}, .strides = {1}};
}

route choose_route(const slice_set& slices) {
  const sequence& items = slices.items;
  const std::int64_t mean_length =
      slices.offsets ? items.count / slices.offsets.segments : items.count;
  if (slices.selects) {
    const bool lie_across =
        slices.all.inner_spacing(kept_side) <= slices.all.inner_spacing(reduced_side);
    return slices.all.counts[kept_side] >= least_gathered && (lie_across || mean_length < least_run)
               ? route::columns
               : route::slices;
  }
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

slice_set::slice_set(const slicing& given)
    : all(given),
      selects(!given.is_plain() ||
              (given.offsets && given.steps[items_role][kept_side] == slicing::uneven)),
      data(given.data[items_role]),
      item_bytes(given.item_bytes(items_role)),
      items(given.sequence_of(items_role, reduced_side)),
      offsets(given.offsets),
      line_starts(given.sequence_of(items_role, kept_side)),
      places(offsets ? first_integers(given.results()) : given.sequence_of(output_role, kept_side)),
      // The innermost axis is the columns.
      columns(selects ? line_starts.count : line_starts.shape[line_starts.rank - 1].value),
      column_stride(line_starts.row_stride()) {
  const offset_range span = given.span_of(items_role);
  begin = data + (span.lowest * item_bytes);
  end = items.count > 0 ? data + ((span.highest + 1) * item_bytes) : begin;
  line_starts.rank = larger(line_starts.rank - 1, 1);
  line_starts.count /= columns;
  chosen = choose_route(*this);
}

std::string_view slice_set::route_name() const {
  return name_from("route", chosen, {"slices", "columns", "gathered_columns"});
}

}  // namespace warpwright::detail::reduce::cpu
