#include <warpwright/sort.hpp>

#include <array>
#include <limits>
#include <optional>
#include <vector>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "core/number_traits.hpp"
#include "core/places.hpp"
#include "core/text.hpp"
#include "sort/job.hpp"

namespace warpwright {
namespace {

using detail::operand;
using detail::operand_of;
using detail::text;
using detail::sort::max_value_bytes;

/// One of a call's arrays, and the part of the job that it is.
struct sort_array {
  std::string_view name;
  operand items;
  bool is_output;
  bool is_values;
};

class sort_call {
 public:
  /// `arrays` start with the keys, and each input comes before its output.
  sort_call(const context& ctx, std::string_view operation, dtype type,
            std::vector<sort_array> arrays, const segments* cut, const sort_options& options)
      : range_(operation), ctx_(ctx), operation_(operation), arrays_(std::move(arrays)) {
    const operand keys = arrays_.front().items;
    const auto bits = static_cast<int>(8 * size_of(type));
    job_.title = operation;
    job_.type = type;
    job_.descending = options.descending;
    job_.begin_bit = options.begin_bit;
    job_.end_bit = options.end_bit.value_or(bits);
    job_.count = job_.row_length = keys.layout.size();
    if (job_.begin_bit < 0 || job_.begin_bit > job_.end_bit || job_.end_bit > bits)
      refuse("the bit range is [", job_.begin_bit, ", ", job_.end_bit, "); it must lie in [0, ",
             bits, ")");

    check_arrays();
    for (const sort_array& each : arrays_) {
      if (!each.is_output) continue;
      job_.live =
          detail::checked_count(ctx, operation, options.count, cut != nullptr, {each.items});
      if (cut == nullptr || !cut->offsets) continue;
      if (keys.layout.rank() != 1) refuse("with offsets, keys must have one axis");
      job_.offsets = detail::checked_offsets(ctx, operation, *cut->offsets, keys, each.items);
    }
    if (cut != nullptr && !cut->offsets)
      turn_to_rows(detail::checked_axis(operation, keys.layout, cut->along));
  }

  void check_indices(dtype type) const {
    if (is_float(type) || size_of(type) < 4)
      refuse("indices are ", name(type), "; they must be integers of 32 or 64 bits");
    const std::int64_t most = std::int64_t{1} << (type == dtype::i32 ? 31 : 32);
    if (size_of(type) == 4 && job_.row_length > most)
      refuse("indices are ", name(type), ", which cannot count ", job_.row_length, " keys");
  }

  /// Arrays with gaps are copied to scratch and back.
  void run() {
    if (job_.count == 0 && !job_.offsets) return;
    std::size_t bytes = 0;
    std::vector<std::optional<std::size_t>> staged;
    const auto places = places_to_read();
    if (places) job_.places = places->data();
    for (const sort_array& each : arrays_) {
      staged.emplace_back();
      if (!places && !detail::in_row_major_order(each.items).contiguous())
        staged.back() = stage_for(each, staged, bytes);
      point_job_at(each, each.items.data);
    }
    job_.copies = bytes > 0;
    // Bare bools keep their bytes, so every device puts true ones in the order of those bytes.
    if (job_.type == dtype::boolean && job_.bare()) job_.type = dtype::u8;
    const auto [scratch_for, run_sort, run_copy] = detail::sort::back_end_of(ctx_);
    const std::size_t own = detail::reserve(bytes, scratch_for(ctx_, job_));
    const detail::scratch_lease scratch(ctx_, operation_, {.bytes = bytes});
    if (scratch.measuring()) return;

    const auto copy_staged = [&](bool outputs) {
      for (std::size_t i = 0; i < arrays_.size(); ++i) {
        const sort_array& each = arrays_[i];
        if (!staged[i]) continue;
        auto* dense = scratch.data<std::byte>(staged[i].value_or(0));
        point_job_at(each, dense);
        if (each.is_output == outputs)
          run_copy(ctx_,
                   {detail::in_row_major_order(each.items), dense,
                    static_cast<int>(each.items.item_bytes), !outputs, job_.live, job_.offsets});
      }
    };
    copy_staged(false);
    run_sort(ctx_, job_, scratch.data<std::byte>(own));
    copy_staged(true);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... cause) const {
    throw argument_error(operation_, text(cause...));
  }

  void check_arrays() const {
    for (const sort_array& each : arrays_) {
      detail::check_operand(ctx_, operation_, each.name, each.items);
      if (each.items.layout.size() != job_.count)
        refuse(each.name, " has ", each.items.layout.size(), " items; it must have ", job_.count);
      if (each.items.item_bytes > max_value_bytes)
        refuse("a value has ", each.items.item_bytes, " bytes; the limit is ", max_value_bytes);
      if (!each.is_output) continue;
      detail::check_items_apart(operation_, each.items);
      for (const sort_array& other : arrays_) {
        if (&other == &each) continue;
        const bool its_input = !other.is_output && other.is_values == each.is_values;
        if (its_input && other.items.item_bytes != each.items.item_bytes)
          refuse(each.name, " has items of ", each.items.item_bytes, " bytes, and ", other.name,
                 " of ", other.items.item_bytes);
        if (!its_input || !detail::same_places(other.items, each.items))
          detail::check_apart(operation_, other.items, each.items, other.name);
      }
    }
  }

  /// The arrays' places, if some have gaps and the back end would rather not copy them. Each row's
  /// items must be evenly spaced, and their distances in bytes must fit in 32 bits.
  std::optional<std::array<detail::sequence, detail::sort::most_arrays>> places_to_read() const {
    if constexpr (detail::with_cuda) {
      if (ctx_.kind() != device_kind::cuda || !detail::sort::gpu::reads_strided(job_)) return {};
      std::array<detail::sequence, detail::sort::most_arrays> places{};
      bool has_gaps = false;
      for (const sort_array& each : arrays_) {
        const detail::sequence& own =
            places[detail::sort::array_index(each.is_values, each.is_output)] =
                detail::in_row_major_order(each.items);
        if (own.shape[own.rank - 1].value % job_.row_length != 0 ||
            std::abs(own.row_stride()) >
                std::numeric_limits<int>::max() / (job_.row_length * std::int64_t{max_value_bytes}))
          return {};
        has_gaps |= !own.contiguous();
      }
      if (has_gaps) return places;
    }
    return {};
  }

  /// An output that is the same array as its input shares that input's copy. The job is then in
  /// place too, so it also checks the offsets before it writes. On the CPU, where new memory is
  /// slow to touch, any output shares its input's copy.
  std::optional<std::size_t> stage_for(const sort_array& array,
                                       const std::vector<std::optional<std::size_t>>& earlier,
                                       std::size_t& bytes) const {
    for (std::size_t i = 0; i < earlier.size(); ++i) {
      const sort_array& other = arrays_[i];
      if (!earlier[i] || !array.is_output || other.is_output || other.is_values != array.is_values)
        continue;
      if (ctx_.kind() == device_kind::cpu || detail::same_places(other.items, array.items))
        return earlier[i];
    }
    return detail::reserve(bytes, job_.count * array.items.item_bytes);
  }

  void turn_to_rows(int axis) {
    const layout shape = arrays_.front().items.layout;
    job_.row_length = shape.extent(axis);
    for (sort_array& each : arrays_) {
      if (!detail::same_shape(each.items.layout, shape))
        refuse(each.name, " must have the keys' shape");
      each.items = detail::with_axis_last(each.items, axis);
    }
  }

  void point_job_at(const sort_array& array, const void* data) {
    detail::sort::sort_column& column = array.is_values ? job_.values : job_.keys;
    column.item_bytes = static_cast<int>(array.items.item_bytes);
    if (array.is_output) {
      column.to = const_cast<void*>(data);
    } else {
      column.from = data;
    }
  }

  detail::profiler_range range_;
  const context& ctx_;
  std::string_view operation_;
  std::vector<sort_array> arrays_;
  detail::sort::sort_job job_{};
};

void check_key_types(std::string_view operation, dtype keys, dtype sorted) {
  if (!detail::stored_alike(sorted, keys))
    throw argument_error(operation, text("the output is ", name(sorted), "; it must be ",
                                         name(keys), ", as the keys are"));
}

void sort_keys(const context& ctx, const array_view& keys, const segments* cut,
               const output_view& sorted, const sort_options& options) {
  const std::string_view title = cut != nullptr ? "segmented_sort" : "sort";
  check_key_types(title, keys.type, sorted.type);
  sort_call(ctx, title, keys.type,
            {{"keys", operand_of(keys), false, false}, {"sorted", operand_of(sorted), true, false}},
            cut, options)
      .run();
}

void sort_both(const context& ctx, const array_view& keys, const values_view& values,
               const segments* cut, const output_view& sorted_keys,
               const values_output& sorted_values, const sort_options& options) {
  const std::string_view title = cut != nullptr ? "segmented_sort_pairs" : "sort_pairs";
  check_key_types(title, keys.type, sorted_keys.type);
  sort_call(ctx, title, keys.type,
            {{"keys", operand_of(keys), false, false},
             {"values", values.items, false, true},
             {"sorted_keys", operand_of(sorted_keys), true, false},
             {"sorted_values", sorted_values.items, true, true}},
            cut, options)
      .run();
}

void sort_indices(const context& ctx, const array_view& keys, const segments* cut,
                  const output_view& indices, const sort_options& options) {
  sort_call call(
      ctx, cut != nullptr ? "segmented_argsort" : "argsort", keys.type,
      {{"keys", operand_of(keys), false, false}, {"indices", operand_of(indices), true, true}}, cut,
      options);
  call.check_indices(indices.type);
  call.run();
}

}  // namespace

detail::sort::sort_back_end detail::sort::back_end_of([[maybe_unused]] const context& ctx) {
  if constexpr (with_cuda) {
    if (ctx.kind() == device_kind::cuda) return {gpu::sort_scratch, gpu::run_sort, gpu::run_copy};
  }
  return {cpu::sort_scratch, cpu::run_sort, cpu::run_copy};
}

void sort(const context& ctx, const array_view& keys, const output_view& sorted,
          const sort_options& options) {
  sort_keys(ctx, keys, nullptr, sorted, options);
}

void sort_pairs(const context& ctx, const array_view& keys, const values_view& values,
                const output_view& sorted_keys, const values_output& sorted_values,
                const sort_options& options) {
  sort_both(ctx, keys, values, nullptr, sorted_keys, sorted_values, options);
}

void argsort(const context& ctx, const array_view& keys, const output_view& indices,
             const sort_options& options) {
  sort_indices(ctx, keys, nullptr, indices, options);
}

void segmented_sort(const context& ctx, const array_view& keys, const segments& cut,
                    const output_view& sorted, const sort_options& options) {
  sort_keys(ctx, keys, &cut, sorted, options);
}

void segmented_sort_pairs(const context& ctx, const array_view& keys, const values_view& values,
                          const segments& cut, const output_view& sorted_keys,
                          const values_output& sorted_values, const sort_options& options) {
  sort_both(ctx, keys, values, &cut, sorted_keys, sorted_values, options);
}

void segmented_argsort(const context& ctx, const array_view& keys, const segments& cut,
                       const output_view& indices, const sort_options& options) {
  sort_indices(ctx, keys, &cut, indices, options);
}

}  // namespace warpwright
