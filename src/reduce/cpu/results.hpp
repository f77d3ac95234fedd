#pragma once

#include <cstdint>
#include <memory>

#include "reduce/cpu/batch.hpp"
#include "reduce/cpu/rounding.hpp"

namespace warpwright::detail::reduce::cpu {

/// A result costs about as much as this many items.
inline constexpr std::int64_t result_work = 8;

/// Where the results of one reduction go.
struct result_places {
  void* data;
  /// In items.
  std::int64_t stride;
  /// The bits of an empty slice's result.
  std::uint64_t fill;
};

/// What a reduction reads, and what it writes where.
struct reduction_job {
  const slice_set& slices;
  reduction wanted;
  result_places output;
};

/// Turns the states of batches into results in the output, and chooses the kernels that fold them.
/// A batch starts with the kernels that the batch before it ended with.
class result_writer {
 public:
  explicit result_writer(const reduction_job& job);

  const lane_kernels& kernels() const { return *kernels_; }

  /// Results that are left undecided are summed exactly, one by one, on the context's threads. But
  /// if they are so many that other kernels would be quicker, it changes to those kernels and
  /// returns false. The batch must then be folded again, and the results decided so far are kept.
  bool write(const context& ctx, const batch& results, const lane_states& states);

 private:
  template <class Bits>
  bool write_as(const context& ctx, const batch& results, const lane_states& states);
  /// Returns false if every kind of kernels that might help has been tried.
  bool change_kernels(shortfall cause);

  const reduction_job& job_;
  effort level_ = effort::usual;
  std::unique_ptr<lane_kernels> kernels_;
  /// A bit for each effort that has left the present batch undecided, and what those have found.
  unsigned tried_ = 0;
  std::uint64_t earlier_[batch_lanes];
};

}  // namespace warpwright::detail::reduce::cpu
