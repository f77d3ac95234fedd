#include "tests/support/sorts.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "reference/scalar.hpp"

namespace warpwright::testing {
namespace {

using bytes = std::vector<std::byte>;

template <class Values>
Values erased_values(void* data, std::size_t item_bytes, const layout& shape, device_kind device) {
  Values values(typed_view<std::byte>{static_cast<std::byte*>(data), shape, device});
  values.items.item_bytes = item_bytes;
  return values;
}

std::vector<std::int64_t> offsets_for(const sort_case& each, std::int64_t count) {
  std::vector<std::int64_t> offsets{0};
  if (each.lengths) {
    std::partial_sum(each.lengths->begin(), each.lengths->end(), std::back_inserter(offsets));
  } else if (each.row_length) {
    while (offsets.back() < count) offsets.push_back(offsets.back() + *each.row_length);
  } else {
    offsets.push_back(each.live ? std::clamp<std::int64_t>(*each.live, 0, count) : count);
  }
  return offsets;
}

::testing::AssertionResult same_column(std::string_view what, const bytes& got, const bytes& wanted,
                                       std::size_t item_bytes) {
  const auto place = std::ranges::mismatch(got, wanted).in1;
  if (place == got.end()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << what << ' ' << (place - got.begin()) / item_bytes << " is wrong";
}

}  // namespace

::testing::AssertionResult sorts_right(const context& ctx, const dense_array& keys,
                                       const sort_case& each) {
  const std::int64_t count = keys.count();
  const std::size_t key_bytes = size_of(keys.type());
  const bool indices = each.form == sort_form::indices;
  const std::size_t value_bytes = indices && each.value_bytes != 4 ? 8 : each.value_bytes;
  const dense_array values = generate(dtype::u8, count * value_bytes, distribution::gaussian, 5);
  const std::vector<std::int64_t> offsets = offsets_for(each, count);

  const guarded keys_in(ctx, keys.bytes(), each.misalignment * key_bytes);
  const guarded values_in(ctx, values.bytes(), each.misalignment);
  const guarded other_keys(ctx, keys.bytes().size(), each.misalignment * key_bytes);
  const guarded other_values(ctx, values.bytes().size());
  const guarded& keys_out = each.in_place ? keys_in : other_keys;
  const guarded& values_out = each.in_place && !indices ? values_in : other_values;
  const guarded bounds(ctx, bytes_of(offsets));
  const guarded live(ctx, bytes_of(std::array{each.live.value_or(0)}));

  bytes wanted_keys = keys_out.contents();
  bytes wanted_values = values_out.contents();
  const std::vector<std::int64_t> order =
      sorted_order(keys, offsets, each.options, each.form == sort_form::keys);
  for (std::int64_t i = 0; i < std::ssize(order); ++i) {
    const std::int64_t index = order[i] - *(std::ranges::upper_bound(offsets, i) - 1);
    if (!indices)
      std::memcpy(&wanted_keys[i * key_bytes], &keys.bytes()[order[i] * key_bytes], key_bytes);
    if (each.form != sort_form::keys)
      std::memcpy(
          &wanted_values[i * value_bytes],
          indices ? static_cast<const void*>(&index) : &values.bytes()[order[i] * value_bytes],
          value_bytes);
  }

  sort_options options = each.options;
  if (each.live) options.count = live.view<std::int32_t>(1);
  const layout shape =
      each.row_length ? layout({count / *each.row_length, *each.row_length}) : layout(count);
  const output_view from = keys_in.view(keys.type(), shape);
  const output_view to = keys_out.view(keys.type(), shape);
  const auto given = erased_values<values_view>(values_in.data(), value_bytes, shape, ctx.kind());
  const auto moved =
      erased_values<values_output>(values_out.data(), value_bytes, shape, ctx.kind());
  const output_view places = values_out.view(value_bytes == 4 ? dtype::i32 : dtype::i64, shape);
  const bool whole = !each.lengths && !each.row_length;
  const segments cut =
      each.lengths ? segments(bounds.view<std::int64_t>(std::ssize(offsets))) : segments(axis{-1});
  switch (each.form) {
    case sort_form::keys:
      whole ? sort(ctx, from, to, options) : segmented_sort(ctx, from, cut, to, options);
      break;
    case sort_form::pairs:
      whole ? sort_pairs(ctx, from, given, to, moved, options)
            : segmented_sort_pairs(ctx, from, given, cut, to, moved, options);
      break;
    case sort_form::indices:
      whole ? argsort(ctx, from, places, options)
            : segmented_argsort(ctx, from, cut, places, options);
      break;
  }
  ctx.synchronize();

  ::testing::AssertionResult result =
      same_column("key", keys_out.contents(), wanted_keys, key_bytes);
  if (result) result = same_column("value", values_out.contents(), wanted_values, value_bytes);
  if (result && !each.in_place && !(keys_in.unchanged() && values_in.unchanged()))
    result = ::testing::AssertionFailure() << "an input changed";
  return result << " among " << count << ' ' << name(keys.type()) << " keys in "
                << offsets.size() - 1 << " segments; form " << static_cast<int>(each.form)
                << ", values of " << value_bytes << (each.in_place ? ", in place" : "")
                << (options.descending ? ", descending" : "") << ", bits " << options.begin_bit
                << " to " << options.end_bit.value_or(-1) << ", live " << offsets.back();
}

dense_array awkward_keys(dtype type, std::int64_t count, std::uint64_t seed) {
  const std::size_t size = size_of(type);
  const std::uint64_t sign = std::uint64_t{1} << ((8 * size) - 1);
  const std::uint64_t infinity = reference::infinity_bits(type);
  const std::array<std::uint64_t, 6> magnitudes{0, 0, 1, infinity, infinity + 1, sign - 1};
  dense_array keys(type, count);
  for (std::int64_t i = 0; i < count; ++i) {
    std::uint64_t bits = reference::random_bits(seed, i);
    if (const std::uint64_t draw = reference::random_bits(seed + 1, i) % 32;
        draw < magnitudes.size())
      bits = magnitudes[draw] | (bits & sign);
    std::memcpy(&keys.bytes()[i * size], &bits, size);
  }
  return keys;
}

}  // namespace warpwright::testing
