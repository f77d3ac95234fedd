#include "reduce/cpu/results.hpp"

#include <algorithm>

#include "exact/estimate.hpp"
#include "reduce/cpu/exact.hpp"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

/// Whether exact sums of the undecided slices would take longer than another fold of the batch.
bool are_too_many(int undecided, const batch& results) {
  // In the times that a fold takes for an item.
  constexpr double redo_start = 1024;
  constexpr double redo_item = 4;
  constexpr double careful_item = 1.6;
  const auto length = static_cast<double>(results.longest);
  return undecided * (redo_start + (redo_item * length)) >
         careful_item * results.lanes * (result_work + length);
}

template <class Bits>
bool write_as(const result_writer& writer, const context& ctx, const lane_kernels& kernels,
              const batch& results, const lane_states& states, bool may_decline) {
  const slice_set& slices = writer.slices;
  const reduction& wanted = writer.wanted;
  auto* const output = static_cast<Bits*>(writer.output.data);
  const bool is_direct = writer.output.stride == 1 && slices.places.contiguous();
  Bits staged[batch_lanes];
  Bits* const found = is_direct ? output + results.first : staged;
  const bool filters = slices.all.filters();
  const std::int64_t* const counts = filters ? states.kept : results.counts;
  const int undecided = kernels.finish(states, counts, results.lanes, found);
  if (may_decline && are_too_many(undecided, results)) return false;

  if (filters && gives_index(wanted.operation)) {
    // An item that was left out has won only in place of the first that was kept.
    for (int lane = 0; lane < results.lanes; ++lane)
      found[lane] = larger(found[lane], static_cast<Bits>(results.origin_indices[lane]));
  }
  if (slices.offsets || filters || results.longest == 0) {
    const auto fill = static_cast<Bits>(writer.output.fill);
    for (int lane = 0, lanes = results.lanes; lane < lanes; ++lane) {
      const auto is_empty = static_cast<Bits>(0 - Bits{counts[lane] == 0});
      found[lane] ^= (found[lane] ^ fill) & is_empty;
    }
  }
  for (int lane = 0; undecided > 0 && lane < results.lanes; ++lane) {
    if (found[lane] != static_cast<Bits>(exact::undecided)) continue;
    sum_exactly(ctx, name(wanted.operation), slices.all, slices.part_of(results.first + lane),
                {wanted.operation, wanted.output, found + lane, 1, 0, wanted.ddof});
  }
  if (!is_direct) {
    const std::int64_t stride = writer.output.stride;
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

}  // namespace

std::unique_ptr<lane_kernels> result_writer::kernels(effort level) const {
  const bool picks = is_extremum(wanted.operation);
  if (!picks && is_float(wanted.output)) {
    if (wanted.has_factors) return product_kernels(wanted, level);
    const bool squares = exact::moments_for(wanted.operation) != exact::moments::sum;
    return squares ? square_kernels(wanted, level) : sum_kernels(wanted, level);
  }
  if (level == effort::careful) return nullptr;
  return picks ? extremum_kernels(wanted) : wrapping_kernels(wanted);
}

bool result_writer::write(const context& ctx, const lane_kernels& kernels, const batch& results,
                          const lane_states& states, bool may_decline) const {
  return dispatch(wanted.output, [&]<class T>() {
    return write_as<bits_of<T>>(*this, ctx, kernels, results, states, may_decline);
  });
}

}  // namespace warpwright::detail::reduce::cpu
