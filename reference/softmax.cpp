#include "reference/softmax.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "reference/rounding.hpp"

namespace warpwright::reference {
namespace {

/// In ulps of the larger of `wanted` and `scale`.
double ulps_between(const scalar& got, long double wanted, long double scale) {
  const scalar nearest =
      float_scalar(got.type, std::isnan(wanted) ? NAN : static_cast<double>(wanted));
  if (got == nearest) return 0;
  if (!std::isfinite(wanted) || !std::isfinite(got.value())) return HUGE_VAL;
  const long double least = scalar{got.type, 1}.value();
  const long double size = std::max({std::abs(wanted), std::abs(scale), least});
  const long double ulp =
      std::max(std::ldexp(2.0L * unit_roundoff(got.type), std::ilogb(size)), least);
  return static_cast<double>(std::abs(got.value() - wanted) / ulp);
}

}  // namespace

softmax_slice::softmax_slice(std::span<const long double> items) : peak_(-HUGE_VALL) {
  for (const long double item : items) peak_ = std::isnan(item) ? item : std::max(peak_, item);
  if (!std::isfinite(peak_)) {
    others_ = NAN;
    return;
  }
  bool has_passed_peak = false;
  long double lost = 0;  // Kahan's compensated sum.
  for (const long double item : items) {
    if (item == peak_ && !std::exchange(has_passed_peak, true)) continue;
    const long double term = std::exp(item - peak_) - lost;
    const long double sum = others_ + term;
    lost = (sum - others_) - term;
    others_ = sum;
  }
}

double softmax_slice::softmax_error(long double item, const scalar& got) const {
  return ulps_between(got, std::exp(item - peak_) / (1 + others_), 0);
}

double softmax_slice::log_softmax_error(long double item, const scalar& got) const {
  return ulps_between(got, (item - peak_) - std::log1p(others_), peak_);
}

double softmax_slice::logsumexp_error(const scalar& got) const {
  return ulps_between(got, std::isfinite(peak_) ? peak_ + std::log1p(others_) : peak_, peak_);
}

}  // namespace warpwright::reference
