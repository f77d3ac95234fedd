// Scans and sorts by offsets that start after 0 and end early, as a sliced Arrow column's do.

#include <algorithm>
#include <functional>

#include "tests/support/drawing.hpp"
#include "tests/support/slicings.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(partial_offsets);
WARPWRIGHT_DEVICE_SUITE(partial_offset_kernels);

using bytes = std::vector<std::byte>;

/// An operation on i32 items, and the dtype that it writes.
struct operation {
  dtype output;
  std::function<void(const context&, const array_view&, const segments&, const output_view&)> run;
};

const std::array<operation, 4> operations{{
    {dtype::i32,
     [](auto& ctx, auto& in, auto& cut, auto& out) { segmented_scan(ctx, in, cut, out); }},
    {dtype::i64, [](auto& ctx, auto& in, auto& cut,
                    auto& out) { segmented_scan(ctx, in, cut, out, {.exclusive = true}); }},
    {dtype::i32,
     [](auto& ctx, auto& in, auto& cut, auto& out) { segmented_sort(ctx, in, cut, out); }},
    {dtype::i64,
     [](auto& ctx, auto& in, auto& cut, auto& out) { segmented_argsort(ctx, in, cut, out); }},
}};

struct placing {
  std::int64_t before;
  std::int64_t after;
  std::int64_t stride = 1;
  bool in_place = false;
};

/// Whether the covered items get what they get as an array of their own, which other tests check
/// against the reference, and no other byte changes.
::testing::AssertionResult covers_its_segments_alone(const context& ctx, const operation& each,
                                                     const std::vector<std::int64_t>& lengths,
                                                     const placing& place) {
  std::vector<std::int64_t> offsets = offsets_for(lengths);
  const std::int64_t covered = offsets.back();
  const std::int64_t count = place.before + covered + place.after;
  const std::size_t size = size_of(each.output);
  const dense_array items = generate(dtype::i32, count * place.stride, distribution::gaussian);
  std::vector<int> slice(covered);
  for (std::int64_t i = 0; i < covered; ++i)
    slice[i] = items.items<int>()[(place.before + i) * place.stride];
  const guarded slice_input(ctx, bytes_of(slice));
  const guarded slice_output(ctx, covered * size);
  each.run(ctx, slice_input.view<int>(covered), placed_cut::by_offsets(ctx, offsets).cut(),
           slice_output.view(each.output, covered));
  const bytes results = slice_output.contents();

  const guarded input(ctx, items.bytes());
  const guarded separate(ctx, count * place.stride * size);
  const guarded& output = place.in_place && each.output == dtype::i32 ? input : separate;
  bytes wanted = output.contents();
  for (std::int64_t i = 0; i < covered; ++i)
    std::copy_n(&results[i * size], size, &wanted[(place.before + i) * place.stride * size]);
  for (std::int64_t& offset : offsets) offset += place.before;
  const layout shape = layout::strided({count}, {place.stride});
  each.run(ctx, input.view<int>(shape), placed_cut::by_offsets(ctx, offsets).cut(),
           output.view(each.output, shape));
  if (output.contents() == wanted) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure()
         << "operation " << &each - operations.data() << " on " << place.before << " + " << covered
         << " + " << place.after << " items, stride " << place.stride << ", in place "
         << place.in_place;
}

TEST_P(partial_offsets, any_segments_at_any_place_are_right) {
  EXPECT_TRUE(rc::check([] {
    const auto margin = [] { return between<std::int64_t>(0, any_of(std::array{0, 5, 40000})); };
    const std::vector<std::int64_t> lengths = any_lengths(30000);
    const placing place{margin(), margin(), between(1, 2), between(0, 1) == 1};
    require(covers_its_segments_alone(ctx(), operations[between(0, 3)], lengths, place));
  }));
}

TEST_P(partial_offset_kernels, at_the_edges_of_tiles_and_with_nothing_covered) {
  constexpr std::int64_t tile = 9216;  // Of a GPU's scan of 4-byte items.
  using lengths = std::vector<std::int64_t>;
  for (const operation& each : operations) {
    for (const lengths& cut : {lengths{}, lengths{0, 0}, lengths{3, 2}, lengths{7, tile - 7, 0}}) {
      for (const placing& place :
           {placing{2, 1}, placing{tile, 0, 1, true}, placing{tile - 1, tile, 2, true}})
        EXPECT_TRUE(covers_its_segments_alone(ctx(), each, cut, place));
    }
  }
}

TEST_P(partial_offset_kernels, the_uncovered_items_can_be_zeroed) {
  using colour = std::array<std::uint8_t, 3>;
  constexpr int count = 5000;
  for (const auto& [begin, end] : {std::pair{0, count}, {1, 2}, {777, 777}, {2001, 4993}}) {
    const guarded bounds(ctx(), bytes_of(std::array{begin, begin, end}));
    const guarded live(ctx(), bytes_of(std::array{end}));
    const guarded output(ctx(), count * sizeof(colour), 1);
    bytes wanted = output.contents();
    zero_past(ctx(), output.view<colour>(count), live.view<int>(1));
    std::fill(wanted.begin() + (3 * end), wanted.end(), std::byte{});
    EXPECT_TRUE(output.contents() == wanted);

    const guarded other(ctx(), count * sizeof(colour), 1);
    zero_outside(ctx(), other.view<colour>(count), bounds.view<int>(3));
    std::fill_n(wanted.begin(), 3 * begin, std::byte{});
    EXPECT_TRUE(other.contents() == wanted);
    EXPECT_TRUE(refuses("zero_past: output must be contiguous", [&] {
      zero_past(ctx(), output.view<colour>(layout::strided({2}, {2})), live.view<int>(1));
    }));
  }
}

}  // namespace
}  // namespace warpwright::testing
