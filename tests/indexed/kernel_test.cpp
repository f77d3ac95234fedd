// Sizes and data that reach each route of both back ends' tables, and the sort.

#include <algorithm>
#include <cmath>

#include "tests/indexed/calls.hpp"

namespace warpwright::testing {
namespace {

using std::int64_t;
using ops = std::vector<op>;

struct extent {
  int64_t rows;
  int64_t groups;
  int64_t columns = 1;

  int64_t items() const { return rows * columns; }
  layout shape() const { return columns == 1 ? layout(rows) : layout{rows, columns}; }
};

// On a GPU: a table with copies of each cell; one without; a few tables, for each of which all the
// items are read; and a cache or a partition of the items.
constexpr extent copied{150'001, 13};
constexpr extent direct{100'003, 3001};
constexpr extent reread{50'021, 40'009};
constexpr extent partitioned{400'009, 400'003};
/// Smaller cells need more groups before they are partitioned.
constexpr extent partitioned_words{400'009, 1'100'003};

class indexed_kernels : public indexed_test {
 protected:
  static placed index_for(const extent& size, skew kind, dtype type = dtype::i32, int offset = 0) {
    return {ctx(), index_of(type, size.rows, size.groups, kind), std::nullopt,
            static_cast<std::size_t>(offset)};
  }
  static placed items_for(const extent& size, dtype type, data_kind kind = data_kind::gaussian,
                          int offset = 0) {
    return {ctx(), items_of(type, size.items(), kind, 1 + offset), size.shape(),
            static_cast<std::size_t>(offset)};
  }
  static call_by_index call_for(const extent& size, dtype type, skew kind = skew::skewed,
                                data_kind data = data_kind::gaussian) {
    return {items_for(size, type, data), index_for(size, kind), size.groups};
  }

  /// A call that a GPU's cache takes is checked with a partition too.
  template <class Call, class... Wanted>
  static ::testing::AssertionResult agrees(const Call& call, const Wanted&... wanted) {
    ::testing::AssertionResult result = ::testing::AssertionSuccess();
    const auto routes = routes_of([&] { result = call.agrees(ctx(), wanted...); });
    const auto caches = [](const std::string& route) { return route.ends_with("cache"); };
    if (!result || std::ranges::none_of(routes, caches)) return result;
    tuning early(gpus().front().name);
    early.set("indexed.partition_bits", 0);
    return call.agrees(context::cuda({.tuning = early}), wanted...) << ", with a partition";
  }

  /// Each kind of data with a uniform index, and with one of the other skews in turn.
  static void check_all_data(const extent& size, dtype type, const std::vector<op>& operations) {
    std::vector<std::pair<placed, cell_members>> indices;
    for (const skew kind : all_skews) {
      const placed index = index_for(size, kind);
      indices.emplace_back(index, cell_members::by_rows(index.items(), size.groups, size.columns));
    }
    for (const data_kind kind : all_data_kinds) {
      const placed items = items_for(size, type, kind);
      for (const int chosen : {0, 1 + (static_cast<int>(kind) % 3)}) {
        const auto& [index, members] = indices[chosen];
        EXPECT_TRUE(agrees(call_by_index{items, index, size.groups}, operations, members))
            << "data kind " << static_cast<int>(kind) << ", skew " << chosen;
      }
    }
  }

  static void check_direct(dtype type, const std::vector<op>& operations) {
    for (const extent& size : {copied, direct, reread}) check_all_data(size, type, operations);
  }
};
WARPWRIGHT_ON_EACH_DEVICE(indexed_kernels);

TEST_P(indexed_kernels, f32_sums) { check_direct(dtype::f32, {op::sum, op::mean}); }
TEST_P(indexed_kernels, f64_sums) { check_direct(dtype::f64, {op::sum, op::mean}); }
TEST_P(indexed_kernels, f32_squares) { check_direct(dtype::f32, {op::std, op::norm}); }
TEST_P(indexed_kernels, f64_squares) { check_direct(dtype::f64, {op::var, op::sum_of_squares}); }

TEST_P(indexed_kernels, f16_and_bf16) {
  for (const dtype type : {dtype::f16, dtype::bf16})
    check_all_data(direct, type, {op::sum, op::sum_and_squares, op::var, op::max});
}

TEST_P(indexed_kernels, partitioned_f32_sums) {
  check_all_data(partitioned, dtype::f32, {op::sum});
}
TEST_P(indexed_kernels, partitioned_f64_sums) {
  check_all_data(partitioned, dtype::f64, {op::mean});
}

TEST_P(indexed_kernels, partitioned_variances) {
  for (const dtype type : {dtype::f32, dtype::f64})
    check_all_data({200'003, 200'003}, type, {op::var});
}

TEST_P(indexed_kernels, one_group_takes_millions_of_items_of_one_sign) {
  for (const dtype type : {dtype::f32, dtype::f64, dtype::u32}) {
    const call_by_index call =
        call_for({2'500'003, 9000}, type, skew::constant, data_kind::far_mean);
    EXPECT_TRUE(call.agrees(ctx(), {op::sum, op::var}));
  }
}

TEST_P(indexed_kernels, a_group_takes_a_million_items_after_others_have_filled_the_cache) {
  constexpr extent size{2'500'003, 100'000};
  dense_array index = index_of(dtype::i32, size.rows, size.groups, skew::uniform);
  for (int i = 0; int& group : index.items<int>()) group = i++ % 15'000 < 9000 ? group : 7;
  const call_by_index call{
      items_for(size, dtype::f32, data_kind::far_mean), {ctx(), std::move(index)}, size.groups};
  EXPECT_TRUE(call.agrees(ctx(), {op::sum}));
}

TEST_P(indexed_kernels, std_of_groups_of_about_two_items) {
  for (const dtype type : {dtype::u16, dtype::i64, dtype::f64})
    EXPECT_TRUE(call_for({4001, 2000}, type, skew::uniform).agrees(ctx(), {op::std}));
}

TEST_P(indexed_kernels, integers) {
  for (const dtype type : index_dtypes) {
    EXPECT_TRUE(call_for(copied, type).agrees(ctx(), {op::sum, op::mean, op::var}));
    EXPECT_TRUE(call_for(reread, type).agrees(ctx(), {op::sum, op::sum_of_squares, op::norm}));
  }
  for (const dtype type : {dtype::i8, dtype::u32, dtype::i64})
    EXPECT_TRUE(agrees(call_for(partitioned_words, type), ops{op::sum, op::mean}));
}

TEST_P(indexed_kernels, extrema) {
  for (const dtype type :
       {dtype::u8, dtype::bf16, dtype::i32, dtype::f32, dtype::u64, dtype::f64}) {
    for (const extent& size : {copied, reread})
      EXPECT_TRUE(
          call_for(size, type, skew::uniform, data_kind::special).agrees(ctx(), extremum_ops()));
  }
  for (const dtype type : {dtype::f32, dtype::f64}) {
    EXPECT_TRUE(agrees(call_for(partitioned_words, type, skew::skewed, data_kind::far_mean),
                       ops{op::min, op::argmax}));
  }
}

TEST_P(indexed_kernels, any_alignment_and_length) {
  for (const dtype type : {dtype::f16, dtype::f32, dtype::f64}) {
    for (int turn = 0; const int64_t rows : {1, 2, 3, 5, 4095, 8193, 16'386}) {
      for (const dtype key : {dtype::u8, dtype::i16, dtype::i32, dtype::i64}) {
        const extent size{rows, 100};
        const call_by_index call{items_for(size, type, data_kind::gaussian, turn % 3),
                                 index_for(size, skew::uniform, key, turn % 5), size.groups};
        EXPECT_TRUE(call.agrees(ctx(), {op::mean}));
        ++turn;
      }
    }
  }
  const call_by_index call{items_for(partitioned, dtype::f32, data_kind::gaussian, 1),
                           index_for(partitioned, skew::uniform, dtype::i64, 1),
                           partitioned.groups};
  EXPECT_TRUE(agrees(call, ops{op::mean}));
}

TEST_P(indexed_kernels, rows) {
  // Many groups of wide rows are sorted.
  for (const extent& size : {extent{30'011, 20, 3},
                             {30'011, 5000, 4},
                             {100'003, 120'000, 4},
                             {70'001, 90'000, 5},
                             {1001, 7, 130},
                             {4001, 5000, 128}}) {
    EXPECT_TRUE(agrees(call_for(size, dtype::f32), ops{op::sum, op::argmin}));
    EXPECT_TRUE(agrees(call_for(size, dtype::bf16, skew::uniform, data_kind::wide), ops{op::var}));
  }
}

TEST_P(indexed_kernels, chosen_items_and_products) {
  for (const extent& size : {direct, partitioned, extent{20'011, 300, 6}}) {
    for (const dtype type : {dtype::f32, dtype::f64}) {
      call_by_index call = call_for(size, type, skew::skewed, data_kind::special);
      const cell_members members = call.members();
      call.skip_nan = true;
      EXPECT_TRUE(agrees(call, ops{op::mean}, members));
      call.where.emplace(ctx(), mask_of(size.items(), 150), size.shape());
      EXPECT_TRUE(agrees(call, ops{op::std, op::argmax}, members));
      call.factors = items_for(size, type, data_kind::wide, 1);
      EXPECT_TRUE(agrees(call, ops{op::sum}, members));
    }
  }
}

TEST_P(indexed_kernels, far_more_groups_than_items) {
  // The first has more parts than a GPU has multiprocessors, and the second is too large a table.
  EXPECT_TRUE(agrees(call_for({30'011, 1'200'007}, dtype::f64, skew::uniform), ops{op::var}));
  EXPECT_TRUE(call_for({3001, 5'000'011}, dtype::f16).agrees(ctx(), {op::mean}));
}

TEST_P(indexed_kernels, states_and_softmax) {
  for (const extent& size : {extent{200'003, 300}, {20'011, 9, 12}, {3001, 9000}}) {
    call_by_index call = call_for(size, dtype::f32);
    EXPECT_TRUE(softmax_agrees(ctx(), call));
    call.by_states = true;
    EXPECT_TRUE(call.agrees(ctx(), {op::sum, op::std}));
  }
}

TEST_P(indexed_kernels, adding_floats) {
  for (const dtype type : {dtype::bf16, dtype::f32, dtype::f64}) {
    for (const data_kind kind : all_data_kinds) {
      const add_call call{items_for(reread, type, kind), index_for(reread, skew::skewed)};
      EXPECT_TRUE(call.agrees(ctx(), items_of(type, reread.groups, kind, 7)));
    }
  }
}

TEST_P(indexed_kernels, adding_to_many_groups) {
  for (const extent& size : {partitioned, extent{6007, 7001, 72}}) {
    for (const dtype type : {dtype::i8, dtype::i32, dtype::f32}) {
      const add_call call{items_for(size, type), index_for(size, skew::uniform)};
      EXPECT_TRUE(agrees(call, items_of(type, size.groups * size.columns, data_kind::wide)));
    }
  }
}

TEST_P(indexed_kernels, adding_along_an_inner_axis_of_too_many_cells_for_a_table) {
  const add_call call{{ctx(), items_of(dtype::f16, int64_t{30} * 7001 * 3, data_kind::gaussian),
                       layout{30, 7001, 3}},
                      index_for({7001, 27'000}, skew::uniform),
                      1};
  EXPECT_TRUE(
      call.agrees(ctx(), items_of(dtype::f16, int64_t{30} * 27'000 * 3, data_kind::gaussian, 2)));
}

TEST_P(indexed_kernels, bincounts) {
  for (const extent& size :
       {copied, extent{100'003, 45'000}, {100'003, 120'000}, partitioned_words}) {
    for (const skew kind : all_skews) {
      const dtype key = kind == skew::uniform ? dtype::i64 : dtype::i32;
      EXPECT_TRUE(agrees(count_call{index_for(size, kind, key), size.groups}));
    }
  }
}

TEST_P(indexed_kernels, histograms) {
  for (const extent& size : {copied, reread, partitioned_words}) {
    for (const dtype type : {dtype::f32, dtype::f64}) {
      count_call call{items_for(size, type, data_kind::special), size.groups};
      call.edges.emplace(ctx(), even_edges_of(ctx(), type, -2, 3, size.groups));
      EXPECT_TRUE(agrees(call));

      dense_array uneven = generate(dtype::f64, size.groups + 1, distribution::spread);
      std::ranges::sort(uneven.items<double>());
      call.edges.emplace(ctx(), std::move(uneven));
      if (type == dtype::f32) call.weights = items_for(size, type, data_kind::gaussian, 1);
      EXPECT_TRUE(agrees(call));
    }
  }
}

TEST_P(indexed_kernels, histograms_of_any_dtype_and_along_rows) {
  for (const dtype type : all_dtypes) {
    const double top =
        is_float(type) ? 3 : std::ldexp(0.9, (8 * static_cast<int>(size_of(type))) - 1);
    count_call call{items_for({211, 0, 403}, type), 300};
    call.edges.emplace(ctx(), even_edges_of(ctx(), dtype::f64, -top / 2, top, call.bins));
    for (const std::optional<int> along : {std::optional<int>(), {0}, {1}}) {
      call.along = along;
      EXPECT_TRUE(call.agrees(ctx()));
    }
  }
}

}  // namespace
}  // namespace warpwright::testing
