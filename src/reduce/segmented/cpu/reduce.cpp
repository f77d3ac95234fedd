#include <warpwright/detail/segmented/host.hpp>

#include "reduce/segmented/call.hpp"
#include "reduce/segmented/cpu/column_sums.hpp"
#include "reduce/whole/call.hpp"
#include "reduce/whole/cpu/exact_blocks.hpp"

namespace warpwright::detail::segmented::cpu {
namespace {

/// Takes the bulk of a slice with the vector code of whole-array sums, and columns a vector at a
/// time.
template <class Item>
struct vectorised_sum : estimated_sum<Item, 1> {
  using state = typename estimated_sum<Item, 1>::state;
  reduce::cpu::span_surveyor survey = reduce::cpu::choose_span_surveyor(dtype_of<Item>);

  auto fold_span(const Item* items, std::int64_t count) const {
    auto total = this->identity();
    std::int64_t bulk = count / reduce::cpu::survey_step * reduce::cpu::survey_step;
    if (bulk > 0) {
      const reduce::cpu::span_survey seen = survey(items, bulk);
      // No partial sum can have been larger than this.
      const double reach = seen.largest * static_cast<double>(bulk);
      if (is_finite(reach)) {
        total = {{seen.sum},
                 exact::size_key(reach),
                 exact::smallness(static_cast<float>(seen.smallest))};
      } else {
        bulk = 0;
      }
    }
    for (std::int64_t i = bulk; i < count; ++i) total = this->fold_item(total, items[i]);
    return total;
  }

  void fold_side_by_side(const Item* items, std::int64_t rows, std::int64_t row_stride, int columns,
                         state* states) const {
    static_assert(stretch_columns<state> <= column_sums::most_columns);
    // If there are many short rows with no gaps between them, join several into one to fill the
    // vectors.
    constexpr std::int64_t joined_columns = 256;
    constexpr std::int64_t least_joined_rows = 16;
    const std::int64_t fitting = smaller(joined_columns / columns, rows / least_joined_rows);
    const auto joined =
        static_cast<int>(row_stride == columns ? larger<std::int64_t>(fitting, 1) : 1);
    column_sums found;
    sum_columns(dtype_of<Item>, items, rows / joined, row_stride * joined, columns * joined, found);

    const auto found_at = [&](int i) {
      return state{{found.sums[i]}, exact::size_key(found.peaks[i]), found.leasts[i]};
    };
    for (int i = 0; i < columns; ++i) states[i] = found_at(i);
    for (int part = 1; part < joined; ++part) {
      for (int i = 0; i < columns; ++i)
        states[i] = this->combine(states[i], found_at((part * columns) + i));
    }
    for (std::int64_t row = rows / joined * joined; row < rows; ++row) {
      for (int i = 0; i < columns; ++i)
        states[i] = this->fold_item(states[i], items[(row * row_stride) + i]);
    }
  }
};

/// Reduces a slice as a whole array.
void reduce_whole(const segment_output& output, const context& ctx, const sequence& items,
                  std::int64_t index) {
  const std::int64_t results = result_size(output.operation);
  const output_view place{
      static_cast<std::byte*>(output.data) + (index * results * output.item_bytes), output.type,
      results, device_kind::cpu};
  const array_view view{items.data, output.input,
                        layout::strided({items.count}, {items.row_stride()}), device_kind::cpu};
  reduce::run(reduce::call_of(ctx, view, place, output.operation, {.ddof = output.ddof}));
}

[[gnu::noinline]] void redo(const segmented_call& call, std::int64_t index) {
  reduce_whole(call.output, context::cpu({.threads = 1}),
               items_of_result(call.grid, size_of(call.output.input), index), index);
}

template <class Item, class Reducer>
void reduce_with(const segmented_call& call, const Reducer& reducer) {
  const auto emit = [&call, reducer, output = call.output](const auto& state, std::int64_t index,
                                                           std::int64_t count) {
    if (!write_result(reducer, state, index, count, output)) redo(call, index);
  };
  reduce_slices<Item>(call.ctx, call.grid, reducer, emit,
                      std::bind_front(reduce_whole, call.output));
}

}  // namespace

template <reducer_kind Kind>
void reduce_segments(const segmented_call& call) {
  trace_host_route(call.ctx, call.name(), call.grid);
  with_reducers<Kind>(call.output, [&]<class Item>(const auto& reducer, const auto& /*for_long*/) {
    if constexpr (Kind == reducer_kind::float_sum && sizeof(Item) < 8) {
      reduce_with<Item>(call, vectorised_sum<Item>{});
    } else {
      reduce_with<Item>(call, reducer);
    }
  });
}

template void reduce_segments<reducer_kind::float_sum>(const segmented_call&);
template void reduce_segments<reducer_kind::moments>(const segmented_call&);
template void reduce_segments<reducer_kind::wrapping>(const segmented_call&);
template void reduce_segments<reducer_kind::best_item>(const segmented_call&);
template void reduce_segments<reducer_kind::best_index>(const segmented_call&);

}  // namespace warpwright::detail::segmented::cpu
