#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

class arguments : public device_test {
 protected:
  /// Reduces with views that `adjust` has spoiled, and expects an error with nothing written.
  template <class Adjust>
  static void expect_refusal(std::string_view words, op operation, Adjust adjust) {
    const guarded input(ctx(), 4000);
    const guarded output(ctx(), 16);
    output_view in = input.view(dtype::f32, 1000);
    output_view out = output.view(result_dtype(operation, dtype::f32), result_size(operation));
    reduce_options options;
    adjust(in, out, options);
    EXPECT_TRUE(refuses(words, [&] { reduce(ctx(), in, out, operation, options); })) << words;
    EXPECT_TRUE(input.unchanged());
    EXPECT_TRUE(output.unchanged());
  }
};
WARPWRIGHT_ON_EACH_DEVICE(arguments);

TEST_P(arguments, the_output_dtype_must_suit_the_operation) {
  const auto types = [](dtype input, dtype output) {
    return [=](auto& in, auto& out, auto&) {
      in.type = input;
      out.type = output;
    };
  };
  expect_refusal("sum: output is i64; for f32 input it must be a float", op::sum,
                 types(dtype::f32, dtype::i64));
  expect_refusal("sum: output is i32", op::sum, types(dtype::i32, dtype::i32));
  expect_refusal("mean: output is i64", op::mean, types(dtype::i32, dtype::i64));
  expect_refusal("max: output is f64; for f32 input it must be f32", op::max,
                 types(dtype::f32, dtype::f64));
  expect_refusal("argmin: output is i32", op::argmin, types(dtype::f32, dtype::i32));
  expect_refusal("plain_sum: input is i32", op::plain_sum, types(dtype::i32, dtype::f64));
}

TEST_P(arguments, the_output_has_room_for_just_the_results) {
  expect_refusal("output has 0 items", op::sum, [](auto&, auto& out, auto&) { out.layout = 0; });
  expect_refusal("output has 2 items", op::sum, [](auto&, auto& out, auto&) { out.layout = 2; });
  expect_refusal("must have 2", op::sum_and_squares,
                 [](auto&, auto& out, auto&) { out.layout = 1; });
  expect_refusal("share an address", op::sum_and_squares,
                 [](auto&, auto& out, auto&) { out.layout = layout::strided({2}, {0}); });
}

TEST_P(arguments, output_over_input_is_refused_at_every_size) {
  for (const int count : {1, 1000}) {
    expect_refusal("output overlaps input", op::sum, [&](auto& in, auto& out, auto&) {
      in.layout = count;
      out.data = static_cast<float*>(in.data) + count - 1;
    });
  }
  expect_refusal("output overlaps input", op::max, [](auto& in, auto& out, auto&) {
    out.data = in.data;
    in.data = static_cast<float*>(in.data) + 999;
    in.layout = layout::strided({1000}, {-1});
  });
}

TEST_P(arguments, pointers_are_aligned_and_on_the_device) {
  const device_kind other = on_gpu() ? device_kind::cpu : device_kind::cuda;
  expect_refusal("input is a null", op::sum, [](auto& in, auto&, auto&) { in.data = nullptr; });
  expect_refusal("output is not aligned to 4", op::sum,
                 [](auto&, auto& out, auto&) { out.data = static_cast<char*>(out.data) + 2; });
  expect_refusal("and the context runs on", op::sum,
                 [&](auto& in, auto&, auto&) { in.device = other; });
  expect_refusal("output is a", op::sum, [&](auto&, auto& out, auto&) { out.device = other; });
  if (on_gpu()) {
    std::vector<float> host(1000);
    expect_refusal("input does not point to memory of GPU", op::sum,
                   [&](auto& in, auto&, auto&) { in.data = host.data(); });
  }
}

TEST_P(arguments, options_are_in_range) {
  const auto with = [](reduce_options chosen) {
    return [=](auto&, auto&, auto& options) { options = chosen; };
  };
  expect_refusal("threads is 48", op::max, with({.threads = 48}));
  expect_refusal("threads is 2048", op::max, with({.threads = 2048}));
  expect_refusal("blocks is -1", op::max, with({.blocks = -1}));
  expect_refusal("blocks is 65537", op::max, with({.blocks = 65537}));
  expect_refusal("ddof is -1", op::var, with({.ddof = -1}));
  expect_refusal("strategy cooperative does not apply", op::sum,
                 with({.strategy = strategy::cooperative}));
}

}  // namespace
}  // namespace warpwright::testing
