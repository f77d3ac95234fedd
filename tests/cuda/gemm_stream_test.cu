// Matrix multiply under graph capture, and on many streams at once.

#include <limits>
#include <thread>

#include "tests/cuda/handles.cuh"
#include "tests/support/products.hpp"

namespace warpwright::testing {
namespace {

using gpu_gemm_streams = gpu_test;

TEST_F(gpu_gemm_streams, a_captured_product_replays_on_new_data) {
  const test_stream stream;
  const context gpu = stream.ctx();
  for (const dtype type : {dtype::bf16, dtype::f32}) {
    for (const gemm_options& path : every_path(type, device_kind::cuda)) {
      const product_case each{type, 50, 131, 4301, path};
      const buffer a(gpu, each.a_shape().size() * size_of(type));
      const buffer b(gpu, each.b_shape().size() * size_of(type));
      const buffer c(gpu, each.c_shape().size() * size_of(type));
      const test_graph graph(stream, [&] {
        gemm(gpu, a.view(type, each.a_shape()), b.view(type, each.b_shape()),
             c.view(type, each.c_shape()), path);
      });
      for (const int seed : {1, 2, 3}) {
        const product_data data = random_data(each, distribution::gaussian, seed);
        if (seed == 2) set_item(data.a, 7, std::numeric_limits<double>::infinity());
        a.upload(data.a.bytes().data(), a.bytes());
        b.upload(data.b.bytes().data(), b.bytes());
        graph.launch(stream);
        const dense_array got(type, each.c_shape().size());
        c.download(got.bytes().data(), c.bytes());
        EXPECT_TRUE(same_items(got, multiply_placed(gpu, each, data))) << each;
      }
    }
  }
}

TEST_F(gpu_gemm_streams, a_captured_grouped_product_replays_on_new_offsets) {
  const test_stream stream;
  const context gpu = stream.ctx();
  constexpr int rows = 300;
  constexpr int side = 64;
  // Every item of A is 1, and every item of group g's B is g + 1.
  std::vector<bfloat16> weights;
  for (const float item : {1, 2, 3}) weights.insert(weights.end(), side * side, bfloat16(item));
  const guarded a(gpu, bytes_of(std::vector(rows * side, bfloat16(1))));
  const guarded b(gpu, bytes_of(weights));
  const guarded c(gpu, rows * side * sizeof(float));
  const buffer offsets(gpu, 4 * sizeof(int));
  const test_graph graph(stream, [&] {
    grouped_gemm(gpu, a.view<bfloat16>({rows, side}), b.view<bfloat16>({3, side, side}),
                 offsets.view(dtype::i32, 4), c.view<float>({rows, side}));
  });
  for (const std::array<int, 4>& cuts : {std::array{0, 1, 200, rows}, {0, 0, rows, rows}}) {
    offsets.upload(cuts.data(), offsets.bytes());
    graph.launch(stream);
    std::vector<float> wanted;
    for (int group = 1; group <= 3; ++group)
      wanted.resize(cuts[group] * side, static_cast<float>(group * side));
    EXPECT_TRUE(std::ranges::equal(c.contents(), bytes_of(wanted)));
  }
}

TEST_F(gpu_gemm_streams, each_product_sees_the_one_before_it_on_every_stream) {
  // B moves each column on by one, so 400 products in turn give A back.
  constexpr std::int64_t side = 400;
  std::vector<std::jthread> threads;
  for (const dtype type : {dtype::f16, dtype::bf16, dtype::f32, dtype::f64}) {
    threads.emplace_back([type] {
      const test_stream stream;
      const context gpu = stream.ctx();
      const product_data data = random_data({type, side, side, side});
      set_all(data.b, 0);
      for (std::int64_t i = 0; i < side; ++i) set_item(data.b, (i * side) + ((i + 1) % side), 1);
      const guarded b(gpu, data.b.bytes());
      const std::array turns{guarded(gpu, data.a.bytes()), guarded(gpu, data.c.bytes())};
      for (int i = 0; i < side; ++i)
        gemm(gpu, turns[i % 2].view(type, {side, side}), b.view(type, {side, side}),
             turns[1 - (i % 2)].view(type, {side, side}));
      EXPECT_TRUE(turns[0].unchanged()) << name(type);
    });
  }
}

}  // namespace
}  // namespace warpwright::testing
