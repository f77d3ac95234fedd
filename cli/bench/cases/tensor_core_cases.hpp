#pragma once

#include <fmt/core.h>

#include <string>
#include <vector>

#include "cli/bench/cut_data.hpp"

// The rows on which both tensor-core sums and tensor-core scans are timed.

namespace warpwright::cli::bench {

struct tensor_core_case {
  std::string name;
  /// Of a row; 0 for the whole array.
  std::int64_t length;
  strategy how;

  cut_data cut(const std::shared_ptr<const dataset>& data) const {
    return length == 0 ? cut_data::whole(data) : cut_data::matrix(data, length, 1);
  }
};

inline data_spec tensor_core_spec(const workload& work) {
  return {work.chosen_type().value_or(dtype::f16), work.size()};
}

inline std::vector<tensor_core_case> tensor_core_cases(const workload& work,
                                                       const data_spec& spec) {
  if (!work.on_gpu() || !is_float(spec.type) || size_of(spec.type) != 2) return {};
  std::vector<tensor_core_case> cases;
  const auto add = [&](std::int64_t length, strategy how) {
    const std::string cut = length == 0 ? "whole" : std::to_string(length);
    if (length <= spec.count)
      cases.push_back({fmt::format("{}/{}/{}", name(how), cut, work.label(spec)), length, how});
  };
  if (!work.full()) {
    add(256, strategy::tensor_core);
    return cases;
  }
  for (std::int64_t length = 16; length <= 16384; length *= 2) add(length, strategy::tensor_core);
  for (const strategy how : tensor_core_strategies) add(0, how);
  return cases;
}

}  // namespace warpwright::cli::bench
