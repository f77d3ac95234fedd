#pragma once

#include <cstdint>
#include <functional>
#include <type_traits>
#include <vector>

namespace warpwright::reference {

/// Long enough that starting one costs nothing beside its work.
inline constexpr std::int64_t stretch_length = 1 << 18;

/// Calls `visit(begin, end)` on each stretch of `[0, count)`, on all threads.
void for_each_stretch(std::int64_t count,
                      const std::function<void(std::int64_t, std::int64_t)>& visit);

/// The same, and gives the results in order.
template <class Visit>
auto map_stretches(std::int64_t count, const Visit& visit) {
  std::vector<std::invoke_result_t<Visit, std::int64_t, std::int64_t>> results(
      (count + stretch_length - 1) / stretch_length);
  for_each_stretch(count, [&](std::int64_t begin, std::int64_t end) {
    results[begin / stretch_length] = visit(begin, end);
  });
  return results;
}

}  // namespace warpwright::reference
