// Segmented reductions and scans in graphs and on many streams.

#include <algorithm>
#include <deque>
#include <thread>

#include "tests/cuda/handles.cuh"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

using gpu_segment_streams = gpu_test;

/// Sums and scans of 500 segments, whose items and lengths change with the seed.
class ragged_job {
 public:
  void refill(std::uint64_t seed) {
    items_ = generate(dtype::f32, count, distribution::gaussian, seed);
    cut_.offsets.assign(segment_count + 1, count);
    for (std::int64_t i = 0; i < segment_count; ++i) {
      cut_.offsets[i] =
          i == 0 ? 0
                 : static_cast<std::int64_t>(reference::random_bits(seed, i) % (count >> (i % 12)));
    }
    std::ranges::sort(cut_.offsets);
    input_.upload(items_.bytes().data(), input_.bytes());
    offsets_.upload(cut_.offsets.data(), offsets_.bytes());
  }

  void spoil_offset(std::size_t index) const {
    const std::int64_t bad = -1;
    offsets_.upload(&bad, sizeof(bad), index * sizeof(bad));
  }

  void enqueue(const context& ctx) const {
    const auto offsets = offsets_.view<std::int64_t>(segment_count + 1);
    segmented_reduce(ctx, input_.view<float>(count), offsets, sums_.view<float>(segment_count),
                     op::sum);
    segmented_scan(ctx, input_.view<float>(count), offsets, scanned_.view<float>(count));
  }

  bool is_right(const context& ran_on) const {
    ran_on.synchronize();
    const dense_array sums(dtype::f32, segment_count);
    const dense_array scanned(dtype::f32, count);
    sums_.download(sums.bytes().data(), sums_.bytes());
    scanned_.download(scanned.bytes().data(), scanned_.bytes());
    return reference::compare_sums(items_, cut_, sums, true).wrong < 0 &&
           reference::compare_scan(items_, cut_, scanned, op::sum, false).wrong < 0;
  }

 private:
  static constexpr std::int64_t count = 400000;
  static constexpr std::int64_t segment_count = 500;

  dense_array items_{dtype::f32, 0};
  slicing cut_;
  buffer input_{context::cuda(), 4 * count};
  buffer offsets_{context::cuda(), 8 * (segment_count + 1)};
  buffer sums_{context::cuda(), 4 * segment_count};
  buffer scanned_{context::cuda(), 4 * count};
};

TEST_F(gpu_segment_streams, a_graph_replays_on_new_items_and_new_offsets) {
  const test_stream stream;
  ragged_job work;
  const test_graph graph(stream, [&] { work.enqueue(stream.ctx()); });
  for (int seed = 0; seed < 4; ++seed) {
    work.refill(seed);
    graph.launch(stream);
    EXPECT_TRUE(work.is_right(stream.ctx()));
  }
  work.spoil_offset(123);
  const test_stream other;
  for (const test_stream* replaying : {&stream, &other}) {
    graph.launch(*replaying);
    EXPECT_TRUE(
        refuses("graph had bad offsets: offsets[123]", [&] { replaying->ctx().synchronize(); }));
    EXPECT_NO_THROW(stream.ctx().synchronize());
  }
}

TEST_F(gpu_segment_streams, bad_offsets_are_reported_to_their_own_stream_alone) {
  ragged_job work;
  work.refill(1);
  work.spoil_offset(123);
  const test_stream stream;
  work.enqueue(stream.ctx());
  check(cudaDeviceSynchronize());
  EXPECT_NO_THROW(test_stream().ctx().synchronize());
  EXPECT_TRUE(refuses("offsets[123]", [&] { stream.ctx().synchronize(); }));
}

TEST_F(gpu_segment_streams, a_new_stream_inherits_no_error_from_a_destroyed_one) {
  const guarded items(context::cuda(), bytes_of(std::array{1, 2}));
  const guarded offsets(context::cuda(), bytes_of(std::array{0, 2, 1}));
  const buffer sums(context::cuda(), 2 * sizeof(std::int64_t));
  // CUDA gives most of these the same handle, and they outnumber the library's words for errors.
  for (int round = 0; round < 5000; ++round) {
    const test_stream stream;
    const auto sum_segments = [&](int count) {
      segmented_reduce(stream.ctx(), items.view<int>(2), offsets.view<int>(count + 1),
                       sums.view<std::int64_t>(count), op::sum);
    };
    sum_segments(1);
    ASSERT_NO_THROW(stream.ctx().synchronize()) << round;
    sum_segments(2);
    check(cudaStreamSynchronize(stream.get()));
  }
}

TEST_F(gpu_segment_streams, many_threads_share_one_stream_or_have_their_own) {
  const test_stream shared;
  std::deque<std::jthread> threads;
  for (int seed = 0; seed < 8; ++seed) {
    threads.emplace_back([&shared, seed] {
      const test_stream own;
      const context ctx = seed % 2 == 0 ? own.ctx() : shared.ctx();
      ragged_job work;
      work.refill(seed);
      for (int round = 0; round < 50; ++round) work.enqueue(ctx);
      EXPECT_TRUE(work.is_right(ctx));
    });
  }
}

}  // namespace
}  // namespace warpwright::testing
