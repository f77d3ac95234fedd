// The CPU's tables: their routes, threads and instruction sets, and the edges of their proofs.

#include <algorithm>
#include <cmath>

#include "tests/indexed/calls.hpp"
#include "tests/support/float_environment.hpp"
#include "tests/support/instruction_sets.hpp"

namespace warpwright::testing {
namespace {

using list = std::vector<double>;
using std::int64_t;

/// With this many threads, this many items are partitioned if they have some 10^5 groups.
constexpr int many_threads = 8;
constexpr int64_t many_items = 270'001;

context on_threads(int threads) { return context::cpu({.threads = threads}); }

call_by_index call_of(dtype type, int64_t groups, data_kind data, skew kind = skew::skewed) {
  return {{context::cpu(), items_of(type, many_items, data)},
          {context::cpu(), index_of(dtype::i32, many_items, groups, kind)},
          groups};
}

TEST(cpu_indexed, sizes_and_data_choose_the_route) {
  const auto route = [](int threads, int64_t groups, data_kind data) {
    const call_by_index call = call_of(dtype::f64, groups, data);
    return routes_of([&] { call.run(on_threads(threads), op::sum); }).at(0);
  };
  EXPECT_EQ(route(1, 10, data_kind::gaussian), "sum on cpu: table");
  EXPECT_EQ(route(1, 100'000, data_kind::gaussian), "sum on cpu: lean_table");
  EXPECT_EQ(route(1, 100'000, data_kind::wide), "sum on cpu: table");
  EXPECT_EQ(route(many_threads, 100'000, data_kind::gaussian), "sum on cpu: partition + table");
  EXPECT_EQ(route(1, 5'000'000, data_kind::gaussian), "sum on cpu: sorted + sparse");
}

TEST(cpu_indexed, threads_share_tables_and_parts_on_any_data) {
  for (const data_kind data : all_data_kinds) {
    for (const int64_t groups : {30, 2000, 100'000}) {
      const call_by_index call = call_of(dtype::f64, groups, data);
      EXPECT_TRUE(call.agrees(on_threads(many_threads), {op::sum, op::std, op::argmin}));
    }
  }
}

TEST(cpu_indexed, a_partition_carries_all_that_a_call_reads) {
  const context cpu = on_threads(many_threads);
  // What is left out has a part of its own if the groups fill the others.
  for (const int64_t groups : {100'000, 1 << 17}) {
    for (const dtype type : {dtype::i8, dtype::bf16, dtype::f32, dtype::u64}) {
      call_by_index call = call_of(type, groups, data_kind::cancelling);
      EXPECT_TRUE(
          (add_call{call.items, call.index}.agrees(cpu, items_of(type, groups, data_kind::wide))));
      call.where.emplace(cpu, mask_of(many_items, 100));
      EXPECT_TRUE(call.agrees(cpu, {op::sum_and_squares, op::mean, op::argmax}));
      call.factors.emplace(cpu, items_of(type, many_items, data_kind::cancelling, 2));
      EXPECT_TRUE(call.agrees(cpu, {op::sum}));
    }
    const count_call counts{{cpu, items_of(dtype::f32, many_items, data_kind::special)},
                            groups,
                            placed(cpu, even_edges_of(cpu, dtype::f32, -1, 2, groups))};
    EXPECT_TRUE(counts.agrees(cpu));
  }
}

TEST(cpu_indexed, undecided_cells_of_all_parts_fit_in_the_callers_scratch) {
  const call_by_index call = call_of(dtype::f64, 100'000, data_kind::any_finite);
  const dense_array old = items_of(dtype::f64, call.groups, data_kind::any_finite, 2);
  const std::size_t bytes = scratch_bytes(on_threads(many_threads), [&](const context& dry) {
    index_add(dry, call.items.view(), call.index.view(), old.view());
  });
  const guarded space(context::cpu(), bytes);
  const context cpu =
      context::cpu({.threads = many_threads, .scratch = scratch_buffer{space.data(), bytes}});
  EXPECT_TRUE((add_call{call.items, call.index}.agrees(cpu, old)));
  EXPECT_TRUE(call.agrees(cpu, {op::mean}));
  space.contents();
}

TEST(cpu_indexed, neither_instruction_sets_nor_rounding_modes_matter) {
  for (const dtype type : {dtype::f16, dtype::f32, dtype::f64, dtype::i64}) {
    const call_by_index call = call_of(type, 3000, data_kind::special);
    const count_call counts{
        call.items, 50,
        placed(context::cpu(), even_edges_of(context::cpu(), dtype::f64, -1, 2, 50))};
    const auto results = [&] {
      return std::array{call.run(on_threads(2), op::sum), call.run(on_threads(1), op::mean),
                        call.run(on_threads(1), op::std), counts.run(on_threads(1))};
    };
    const auto wanted = results();
    const auto check = [&] { EXPECT_TRUE(std::ranges::equal(results(), wanted, same_bytes)); };
    for_each_instruction_set(check);
    const unusual_float_environment unusual;
    check();
  }
}

TEST(cpu_indexed, a_lost_bit_or_an_overflow_on_the_way_changes_no_result) {
  const std::vector<list> cases{{1, 0x1p-53, 0x1p-107},
                                {1, 0x1p-107, 0x1p-53, -0x1p-160},
                                {0x1p100, 1, 0x1p-60, -0x1p100, -1},
                                {1.7e308, 1.7e308, -1.7e308},
                                {1.7e308, 1.7e308, -HUGE_VAL},
                                {0x1p-1074, 0x1p-540, 0x1p-600},
                                {0.1, 0.1, 0.1}};
  for (const list& items : cases) {
    for (const int64_t groups : {1, 1000}) {
      const call_by_index call{{context::cpu(), array_of(items)},
                               {context::cpu(), array_of(std::vector<int>(items.size()))},
                               groups};
      EXPECT_TRUE(call.agrees(context::cpu(), exact_ops()));
    }
  }
}

TEST(cpu_indexed, the_deviations_of_pairs_are_correctly_rounded) {
  // With two threads, a pair's items lie in different tables. Group 0 takes the other items.
  constexpr int pairs = 600;
  std::vector<int> index(70'000);
  for (int group = 1; group <= pairs; ++group)
    index[group] = index[group % 3 == 0 ? pairs + group : index.size() - group] = group;
  for (const data_kind data : all_data_kinds) {
    for (const dtype type : {dtype::f64, dtype::i64}) {
      const call_by_index call{{context::cpu(), items_of(type, std::ssize(index), data)},
                               {context::cpu(), array_of(index)},
                               pairs + 1};
      for (const int threads : {1, 2}) EXPECT_TRUE(call.agrees(on_threads(threads), {op::std}));
    }
  }
  for (const list& items :
       {list{1, 0x1p-53}, {0, -3}, {0x1p-1074, 0x1p-1072}, {1.7e308, -1.7e308}}) {
    const call_by_index call{
        {context::cpu(), array_of(items)}, {context::cpu(), array_of(std::vector<int>(2))}, 1};
    EXPECT_TRUE(call.agrees(context::cpu(), {op::std}));
  }
}

}  // namespace
}  // namespace warpwright::testing
