#pragma once

#include <cstdint>
#include <string>

#include "cli/bench/row.hpp"
#include "cli/bench/workload.hpp"

namespace warpwright::cli::bench {

enum class gemm_peer : std::uint8_t {
  usual,  ///< cuBLAS at the same precision, or OpenBLAS.
  hgemm,
  our_cpu,
};

/// One row of `bench gemm`.
struct gemm_case {
  dtype type;
  gemm_size size;
  warpwright::precision precision = precision::full;
  /// For A and then B, `n` if it is row-major and `t` if it is column-major.
  std::string layout = "nn";
  bool portable = false;
  reference::distribution kind = reference::distribution::gaussian;
  /// Each factor has one infinity and one subnormal.
  bool special = false;
  gemm_peer peer = gemm_peer::usual;

  std::string name() const;
  contest prepare(workload& work) const;
};

}  // namespace warpwright::cli::bench
