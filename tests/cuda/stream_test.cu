// Streams, graphs and the pool.

#include <atomic>
#include <deque>
#include <thread>

#include "tests/cuda/handles.cuh"
#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

using gpu_graphs = gpu_test;
using gpu_streams = gpu_test;

/// An input, and outputs for an exact sum and for an argmax under each strategy.
class job {
 public:
  job(std::int64_t count, std::uint64_t seed)
      : items_(generate(dtype::f64, count, distribution::wide, seed)),
        input_(context::cuda(), items_.bytes().size()),
        output_(context::cuda(), results * sizeof(double)) {
    refill(seed);
  }

  void refill(std::uint64_t seed) {
    items_ = generate(dtype::f64, items_.count(), distribution::wide, seed);
    input_.upload(items_.bytes().data(), input_.bytes());
    const std::array<std::int64_t, results> poison{-1, -1, -1, -1, -1, -1, -1};
    output_.upload(poison.data(), output_.bytes());
  }

  void enqueue(const context& ctx) const {
    const auto items = input_.view<double>(items_.count());
    reduce(ctx, items, output_.view<double>(1), op::sum);
    auto* index = static_cast<std::int64_t*>(output_.data());
    for (const strategy how : generic_strategies) {
      reduce(ctx, items, device_array(++index, 1), op::argmax, {.strategy = how});
    }
  }

  bool is_right(const context& ran_on) const {
    ran_on.synchronize();
    std::array<std::uint64_t, results> got{};
    output_.download(got.data(), output_.bytes());
    std::array<std::uint64_t, results> wanted{};
    wanted.fill(reference::reduce(items_.view(), op::argmax, dtype::i64).front().bits);
    wanted[0] = reference::reduce(items_.view(), op::sum, dtype::f64).front().bits;
    return got == wanted;
  }

 private:
  static constexpr std::size_t results = 1 + generic_strategies.size();
  dense_array items_;
  buffer input_;
  buffer output_;
};

TEST_F(gpu_graphs, replay_on_new_data) {
  const test_stream stream;
  for (const std::int64_t count : {100, 300000}) {
    job work(count, 0);
    const test_graph graph(stream, [&] { work.enqueue(stream.ctx()); });
    for (int seed = 1; seed < 4; ++seed) {
      work.refill(seed);
      graph.launch(stream);
      EXPECT_TRUE(work.is_right(stream.ctx()));
    }
  }
}

TEST_F(gpu_graphs, replay_with_the_callers_scratch_dirtied_between) {
  const test_stream stream;
  job work(300000, 0);
  const buffer space(stream.ctx(),
                     scratch_bytes(stream.ctx(), [&](const context& dry) { work.enqueue(dry); }));
  const context ctx = context::cuda(
      {.stream = stream.get(), .scratch = scratch_buffer{space.data(), space.bytes()}});
  const test_graph graph(stream, [&] { work.enqueue(ctx); });
  for (int seed = 1; seed < 4; ++seed) {
    work.refill(seed);
    check(cudaMemsetAsync(space.data(), 0x55 * seed, space.bytes(), stream.get()));
    graph.launch(stream);
    EXPECT_TRUE(work.is_right(ctx));
  }
}

TEST_F(gpu_graphs, share_no_scratch_with_each_other_or_with_their_stream) {
  const std::array<test_stream, 3> lanes;
  job small(50000, 1);
  job large(2000000, 2);
  const job direct(400000, 3);
  const test_graph first(lanes[0], [&] { small.enqueue(lanes[0].ctx()); });
  const test_graph second(lanes[0], [&] { large.enqueue(lanes[0].ctx()); });
  first.launch(lanes[0]);
  EXPECT_TRUE(small.is_right(lanes[0].ctx()));

  small.refill(4);
  for (int round = 0; round < 20; ++round) {
    first.launch(lanes[1]);
    second.launch(lanes[2]);
    direct.enqueue(lanes[0].ctx());
  }
  EXPECT_TRUE(small.is_right(lanes[1].ctx()));
  EXPECT_TRUE(large.is_right(lanes[2].ctx()));
  EXPECT_TRUE(direct.is_right(lanes[0].ctx()));
}

TEST_F(gpu_graphs, a_call_that_waits_is_refused_and_the_capture_goes_on) {
  const test_stream stream;
  const job work(300000, 1);
  const guarded input(context::cuda(), 4);
  const test_graph graph(stream, [&] {
    EXPECT_TRUE(refuses("captured", [&] { sum<float>(stream.ctx(), input.view<float>(1)); }));
    EXPECT_TRUE(refuses("captured", [&] { stream.ctx().synchronize(); }));
    work.enqueue(stream.ctx());
  });
  graph.launch(stream);
  EXPECT_TRUE(work.is_right(stream.ctx()));
}

TEST_F(gpu_graphs, calls_on_another_stream_leave_a_capture_intact) {
  const std::array<test_stream, 2> lanes;
  const job captured(300000, 1);
  const job beside(300000, 2);
  const test_graph graph(lanes[0], [&] {
    std::jthread([&] { beside.enqueue(lanes[1].ctx()); }).join();
    captured.enqueue(lanes[0].ctx());
  });
  graph.launch(lanes[0]);
  EXPECT_TRUE(captured.is_right(lanes[0].ctx()));
  EXPECT_TRUE(beside.is_right(lanes[1].ctx()));
}

TEST_F(gpu_streams, every_strategy_runs_from_many_threads_at_once) {
  // One handle that is a different stream in each thread.
  const context per_thread = context::cuda(cudaStreamPerThread);
  std::deque<std::jthread> threads;
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&per_thread, seed] {
      const test_stream own;
      const context ctx = seed % 2 == 0 ? own.ctx() : per_thread;
      const job work(100000 * (seed + 1), seed);
      for (int round = 0; round < 30; ++round) work.enqueue(ctx);
      EXPECT_TRUE(work.is_right(ctx));
    });
  }
}

TEST_F(gpu_streams, there_may_be_more_than_the_library_keeps_zeros_for) {
  job work(50000, 0);
  for (int made = 0; made < 140; ++made) {
    const test_stream stream;
    work.refill(made);
    work.enqueue(stream.ctx());
    ASSERT_TRUE(work.is_right(stream.ctx()));
  }
}

__global__ void wait_for(const volatile int* flag) {
  while (*flag == 0) __nanosleep(1000);
}

TEST_F(gpu_streams, calls_return_before_their_work_has_run) {
  const test_stream stream;
  job work(300000, 1);
  work.enqueue(stream.ctx());  // CUDA may wait while it loads a kernel for the first time.
  stream.ctx().synchronize();
  work.refill(2);

  int* flag = nullptr;
  check(cudaMallocHost(&flag, sizeof(int)));
  *flag = 0;
  wait_for<<<1, 1, 0, stream.get()>>>(flag);
  work.enqueue(stream.ctx());
  EXPECT_EQ(cudaStreamQuery(stream.get()), cudaErrorNotReady);
  std::atomic_ref(*flag).store(1);
  EXPECT_TRUE(work.is_right(stream.ctx()));
  check(cudaFreeHost(flag));
}

TEST_F(gpu_streams, nothing_is_taken_from_the_driver_after_warm_up) {
  const test_stream stream;
  const job work(1000000, 1);
  const auto free_bytes_after = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) work.enqueue(stream.ctx());
    std::size_t total = 0;
    std::array<std::size_t, 2> free{};
    check(cudaMemGetInfo(free.data(), &total));
    stream.ctx().synchronize();  // Where a pool would give memory back, to take it again later.
    check(cudaMemGetInfo(&free[1], &total));
    return free;
  };
  const std::size_t warm = free_bytes_after(1)[1];
  EXPECT_EQ(free_bytes_after(300), (std::array{warm, warm}));
}

}  // namespace
}  // namespace warpwright::testing
