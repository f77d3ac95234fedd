// Users' reducers in segmented reductions and scans. A build without CUDA compiles this file as
// C++.

#ifdef __CUDACC__
#include <warpwright/cuda/scan.cuh>
#include <warpwright/cuda/segmented_reduce.cuh>
#endif

#include "cli/bench/cases/reducers.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(cut_custom_kernels);

using cli::bench::bounding_box;
using cli::bench::rolling_hash;

struct index_sum {
  using item = std::uint32_t;
  static constexpr bool commutative = true;

  WARPWRIGHT_HOST_DEVICE std::int64_t identity() const { return 0; }
  WARPWRIGHT_HOST_DEVICE std::int64_t lift(item word, std::int64_t index) const {
    return word % 7 * index;
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t combine(std::int64_t a, std::int64_t b) const {
    return a + b;
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t finish(std::int64_t total) const { return total; }
};

std::vector<placed_cut> cuts(const context& ctx) {
  std::vector<placed_cut> all;
  all.push_back(
      placed_cut::by_offsets(ctx, offsets_for({0, 1, 31, 33, 70, 500, 0, 1025, 140000, 2, 0})));
  all.push_back(placed_cut::along_axis(41, 300, 1));
  all.push_back(placed_cut::along_axis(2, 9000, 5));
  all.push_back(placed_cut::along_axis(1, 30000, 3));
  all.push_back(placed_cut::along_axis(3, 20, 44));
  all.push_back(placed_cut::by_offsets(ctx, offsets_for({2, 0, 3000, 65}), 36));
  return all;
}

template <class T>
bool holds(const guarded& output, const std::vector<T>& wanted) {
  return std::ranges::equal(output.contents(), bytes_of(wanted));
}

template <class Reducer>
void expect_loops_answers(const context& ctx, const Reducer& reducer) {
  using item = typename Reducer::item;
  using result = result_of<Reducer>;
  constexpr bool scans = scanner<Reducer, item>;
  for (const placed_cut& cut : cuts(ctx)) {
    const dense_array data =
        generate(dtype::f32, cut.items() * sizeof(item) / 4, distribution::gaussian);
    std::vector<result> totals(cut.slices.slices());
    std::vector<result> before(cut.items());
    for (std::int64_t slice = 0; slice < cut.slices.slices(); ++slice) {
      auto state = reducer.identity();
      for (std::int64_t row = 0, i = cut.slices.first(slice); row < cut.slices.length(slice);
           ++row, i += cut.slices.columns) {
        before[i] = reducer.finish(state);
        if constexpr (scans) {
          state = reducer.combine(state, reducer.lift(data.items<item>()[i]));
        } else {
          state = reducer.combine(state, reducer.lift(data.items<item>()[i], row));
        }
      }
      totals[slice] = reducer.finish(state);
    }

    const guarded input(ctx, data.bytes());
    const guarded reduced(ctx, totals.size() * sizeof(result));
    segmented_reduce(ctx, input.view<const item>(cut.shape), cut.cut(),
                     reduced.view<result>(std::ssize(totals)), reducer);
    EXPECT_TRUE(holds(reduced, totals)) << cut.items();
    if constexpr (scans) {
      if (cut.offsets && cut.slices.columns > 1) continue;
      const guarded scanned(ctx, before.size() * sizeof(result));
      segmented_scan(ctx, input.view<const item>(cut.shape), cut.cut(),
                     scanned.view<result>(cut.shape), reducer, {.exclusive = true});
      EXPECT_TRUE(holds(scanned, before)) << cut.items();
    }
  }
}

TEST_P(cut_custom_kernels, order_is_kept) { expect_loops_answers(ctx(), rolling_hash{}); }
TEST_P(cut_custom_kernels, items_and_results_of_odd_sizes) {
  expect_loops_answers(ctx(), bounding_box<3>{});
}
TEST_P(cut_custom_kernels, indices_count_from_the_segments_start) {
  expect_loops_answers(ctx(), index_sum{});
}

TEST_P(cut_custom_kernels, a_whole_scan_keeps_order) {
  const dense_array data = generate(dtype::u32, 150001, distribution::gaussian);
  const rolling_hash reducer;
  std::vector<rolling_hash::state> wanted(data.count());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    wanted[i] = reducer.combine(i > 0 ? wanted[i - 1] : reducer.identity(),
                                reducer.lift(data.items<std::uint32_t>()[i]));
  }
  const guarded input(ctx(), data.bytes());
  const guarded output(ctx(), bytes_of(wanted).size());
  scan(ctx(), input.view<std::uint32_t>(data.count()),
       output.view<rolling_hash::state>(data.count()), reducer);
  EXPECT_TRUE(holds(output, wanted));
}

}  // namespace
}  // namespace warpwright::testing
