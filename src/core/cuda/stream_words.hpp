#pragma once

#include <cstddef>
#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/cuda/streams.hpp"

namespace warpwright::detail {

/// The small pieces of static GPU memory that each stream of one device keeps from call to call.
/// This memory outlives contexts, as graphs do, and starts as zeros, after a device reset too. The
/// device must be current.
class stream_words {
 public:
  /// `stream_zero_bytes` of zeros, which every kernel that uses them must restore. Returns null
  /// once the slots have run out, and also under capture, since a graph may be replayed on any
  /// stream.
  void* zeros(cudaStream_t stream);

  /// Where kernels on the stream note bad offsets.
  unsigned long long* fault_word(cudaStream_t stream);

  /// Call after waiting for the stream. Throws, once, if the stream's kernels or any graph's
  /// kernels have noted bad offsets.
  void report_fault(cudaStream_t stream, std::string_view operation);

 private:
  std::mutex mutex_;
  std::unordered_map<stream_id, int> zero_slots_;
  std::unordered_map<stream_id, int> fault_slots_;
  /// The stream that has each fault slot. When they are all taken, the oldest is taken over.
  std::vector<stream_id> fault_owners_;
  std::size_t faults_assigned_ = 0;
  bool graphs_have_offsets_ = false;
};

}  // namespace warpwright::detail
