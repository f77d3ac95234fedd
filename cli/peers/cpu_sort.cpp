#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "cli/peers/sort.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cpu_sort(const sort_operands& operands) {
  if (operands.keys.type != dtype::u32 || operands.offsets) return std::nullopt;
  const auto* keys = static_cast<const std::uint32_t*>(operands.keys.data);
  auto* sorted = static_cast<std::uint32_t*>(operands.sorted_keys.data);
  const std::int64_t count = operands.keys.layout.size();
  if (!operands.values || !operands.sorted_values) {
    return peer{"VQSort, 1 thread", [=, sorter = std::make_shared<hwy::Sorter>()] {
                  std::copy_n(keys, count, sorted);
                  (*sorter)(sorted, count, hwy::SortAscending{});
                }};
  }
  using pair = std::pair<std::uint32_t, std::uint32_t>;
  return peer{"std::stable_sort",
              [=, values = static_cast<const std::uint32_t*>(operands.values->data),
               sorted_values = static_cast<std::uint32_t*>(operands.sorted_values->data),
               pairs = std::make_shared<std::vector<pair>>(count)] {
                for (std::int64_t i = 0; i < count; ++i) (*pairs)[i] = {keys[i], values[i]};
                std::ranges::stable_sort(
                    *pairs, [](const pair& a, const pair& b) { return a.first < b.first; });
                for (std::int64_t i = 0; i < count; ++i)
                  std::tie(sorted[i], sorted_values[i]) = (*pairs)[i];
              }};
}

}  // namespace warpwright::cli::peers
