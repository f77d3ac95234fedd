#include "reference/stretches.hpp"

#include <algorithm>

namespace warpwright::reference {

void for_each_stretch(std::int64_t count,
                      const std::function<void(std::int64_t, std::int64_t)>& visit) {
#pragma omp parallel for schedule(dynamic, 8) if (count > stretch_length)
  for (std::int64_t begin = 0; begin < count; begin += stretch_length)
    visit(begin, std::min(begin + stretch_length, count));
}

}  // namespace warpwright::reference
