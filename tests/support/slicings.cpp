#include "tests/support/slicings.hpp"

#include "reference/running_sums.hpp"

#include <algorithm>
#include <numeric>

namespace warpwright::testing {

placed_cut placed_cut::along_axis(std::int64_t outer, std::int64_t length, std::int64_t inner) {
  return {
      {outer, length, inner}, slicing::along_axis(outer, length, inner), dtype::i32, std::nullopt};
}

placed_cut placed_cut::by_offsets(const context& ctx, const std::vector<std::int64_t>& offsets,
                                  std::int64_t columns, dtype offset_type,
                                  std::optional<std::int64_t> rows) {
  const std::vector<std::int32_t> narrow(offsets.begin(), offsets.end());
  const std::int64_t all_rows = rows.value_or(offsets.back());
  return {columns == 1 ? layout(all_rows) : layout({all_rows, columns}),
          {offsets, columns},
          offset_type,
          guarded(ctx, offset_type == dtype::i32 ? bytes_of(narrow) : bytes_of(offsets))};
}

segments placed_cut::cut() const {
  return offsets ? segments(offsets->view(offset_type, std::ssize(slices.offsets)))
                 : segments(axis{1});
}

std::vector<std::int64_t> offsets_for(const std::vector<std::int64_t>& lengths) {
  std::vector<std::int64_t> offsets(lengths.size() + 1);
  std::partial_sum(lengths.begin(), lengths.end(), offsets.begin() + 1);
  return offsets;
}

dense_array read_back(const guarded& output, dtype type) {
  const std::vector<std::byte> bytes = output.contents();
  dense_array copy(type, static_cast<std::int64_t>(bytes.size() / size_of(type)));
  std::ranges::copy(bytes, copy.bytes().begin());
  return copy;
}

dense_array reduce_segments(const context& ctx, const dense_array& items, const placed_cut& cut,
                            op operation, const segmented_variation& how) {
  const dtype type = how.output.value_or(result_dtype(operation, items.type()));
  const std::int64_t count = cut.slices.slices() * result_size(operation);
  const guarded input(ctx, items.bytes().first(cut.items() * size_of(items.type())),
                      how.offset * size_of(items.type()));
  const guarded output(ctx, count * size_of(type));
  segmented_reduce(ctx, input.view(items.type(), cut.shape), cut.cut(), output.view(type, count),
                   operation, how.options);
  ctx.synchronize();
  EXPECT_TRUE(input.unchanged());
  return read_back(output, type);
}

::testing::AssertionResult slices_agree(const context& ctx, const dense_array& items,
                                        const placed_cut& cut, const std::vector<op>& operations,
                                        const segmented_variation& how) {
  const std::int64_t slices = cut.slices.slices();
  for (const op operation : operations) {
    const dense_array got = reduce_segments(ctx, items, cut, operation, how);
    const dtype type = got.type();
    const bool plain_pair = operation == op::sum && is_float(type) == is_float(items.type()) &&
                            size_of(type) >= size_of(items.type());
    if (plain_pair && slices > 400) {
      const std::int64_t wrong = reference::compare_sums(items, cut.slices, got, true).wrong;
      if (wrong >= 0)
        return ::testing::AssertionFailure()
               << "the sum of slice " << wrong << " of " << slices << " is wrong";
    }
    for (std::int64_t slice = 0; slice < slices; ++slice) {
      const bool chosen = slices <= 400 || slice + 1 == slices ||
                          reference::random_bits(0, slice) % slices < 200 ||
                          (cut.slices.length(slice) > 1000 && slice % 16 == 0);
      if (!chosen || cut.slices.length(slice) == 0) continue;
      const auto wanted = reference::reduce(items_of_slice(items, cut.slices, slice).view(),
                                            operation, type, how.options.ddof);
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        const scalar result =
            scalar::at(type, &got.bytes()[((slice * wanted.size()) + i) * size_of(type)]);
        if (result == wanted[i]) continue;
        return ::testing::AssertionFailure()
               << name(operation) << " of slice " << slice << " of " << slices << " ("
               << cut.slices.length(slice) << ' ' << name(items.type()) << " items, "
               << cut.slices.columns << " columns) gave " << result << ", not " << wanted[i];
      }
    }
  }
  return ::testing::AssertionSuccess();
}

dense_array scan_copy(const context& ctx, const dense_array& items, const placed_cut* cut,
                      const scan_variation& how) {
  const dtype type = how.in_place
                         ? items.type()
                         : how.output.value_or(scan_dtype(how.options.operation, items.type()));
  const layout shape = cut != nullptr ? cut->shape : layout(items.count());
  const guarded input(ctx, items.bytes().first(shape.size() * size_of(items.type())),
                      how.offset * size_of(items.type()));
  const guarded separate(ctx, how.in_place ? 0 : shape.size() * size_of(type),
                         how.offset * size_of(type));
  const guarded& output = how.in_place ? input : separate;
  if (cut != nullptr) {
    segmented_scan(ctx, input.view(items.type(), shape), cut->cut(), output.view(type, shape),
                   how.options);
  } else {
    scan(ctx, input.view(items.type(), shape), output.view(type, shape), how.options);
  }
  ctx.synchronize();
  EXPECT_TRUE(how.in_place || input.unchanged());
  return read_back(output, type);
}

::testing::AssertionResult scan_agrees(const context& ctx, const dense_array& items,
                                       const placed_cut* cut, const scan_variation& how) {
  const dense_array got = scan_copy(ctx, items, cut, how);
  const slicing slices = cut != nullptr ? cut->slices : slicing{{0, items.count()}};
  const scan_options& options = how.options;
  const std::int64_t wrong =
      options.strategy == strategy::automatic
          ? reference::compare_exact_scan(items, slices, got, options).wrong
          : reference::compare_scan(items, slices, got, op::sum, options.exclusive).wrong;
  if (wrong < 0) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << (options.reverse ? "reverse " : "") << (options.exclusive ? "exclusive " : "")
         << name(how.options.operation) << " scan (" << name(how.options.strategy) << ") of "
         << got.count() << ' ' << name(items.type()) << " into " << name(got.type()) << " in "
         << slices.slices() << " slices of " << slices.columns << " columns: output " << wrong
         << " is " << got.at(options.reverse ? got.count() - 1 - wrong : wrong);
}

dense_array unit_steps(dtype type, std::int64_t count) {
  std::vector<double> values(count);
  for (std::int64_t i = 0; i < count; ++i)
    values[i] = static_cast<double>(reference::random_bits(5, i) % 3) - 1;
  return floats(type, values);
}

std::vector<double> values_of(const dense_array& items) {
  std::vector<double> values(items.count());
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<double>(
        scalar::at(items.type(), &items.bytes()[i * size_of(items.type())]).value());
  }
  return values;
}

bool same_bytes(const dense_array& a, const dense_array& b) {
  return std::ranges::equal(a.bytes(), b.bytes());
}

}  // namespace warpwright::testing
