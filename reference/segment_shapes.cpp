#include "reference/segment_shapes.hpp"

#include <algorithm>
#include <cmath>

#include "reference/generate.hpp"

namespace warpwright::reference {

std::string segment_shape::name() const {
  switch (lengths) {
    case kind::fixed: return std::to_string(length);
    case kind::uniform: return "0.." + std::to_string(length);
    case kind::pareto: return "pareto";
    default: return std::to_string(length) + "+huge";
  }
}

std::vector<std::int64_t> segment_shape::offsets(std::int64_t items, std::int64_t segments) const {
  std::vector<std::int64_t> bounds{0};
  while (bounds.back() < items && std::ssize(bounds) <= segments) {
    const std::uint64_t bits = random_bits(7, bounds.size());
    std::int64_t next = length;
    if (lengths == kind::uniform) next = static_cast<std::int64_t>(bits % (length + 1));
    if (lengths == kind::pareto)
      next = static_cast<std::int64_t>(std::pow(1 - unit_interval(bits), -1 / 1.1));
    if (lengths == kind::one_huge && bounds.back() / length == items / 4 / length)
      next = std::max(items / 2, length);
    bounds.push_back(std::min(bounds.back() + next, items));
  }
  return bounds;
}

std::vector<segment_shape> standard_shapes() {
  using enum segment_shape::kind;
  return {{fixed, 4},     {fixed, 16},   {fixed, 64},    {fixed, 100},     {fixed, 256},
          {fixed, 1024},  {fixed, 4096}, {fixed, 65536}, {fixed, 1 << 22}, {uniform, 32},
          {uniform, 512}, {pareto},      {one_huge, 64}};
}

}  // namespace warpwright::reference
