// Every primitive on a GPU that is busy or out of memory, and over very many calls.

#include <unistd.h>

#include <fstream>
#include <functional>

#include "tests/cuda/handles.cuh"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using gpu_stress = gpu_test;

/// One call of each kind of kernel that waits for other blocks, or takes scratch.
class assorted_calls {
 public:
  explicit assorted_calls(std::int64_t side) : side_(side), count_(side * side) {
    input_.upload(generate(dtype::f32, count_, distribution::gaussian).bytes().data(),
                  input_.bytes());
    const std::array<std::int64_t, 4> bounds{0, 3, count_ / 2, count_};
    offsets_.upload(bounds.data(), sizeof(bounds));
  }

  static constexpr int kinds = 10;

  void run(const context& ctx, int kind) const {
    const auto x = input_.view<float>(count_);
    const auto halves = input_.view(dtype::bf16, count_);
    const auto square = input_.view<float>({side_, side_});
    const auto cut = offsets_.view<std::int64_t>(4);
    const auto all = output_.view<float>(count_);
    const auto one = output_.view<float>(1);
    switch (kind) {
      case 0: return reduce(ctx, x, one, op::sum);
      case 1: return reduce(ctx, x, one, op::max, {.strategy = strategy::cooperative});
      case 2:
        return reduce(ctx, halves, one, op::sum, {.strategy = strategy::tensor_core_cooperative});
      case 3: return segmented_reduce(ctx, x, cut, output_.view<float>(3), op::var);
      case 4: return scan(ctx, x, all);
      case 5: return segmented_scan(ctx, x, cut, all);
      case 6: return scan(ctx, halves, all, {.strategy = strategy::tensor_core});
      case 7: return argsort(ctx, x, output_.view<int>(count_));
      case 8: return segmented_sort(ctx, x, cut, all);
      default: return gemm(ctx, square, square, output_.view<float>({side_, side_}));
    }
  }

  /// `meanwhile` runs just before each call.
  std::vector<std::vector<std::byte>> results(
      const context& ctx, const std::function<void()>& meanwhile = [] {}) const {
    std::vector<std::vector<std::byte>> all(kinds, std::vector<std::byte>(output_.bytes()));
    for (int kind = 0; kind < kinds; ++kind) {
      output_.upload(all[kind].data(), output_.bytes());
      meanwhile();
      run(ctx, kind);
      ctx.synchronize();
      output_.download(all[kind].data(), output_.bytes());
    }
    return all;
  }

 private:
  std::int64_t side_;
  std::int64_t count_;
  buffer input_{context::cuda(), count_ * sizeof(float)};
  buffer output_{context::cuda(), count_ * sizeof(float)};
  buffer offsets_{context::cuda(), 4 * sizeof(std::int64_t)};
};

/// Blocks leave at different times, so the other stream gets its multiprocessors a few at a time.
__global__ void hog_kernel(long long cycles) {
  const long long end = clock64() + (cycles * (1 + (blockIdx.x % 7)));
  while (clock64() < end) {
  }
}

std::size_t free_gpu_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total));
  return free;
}

std::size_t resident_bytes() {
  std::size_t all = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * getpagesize();
}

TEST_F(gpu_stress, calls_finish_while_another_stream_keeps_the_multiprocessors_busy) {
  const assorted_calls calls(2048);
  const test_stream ours;
  const test_stream theirs;
  const auto wanted = calls.results(ours.ctx());
  const int multiprocessors = gpus().front().multiprocessors;
  for (const int blocks : {multiprocessors, (2 * multiprocessors) - 1, 20 * multiprocessors}) {
    const auto hog = [&] { hog_kernel<<<blocks, 1024, 0, theirs.get()>>>(1000000); };
    EXPECT_TRUE(calls.results(ours.ctx(), hog) == wanted) << blocks;
  }
  theirs.ctx().synchronize();
}

TEST_F(gpu_stress, a_call_that_runs_out_of_memory_is_followed_by_good_ones) {
  const assorted_calls calls(512);
  const test_stream stream;
  const auto wanted = calls.results(stream.ctx());
  // The keys fit, and their copy in scratch cannot.
  const buffer most(stream.ctx(), free_gpu_bytes() / 10 * 7);
  const auto keys = most.view<double>(static_cast<std::int64_t>(most.bytes() / sizeof(double)));
  EXPECT_TRUE(
      refuses<memory_error>("sort: out of GPU memory", [&] { sort(stream.ctx(), keys, keys); }));
  EXPECT_TRUE(calls.results(stream.ctx()) == wanted);
}

TEST_F(gpu_stress, memory_does_not_grow_over_a_hundred_thousand_calls) {
  const assorted_calls calls(400);
  const test_stream stream;
  const auto run = [&](int count) {
    for (int i = 0; i < count; ++i) calls.run(stream.ctx(), i % assorted_calls::kinds);
    stream.ctx().synchronize();
  };
  run(10000);
  const std::size_t free_before = free_gpu_bytes();
  const std::size_t resident_before = resident_bytes();
  run(100000);
  EXPECT_EQ(free_gpu_bytes(), free_before);
  EXPECT_LE(resident_bytes(), resident_before + (1 << 20));  // Ten bytes a call would show.
}

TEST_F(gpu_stress, the_callers_allocator_serves_all_scratch) {
  const assorted_calls calls(512);
  const test_stream stream;
  const buffer arena(stream.ctx(), 64 << 20);
  int given = 0;
  int out = 0;
  const auto allocate = [&](std::size_t bytes) -> std::shared_ptr<void> {
    if (bytes >= arena.bytes() || out > 0) return nullptr;
    ++given;
    ++out;
    return {static_cast<std::byte*>(arena.data()) + 1, [&](void*) { --out; }};
  };
  const context own = context::cuda({.stream = stream.get(), .allocator = allocate});
  EXPECT_TRUE(calls.results(own) == calls.results(stream.ctx()));
  EXPECT_GE(given, 4);
  EXPECT_EQ(out, 0);
  ++out;
  EXPECT_TRUE(refuses<memory_error>("allocator gave no memory", [&] { calls.run(own, 7); }));
}

}  // namespace
}  // namespace warpwright::testing
