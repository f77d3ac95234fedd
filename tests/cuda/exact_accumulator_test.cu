// The exact accumulator for users' kernels, against the reference's sums and the library's states.

#include <algorithm>
#include <limits>

#include <warpwright/cuda/exact_accumulator.cuh>

#include "tests/cuda/handles.cuh"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using gpu_exact_collectives = gpu_test;
using words = std::array<std::int64_t, sum_state_words>;
static_assert(exact_accumulator<float>::state_words == sum_state_words);

struct outcome {
  std::int64_t state[sum_state_words];
  /// The sum in each of `float_dtypes`.
  std::uint64_t rounded[4];
  std::uint64_t rounded_after_store;
  std::int64_t count;
};

template <class Result, class Item>
__device__ std::uint64_t bits_of_sum(exact_accumulator<Item>& sum) {
  return detail::bit_cast<detail::bits_of<Result>>(sum.template round<Result>());
}

template <class Item>
__device__ void report(exact_accumulator<Item>& sum, outcome& result) {
  result.rounded[3] = bits_of_sum<double>(sum);
  result.rounded[2] = bits_of_sum<float>(sum);
  result.rounded[1] = bits_of_sum<bfloat16>(sum);
  result.rounded[0] = bits_of_sum<float16>(sum);
  sum.store(result.state);
  result.rounded_after_store = bits_of_sum<double>(sum);
  result.count = sum.count();
}

enum class merging : std::uint8_t { block, warps_then_block, twice };

/// Each thread shares its items between two accumulators. Every block adds its sum to `total`, and
/// the first block also reports it.
template <class Item>
__global__ void __launch_bounds__(1024)
    sum_items(const Item* items, int count, merging how, outcome* result, std::int64_t* total) {
  using accumulator = exact_accumulator<Item>;
  __shared__ typename accumulator::storage storage;
  typename accumulator::spill_storage spills[2];
  accumulator sum(spills[0]);
  accumulator other(spills[1]);
  const int threads = blockDim.x * blockDim.y;
  const int thread = (threadIdx.y * blockDim.x) + threadIdx.x;
  for (int i = (blockIdx.x * threads) + thread; i < count; i += gridDim.x * threads) {
    if (i % 3 == 1) {
      other.add(items[i]);
    } else {
      sum.add(items[i]);
    }
  }
  if (how == merging::warps_then_block) sum.merge_warp();
  if (how == merging::twice) {
    sum.merge_block(storage);
    __syncthreads();  // The storage is free.
  }
  sum.add(other);
  sum.merge_block(storage);
  if (thread == 0 && blockIdx.x == 0) report(sum, *result);
  // All threads add, which shows that the merge has left the others with nothing.
  sum.atomic_add_to(total);
}

words state_on_cpu(const dense_array& items) {
  words state{};
  sum_state(context::cpu(), items.view(), host_array(state));
  return state;
}

std::uint64_t wanted_bits(const dense_array& items, dtype type) {
  return reference::reduce(items.view(), op::sum, type).front().bits;
}

template <class Item>
std::pair<outcome, words> sum_on_gpu(const dense_array& items, int blocks, dim3 shape,
                                     merging how) {
  const guarded input(context::cuda(), items.bytes());
  const guarded result(context::cuda(), sizeof(outcome));
  const guarded total(context::cuda(), bytes_of(words{}));
  sum_items<<<blocks, shape>>>(
      static_cast<const Item*>(input.data()), static_cast<int>(items.count()), how,
      static_cast<outcome*>(result.data()), static_cast<std::int64_t*>(total.data()));
  check(cudaGetLastError());
  return {result.value<outcome>(), total.value<words>()};
}

template <class Item>
void check_items(const dense_array& items) {
  const words state = state_on_cpu(items);
  for (const auto& [shape, how] :
       {std::pair{dim3(32), merging::block}, std::pair{dim3(16, 6), merging::warps_then_block},
        std::pair{dim3(256), merging::twice}, std::pair{dim3(1024), merging::block}}) {
    SCOPED_TRACE(shape.x * shape.y);
    const auto [result, total] = sum_on_gpu<Item>(items, 1, shape, how);
    for (std::size_t i = 0; i < float_dtypes.size(); ++i)
      EXPECT_EQ(result.rounded[i], wanted_bits(items, float_dtypes[i])) << name(float_dtypes[i]);
    EXPECT_EQ(result.rounded_after_store, result.rounded[3]);
    EXPECT_EQ(result.count, items.count());
    EXPECT_TRUE(std::ranges::equal(result.state, state));
    EXPECT_EQ(total, state);
  }

  words of_grid = sum_on_gpu<Item>(items, 5, dim3(64), merging::block).second;
  double rounded = 0;
  round_sum(context::cpu(), host_array(of_grid), host_array(&rounded, 1));
  EXPECT_EQ(detail::bit_cast<std::uint64_t>(rounded), wanted_bits(items, dtype::f64));
  EXPECT_EQ(of_grid[0], items.count());
}

void check_any(const dense_array& items) {
  SCOPED_TRACE(std::string(name(items.type())) + " x " + std::to_string(items.count()));
  dispatch(items.type(), [&]<class Item> {
    if constexpr (detail::floating<Item>) check_items<Item>(items);
  });
}

TEST_F(gpu_exact_collectives, any_items_give_the_references_sum_and_the_librarys_state) {
  for (const dtype type : float_dtypes) {
    for (const distribution kind : all_distributions) {
      for (const int count : {0, 1, 45, 5000}) check_any(generate(type, count, kind));
    }
  }
}

TEST_F(gpu_exact_collectives, what_is_left_after_large_items_cancel_is_exact) {
  constexpr int half = 1500;
  for (const dtype type : float_dtypes) {
    const dense_array items = generate(type, (2 * half) + 1, distribution::any_finite);
    const std::size_t size = size_of(type);
    const std::span<std::byte> bytes = items.bytes();
    std::ranges::copy(bytes.first(half * size), bytes.begin() + (half * size));
    for (int i = 0; i < half; ++i) bytes[((i + 1) * size) - 1] ^= std::byte{0x80};
    std::ranges::fill(bytes.last(size), std::byte{0});
    check_any(items);
    bytes.last(size)[0] = std::byte{3};  // A subnormal.
    check_any(items);
  }
}

TEST_F(gpu_exact_collectives, ties_overflow_and_items_that_are_not_finite_follow_sum) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr double largest = std::numeric_limits<double>::max();
  const std::vector<std::vector<double>> cases{
      {-0.0},
      {1, 0x1p-24},
      {1, 0x1p-24, 0x1p-100, 0x1p-149, -0x1p-100},
      {1, 0x1p-53, 0x1p-200, 0x1p-1074, -0x1p-200},
      {0x1p-150, 0x1p-300, 0x1p-600, -0x1p-300},
      {0x1p-25, 0x1p-80, 0x1p-133, -0x1p-80},
      {largest, largest, -largest},
      {-largest, -0x1p970},
      {1, infinity},
      {-infinity, 1},
      {infinity, 1, -infinity},
      {1, std::numeric_limits<double>::quiet_NaN(), infinity}};
  for (const dtype type : float_dtypes) {
    for (const std::vector<double>& values : cases) check_any(floats(type, values));
  }
}

__global__ void sum_products(const double* a, const double* b, int count, double* sums) {
  exact_accumulator<double>::spill_storage spill;
  exact_accumulator<double> sum(spill);
  for (int i = 0; i < count; ++i) {
    sum.add(a[i] * b[i]);
    sums[i] = sum.round();
  }
}

TEST_F(gpu_exact_collectives, a_running_sum_of_rounded_products_is_right_after_every_item) {
  constexpr int count = 200;
  const dense_array a = generate(dtype::f64, count, distribution::wide, 1);
  const dense_array b = generate(dtype::f64, count, distribution::gaussian, 2);
  const guarded left(context::cuda(), a.bytes());
  const guarded right(context::cuda(), b.bytes());
  const guarded sums(context::cuda(), count * sizeof(double));
  sum_products<<<1, 1>>>(left.view<double>(1).data, right.view<double>(1).data, count,
                         sums.view<double>(1).data);
  check(cudaGetLastError());
  const auto found = sums.value<std::array<std::uint64_t, count>>();
  std::vector<double> products;
  for (int i = 0; i < count; ++i) {
    products.push_back(a.items<double>()[i] * b.items<double>()[i]);
    ASSERT_EQ(found[i], wanted_bits(floats(dtype::f64, products), dtype::f64)) << i;
  }
}

}  // namespace
}  // namespace warpwright::testing
