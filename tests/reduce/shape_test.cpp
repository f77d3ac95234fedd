// Sizes, addresses, strides and launch shapes, none of which may change a bit.

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(shapes);

TEST_P(shapes, sizes_round_every_edge) {
  for (const dtype type : all_dtypes) {
    const dense_array items = generate(type, 70000, distribution::wide);
    for (const std::int64_t edge : {1, 4, 16, 256, 512, 1024, 2048, 8192, 32768, 65536}) {
      for (const std::int64_t count : {edge - 1, edge, edge + 1}) {
        const array_view first{items.bytes().data(), type, count, device_kind::cpu};
        ASSERT_TRUE(agrees(ctx(), first, determined_ops(count)));
      }
    }
  }
}

TEST_P(shapes, millions_of_items_of_each_kind) {
  for (const dtype type : all_dtypes) {
    for (const distribution kind : all_distributions) {
      if (!is_float(type) && kind != distribution::gaussian) continue;
      EXPECT_TRUE(agrees(ctx(), generate(type, on_gpu() ? 5000011 : 300007, kind).view(),
                         determined_ops(), {.offset = 1}));
    }
  }
}

TEST_P(shapes, any_item_aligned_address) {
  for (const dtype type : {dtype::i8, dtype::bf16, dtype::f32, dtype::f64}) {
    for (const std::int64_t count : {3, 5000}) {
      const dense_array items = generate(type, count, distribution::gaussian);
      for (std::size_t offset = 0; offset <= 128 / size_of(type); ++offset) {
        ASSERT_TRUE(agrees(ctx(), items.view(), {op::sum, op::var, op::min, op::argmax},
                           {.offset = offset}));
      }
    }
  }
}

TEST_P(shapes, every_strategy_at_every_block_size) {
  const dense_array items = generate(dtype::i32, 100003, distribution::gaussian);
  const guarded input(ctx(), items.bytes());
  const array_view view = input.view(dtype::i32, items.count());
  for (const op operation : {op::sum, op::argmin}) {
    const auto wanted = reference::reduce(items.view(), operation, dtype::i64);
    for (const strategy how : generic_strategies) {
      for (int threads = 0; threads <= 1024; threads += 32) {
        for (const int blocks : {0, 1, 7, 1500}) {
          ASSERT_EQ(reduce_resident(ctx(), view, operation, {.options = {how, blocks, threads}}),
                    wanted)
              << name(how) << ", " << blocks << " x " << threads;
        }
      }
    }
  }
}

TEST_P(shapes, exact_sums_at_any_launch_shape) {
  for (const dtype type : {dtype::f32, dtype::f64}) {
    const dense_array items = generate(type, 100003, distribution::any_finite);
    for (const int threads : {32, 96, 1024}) {
      for (const int blocks : {1, 2, 333, reduce_options::max_blocks}) {
        EXPECT_TRUE(
            agrees(ctx(), items.view(), {op::sum, op::var},
                   {.output = dtype::f64, .options = {.blocks = blocks, .threads = threads}}));
      }
    }
  }
}

TEST_P(shapes, two_results_go_where_the_output_strides_say) {
  const guarded input(ctx(), bytes_of(std::array{1.F, 2.F}));
  const guarded output(ctx(), bytes_of(std::array{9.F, 9.F, 9.F}));
  const layout backwards = layout::strided({1, 2}, {0, -2});
  reduce(ctx(), input.view<float>(2),
         typed_view<float>{static_cast<float*>(output.data()) + 2, backwards, GetParam()},
         op::sum_and_squares);
  EXPECT_EQ((output.value<std::array<float, 3>>()), (std::array{5.F, 9.F, 3.F}));

  std::array host{9.F, 9.F, 9.F};
  reduce_to_host(ctx(), input.view<float>(2), host_array(&host[2], backwards), op::sum_and_squares);
  EXPECT_EQ(host, (std::array{5.F, 9.F, 3.F}));
}

}  // namespace
}  // namespace warpwright::testing
