#include "reduce/slicing.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace warpwright::detail::reduce {
namespace {

struct joint_axis {
  std::int64_t extent;
  std::array<std::int64_t, roles> strides;

  bool continues(const joint_axis& inner) const {
    return std::ranges::equal(strides, inner.strides, [&](std::int64_t own, std::int64_t next) {
      return own == next * inner.extent;
    });
  }
};

std::int64_t spacing(std::int64_t of_items, std::int64_t of_factors) {
  const std::int64_t stride = of_items != 0 ? of_items : of_factors;
  return stride == 0 ? layout::max_size + 1 : std::abs(stride);
}

/// Outermost first. It is stable, and has no use for the heap as `std::stable_sort` has.
void sort_by_address(std::span<joint_axis> axes) {
  const auto key = [](const joint_axis& axis) {
    return spacing(axis.strides[items_role], axis.strides[factors_role]);
  };
  for (auto next = axes.begin(); next != axes.end(); ++next) {
    std::rotate(std::ranges::upper_bound(axes.begin(), next, key(*next), std::greater{}, key), next,
                next + 1);
  }
}

/// Walks an axis from its other end.
void reverse(slicing& slices, joint_axis& axis) {
  for (const role array : {items_role, factors_role, mask_role}) {
    slices.data[array] += (axis.extent - 1) * axis.strides[array] * slices.item_bytes(array);
    axis.strides[array] = -axis.strides[array];
  }
}

/// Appends a side's axes.
void add_side(slicing& slices, side which, std::span<const joint_axis> axes) {
  const int first = slices.bounds[which];
  int end = first;
  slices.counts[which] = 1;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    slices.counts[which] *= axes[i].extent;
    if (i == 0 || !axes[i - 1].continues(axes[i])) ++end;
    divisor& extent = slices.extents[end - 1];
    extent = divisor(extent.value * larger<std::int64_t>(axes[i].extent, 1));
    for (int array = 0; array < roles; ++array)
      slices.strides[array][end - 1] = axes[i].strides[array];
  }
  end = larger(end, first + 1);
  slices.bounds[which + 1] = end;
  for (int array = 0; array < roles; ++array) {
    const std::int64_t* strides = slices.strides[array];
    bool even = true;
    for (int axis = first + 1; axis < end; ++axis)
      even &= strides[axis - 1] == strides[axis] * slices.extents[axis].value;
    slices.steps[array][which] = even ? strides[end - 1] : slicing::uneven;
  }
}

}  // namespace

void slicing::arrange(const joint_layout& joint, axis_set reduced, bool ordered) {
  std::int64_t places = 1;
  std::array<joint_axis, layout::max_rank> all;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  for (int i = joint.rank - 1; i >= 0; --i) {
    all[i] = {joint.shape[i], joint.strides[i]};
    if (all[i].strides[take_role] != 0) take_side = reduced[i] ? reduced_side : kept_side;
    if (reduced[i]) continue;
    all[i].strides[output_role] = places;
    places *= all[i].extent;
  }

  for (const side which : {kept_side, reduced_side}) {
    std::array<joint_axis, layout::max_rank> axes;  // NOLINT(*-pro-type-member-init)
    std::size_t rank = 0;
    const bool is_free = !offsets && (which == kept_side || !ordered);
    for (int i = 0; i < joint.rank; ++i) {
      if (reduced[i] != (which == reduced_side) || all[i].extent == 1) continue;
      joint_axis& axis = axes[rank++] = all[i];
      const bool falls = axis.strides[items_role] < 0 && axis.strides[take_role] == 0;
      if (is_free && which == reduced_side && falls && axis.extent > 0) reverse(*this, axis);
    }
    if (is_free) sort_by_address({axes.data(), rank});
    add_side(*this, which, {axes.data(), rank});
  }
}

slicing slicing::of_whole(dtype type, const sequence& items) {
  slicing slices;
  slices.counts[kept_side] = 1;
  slices.counts[reduced_side] = items.count;
  slices.steps[items_role][reduced_side] = items.rank == 1 ? items.strides[0] : uneven;
  slices.data[items_role] = static_cast<const std::byte*>(items.data);
  slices.type = type;
  slices.bounds[1] = 1;
  slices.bounds[2] = 1 + items.rank;
  std::copy_n(items.shape, items.rank, slices.extents + 1);
  std::copy_n(items.strides, items.rank, slices.strides[items_role] + 1);
  return slices;
}

sequence slicing::sequence_of(role array, side which) const {
  sequence found{.data = array < input_roles ? data[array] : nullptr,
                 .count = counts[which],
                 .rank = 1,
                 .shape = {},
                 .strides = {1}};
  if (found.count < 2) return found;
  found.rank = 0;
  for (int axis = bounds[which]; axis < bounds[which + 1]; ++axis) {
    const std::int64_t stride = strides[array][axis];
    if (found.rank > 0 && found.row_stride() == stride * extents[axis].value) {
      divisor& last = found.shape[found.rank - 1];
      last = divisor(last.value * extents[axis].value);
    } else {
      found.shape[found.rank++] = extents[axis];
    }
    found.strides[found.rank - 1] = stride;
  }
  return found;
}

offset_range slicing::span_of(role array) const {
  offset_range range;
  const auto add = [&](std::int64_t reach) { (reach < 0 ? range.lowest : range.highest) += reach; };
  for (int axis = 0; axis < bounds[2]; ++axis)
    add(strides[array][axis] * (extents[axis].value - 1));
  if (gathers(array)) add(take_stride * (take.limit - 1));
  return range;
}

std::int64_t slicing::inner_spacing(side which) const {
  const int axis = bounds[which + 1] - 1;
  return spacing(strides[items_role][axis], strides[factors_role][axis]);
}

}  // namespace warpwright::detail::reduce
