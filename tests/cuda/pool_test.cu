// The GPU memory that the library keeps between calls.

#include <chrono>
#include <optional>
#include <thread>

#include "core/cuda/scratch_pool.hpp"
#include "tests/cuda/handles.cuh"
#include "tests/support/golden.hpp"
#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;
/// What CUDA's rounding of a pool may add to its limit.
constexpr std::int64_t slack = 64 * mebibyte;

class gpu_pools : public gpu_test {
 protected:
  /// A sort that needs over 1 GiB of scratch.
  static void sort_many(const context& ctx, const buffer& keys) {
    sort(ctx, keys.view<int>(many), keys.view<int>(many));
    ctx.synchronize();
  }

  static std::int64_t free_bytes() {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total));
    return static_cast<std::int64_t>(free);
  }

  /// Loads the sort's kernels, waits until earlier calls no longer count as recent, and gives the
  /// free memory with the pool empty.
  static std::int64_t free_when_idle(const buffer& keys) {
    check(cudaMemset(keys.data(), 1, keys.bytes()));
    sort_many(context::cuda(), keys);
    std::this_thread::sleep_for(std::chrono::milliseconds(2500));
    release_memory();
    return free_bytes();
  }

  static context taking_from(detail::scratch_pool& pool, const test_stream& stream) {
    return context::cuda({.stream = stream.get(), .allocator = [&](std::size_t bytes) {
                            const detail::device_scope scope(context::cuda().device());
                            return pool.borrow("test", bytes, stream.get());
                          }});
  }

  static constexpr std::int64_t many = 1 << 28;
  static constexpr auto kept = static_cast<std::int64_t>(detail::kept_scratch_bytes) + slack;
};

TEST_F(gpu_pools, one_large_call_leaves_little_and_release_memory_nothing) {
  const buffer keys(context::cuda(), 4 * many);
  const std::int64_t idle = free_when_idle(keys);
  sort_many(context::cuda(), keys);
  EXPECT_LE(idle - free_bytes(), kept);
  release_memory();
  EXPECT_EQ(free_bytes(), idle);
}

TEST_F(gpu_pools, repeated_large_calls_keep_their_scratch_until_they_stop) {
  const buffer keys(context::cuda(), 4 * many);
  const std::int64_t idle = free_when_idle(keys);
  for (int i = 0; i < 3; ++i) sort_many(context::cuda(), keys);
  EXPECT_GE(idle - free_bytes(), 4 * many);

  // The pool shrinks in the midst of a capture, which must survive that.
  const test_stream stream;
  const test_graph graph(stream, [&] {
    scan(stream.ctx(), keys.view<int>(9), keys.view<int>(9));
    std::this_thread::sleep_for(std::chrono::seconds(3));
  });
  EXPECT_LE(idle - free_bytes(), kept);
}

TEST_F(gpu_pools, cached_blocks_serve_every_operation_and_keep_little) {
  const auto pool = detail::make_cached_blocks(context::cuda().device());
  const test_stream stream;
  const context ctx = taking_from(*pool, stream);
  EXPECT_TRUE(has_golden_hashes(ctx));
  pool->release_memory();

  const buffer keys(ctx, 4 * many);
  const std::int64_t idle = free_when_idle(keys);
  sort_many(ctx, keys);
  EXPECT_LE(idle - free_bytes(), kept);
  pool->release_memory();
  EXPECT_EQ(free_bytes(), idle);
}

TEST_F(gpu_pools, cached_blocks_serve_many_streams_and_graphs_at_once) {
  const auto pool = detail::make_cached_blocks(context::cuda().device());
  const dense_array keys = awkward_keys(dtype::i32, 300000);
  const auto sort_on_own_stream = [&](bool in_graph) {
    const test_stream stream;
    const context ctx = taking_from(*pool, stream);
    const guarded input(ctx, keys.bytes());
    const guarded output(ctx, keys.bytes().size());
    const auto call = [&] {
      sort(ctx, input.view<int>(keys.count()), output.view<int>(keys.count()));
    };
    std::optional<test_graph> graph;
    if (in_graph) graph.emplace(stream, call);
    for (int i = 0; i < 100; ++i) graph ? graph->launch(stream) : call();
    const dense_array sorted(dtype::i32, keys.count());
    std::ranges::copy(output.contents(), sorted.bytes().begin());
    EXPECT_TRUE(is_sort_of(sorted, keys, std::array<std::int64_t, 2>{0, keys.count()}));
  };
  {
    const std::jthread first(sort_on_own_stream, false);
    const std::jthread second(sort_on_own_stream, false);
    sort_on_own_stream(true);
  }
  pool->release_memory();
}

}  // namespace
}  // namespace warpwright::testing
