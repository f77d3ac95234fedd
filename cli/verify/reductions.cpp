#include <algorithm>

#include <warpwright/segmented_reduce.hpp>
#include <warpwright/sum_state.hpp>

#include "cli/verify/trial.hpp"
#include "reference/reduce.hpp"

namespace warpwright::cli::verify {
namespace {

constexpr std::array float_types{dtype::f16, dtype::bf16, dtype::f32, dtype::f64};

bool is_extremum(op operation) { return operation >= op::min && operation <= op::argmax; }

struct reduction {
  dtype input;
  op operation;
  dtype output;
  std::int64_t ddof;

  /// The results of slice `index` must be the reference's for its items.
  void check(const dense_array& results, std::int64_t index, const dense_array& items) const {
    std::int64_t place = index * result_size(operation);
    for (const reference::scalar& wanted :
         reference::reduce(items.view(), operation, output, ddof)) {
      const reference::scalar got = results.at(place);
      if (got != wanted) {
        throw mismatch(fmt::format("output {} is {}, and the reference has {}", place, got.text(),
                                   wanted.text()));
      }
      ++place;
    }
  }
};

/// Any but `plain_sum`, whose bits are not determined.
reduction any_reduction(trial& each, bool has_items) {
  const dtype input = each.random.any_of(all_dtypes);
  op operation = op::plain_sum;
  while (operation == op::plain_sum || (is_extremum(operation) && !has_items))
    operation = each.random.any_of(all_ops);
  const dtype output = is_extremum(operation) || !each.random.one_in(3)
                           ? result_dtype(operation, input)
                           : each.random.any_of(float_types);
  each.note("{} into {}", name(operation), name(output));
  return {input, operation, output, each.random.between(0, 1)};
}

}  // namespace

void try_reduce(trial& each) {
  const cutting whole = each.whole_array();
  const reduction what = any_reduction(each, whole.items() > 0);
  const dense_array items = each.items(what.input, whole.items());
  reduce_options options{.ddof = what.ddof};
  if (is_extremum(what.operation)) options.strategy = each.random.any_of(generic_strategies);
  if (each.random.one_in(4)) {
    options.blocks = static_cast<int>(each.random.size(1000));
    options.threads = 32 * static_cast<int>(each.random.between(0, 32));
  }
  each.note("{} on {} blocks of {}", name(options.strategy), options.blocks, options.threads);

  what.check(each.run(true,
                      [&](site& where) {
                        const placed input(where, each.random, items, whole.shape, spacing::any);
                        const placed output(where, each.random, what.output,
                                            {result_size(what.operation)}, spacing::any);
                        reduce(where.ctx(), input.view(), output.view(), what.operation, options);
                        input.check_unchanged();
                        return output.read();
                      }),
             0, items);
}

void try_segments(trial& each) {
  const cutting cut = each.in_segments(/*rows_of_columns=*/true);
  const reduction what = any_reduction(each, true);
  const dense_array items = each.items(what.input, cut.items());
  const std::int64_t slices = cut.slices.slices();

  const dense_array results = each.run(true, [&](site& where) {
    const placed input(where, each.random, items, cut.shape, spacing::any);
    const placed output(where, each.random, what.output, {slices * result_size(what.operation)},
                        spacing::contiguous);
    segmented_reduce(where.ctx(), input.view(), cut.place(where, each.random).value(),
                     output.view(), what.operation, {.ddof = what.ddof, .fill = 0});
    input.check_unchanged();
    return output.read();
  });
  // The reference is slow to start, so of many slices it takes a sample.
  constexpr std::int64_t sample = 200;
  for (std::int64_t i = 0; i < std::min(slices, sample); ++i) {
    const std::int64_t slice = slices <= sample ? i : each.random.between(0, slices - 1);
    if (cut.slices.length(slice) > 0)
      what.check(results, slice, items_of_slice(items, cut.slices, slice));
  }
}

void try_sum_state(trial& each) {
  const cutting whole = each.whole_array();
  const reduction what{each.random.any_of(all_dtypes), each.random.any_of({op::sum, op::mean}),
                       each.random.any_of(float_types), 0};
  const std::int64_t count = whole.items();
  const dense_array items = each.items(what.input, count);
  each.note("by a state, as {} into {}", name(what.operation), name(what.output));

  what.check(each.run(true,
                      [&](site& where) {
                        const placed input(where, each.random, items, {count}, spacing::contiguous);
                        const placed state(where, each.random, dtype::i64, {sum_state_words},
                                           spacing::contiguous);
                        const placed output(where, each.random, what.output, {},
                                            spacing::contiguous);
                        output_view head = input.view();
                        output_view tail = input.view();
                        head.layout = each.random.between(0, count);
                        tail.layout = count - head.layout.size();
                        tail.data = static_cast<std::byte*>(tail.data) +
                                    (head.layout.size() * size_of(what.input));
                        sum_state(where.ctx(), tail, state.view());
                        accumulate(where.ctx(), head, state.view());
                        (what.operation == op::sum ? round_sum : round_mean)(
                            where.ctx(), state.view(), output.view());
                        input.check_unchanged();
                        state.read();
                        return output.read();
                      }),
             0, items);
}

}  // namespace warpwright::cli::verify
