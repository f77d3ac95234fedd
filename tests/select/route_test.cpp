// Sizes and data that reach each route of both back ends.

#include "tests/select/calls.hpp"

namespace warpwright::testing {
namespace {

using std::int64_t;

class selection_routes : public device_test {
 protected:
  /// Each call of `check(run, type, kind)` gets the next kind of item, so that over a few shapes
  /// every width meets most kinds. A CPU takes one thread and three in turn.
  template <class Check>
  void for_each_width(Check check) {
    for (const dtype type : each_width) {
      const item_kind kind = all_item_kinds[turn_ % all_item_kinds.size()];
      SCOPED_TRACE(::testing::Message() << name(type) << ", kind " << static_cast<int>(kind));
      check(next_caller(), type, kind);
    }
  }

  caller next_caller() {
    ++turn_;
    return {on_gpu() ? ctx() : context::cpu({.threads = turn_ % 3 == 0 ? 1 : 3}),
            turn_ % 5 < 2 ? dtype::i32 : dtype::i64, turn_ % 5 == 0};
  }

  resident rows_of(dtype type, int64_t rows, int64_t length, item_kind kind) const {
    return resident::dense(ctx(), keys_of(type, rows * length, kind, turn_), {rows, length},
                           turn_ % 3);
  }

  struct topk_shape {
    int64_t rows;
    int64_t length;
    int64_t k;
  };

  void check_topk(std::initializer_list<topk_shape> shapes) {
    for (const topk_shape& shape : shapes) {
      for_each_width([&](const caller& run, dtype type, item_kind kind) {
        EXPECT_TRUE(topk_agrees(run, rows_of(type, shape.rows, shape.length, kind), {{1}}, shape.k,
                                turn_ % 3 != 1))
            << shape.rows << " x " << shape.length << ", k " << shape.k;
      });
    }
  }

  void check_quantiles(const caller& run, const resident& input, const slices_by& cut) const {
    EXPECT_TRUE(quantiles_agree(run, input, cut, {.is_median = true}));
    EXPECT_TRUE(quantiles_agree(run, input, cut, {{0.999, 0, 0.3, 1}, false, true}));
  }

  /// The rows take the four forms of filter in turn.
  void check_samples(int64_t rows, int64_t length) {
    for (const dtype type : float_dtypes) {
      const caller run = next_caller();
      const weight_kind kind = all_weight_kinds[turn_ % all_weight_kinds.size()];
      std::vector<sample_request> requests(rows);
      for (int row = 0; row < rows; ++row) {
        const int form = row + turn_;
        requests[row] = {
            reference::unit_interval(reference::random_bits(turn_, row)),
            form % 2 == 0 ? length : std::array<int64_t, 2>{50, 1 + (length / 3)}[form / 4 % 2],
            form % 4 < 2 ? 0.9 : 1};
      }
      const resident weights = resident::dense(ctx(), weights_of(type, rows * length, kind, turn_),
                                               {rows, length}, turn_ % 3);
      EXPECT_TRUE(sample_agrees(run, weights, requests))
          << rows << " x " << length << ' ' << name(type) << ", kind " << static_cast<int>(kind);
    }
  }

  int turn_ = 0;
};
WARPWRIGHT_ON_EACH_DEVICE(selection_routes);

/// Lengths on both sides of each threshold, with empty segments among them.
const std::vector<int64_t> ragged_lengths{3,    0,   64,     65, 256,    257, 2049,   0,
                                          7168, 100, 14'337, 1,  30'000, 31,  57'345, 9};

TEST_P(selection_routes, topk_of_short_rows) {
  check_topk({{700, 1, 1},
              {500, 33, 32},
              {300, 64, 4},
              {300, 65, 8},
              {200, 256, 32},
              {9, 256, 33},
              {140'000, 3, 2}});
}

TEST_P(selection_routes, topk_with_no_tree) {
  check_topk({{3, 257, 1},
              {300, 700, 50},
              {2, 2048, 2048},
              {1, 5000, 5000},
              {2, 30'000, 4000},
              {17'000, 40, 33}});
}

TEST_P(selection_routes, topk_with_one_level) {
  check_topk({{3, 2049, 1},
              {300, 2101, 5},
              {5, 16'384, 32},
              {2, 131'072, 50},
              {1, 50'001, 4000},
              {1, 400'000, 2},
              {3, 20'011, 300}});
}

TEST_P(selection_routes, topk_with_two_levels) {
  check_topk({{2, 100'003, 4000}, {2, 140'001, 2048}, {1, 300'007, 1000}});
  for (const item_kind kind : {item_kind::gaussian, item_kind::rising})
    EXPECT_TRUE(topk_agrees(next_caller(), rows_of(dtype::f64, 1, 1'100'003, kind), {}, 5));
}

TEST_P(selection_routes, topk_with_three_levels) {
  check_topk({{1, 300'007, 4000}, {2, 270'001, 3000}});
}

TEST_P(selection_routes, topk_of_a_large_share) {
  check_topk({{1, 100'003, 20'000}, {2, 70'000, 70'000}});
}

TEST_P(selection_routes, topk_of_each_kind_of_item) {
  for (const dtype type : {dtype::boolean, dtype::f16, dtype::f32, dtype::i64}) {
    for (const item_kind kind : all_item_kinds) {
      const caller run = next_caller();
      EXPECT_TRUE(topk_agrees(run, rows_of(type, 1, 150'001, kind), {}, 50, turn_ % 2 == 0))
          << name(type) << ", kind " << static_cast<int>(kind);
    }
  }
}

TEST_P(selection_routes, topk_of_ragged_segments) {
  std::vector<int64_t> lengths = ragged_lengths;
  lengths.push_back(170'000);
  const slices_by cut{.offsets = offsets_for(lengths)};
  for (const int64_t k : {1, 40, 4000, 20'000}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      const resident input = resident::line(ctx(), keys_of(type, cut.offsets.back(), kind));
      EXPECT_TRUE(topk_agrees(run, input, cut, k, turn_ % 3 != 1)) << k;
    });
  }
}

TEST_P(selection_routes, ranks_of_columns) {
  for (const layout& shape : {layout{5, 20'001}, layout{3000, 37}, layout{70'001, 3}}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      const resident input = rows_of(type, shape.extent(0), shape.extent(1), kind);
      EXPECT_TRUE(topk_agrees(run, input, {{0}}, 3));
      EXPECT_TRUE(quantiles_agree(run, input, {{0}}, {.skip_nan = true}));
    });
  }
}

TEST_P(selection_routes, quantiles_of_short_and_staged_rows) {
  for (const layout& shape : {layout{300, 256}, layout{300, 257}, layout{3, 1000}, layout{9, 4096},
                              layout{2, 7168}, layout{1, 5001}, layout{2000, 10}}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      check_quantiles(run, rows_of(type, shape.extent(0), shape.extent(1), kind), {{1}});
    });
  }
}

TEST_P(selection_routes, quantiles_of_rows_that_are_read_again) {
  for (const int64_t bytes : {58'000, 70'008, 90'000, 114'688}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      check_quantiles(run, rows_of(type, 2, bytes / size_of(type), kind), {{1}});
    });
  }
}

TEST_P(selection_routes, quantiles_of_long_rows) {
  for (int round = 0; round < 7; ++round) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      const int64_t length = round == 0 ? 300'000 : (120'000 / size_of(type)) + round;
      check_quantiles(run, rows_of(type, 1 + (round % 3), length, kind), {{1}});
    });
  }
}

TEST_P(selection_routes, quantiles_of_ragged_segments) {
  std::vector<int64_t> lengths = ragged_lengths;
  lengths.insert(lengths.end(), {120'000, 115'001, 5});
  const slices_by cut{.offsets = offsets_for(lengths)};
  for (int round = 0; round < 2; ++round) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      check_quantiles(run, resident::line(ctx(), keys_of(type, cut.offsets.back(), kind)), cut);
    });
  }
}

TEST_P(selection_routes, many_quantiles) {
  quantile_request request{.fractions = {}, .skip_nan = true};
  for (int percent = 0; percent <= 100; ++percent) request.fractions.push_back(percent / 100.0);
  for_each_width([&](const caller& run, dtype type, item_kind kind) {
    EXPECT_TRUE(quantiles_agree(run, rows_of(type, 1, 200'003, kind), {}, request));
  });
}

TEST_P(selection_routes, a_median_between_two_distant_values) {
  for (const dtype type : float_dtypes) {
    for (const int64_t length : {2000, 20'000, 200'000}) {
      std::vector<double> items(length);
      for (int64_t i = 0; i < length; ++i) items[i] = i % 2 == 0 ? -3.0 - (i % 6) : 500.0 + (i % 8);
      check_quantiles(next_caller(), resident::line(ctx(), floats(type, items)), {});
    }
  }
}

TEST_P(selection_routes, samples_by_single_blocks) {
  check_samples(17'000, 5);
  for (const int64_t length : {129, 1000, 5003, 16'383}) check_samples(8, length);
  check_samples(270, 300);
}

TEST_P(selection_routes, samples_by_small_clusters) {
  for (const int64_t length : {16'385, 20'000, 32'771}) check_samples(4, length);
}

TEST_P(selection_routes, samples_by_large_clusters) {
  check_samples(3, 65'537);
  check_samples(1, 151'936);
}

TEST_P(selection_routes, compaction_by_many_blocks) {
  for (const int percent : {1, 50, 99}) {
    for_each_width([&](caller run, dtype type, item_kind kind) {
      const int64_t count = 200'000 + turn_;
      const resident mask = resident::dense(
          ctx(), mask_of(percent == 50 ? type : dtype::boolean, count, percent), count, turn_ % 2);
      if (turn_ % 3 == 0) run.live = count / 3;
      if (turn_ % 4 == 1) run.room = count / 10;
      EXPECT_TRUE(compaction_agrees(run, resident::line(ctx(), keys_of(type, count, kind)), mask));
    });
  }
}

TEST_P(selection_routes, compaction_with_several_chunks_for_each_warp) {
  const resident mask = resident::line(ctx(), mask_of(dtype::u8, 8'500'001, 2));
  const dense_array wanted = integers_of(dtype::u32, reference::nonzero_indices(mask.items));
  const guarded indices(ctx(), wanted.bytes().size());
  const guarded found(ctx(), sizeof(unsigned));
  flatnonzero(ctx(), mask.view, indices.view<unsigned>(wanted.count()), found.view<unsigned>(1));
  EXPECT_EQ(found.value<unsigned>(), wanted.count());
  EXPECT_TRUE(same_bytes(read_back(indices, dtype::u32), wanted));
}

TEST_P(selection_routes, compaction_of_wide_rows) {
  for (const layout& shape : {layout{3, 100'001}, layout{70, 4096}, layout{9000, 33}}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      EXPECT_TRUE(
          compaction_agrees(run, rows_of(type, shape.extent(0), shape.extent(1), kind),
                            resident::line(ctx(), mask_of(type, shape.extent(0), 60, turn_))));
    });
  }
}

TEST_P(selection_routes, runs_and_unique_of_many_keys) {
  for (int round = 0; round < 4; ++round) {
    for_each_width([&](caller run, dtype type, item_kind kind) {
      const resident keys = rows_of(type, 1, 100'000 + turn_, kind);
      if (turn_ % 6 == 0) run.live = 70'001;
      EXPECT_TRUE(runs_agree(run, keys));
      EXPECT_TRUE(unique_agrees(run, keys, turn_ % 3 != 1));
    });
  }
}

TEST_P(selection_routes, searches_with_and_without_levels_in_memory) {
  for (const std::pair<int, int>& sizes :
       {std::pair{1023, 150'000}, {1024, 100}, {20'000, 70'000}, {200'001, 3000}}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      const resident table =
          resident::line(ctx(), in_sorted_order(keys_of(type, sizes.first, kind, turn_)));
      EXPECT_TRUE(search_agrees(run, table, rows_of(type, 1, sizes.second, kind)));
    });
  }
}

TEST_P(selection_routes, searches_for_nearly_sorted_keys) {
  for (const int length : {5000, 300'001}) {
    for_each_width([&](const caller& run, dtype type, item_kind kind) {
      const resident table =
          resident::line(ctx(), in_sorted_order(keys_of(type, length, kind, turn_)));
      dense_array keys = in_sorted_order(keys_of(type, 100'003, kind, turn_ + 1));
      const std::span bytes = keys.bytes();
      const auto item = [&](int64_t index) { return &bytes[index * size_of(type)]; };
      for (int64_t i = 1; i < 50'000; i += 1 + (i % 170))
        std::swap_ranges(item(i), item(i + 1), item(i + 50'000));
      EXPECT_TRUE(search_agrees(run, table, resident::line(ctx(), std::move(keys), 1)));
    });
  }
}

}  // namespace
}  // namespace warpwright::testing
