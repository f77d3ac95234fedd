// Every route is reached by some ordinary call. The other suites check the results.

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/device_test.hpp"

namespace warpwright::testing {
namespace {

class routes : public device_test {
 protected:
  /// Zeros that live as long as the test.
  output_view zeros(dtype type, const layout& shape) {
    const std::vector<std::byte> bytes(shape.size() * size_of(type));
    buffers_.emplace_back(context_, bytes.size()).upload(bytes.data(), bytes.size());
    return buffers_.back().view(type, shape);
  }

  /// Cuts `count` rows into segments of `length`.
  segments every(std::int64_t length, std::int64_t count) {
    std::vector<std::int64_t> offsets;
    for (std::int64_t offset = 0; offset <= count; offset += length) offsets.push_back(offset);
    const auto size = static_cast<std::int64_t>(offsets.size());
    buffers_.emplace_back(context_, size * 8).upload(offsets.data(), size * 8);
    return buffers_.back().view(dtype::i64, size);
  }

  /// The call must start one operation, with the route that is given for this back end.
  template <class Call>
  void expect(const std::string& operation, const std::string& cpu, const std::string& gpu,
              Call call) {
    const std::string wanted = operation + (on_gpu() ? " on gpu: " + gpu : " on cpu: " + cpu);
    EXPECT_EQ(routes_of([&] { call(context_); }), std::vector{wanted});
    context_.synchronize();
  }

  void SetUp() override {
    device_test::SetUp();
    if (!IsSkipped() && !HasFailure()) context_ = ctx();
  }

 private:
  context context_ = context::cpu();
  std::vector<buffer> buffers_;
};
WARPWRIGHT_ON_EACH_DEVICE(routes);

TEST_P(routes, of_whole_reductions) {
  const auto check = [&](op operation, dtype type, std::int64_t count, const std::string& cpu,
                         const std::string& gpu) {
    expect(std::string(name(operation)), cpu, gpu, [&](const context& on) {
      reduce(on, zeros(type, count), zeros(result_dtype(operation, type), 1), operation);
    });
  };
  constexpr std::int64_t many = 1 << 22;
  check(op::var, dtype::f32, 100, "slices", "even + span");
  check(op::sum, dtype::f32, many, "slices", "exact");
  check(op::var, dtype::f32, many, "slices", "even + span + split + listed");
  check(op::sum, dtype::i32, many, "plain", "plain");
  check(op::plain_sum, dtype::f32, 100, "plain", "plain");
  check(op::argmax, dtype::f32, many, "slices", "extremum");
  expect("sum", "slices", "tensor_core", [&](const context& on) {
    reduce(on, zeros(dtype::f16, 100), zeros(dtype::f32, 1), op::sum,
           {.strategy = strategy::tensor_core});
  });
}

TEST_P(routes, of_reductions_in_groups) {
  const auto check = [&](const layout& shape, const grouping& groups, std::int64_t results,
                         const std::string& cpu, const std::string& gpu, bool skip_nan = false) {
    expect("sum", cpu, gpu, [&](const context& on) {
      segmented_reduce(on, zeros(dtype::f32, shape), groups, zeros(dtype::f32, results), op::sum,
                       {.skip_nan = skip_nan});
    });
  };
  check({100, 4}, axis{1}, 100, "gathered_columns", "even + span");
  check({4, 100'000}, axis{1}, 4, "slices", "even + span + split");
  check({10, 100}, axis{0}, 100, "columns", "even + lines");
  check({10, 100}, axis{0}, 100, "columns + selected", "even + lines", /*skip_nan=*/true);
  check({10, 10, 100}, axes{0, 2}, 10, "slices", "even + gather");
  check({2, 10, 2000}, axes{0, 2}, 10, "slices", "even + runs");
  check(1000, every(10, 1000), 100, "slices", "line + span");
  check({1000, 2}, every(10, 1000), 200, "columns", "ragged + span");
  check({600'000, 4}, axis{1}, 600'000, "gathered_columns", "short + span");
  expect("sum_state", "exact", "states", [&](const context& on) {
    sum_state(on, zeros(dtype::f32, {10, 100}), axis{1}, zeros(dtype::i64, {10, sum_state_words}));
  });
}

TEST_P(routes, of_softmax) {
  const auto check = [&](const layout& shape, const segments& cut, const std::string& gpu) {
    expect("softmax", "panels", gpu, [&](const context& on) {
      softmax(on, zeros(dtype::f32, shape), cut, zeros(dtype::f32, shape));
    });
  };
  check({10, 1000}, axis{1}, "teams + packed");
  check({10, 1000}, axis{0}, "teams");
  check({2, 100'000}, axis{1}, "pieces + packed");
  check(100'000, every(10, 100'000), "teams + pieces");
}

TEST_P(routes, of_scans) {
  const auto check = [&](const layout& shape, const segments& cut, const std::string& cpu,
                         const std::string& gpu) {
    expect("segmented_scan", cpu, gpu, [&](const context& on) {
      segmented_scan(on, zeros(dtype::f32, shape), cut, zeros(dtype::f32, shape));
    });
  };
  check({10, 1000}, axis{1}, "chunks", "tiles");
  check(1000, every(10, 1000), "chunks", "tiles_by_offsets");
  check({10, 100}, axis{0}, "columns", "columns");
  check({1000, 3}, axis{0}, "columns", "column_tiles");
  const output_view no_items = zeros(dtype::i64, 100'000);
  check(1000, segments(no_items), "chunks", "tiles_by_offsets + check_crowded_offsets");
  const output_view both = zeros(dtype::f32, 1000);
  expect("segmented_scan", "chunks", "check_offsets + tiles_by_offsets",
         [&](const context& on) { segmented_scan(on, both, every(10, 1000), both); });
  expect("scan", "chunks", "tiles", [&](const context& on) { scan(on, both, both); });
}

TEST_P(routes, of_sorts) {
  const auto check = [&](dtype type, std::int64_t count, const std::string& gpu) {
    expect("sort", "bare_keys", gpu,
           [&](const context& on) { sort(on, zeros(type, count), zeros(type, count)); });
  };
  check(dtype::u32, 200, "networks");
  check(dtype::u32, 2000, "small_blocks");
  check(dtype::u32, 8000, "large_blocks");
  check(dtype::u16, 100'000, "passes");
  check(dtype::u64, 1 << 20, "sample_sort");
  check(dtype::u8, 100'000, "byte_counts");
  const output_view both = zeros(dtype::f32, 10'000);
  expect("segmented_sort", "bare_keys",
         "check_offsets + networks + small_blocks + large_blocks + passes",
         [&](const context& on) { segmented_sort(on, both, every(10, 10'000), both); });
  expect("segmented_argsort", "copy + stable", "strided + networks", [&](const context& on) {
    segmented_argsort(on, zeros(dtype::f32, {10, 20}), axis{0}, zeros(dtype::i64, {10, 20}));
  });
  expect("segmented_sort", "copy + bare_keys", "copy + large_blocks", [&](const context& on) {
    segmented_sort(on, zeros(dtype::f32, {3000, 2}), axis{0}, zeros(dtype::f32, {3000, 2}));
  });
}

TEST_P(routes, of_products_on_a_cpu) {
  // With narrower vectors, other routes may be cheaper.
  if (on_gpu() || !this_build().cpu_target.starts_with("AVX"))
    GTEST_SKIP() << "these routes are for x86's wide vectors";
  const auto check = [&](dtype type, const layout& a, const layout& b, const layout& c,
                         const std::string& cpu) {
    expect("gemm", cpu, "",
           [&](const context& on) { gemm(on, zeros(type, a), zeros(type, b), zeros(type, c)); });
  };
  check(dtype::f32, {64, 64}, {64, 64}, {64, 64}, "tiles");
  check(dtype::f32, {1, 2048}, {2048, 2048}, {1, 2048}, "tiles");
  check(dtype::f32, {500, 500}, {500, 500}, {500, 500}, "pack_a + pack_b + tiles");
  check(dtype::f16, {64, 40'000}, {40'000, 300}, {64, 300}, "pack_a + pack_b + tiles + split_k");
  check(dtype::f64, {1000, 3, 3}, {1000, 3, 3}, {1000, 3, 3}, "lanes");
  check(dtype::f32, {1, 100'000}, {100'000, 1}, {1, 1}, "lanes + split_k");
}

TEST_P(routes, of_sums_by_index) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU's routes by index have a suite of their own";
  const auto check = [&](std::int64_t count, std::int64_t groups, const std::string& route) {
    expect("sum", "", route, [&](const context& on) {
      segmented_reduce(on, zeros(dtype::f32, count), by_index(zeros(dtype::i32, count), groups),
                       zeros(dtype::f32, groups), op::sum);
    });
  };
  check(1000, 100, "table");
  check(1000, 1 << 20, "table + cache");
  check(1 << 25, 1 << 20, "partition + table");
}

TEST_P(routes, of_portable_products) {
  if (!on_gpu()) GTEST_SKIP() << "these routes are a GPU's";
  const auto check = [&](dtype type, std::int64_t side, std::int64_t k, const std::string& gpu) {
    expect("gemm", "", gpu, [&](const context& on) {
      gemm(on, zeros(type, {side, k}), zeros(type, {k, side}), zeros(type, {side, side}),
           {.portable = true});
    });
  };
  check(dtype::f64, 1024, 256, "fma");
  check(dtype::f16, 16, 16, "direct");
  check(dtype::f16, 2048, 256, "mma");
  check(dtype::f16, 2047, 2047, "pack_a + pack_b + mma");
  check(dtype::f16, 4, 1 << 20, "strided + split_k");
}

TEST_P(routes, of_products_on_hopper) {
  if (!on_gpu() || gpus().front().compute_capability != 90 ||
      this_build().cuda_architectures.find("90a") == std::string::npos)
    GTEST_SKIP() << "these routes need Hopper";
  const auto check = [&](dtype type, std::int64_t m, std::int64_t side, precision mode,
                         const std::string& gpu) {
    expect("gemm", "", gpu, [&](const context& on) {
      gemm(on, zeros(type, {m, side}), zeros(type, {side, side}), zeros(type, {m, side}),
           {.precision = mode});
    });
  };
  check(dtype::f64, 1024, 1024, precision::full, "f64_mma");
  check(dtype::f16, 1024, 1024, precision::full, "wgmma");
  check(dtype::f32, 2048, 2048, precision::full, "pack_a + pack_b + bf16x6 + wgmma");
  check(dtype::f32, 512, 512, precision::f16x3, "pack_a + pack_b + f16x3 + wgmma");
  check(dtype::f32, 512, 512, precision::tf32, "pack_b + tf32 + wgmma");
  check(dtype::f32, 4, 4096, precision::full, "bf16x6 + thin + split_k");
  expect("gemm", "", "bf16x6 + dot + split_k", [&](const context& on) {
    gemm(on, zeros(dtype::f32, {1, 1 << 23}), zeros(dtype::f32, {1 << 23, 1}),
         zeros(dtype::f32, {1, 1}));
  });
  expect("gemm", "", "wgmma + cluster_split_k", [&](const context& on) {
    gemm(on, zeros(dtype::f16, {64, 7168}), zeros(dtype::f16, {7168, 128}),
         zeros(dtype::f16, {64, 128}));
  });
  expect("gemm", "", "groups + wgmma", [&](const context& on) {
    const output_view offsets = zeros(dtype::i32, 5);
    grouped_gemm(on, zeros(dtype::f16, {2048, 512}), zeros(dtype::f16, {4, 512, 512}), offsets,
                 zeros(dtype::f16, {2048, 512}));
  });
}

TEST_P(routes, are_not_reported_by_calls_that_only_measure_scratch) {
  const output_view items = zeros(dtype::f32, 100'000);
  const output_view total = zeros(dtype::f32, 1);
  const auto calls = [&](const context& on) {
    sort(on, items, items);
    reduce(on, items, total, op::sum);
  };
  EXPECT_TRUE(routes_of([&] { scratch_bytes(ctx(), calls); }).empty());
}

TEST_P(routes, reach_nested_recorders_and_stop_with_them) {
  const output_view items = zeros(dtype::f32, 10);
  std::vector<std::string> inner;
  const std::vector<std::string> outer = routes_of([&] {
    EXPECT_THROW(routes_of([&] { scan(ctx(), items, zeros(dtype::f32, 3)); }), argument_error);
    inner = routes_of([&] { scan(ctx(), items, items); });
    sort(ctx(), items, items);
  });
  ctx().synchronize();
  ASSERT_EQ(outer.size(), 2);
  EXPECT_EQ(inner, std::vector{outer.front()});
}

}  // namespace
}  // namespace warpwright::testing
