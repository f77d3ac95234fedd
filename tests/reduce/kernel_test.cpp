// Every built-in kernel once, down each of its paths, at sizes that compute-sanitizer can afford.
// The buffers are exact, so a read past an end is a read past the allocation.

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(reduce_kernels);

TEST_P(reduce_kernels, each_dtype_and_operation) {
  for (const dtype type : all_dtypes) {
    const auto width = static_cast<std::int64_t>(size_of(type));
    for (const distribution kind : {distribution::gaussian, distribution::any_finite}) {
      const dense_array items = generate(type, (100000 / width) + 2, kind);
      const buffer memory(ctx(), items.bytes().size());
      memory.upload(items.bytes().data(), memory.bytes());
      const array_view tail{static_cast<std::byte*>(memory.data()) + width, type, items.count() - 1,
                            GetParam()};
      EXPECT_TRUE(agrees(ctx(), tail, {&items.bytes()[width], type, tail.layout, device_kind::cpu},
                         determined_ops()));
      if (is_float(type)) {
        EXPECT_EQ(reduce_resident(ctx(), tail, op::plain_sum),
                  reduce_resident(ctx(), tail, op::plain_sum));
      }
    }
  }
}

TEST_P(reduce_kernels, each_strategy) {
  const dense_array items = generate(dtype::i16, 30001, distribution::gaussian);
  for (const strategy how : generic_strategies) {
    for (const int threads : {32, 160, 1024}) {
      EXPECT_TRUE(
          agrees(ctx(), items.view(), {op::sum, op::argmax}, {.options = {how, 3, threads}}));
    }
  }
}

}  // namespace
}  // namespace warpwright::testing
