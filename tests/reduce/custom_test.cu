// Users' reducers. A build without CUDA compiles this file as C++.

#ifdef __CUDACC__
#include <warpwright/cuda/reduce.cuh>
#endif

#include <vector>

#include "cli/bench/cases/reducers.hpp"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(custom_kernels);

using cli::bench::bounding_box;
using cli::bench::point;
using cli::bench::rolling_hash;

template <int Bytes>
struct blob {
  std::uint8_t bytes[Bytes];
};

/// Keeps order, on items of any size.
template <int Bytes>
struct blob_hash : rolling_hash {
  WARPWRIGHT_HOST_DEVICE state lift(const blob<Bytes>& blob_item) const {
    std::uint32_t word = 0;
    for (const std::uint8_t byte : blob_item.bytes) word = (word * 257) + byte;
    return rolling_hash::lift(word);
  }
};

/// Has a parameter, takes the index, and finishes into another type.
struct indices_above {
  static constexpr bool commutative = true;
  std::int16_t threshold;

  WARPWRIGHT_HOST_DEVICE std::int64_t identity() const { return 0; }
  WARPWRIGHT_HOST_DEVICE std::int64_t lift(std::int16_t item, std::int64_t index) const {
    return item > threshold ? index : 0;
  }
  WARPWRIGHT_HOST_DEVICE std::int64_t combine(std::int64_t a, std::int64_t b) const {
    return a + b;
  }
  WARPWRIGHT_HOST_DEVICE double finish(std::int64_t total) const {
    return static_cast<double>(total);
  }
};

/// A state of 256 bytes.
struct histogram {
  static constexpr bool commutative = true;
  struct counts {
    std::uint32_t of[64];
  };

  WARPWRIGHT_HOST_DEVICE counts identity() const { return {}; }
  WARPWRIGHT_HOST_DEVICE counts lift(std::uint64_t item) const {
    counts one{};
    one.of[item % 64] = 1;
    return one;
  }
  WARPWRIGHT_HOST_DEVICE counts combine(counts a, const counts& b) const {
    for (int i = 0; i < 64; ++i) a.of[i] += b.of[i];
    return a;
  }
  WARPWRIGHT_HOST_DEVICE counts finish(const counts& total) const { return total; }
};

template <class Item, class Reducer>
std::vector<std::byte> in_a_loop(std::span<Item> items, const Reducer& reducer) {
  auto state = reducer.identity();
  for (std::size_t i = 0; i < items.size(); ++i) {
    if constexpr (std::is_same_v<Reducer, indices_above>) {
      state = reducer.combine(state, reducer.lift(items[i], static_cast<std::int64_t>(i)));
    } else {
      state = reducer.combine(state, reducer.lift(items[i]));
    }
  }
  const auto result = reducer.finish(state);
  const auto bytes = std::as_bytes(std::span(&result, 1));
  return {bytes.begin(), bytes.end()};
}

template <class Item, class Reducer>
std::vector<std::byte> by_library(const context& ctx, const typed_view<Item>& input,
                                  const Reducer& reducer, const reduce_options& options = {}) {
  const guarded output(ctx, sizeof(result_of<Reducer>));
  reduce(ctx, input, output.view<result_of<Reducer>>(1), reducer, options);
  return output.contents();
}

template <class Item, class Reducer>
void expect_loops_answer(const context& ctx, const Reducer& reducer) {
  const dense_array data = generate(dtype::f32, 70001 * sizeof(Item), distribution::gaussian);
  for (const std::size_t count : {0, 1, 31, 513, 4097, 70001}) {
    const auto items = data.items<Item>().first(count);
    for (const std::size_t offset : {std::size_t{0}, alignof(Item)}) {
      const guarded input(ctx, bytes_of(items), offset);
      for (const strategy how : generic_strategies) {
        ASSERT_EQ(
            by_library(ctx, input.view<const Item>(std::ssize(items)), reducer, {.strategy = how}),
            in_a_loop(items, reducer))
            << count << " items of " << sizeof(Item) << " bytes at offset " << offset << ", "
            << name(how);
      }
    }
  }
}

TEST_P(custom_kernels, a_bounding_box) { expect_loops_answer<point<3>>(ctx(), bounding_box<3>{}); }

TEST_P(custom_kernels, parameters_indices_and_another_result_type) {
  expect_loops_answer<std::int16_t>(ctx(), indices_above{.threshold = 100});
}

TEST_P(custom_kernels, a_large_state) { expect_loops_answer<std::uint64_t>(ctx(), histogram{}); }

TEST_P(custom_kernels, items_of_odd_sizes_keep_their_order) {
  expect_loops_answer<blob<3>>(ctx(), blob_hash<3>{});
  expect_loops_answer<blob<11>>(ctx(), blob_hash<11>{});
  expect_loops_answer<blob<80>>(ctx(), blob_hash<80>{});
}

TEST_P(custom_kernels, order_is_kept_at_every_launch_shape) {
  const dense_array data = generate(dtype::u32, 300007, distribution::gaussian);
  const guarded input(ctx(), data.bytes());
  const auto wanted = in_a_loop(data.items<std::uint32_t>(), rolling_hash{});
  for (const strategy how : generic_strategies) {
    for (const int threads : {32, 64, 96, 160, 512, 992, 1024}) {
      for (const int blocks : {0, 1, 5, 2000}) {
        ASSERT_EQ(by_library(ctx(), input.view<std::uint32_t>(data.count()), rolling_hash{},
                             {how, blocks, threads}),
                  wanted)
            << name(how) << ", " << blocks << " x " << threads;
      }
    }
  }
}

TEST_P(custom_kernels, order_is_row_major_whatever_the_strides) {
  constexpr std::int64_t rows = 301;
  constexpr std::int64_t columns = 203;
  const dense_array data = generate(dtype::u32, rows * columns, distribution::gaussian);
  std::vector<std::uint32_t> transposed(data.count());
  for (std::int64_t i = 0; i < data.count(); ++i) {
    transposed[i] = data.items<std::uint32_t>()[(i % rows * columns) + (i / rows)];
  }
  const guarded input(ctx(), data.bytes());
  EXPECT_EQ(
      by_library(ctx(), input.view<std::uint32_t>(layout::strided({columns, rows}, {1, columns})),
                 rolling_hash{}),
      in_a_loop(std::span(transposed), rolling_hash{}));
}

TEST_P(custom_kernels, arguments_are_checked) {
  const guarded input(ctx(), 64);
  EXPECT_TRUE(refuses("reduce: output overlaps input", [&] {
    reduce(ctx(), input.view<std::uint32_t>(16), input.view<rolling_hash::state>(1),
           rolling_hash{});
  }));
  if (!on_gpu()) return;
  EXPECT_TRUE(refuses("threads at most", [&] {
    by_library(ctx(), input.view<std::uint64_t>(8), histogram{},
               {.strategy = strategy::two_pass_tree, .threads = 1024});
  }));
}

}  // namespace
}  // namespace warpwright::testing
