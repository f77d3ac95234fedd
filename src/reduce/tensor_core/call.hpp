#pragma once

#include <cstdint>
#include <string_view>

#include <warpwright/detail/scan/task.hpp>
#include <warpwright/reduce.hpp>

#include "reduce/slicing.hpp"

// The tensor-core strategies of reductions and scans, which multiply by matrices of ones (Dakkak
// and others, "Accelerating reduction and scan using tensor core units", 2019). The CPU checks the
// same arguments and then takes its usual path, whose results are within the same bounds.

namespace warpwright::detail::tensor_core {

/// The kernels are compiled for blocks of up to this many.
inline constexpr int max_tensor_core_threads = 512;

/// Rows of one length whose items are side by side. A whole array is one row.
struct tensor_core_rows {
  const void* data;
  std::int64_t count;
  std::int64_t length;
  std::int64_t stride;
};

struct tensor_core_call {
  context ctx;
  std::string_view name;
  dtype type;
  tensor_core_rows rows;
  strategy how;
  int blocks;
  int threads;
};

/// For calls whose only other strategy is `automatic`, which takes no `threads`.
bool wants_tensor_cores(std::string_view operation, strategy how, int threads);

void check_tensor_core_sum(std::string_view title, op operation, dtype input, bool output_suits,
                           int threads);

// These functions throw unless the items form `tensor_core_rows`.
tensor_core_rows rows_for_tensor_cores(std::string_view operation, const sequence& whole);
tensor_core_rows rows_for_tensor_cores(std::string_view operation, const reduce::slicing& slices);
tensor_core_rows rows_for_tensor_cores(std::string_view operation, const scan::scan_task& task);

namespace gpu {
void sum_on_tensor_cores(const tensor_core_call& call, float* sums);
void scan_on_tensor_cores(const tensor_core_call& call, const output_view& output, bool exclusive);
}  // namespace gpu

}  // namespace warpwright::detail::tensor_core
