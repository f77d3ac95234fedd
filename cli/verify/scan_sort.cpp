#include <algorithm>
#include <cstring>

#include <warpwright/scan.hpp>
#include <warpwright/sort.hpp>

#include "cli/verify/trial.hpp"
#include "reference/running_sums.hpp"
#include "reference/sort.hpp"

namespace warpwright::cli::verify {
namespace {

cutting any_cutting(trial& each) {
  return each.random.one_in(2) ? each.whole_array() : each.in_segments(/*rows_of_columns=*/false);
}

/// For each output of a sort, the index of the item that belongs there, and that index in its
/// slice.
struct permutation {
  extents sources;
  extents places;

  permutation(const dense_array& keys, const reference::slicing& cut, const sort_options& options,
              bool bare)
      : sources(keys.count()), places(keys.count()) {
    for (std::int64_t slice = 0; slice < cut.slices(); ++slice) {
      const extents bounds{0, cut.length(slice)};
      const extents order = sorted_order(items_of_slice(keys, cut, slice), bounds, options, bare);
      for (std::int64_t i = 0; i < bounds[1]; ++i) {
        sources[cut.first(slice) + (i * cut.columns)] = cut.first(slice) + (order[i] * cut.columns);
        places[cut.first(slice) + (i * cut.columns)] = order[i];
      }
    }
  }

  dense_array of(const dense_array& items) const {
    dense_array moved(items.type(), items.count());
    const std::size_t size = size_of(items.type());
    for (std::int64_t i = 0; i < items.count(); ++i)
      std::memcpy(&moved.bytes()[i * size], &items.bytes()[sources[i] * size], size);
    return moved;
  }

  dense_array indices(dtype type) const {
    dense_array made(type, std::ssize(places));
    for (std::int64_t i = 0; i < made.count(); ++i)
      std::memcpy(&made.bytes()[i * size_of(type)], &places[i], size_of(type));
    return made;
  }
};

sort_options any_sort_options(trial& each, dtype type) {
  sort_options options{.descending = each.random.one_in(2)};
  const auto bits = static_cast<int>(8 * size_of(type));
  if (each.random.one_in(5)) {
    options.end_bit = each.random.between(0, bits);
    options.begin_bit = static_cast<int>(each.random.between(0, *options.end_bit));
  }
  each.note("{}, bits {} to {}", options.descending ? "descending" : "ascending", options.begin_bit,
            options.end_bit.value_or(bits));
  return options;
}

}  // namespace

void try_scan(trial& each) {
  const cutting cut = any_cutting(each);
  const dtype type = each.random.any_of(all_dtypes);
  const scan_options options{.operation = each.random.any_of({op::sum, op::sum, op::min, op::max}),
                             .exclusive = each.random.one_in(2),
                             .reverse = each.random.one_in(4)};
  const bool rounds = options.operation == op::sum && is_float(type);
  dtype result = each.random.one_in(2) ? type : scan_dtype(options.operation, type);
  if (rounds && each.random.one_in(4))
    result = each.random.one_in(2) || type == dtype::f64 ? dtype::f64 : dtype::f32;
  const dense_array items =
      rounds && each.random.one_in(2)
          ? reference::hard_to_round(type, cut.items(), each.random.between(0, 1 << 30))
          : each.items(type, cut.items());
  each.note("{}{} scan of {} into {}", options.reverse ? "reverse " : "",
            options.exclusive ? "exclusive" : "inclusive", name(options.operation), name(result));

  const dense_array outputs = each.run(true, [&](site& where) {
    const placed input(where, each.random, items, cut.shape, spacing::any);
    const placed other(where, each.random, result, cut.shape, spacing::any);
    const bool in_place = result == type && each.random.one_in(3);
    const placed& output = in_place ? input : other;
    const std::optional<segments> parts = cut.place(where, each.random);
    parts ? segmented_scan(where.ctx(), input.view(), *parts, output.view(), options)
          : scan(where.ctx(), input.view(), output.view(), options);
    if (!in_place) input.check_unchanged();
    return output.read();
  });
  check(compare_exact_scan(items, cut.slices, outputs, options));
}

void try_sort(trial& each) {
  enum class form : std::uint8_t { keys, pairs, indices };
  const cutting cut = any_cutting(each);
  const form kind = each.random.any_of({form::keys, form::pairs, form::indices});
  const dense_array keys = each.items(each.random.any_of(all_dtypes), cut.items());
  const dtype value_type = kind == form::indices ? each.random.any_of({dtype::i32, dtype::i64})
                                                 : each.random.any_of(all_dtypes);
  const dense_array values = generate(value_type, cut.items(), reference::distribution::any_finite);
  const sort_options options = any_sort_options(each, keys.type());
  each.note("{}", kind == form::keys
                      ? "sort"
                      : fmt::format("{} with {}", kind == form::pairs ? "sort_pairs" : "argsort",
                                    name(value_type)));
  const permutation order(keys, cut.slices, options, kind == form::keys);

  // The reference has every bit, so the CPU could add nothing.
  each.run(false, [&](site& where) {
    const context& ctx = where.ctx();
    const auto place = [&](const auto& what) {
      return placed(where, each.random, what, cut.shape, spacing::any);
    };
    const placed keys_in = place(keys);
    const placed values_in = place(values);
    const bool keys_in_place = each.random.one_in(3);
    const placed keys_out = keys_in_place ? keys_in : place(keys.type());
    const bool values_in_place = each.random.one_in(3);
    const placed values_out = values_in_place ? values_in : place(value_type);
    const std::optional<segments> parts = cut.place(where, each.random);
    const output_view& from = keys_in.view();
    if (kind == form::indices) {
      parts ? segmented_argsort(ctx, from, *parts, values_out.view(), options)
            : argsort(ctx, from, values_out.view(), options);
      keys_in.check_unchanged();
      check_same(values_out.read(), order.indices(value_type), "the reference");
      return keys_out.read();
    }
    if (kind == form::keys) {
      parts ? segmented_sort(ctx, from, *parts, keys_out.view(), options)
            : sort(ctx, from, keys_out.view(), options);
    } else {
      parts ? segmented_sort_pairs(ctx, from, values_in.view(), *parts, keys_out.view(),
                                   values_out.view(), options)
            : sort_pairs(ctx, from, values_in.view(), keys_out.view(), values_out.view(), options);
      if (!values_in_place) values_in.check_unchanged();
      check_same(values_out.read(), order.of(values), "the reference");
    }
    if (!keys_in_place) keys_in.check_unchanged();
    dense_array sorted = keys_out.read();
    check_same(sorted, order.of(keys), "the reference");
    return sorted;
  });
}

}  // namespace warpwright::cli::verify
