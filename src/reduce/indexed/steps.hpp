#pragma once

#include <cstdint>
#include <variant>

#include <warpwright/detail/core/host_fold.hpp>

#include "core/backend.hpp"
#include "reduce/indexed/call.hpp"

// The small steps round a sort by group. Each is a function of a place, which either back end calls
// for all places in any order.

namespace warpwright::detail::reduce::indexed {

/// A contiguous array in scratch, of integers whose width the call's size decides.
struct integers {
  void* data = nullptr;
  int item_bytes = 0;
  bool is_signed = true;

  /// Signed integers have 4 or 8 bytes.
  WARPWRIGHT_HOST_DEVICE std::int64_t operator[](std::int64_t place) const {
    const std::uint64_t bits = load_bits(data, place, item_bytes);
    return is_signed && item_bytes == 4 ? static_cast<std::int32_t>(bits)
                                        : static_cast<std::int64_t>(bits);
  }
  WARPWRIGHT_HOST_DEVICE void set(std::int64_t place, std::int64_t value) const {
    store_bits(data, place, item_bytes, value);
  }
};

/// Rows in order of group, cut into segments. Segment `s` is group `s`. If the groups are far more
/// than the rows, it is instead the group that starts at row `s`, and is empty if none does.
struct sorted_rows {
  std::int64_t rows;
  std::int64_t groups;
  bool is_sparse;
  /// Each row's group, or `groups` if it has none.
  integers keys;
  /// Each row's number before the sort. It has no data if the sort carries the rows themselves.
  integers order;
  integers offsets;

  WARPWRIGHT_HOST_DEVICE std::int64_t segments() const { return is_sparse ? rows : groups; }
  WARPWRIGHT_HOST_DEVICE std::int64_t first_row_from(std::int64_t group) const {
    return first_where(rows, [&](std::int64_t row) { return keys[row] >= group; });
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t first_row_of(std::int64_t segment) const {
    if (segment == 0) return 0;
    return first_row_from(is_sparse ? smaller(keys[segment - 1] + 1, groups) : segment);
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t segment_of(std::int64_t row) const {
    if (!is_sparse) return keys[row];
    return group_of(row) >= 0 ? row : first_row_from(keys[row]);
  }
  /// -1 if the segment stands for no group.
  WARPWRIGHT_HOST_DEVICE std::int64_t group_of(std::int64_t segment) const {
    if (!is_sparse) return segment;
    const std::int64_t group = keys[segment];
    return group < groups && (segment == 0 || keys[segment - 1] != group) ? group : -1;
  }
};

/// Writes what the sort reads. A row with a bad index joins group 0.
struct key_step {
  cell_map map;
  sorted_rows sorted;
  /// Set to 1 at a bad index, unless it is null.
  int* failed;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t row) const {
    const std::int64_t cell = map.cell_at(row);
#ifdef __CUDA_ARCH__
    if (cell < 0 && !map.edges) {
      map.note_bad_index(row);
      if (failed != nullptr) *failed = 1;
    }
#endif
    const std::int64_t stray = map.edges ? sorted.groups : 0;
    sorted.keys.set(row, cell < 0 ? stray : cell);
    if (sorted.order.data != nullptr) sorted.order.set(row, row);
  }
};

/// Only a GPU needs this step.
struct edge_check_step {
  bin_edges edges;
  unsigned long long* fault;

  WARPWRIGHT_HOST_DEVICE void operator()([[maybe_unused]] std::int64_t edge) const {
#ifdef __CUDA_ARCH__
    if (!edges.is_good(edge)) fault_code{faulty_array::edges, edge}.note(fault);
#endif
  }
};

struct offset_step {
  sorted_rows sorted;
  /// The rows that are put before each segment's own.
  int added_rows;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t segment) const {
    sorted.offsets.set(segment, sorted.first_row_of(segment) + (segment * added_rows));
  }
};

/// Copies each group's old row of the output to the start of its segment.
struct old_row_step {
  sorted_rows sorted;
  void* dense;
  divisor row_items;
  result_array results;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t place) const {
    const std::int64_t segment = row_items.quotient(place);
    const std::int64_t group = sorted.group_of(segment);
    const auto in_row = [&](std::int64_t row) {
      return place + ((row - segment) * row_items.value);
    };
    store_bits(dense, in_row(sorted.offsets[segment]), results.item_bytes,
               group < 0 ? 0 : load_bits(results.data, in_row(group), results.item_bytes));
  }
};

/// Writes a `take` that reads each group's old row of the output, and then the group's own rows.
/// There is a place for each row, and after those one for each segment.
struct take_step {
  /// An array's row `r` is number `first + r * step` of the rows that `take` can name.
  struct rows_in_span {
    std::int64_t first;
    std::int64_t step;
  };

  sorted_rows sorted;
  std::int64_t* take;
  rows_in_span items;
  rows_in_span old;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t place) const {
    if (const std::int64_t segment = place - sorted.rows; segment >= 0) {
      const auto group = larger<std::int64_t>(sorted.group_of(segment), 0);
      take[sorted.offsets[segment]] = old.first + (group * old.step);
    } else {
      take[place + sorted.segment_of(place) + 1] = items.first + (sorted.order[place] * items.step);
    }
  }
};

/// Copies an array's rows to a contiguous array in the sorted order, or back, a unit of up to 16
/// bytes at a time.
struct row_copy_step {
  sequence units;
  void* dense;
  sorted_rows sorted;
  divisor row_units;
  int unit_bytes;
  bool to_dense;
  /// Whether a row is left free before each segment's own.
  bool leaves_gaps;
  /// Set if the array is a caller's `take`, whose faults must name their own places.
  index_table take;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t place) const {
    const std::int64_t sorted_row = row_units.quotient(place);
    const std::int64_t column = place - (sorted_row * row_units.value);
    const std::int64_t row = sorted.order.data != nullptr ? sorted.order[sorted_row] : sorted_row;
#ifdef __CUDA_ARCH__
    if (take) return store_bits(dense, place, unit_bytes, take.checked(row, take[row]));
#endif
    if (leaves_gaps) place += (sorted.segment_of(sorted_row) + 1) * row_units.value;
    const std::int64_t offset = units.locate((row * row_units.value) + column).offset;
    if (to_dense) return copy(dense, place, units.data, offset);
    copy(const_cast<void*>(units.data), offset, dense, place);
  }

 private:
  struct alignas(16) widest_unit {
    std::uint64_t halves[2];
  };

  WARPWRIGHT_HOST_DEVICE void copy(void* to, std::int64_t place, const void* from,
                                   std::int64_t offset) const {
    if (unit_bytes == sizeof(widest_unit)) {
      static_cast<widest_unit*>(to)[place] = static_cast<const widest_unit*>(from)[offset];
    } else {
      store_bits(to, place, unit_bytes, load_bits(from, offset, unit_bytes));
    }
  }
};

/// Whether a sum that took in `old` is to replace it. A NaN or a zero that stays so keeps its bits.
WARPWRIGHT_HOST_DEVICE inline bool replaces(std::uint64_t sum, std::uint64_t old, dtype type) {
  if (!is_float(type)) return true;
  const std::uint64_t magnitude = format_of(type).sign_bit() - 1;
  return (old & magnitude) <= format_of(type).infinity() && ((old | sum) & magnitude) != 0;
}

struct fill_step {
  result_array results;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t place) const {
    store_bits(results.data, place, results.item_bytes, results.fill);
  }
};

/// Moves each segment's results to its group's row of the output. An index into the segment becomes
/// an index into the input.
struct result_step {
  sorted_rows sorted;
  /// Null if the results are the segments' lengths.
  const void* found;
  bool are_indices;
  /// Null unless the results are sums that have taken in the output's old values.
  const int* failed;
  divisor row_items;
  result_array results;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t place) const {
    const std::int64_t segment = row_items.quotient(place);
    const std::int64_t group = sorted.group_of(segment);
    if (group < 0 || (failed != nullptr && *failed != 0)) return;
    std::uint64_t bits = found != nullptr ? load_bits(found, place, results.item_bytes)
                                          : sorted.offsets[segment + 1] - sorted.offsets[segment];
    if (const auto index = static_cast<std::int64_t>(bits); are_indices)
      bits = index < 0 ? results.fill : sorted.order[sorted.offsets[segment] + index];
    const std::int64_t cell = place + ((group - segment) * row_items.value);
    if (failed == nullptr ||
        replaces(bits, load_bits(results.data, cell, results.item_bytes), results.type))
      store_bits(results.data, cell, results.item_bytes, bits);
  }
};

struct even_edge_step {
  double low;
  double high;
  std::int64_t bins;
  void* edges;
  dtype type;

  WARPWRIGHT_HOST_DEVICE void operator()(std::int64_t edge) const {
    const auto place = static_cast<double>(edge);
    const double step = (high - low) / static_cast<double>(bins);
    const double distance =
        step != 0 ? place * step : place / static_cast<double>(bins) * (high - low);
    const double value = edge == bins ? high : distance + low;
    store_bits(edges, edge, static_cast<int>(size_of(type)),
               format_of(type).convert(bit_cast<std::uint64_t>(value), format_of<double>()));
  }
};

namespace gpu {
using any_step = std::variant<key_step, edge_check_step, offset_step, old_row_step, take_step,
                              row_copy_step, fill_step, result_step, even_edge_step>;
void launch_step(const context& ctx, std::string_view title, std::int64_t places,
                 const any_step& step);
}  // namespace gpu

template <class Step>
void run_step(const context& ctx, std::string_view title, std::int64_t places, const Step& step) {
  if (places == 0) return;
  if constexpr (with_cuda) {
    if (ctx.kind() == device_kind::cuda) return gpu::launch_step(ctx, title, places, step);
  }
  const std::int64_t tasks = tasks_for(places);
  const std::int64_t share = divide_up(places, tasks);
  parallel_for(ctx, static_cast<int>(tasks), [&](int task) {
    const Step own = step;  // So that no store can seem to change it.
    const std::int64_t end = smaller((task + 1) * share, places);
    for (std::int64_t place = task * share; place < end; ++place) own(place);
  });
}

}  // namespace warpwright::detail::reduce::indexed
