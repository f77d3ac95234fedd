#include "reduce/cpu/results.hpp"

#include <algorithm>
#include <array>

#include "exact/estimate.hpp"
#include "reduce/cpu/exact.hpp"
#include "reduce/cpu/exact_blocks.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

/// Whether exact sums of the undecided slices would take longer than another fold of the batch.
bool are_too_many(int undecided, const slice_set& slices, const batch& results) {
  // In the times that a fold takes for an item. A slice of more than a few items is padded to a
  // whole block, and a column reads a cache line for each item.
  constexpr double redo_start = 1024;
  const double redo_item = slices.chosen == route::slices ? 6 : 24;
  constexpr double refold_item = 2;
  const auto length = static_cast<double>(results.longest);
  const double padded = results.longest < few_items ? length : larger<double>(length, block_items);
  return undecided * (redo_start + (redo_item * padded)) >
         refold_item * results.lanes * (result_work + length);
}

/// Null if the reduction has no kernels of that effort.
std::unique_ptr<lane_kernels> kernels_for(const reduction& wanted, effort level) {
  if (is_extremum(wanted.operation)) return extremum_kernels(wanted);
  if (!is_float(wanted.output)) return wrapping_kernels(wanted);
  if (exact::moments_for(wanted.operation) != exact::moments::sum)
    return level == effort::exact ? nullptr : square_kernels(wanted, level);
  if (level == effort::exact) return level_kernels(wanted);
  return wanted.has_factors ? product_kernels(wanted, level) : sum_kernels(wanted, level);
}

/// The efforts that may make up for a shortfall, the likeliest first.
std::array<effort, 3> remedies_for(shortfall cause) {
  using enum effort;
  switch (cause) {
    case shortfall::overflow: return {usual, lowered, exact};
    case shortfall::underflow: return {careful, lifted, exact};
    case shortfall::total_underflow: return {lifted, careful, exact};
    default: return {careful, exact, exact};
  }
}

unsigned bit_of(effort level) { return 1U << static_cast<int>(level); }

}  // namespace

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): `earlier_` is seldom needed.
result_writer::result_writer(const reduction_job& job)
    : job_(job), kernels_(kernels_for(job.wanted, level_)) {}

bool result_writer::change_kernels(shortfall cause) {
  tried_ |= bit_of(level_);
  for (const effort level : remedies_for(cause)) {
    if ((tried_ & bit_of(level)) != 0) continue;
    if (auto kernels = kernels_for(job_.wanted, level)) {
      kernels_ = std::move(kernels);
      level_ = level;
      return true;
    }
  }
  return false;
}

template <class Bits>
bool result_writer::write_as(const context& ctx, const batch& results, const lane_states& states) {
  constexpr auto unknown = static_cast<Bits>(exact::undecided);
  const slice_set& slices = job_.slices;
  const reduction& wanted = job_.wanted;
  auto* const output = static_cast<Bits*>(job_.output.data);
  const bool is_direct = job_.output.stride == 1 && slices.places.contiguous();
  Bits staged[batch_lanes];
  Bits* const found = is_direct ? output + results.first : staged;
  const bool filters = slices.all.filters();
  const std::int64_t* const counts = filters ? states.kept : results.counts;
  int undecided = kernels_->finish(states, counts, results.lanes, found);
  if (undecided > 0 && tried_ != 0) {
    undecided = 0;
    for (int lane = 0; lane < results.lanes; ++lane) {
      found[lane] = smaller(found[lane], static_cast<Bits>(earlier_[lane]));
      undecided += found[lane] == unknown ? 1 : 0;
    }
  }
  if (are_too_many(undecided, slices, results)) {
    const auto lane = static_cast<int>(std::find(found, found + results.lanes, unknown) - found);
    std::copy_n(found, results.lanes, earlier_);
    if (change_kernels(shortfall_of(wanted, states, results.lanes, lane))) return false;
  }
  tried_ = 0;

  if (filters && gives_index(wanted.operation)) {
    // An item that was left out has won only in place of the first that was kept.
    for (int lane = 0; lane < results.lanes; ++lane)
      found[lane] = larger(found[lane], static_cast<Bits>(results.origin_indices[lane]));
  }
  if (slices.offsets || filters || results.longest == 0) {
    const auto fill = static_cast<Bits>(job_.output.fill);
    for (int lane = 0, lanes = results.lanes; lane < lanes; ++lane) {
      const auto is_empty = static_cast<Bits>(0 - Bits{counts[lane] == 0});
      found[lane] ^= (found[lane] ^ fill) & is_empty;
    }
  }
  for (int lane = 0; undecided > 0 && lane < results.lanes; ++lane) {
    if (found[lane] != unknown) continue;
    sum_exactly(ctx, name(wanted.operation), slices.all, slices.part_of(results.first + lane),
                {wanted.operation, wanted.output, found + lane, 1, 0, wanted.ddof});
  }
  if (!is_direct) {
    const std::int64_t stride = job_.output.stride;
    const std::int64_t step = slices.places.row_stride() * stride;
    const Bits* next = found;
    for_each_stretch(slices.places, results.first, results.lanes,
                     [&](std::int64_t place, std::int64_t count) {
                       for (std::int64_t i = 0; i < count; ++i)
                         output[(place * stride) + (i * step)] = *next++;
                     });
  }
  return true;
}

bool result_writer::write(const context& ctx, const batch& results, const lane_states& states) {
  return dispatch(job_.wanted.output,
                  [&]<class T>() { return write_as<bits_of<T>>(ctx, results, states); });
}

}  // namespace warpwright::detail::reduce::cpu
