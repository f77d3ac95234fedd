// Sorts under graph capture.

#include <numeric>

#include "tests/cuda/handles.cuh"
#include "tests/support/sorts.hpp"

namespace warpwright::testing {
namespace {

using gpu_sort_graphs = gpu_test;

/// A captured sort of u32 keys in segments of one length, with its memory.
class captured_sort {
 public:
  captured_sort(const test_stream& stream, std::int64_t segments, std::int64_t length)
      : offsets_(multiples(segments, length)),
        bounds_(stream.ctx(), bytes_of(offsets_)),
        keys_(stream.ctx(), 4 * segments * length),
        sorted_(stream.ctx(), keys_.bytes()),
        graph_(stream, [&] {
          const layout shape = segments * length;
          segmented_sort(stream.ctx(), keys_.view(dtype::u32, shape),
                         bounds_.view<std::int64_t>(segments + 1), sorted_.view(dtype::u32, shape));
        }) {}

  void fill(std::uint64_t seed) {
    given_ = awkward_keys(dtype::u32, offsets_.back(), seed);
    keys_.upload(given_.bytes().data(), keys_.bytes());
  }

  void launch(const test_stream& stream) const { graph_.launch(stream); }

  bool is_right() const {
    check(cudaDeviceSynchronize());
    const dense_array got(dtype::u32, offsets_.back());
    sorted_.download(got.bytes().data(), sorted_.bytes());
    return is_sort_of(got, given_, offsets_);
  }

 private:
  static std::vector<std::int64_t> multiples(std::int64_t count, std::int64_t step) {
    std::vector<std::int64_t> all;
    for (std::int64_t i = 0; i <= count; ++i) all.push_back(i * step);
    return all;
  }

  std::vector<std::int64_t> offsets_;
  guarded bounds_;
  buffer keys_;
  buffer sorted_;
  test_graph graph_;
  dense_array given_{dtype::u32, 0};
};

TEST_F(gpu_sort_graphs, each_count_of_segments_captures_and_replays) {
  const test_stream stream;
  for (const int segments : {500, 501}) {
    captured_sort graph(stream, segments, 128);
    for (const int seed : {1, 3}) {
      graph.fill(seed);
      graph.launch(stream);
      EXPECT_TRUE(graph.is_right());
    }
  }
}

TEST_F(gpu_sort_graphs, a_small_and_a_large_graph_share_no_scratch) {
  const test_stream first;
  const test_stream second;
  captured_sort small(first, 1, 20000);
  captured_sort large(first, 1, 3000000);
  small.fill(1);
  small.launch(first);
  EXPECT_TRUE(small.is_right());
  small.fill(3);
  large.fill(5);
  large.launch(second);
  for (int i = 0; i < 10; ++i) small.launch(first);
  EXPECT_TRUE(small.is_right() && large.is_right());
}

TEST_F(gpu_sort_graphs, one_graph_serves_every_live_count) {
  constexpr int capacity = 300000;
  const test_stream stream;
  const context gpu = stream.ctx();
  const buffer count(gpu, sizeof(int));
  const buffer keys(gpu, capacity * sizeof(int));
  const test_graph frame(stream, [&] {
    const auto all = keys.view<int>(capacity);
    scan(gpu, all, all, {.count = count.view<int>(1)});
    sort(gpu, all, all, {.descending = true, .count = count.view<int>(1)});
  });
  for (const int live : {capacity, 0, 77, 123456}) {
    std::vector<int> items(capacity, 1);
    keys.upload(items.data(), keys.bytes());
    count.upload(&live, sizeof(live));
    frame.launch(stream);
    std::vector<int> got(capacity);
    keys.download(got.data(), keys.bytes());
    std::iota(items.rend() - live, items.rend(), 1);
    EXPECT_TRUE(got == items) << live;
  }
}

}  // namespace
}  // namespace warpwright::testing
