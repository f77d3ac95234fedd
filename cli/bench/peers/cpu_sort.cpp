#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "cli/bench/peers/sort.hpp"

namespace warpwright::cli::peers {

std::optional<peer> cpu_sort(const sort_operands& operands) {
  if (operands.keys.type != dtype::u32 || operands.offsets) return std::nullopt;
  const auto* keys = static_cast<const std::uint32_t*>(operands.keys.data);
  auto* sorted = static_cast<std::uint32_t*>(operands.sorted_keys.data);
  const std::int64_t count = operands.keys.layout.size();
  const auto sorter = std::make_shared<hwy::Sorter>();
  if (!operands.values || !operands.sorted_values) {
    return peer{"VQSort, 1 thread", [=] {
                  std::copy_n(keys, count, sorted);
                  (*sorter)(sorted, count, hwy::SortAscending{});
                }};
  }
  // Sorting whole words is as fast as VQSort's own key-value pairs, which are not stable. Here
  // equal keys are ordered by value, and that is the stable order when the values are indices.
  return peer{"VQSort, 1 thread",
              [=, values = static_cast<const std::uint32_t*>(operands.values->data),
               sorted_values = static_cast<std::uint32_t*>(operands.sorted_values->data),
               packed = std::make_shared<std::vector<std::uint64_t>>(count)] {
                std::uint64_t* words = packed->data();
                for (std::int64_t i = 0; i < count; ++i)
                  words[i] = (std::uint64_t{keys[i]} << 32) | values[i];
                (*sorter)(words, count, hwy::SortAscending{});
                for (std::int64_t i = 0; i < count; ++i) {
                  sorted[i] = static_cast<std::uint32_t>(words[i] >> 32);
                  sorted_values[i] = static_cast<std::uint32_t>(words[i]);
                }
              }};
}

}  // namespace warpwright::cli::peers
