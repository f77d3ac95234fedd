// Turns any call by index into one by offsets, with a stable sort of the index. The sort carries
// the narrowest rows along with their keys. Otherwise it gives the rows' order: wide rows are then
// gathered by the operation itself, and everything else is copied in that order.

#include <algorithm>
#include <bit>
#include <numeric>

#include <warpwright/detail/core/trace.hpp>

#include "core/nested_scratch.hpp"
#include "core/row_units.hpp"
#include "reduce/indexed/steps.hpp"
#include "reduce/ordering.hpp"
#include "sort/job.hpp"

namespace warpwright::detail::reduce::indexed {
namespace {

using std::int64_t;

/// Narrower rows are read faster from a copy than through `take`.
constexpr int64_t least_gathered_bytes = 32;
/// A sort moves such rows sooner than they are gathered, and in no more scratch than three copies.
constexpr int64_t most_carried_bytes = 8;
/// A search for a segment's offset takes about as long as a walk past this many keys.
constexpr int64_t most_walked_rows = 16;
constexpr std::array moved_roles{items_role, factors_role, mask_role, take_role};

/// The rows' own groups, in place of their items' cells.
cell_map row_map(const indexed_call& call) {
  cell_map map = call.map;
  if (!call.row_index) return map;
  map.keys.places = in_row_major_order(operand_of(*call.row_index));
  map.first_cells = {
      .data = nullptr, .count = map.key_count, .rank = 1, .shape = {}, .strides = {}};
  map.group_step = map.key_repeats = 1;
  map.cells = map.groups;
  return map;
}

/// A CPU would otherwise wait for each row of the array. A GPU runs the plain step.
struct prefetching_copy : row_copy_step {
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method)
  void operator()(int64_t place) const {
    constexpr int64_t units_ahead = 32;
    const int64_t later = place + units_ahead;
    if (const int64_t row = row_units.quotient(later);
        sorted.order.data != nullptr && row < sorted.rows) {
      const int64_t offset =
          units.locate(later + ((sorted.order[row] - row) * row_units.value)).offset;
      __builtin_prefetch(static_cast<const std::byte*>(units.data) + (offset * unit_bytes));
    }
    row_copy_step::operator()(place);
  }
};

/// A CPU finds the offsets of many short segments sooner by walking through the keys than by a
/// search for each.
void walk_to_offsets(const context& ctx, const offset_step& step) {
  const int64_t places = step.sorted.segments() + 1;
  const int64_t tasks = tasks_for(places);
  const int64_t share = divide_up(places, tasks);
  parallel_for(ctx, static_cast<int>(tasks), [&](int task) {
    const auto [sorted, added_rows] = step;  // So that no store can seem to change them.
    const int64_t end = smaller((task + 1) * share, places);
    int64_t group = task * share;
    // Each turn passes a row or a group, with no branch, and the last store for a group stands.
    for (int64_t row = sorted.first_row_from(group); group < end;) {
      sorted.offsets.set(group, row + (group * added_rows));
      const int64_t passes_row = row < sorted.rows && sorted.keys[row] < group ? 1 : 0;
      row += passes_row;
      group += 1 - passes_row;
    }
  });
}

class sorted_call {
 public:
  /// `mapped` is the output of an operation that has a result for each item, or else null.
  /// `may_gather` tells whether the operation can read rows through `take`.
  sorted_call(const context& ctx, const indexed_call& call, const output_view* mapped,
              bool may_gather)
      : ctx_(ctx), call_(call), mapped_(mapped), may_gather_(may_gather), map_(row_map(call)) {
    const int64_t rows = map_.positions();
    const auto largest_key = larger<int64_t>(map_.cells - (map_.edges ? 0 : 1), 1);
    key_bits_ = static_cast<int>(std::bit_width<std::uint64_t>(largest_key));
    sorted_ = {
        .rows = rows,
        .groups = map_.cells,
        .is_sparse = map_.cells > 2 * rows,
        .keys = {nullptr, static_cast<int>(std::bit_ceil(divide_up(key_bits_, 8) + 0U)), false},
        .order = {nullptr, (adds() ? 3 : 1) * rows < INT32_MAX ? 4 : 8},
        .offsets = {}};
    row_items_ = call.row_index ? call.map.group_step : 1;
  }

  void run(const sorted_operation& operation) {
    // The first walk through the steps only adds up their scratch.
    walk({ctx_, nullptr, true}, nullptr);
    with_nested_scratch(ctx_, call_.title, most_bytes_,
                        [&](const nested_scratch& scratch) { walk(scratch, &operation); });
  }

 private:
  bool adds() const { return call_.wanted == goal::add; }

  template <class T = void>
  T* room_for(int64_t bytes) {
    const std::size_t offset = reserve(used_bytes_, larger<int64_t>(bytes, 1));
    most_bytes_ = larger(most_bytes_, used_bytes_);
    return base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + offset);
  }
  integers room_for_rows(int64_t count) {
    return {room_for(count * sorted_.order.item_bytes), sorted_.order.item_bytes};
  }

  template <class Step>
  void step(int64_t places, const Step& work) const {
    if (runs_) run_step(ctx_, call_.title, places, work);
  }

  void walk(const nested_scratch& scratch, const sorted_operation* operation) {
    base_ = scratch.own;
    used_bytes_ = 0;
    runs_ = !scratch.measuring;
    if (runs_ && ctx_.kind() == device_kind::cpu) check_index_values(ctx_, call_);
    if (runs_) trace_route(ctx_, call_.title, {"sorted", step_if(sorted_.is_sparse, "sparse")});
    const result_array& results = call_.results;
    const int64_t row_results = row_items_ * results.width;
    const int64_t segments = sorted_.segments();
    if (map_.edges && ctx_.kind() == device_kind::cuda)
      step(map_.groups + 1, edge_check_step{map_.edges, map_.fault});

    const bool counts = call_.wanted == goal::count;
    void* found = nullptr;
    failed_ = adds() ? room_for<int>(sizeof(int)) : nullptr;
    if (adds() && runs_) ctx_.state().backend->fill_zeros(failed_, sizeof(int));
    if (sorted_.rows > 0) {
      const joint_inputs inputs = sorted_inputs();
      const bool is_moved = mapped_ != nullptr || sorted_.is_sparse || adds();
      const int64_t found_rows = mapped_ != nullptr ? sorted_.rows : segments;
      if (!counts)
        found = is_moved ? room_for(found_rows * row_results * results.item_bytes) : results.data;
      if (!counts && operation != nullptr) (*operation)(scratch.inner, inputs, found);
    }

    if (mapped_ != nullptr) return copy_rows(operand_of(*mapped_), found, false, false);
    if (sorted_.is_sparse && !adds()) step(sorted_.groups * row_results, fill_step{results});
    const bool are_indices = gives_index(results.operation);
    if (sorted_.is_sparse || counts || are_indices || adds())
      step(segments * row_results,
           result_step{sorted_, found, are_indices, failed_, divisor(row_results), results});
  }

  joint_inputs sorted_inputs() {
    joint_inputs inputs = call_.inputs;
    slicing& arrays = inputs.arrays;
    sorted_.keys.data = room_for(sorted_.rows * sorted_.keys.item_bytes);
    carries() ? carry_rows(inputs) : order_rows(inputs);

    const int64_t segments = sorted_.segments();
    sorted_.offsets = room_for_rows(segments + 1);
    const offset_step find_offsets{sorted_, adds() ? 1 : 0};
    const bool walks = runs_ && ctx_.kind() == device_kind::cpu && !sorted_.is_sparse &&
                       sorted_.rows <= most_walked_rows * segments;
    walks ? walk_to_offsets(ctx_, find_offsets) : step(segments + 1, find_offsets);
    if (adds() && can_gather_old_rows()) {
      gather_old_rows(inputs);
    } else if (adds()) {
      void* copy = copy_input(inputs, items_role, true).to;
      step(segments * row_items_, old_row_step{sorted_, copy, divisor(row_items_), call_.results});
    }
    arrays.offsets = {sorted_.offsets.data, sorted_.offsets.item_bytes == 8, segments,
                      inputs.joint.shape[0], map_.fault};
    return inputs;
  }

  /// Whether the input's rows are wide, rise in memory, and are each laid out as the output's are.
  bool can_gather_old_rows() const {
    // A CPU reads whole vectors past a row's end, which could be the end of the lower array.
    if (ctx_.kind() == device_kind::cpu) return false;
    const joint_layout& joint = call_.inputs.joint;
    if (!call_.row_index || row_items_ * call_.results.item_bytes < least_gathered_bytes)
      return false;
    int64_t inner_items = 1;
    for (int i = joint.rank - 1; i > 0; inner_items *= joint.shape[i--]) {
      if (joint.shape[i] > 1 && joint.strides[i][items_role] != inner_items) return false;
    }
    return joint.strides[0][items_role] > 0;
  }

  /// Treats the memory from the lower of the input and the output to the end of the higher as one
  /// array, whose rows may overlap. One `take` then reads the rows of both, so neither is copied.
  void gather_old_rows(joint_inputs& inputs) {
    slicing& arrays = inputs.arrays;
    const auto number_of = [&](const void* item) {
      return static_cast<int64_t>(reinterpret_cast<std::uintptr_t>(item)) /
             call_.results.item_bytes;
    };
    const int64_t distance = number_of(call_.results.data) - number_of(arrays.data[items_role]);
    const int64_t stride = std::exchange(inputs.joint.strides[0][items_role], 0);
    const int64_t unit = std::gcd(std::gcd(stride, row_items_), distance);
    const take_step::rows_in_span items{larger<int64_t>(-distance, 0) / unit, stride / unit};
    const take_step::rows_in_span old{larger<int64_t>(distance, 0) / unit, row_items_ / unit};

    const int64_t count = inputs.joint.shape[0] = sorted_.rows + sorted_.segments();
    auto* take = room_for<int64_t>(count * static_cast<int64_t>(sizeof(int64_t)));
    step(count, take_step{sorted_, take, items, old});
    const int64_t last = larger(items.first + ((sorted_.rows - 1) * items.step),
                                old.first + ((sorted_.groups - 1) * old.step));
    if (distance < 0) arrays.data[items_role] = static_cast<std::byte*>(call_.results.data);
    arrays.take = {take, true, faulty_array::take, last + 1, map_.fault};
    arrays.take_stride = unit;
    inputs.joint.strides[0][take_role] = 1;
  }

  /// Whether an array's rows must be put in order.
  bool moves(const joint_inputs& inputs, role array) const {
    if (call_.row_index) return inputs.joint.strides[0][array] != 0;
    return array == items_role && inputs.arrays.has(items_role);
  }

  bool carries() const {
    int64_t bytes = 0;
    for (const role array : moved_roles) {
      if (!moves(call_.inputs, array)) continue;
      const auto item_bytes =
          static_cast<int64_t>(call_.inputs.operand_of(array, ctx_.kind()).item_bytes);
      bytes += item_bytes * (array == take_role ? 1 : row_items_);
    }
    return bytes <= most_carried_bytes && mapped_ == nullptr &&
           !gives_index(call_.results.operation);
  }

  /// Each array has a sort of its own. Those are stable, so they all give one order.
  void carry_rows(joint_inputs& inputs) {
    bool is_sorted = false;
    for (const role array : moved_roles) {
      if (!moves(inputs, array)) continue;
      sort_with(copy_input(inputs, array, false));
      is_sorted = true;
    }
    if (!is_sorted) sort_with({});
  }

  void order_rows(joint_inputs& inputs) {
    slicing& arrays = inputs.arrays;
    const integers order = sorted_.order = room_for_rows(sorted_.rows);
    sort_with({order.data, order.data, order.item_bytes});
    if (adds()) return;
    const bool gathers = may_gather_ && !arrays.take &&
                         row_items_ * arrays.item_bytes(items_role) >= least_gathered_bytes;
    if (gathers) {
      arrays.take = {order.data, order.item_bytes == 8, faulty_array::take, sorted_.rows,
                     map_.fault};
      arrays.take_stride = std::exchange(inputs.joint.strides[0][arrays.taken], 0);
    }
    for (const role array : moved_roles) {
      if (moves(inputs, array)) copy_input(inputs, array, false);
    }
    if (gathers) inputs.joint.strides[0][take_role] = 1;
  }

  /// Writes the keys, and sorts them and `values` in place.
  void sort_with(const sort::sort_column& values) {
    step(sorted_.rows, key_step{map_, sorted_, failed_});
    constexpr std::array key_types{dtype::u8, dtype::u16, dtype::u32, dtype::u64};
    sort::sort_job job{};
    job.type = key_types[log2_up(sorted_.keys.item_bytes)];
    job.end_bit = key_bits_;
    job.keys = {sorted_.keys.data, sorted_.keys.data, sorted_.keys.item_bytes};
    job.values = values;
    // A sort plans by whether its arrays are there and in place, so they need some address.
    if (base_ == nullptr) job.keys.from = job.keys.to = this;
    if (base_ == nullptr && values.item_bytes > 0) job.values.from = job.values.to = this;
    job.count = job.row_length = sorted_.rows;
    job.title = call_.title;

    const std::size_t kept_bytes = used_bytes_;
    const sort::sort_back_end& back_end = sort::back_end_of(ctx_);
    auto* scratch = room_for<std::byte>(static_cast<int64_t>(back_end.scratch_for(ctx_, job)));
    if (runs_) back_end.run(ctx_, job, scratch);
    used_bytes_ = kept_bytes;
  }

  /// Replaces an array with a copy of its rows, in the sorted order if that is known. Without gaps,
  /// an axis along which the array is broadcast stays so.
  sort::sort_column copy_input(joint_inputs& inputs, role array, bool leaves_gaps) {
    joint_layout own = inputs.joint;
    int64_t row_items = 1;
    for (int i = own.rank - 1; call_.row_index && i >= 0; --i) {
      if (i > 0 && own.strides[i][array] == 0 && !leaves_gaps) {
        own.shape[i] = 1;
      } else {
        inputs.joint.strides[i][array] = row_items;
        row_items *= i > 0 ? own.shape[i] : 1;
      }
    }
    if (!call_.row_index) inputs.joint = {.rank = 1, .strides = {{{1}}}};
    inputs.joint.shape[0] = sorted_.rows + (leaves_gaps ? sorted_.segments() : 0);

    const operand from = joint_inputs{inputs.arrays, own}.operand_of(array, ctx_.kind());
    const int64_t row_bytes = row_items * static_cast<int64_t>(from.item_bytes);
    // A GPU may stage the whole of the copy's last vector, so none of that is left unwritten.
    constexpr int64_t vector = 16;
    const int64_t bytes = inputs.joint.shape[0] * row_bytes;
    auto* copy = room_for<std::byte>(round_up(bytes, vector));
    if (runs_ && bytes % vector != 0)
      ctx_.state().backend->fill_zeros(copy + bytes, -bytes & (vector - 1));
    copy_rows(from, copy, true, leaves_gaps,
              array == take_role ? inputs.arrays.take : index_table{});
    if (array == take_role) {
      inputs.arrays.take.data = copy;
    } else {
      inputs.arrays.data[array] = copy;
    }
    return {copy, copy, static_cast<int>(row_bytes)};
  }

  void copy_rows(const operand& array, void* dense, bool to_dense, bool leaves_gaps,
                 const index_table& take = {}) const {
    if (sorted_.rows == 0) return;
    const row_units rows = widest_units(array, array.layout.size() / sorted_.rows, dense);
    const row_copy_step copy{.units = rows.units,
                             .dense = dense,
                             .sorted = sorted_,
                             .row_units = rows.in_row,
                             .unit_bytes = rows.unit_bytes,
                             .to_dense = to_dense,
                             .leaves_gaps = leaves_gaps,
                             .take = take};
    step(rows.units.count, prefetching_copy{copy});
  }

  const context& ctx_;
  const indexed_call& call_;
  const output_view* mapped_;
  bool may_gather_;
  cell_map map_;
  int key_bits_ = 0;
  int64_t row_items_ = 1;
  sorted_rows sorted_{};
  /// For a sum that adds to the output: see `key_step`.
  int* failed_ = nullptr;

  std::byte* base_ = nullptr;
  std::size_t used_bytes_ = 0;
  std::size_t most_bytes_ = 0;
  bool runs_ = false;
};

/// The axis of an `index_add` whose index has an item for each place along an inner axis, or 0.
int inner_axis_of(const indexed_call& call) {
  const joint_layout& joint = call.inputs.joint;
  if (call.wanted != goal::add || call.row_index || call.map.key_count >= call.map.positions())
    return 0;
  int axis = joint.rank - 1;
  for (int64_t later = 1; later != call.map.key_repeats || joint.shape[axis] != call.map.key_count;)
    later *= joint.shape[axis--];
  return axis;
}

/// Adds to a copy of the output whose first axis is `axis`. Whole rows are then sorted, and not
/// single items, whose keys could take more scratch than the items themselves.
void add_as_rows(const context& ctx, const indexed_call& call, int axis) {
  const cell_map& map = call.map;
  indexed_call by_rows = call;
  joint_layout& joint = by_rows.inputs.joint;
  std::rotate(joint.shape.begin(), joint.shape.begin() + axis, joint.shape.begin() + axis + 1);
  std::rotate(joint.strides.begin(), joint.strides.begin() + axis,
              joint.strides.begin() + axis + 1);
  const int64_t key_stride = map.key_count > 1 ? map.keys.places.locate(map.key_repeats).offset : 0;
  by_rows.row_index.emplace(map.keys.places.data, map.keys.type,
                            layout::strided({map.key_count}, {key_stride}), ctx.kind());
  by_rows.map.group_step = map.cells / map.groups;

  const int64_t inner = map.group_step;
  const auto item_bytes = static_cast<std::size_t>(call.results.item_bytes);
  const sequence output =
      in_row_major_order({call.results.data, item_bytes, item_bytes,
                          layout::strided({map.groups, by_rows.map.group_step / inner, inner},
                                          {inner, map.groups * inner, 1}),
                          ctx.kind()});
  with_nested_scratch(ctx, call.title, map.cells * item_bytes, [&](const nested_scratch& scratch) {
    const auto copy = [&](bool to_dense) {
      if (!scratch.measuring)
        sort::back_end_of(ctx).copy(
            ctx, {output, scratch.own, call.results.item_bytes, to_dense, {}, {}});
    };
    by_rows.results.data = scratch.own;
    copy(true);
    reduce_by_sorting(scratch.inner, by_rows);
    copy(false);
  });
}

}  // namespace

void run_sorted(const context& ctx, const indexed_call& call, const sorted_operation& operation) {
  sorted_call(ctx, call, nullptr, false).run(operation);
}

void map_sorted(const context& ctx, const indexed_call& call, const output_view& output,
                const sorted_operation& operation) {
  sorted_call(ctx, call, &output, false).run(operation);
}

void reduce_by_sorting(const context& ctx, const indexed_call& call) {
  // A far larger output leaves room for the keys, and is not worth copying.
  if (const int axis = inner_axis_of(call); axis > 0 && call.map.cells <= 4 * call.map.positions())
    return add_as_rows(ctx, call, axis);
  sorted_call(ctx, call, nullptr, true)
      .run([&](const context& inner, const joint_inputs& sorted, void* output) {
        const bool ordered = gives_index(call.results.operation);
        result_array results = call.results;
        results.data = output;
        if (ordered) results.fill = ~std::uint64_t{0};
        reduce_slices(inner, call.title, sorted.sliced(1, ordered), results);
      });
}

}  // namespace warpwright::detail::reduce::indexed
