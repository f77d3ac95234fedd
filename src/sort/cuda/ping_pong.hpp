#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <warpwright/detail/core/scratch.hpp>

#include "sort/cuda/plan.hpp"

// The buffers that a long sort moves its keys and values between.

namespace warpwright::detail::sort::gpu {

/// The input of a column and the two ping-pong buffers that passes move it between, as indices
/// into `pass_column::buffers`.
enum class ping_pong : std::uint8_t { input, output, spare };

struct pass_column {
  void* buffers[3];
  int item_bytes;
  int unit;
  /// The output's items are wider than `item_bytes` by this much. Each segment stays inside its own
  /// part of the output.
  int output_gap = 0;

  WARPWRIGHT_HOST_DEVICE void* at(ping_pong place, std::int64_t segment_begin = 0) const {
    return static_cast<std::byte*>(buffers[static_cast<int>(place)]) +
           (place == ping_pong::output ? segment_begin * output_gap : 0);
  }

  WARPWRIGHT_HOST_DEVICE column_move between(ping_pong from, ping_pong to,
                                             std::int64_t segment_begin = 0) const {
    return {at(from, segment_begin), at(to, segment_begin), item_bytes, unit};
  }
};

/// Where the copies lie in the scratch. See `narrows_indices` for a sort that has no keys' output.
class column_buffers {
 public:
  /// Adds them to `bytes`. Unless `uses_output`, the output buffers are never read.
  column_buffers(const sort_job& job, bool uses_output, std::size_t& bytes) {
    const std::size_t key_bytes = job.count * job.keys.item_bytes;
    const std::size_t value_bytes = job.count * (job.narrows_indices() ? 4 : job.values.item_bytes);
    spare_keys_ = reserve(bytes, key_bytes);
    spare_values_ = reserve(bytes, value_bytes);
    if (uses_output && job.keys.to == nullptr)
      own_output_ = reserve(bytes, job.narrows_indices() ? value_bytes : key_bytes);
  }

  /// The keys and the values.
  std::pair<pass_column, pass_column> placed(const sort_launch& call, std::byte* scratch) const {
    const sort_job& job = call.job;
    const auto buffers_of = [&](const column_move& column, void* output, std::size_t spare) {
      return pass_column{
          {const_cast<void*>(column.from), output, output != nullptr ? scratch + spare : nullptr},
          column.item_bytes,
          column.unit};
    };
    if (!job.narrows_indices())
      return {buffers_of(call.keys, job.keys.to != nullptr ? job.keys.to : scratch + own_output_,
                         spare_keys_),
              buffers_of(call.values, job.values.to, spare_values_)};
    pass_column keys = buffers_of(call.keys, job.values.to, spare_keys_);
    keys.output_gap = job.offsets ? job.values.item_bytes - job.keys.item_bytes : 0;
    return {keys, buffers_of({nullptr, nullptr, 4, 4}, scratch + own_output_, spare_values_)};
  }

 private:
  std::size_t spare_keys_;
  std::size_t spare_values_;
  std::size_t own_output_ = 0;
};

}  // namespace warpwright::detail::sort::gpu
