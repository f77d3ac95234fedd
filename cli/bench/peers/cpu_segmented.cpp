#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cli/bench/peers/segmented.hpp"

namespace warpwright::cli::peers {
namespace {

template <class Bound>
peer loop_per_segment(int threads, const array_view& input, const output_view& output,
                      Bound bound) {
  return {"plain loop", [=] {
            const auto* items = static_cast<const float*>(input.data);
            auto* sums = static_cast<float*>(output.data);
            const std::int64_t count = output.layout.size();
            const std::int64_t share = std::max<std::int64_t>(count / (64 * threads), 1);
#pragma omp parallel for num_threads(threads) schedule(dynamic, share)
            for (std::int64_t i = 0; i < count; ++i)
              sums[i] = std::accumulate(items + bound(i), items + bound(i + 1), 0.0F);
          }};
}

template <class T>
peer standard_scan(const array_view& input, const output_view& output) {
  return {"inclusive_scan", [=] {
            const auto* items = static_cast<const T*>(input.data);
            std::inclusive_scan(items, items + input.layout.size(), static_cast<T*>(output.data));
          }};
}

}  // namespace

std::optional<peer> cpu_segment_sums(const context& ctx, const array_view& input,
                                     const segments& cut, const output_view& sums) {
  if (!cut.offsets) {
    return loop_per_segment(ctx.threads(), input, sums,
                            [width = input.layout.extent(1)](std::int64_t i) { return i * width; });
  }
  if (cut.offsets->type != dtype::i32) return std::nullopt;
  return loop_per_segment(ctx.threads(), input, sums,
                          [offsets = static_cast<const int*>(cut.offsets->data)](std::int64_t i) {
                            return offsets[i];
                          });
}

peer cpu_scan(const array_view& input, const output_view& output) {
  return input.type == dtype::f32 ? standard_scan<float>(input, output)
                                  : standard_scan<std::uint32_t>(input, output);
}

}  // namespace warpwright::cli::peers
