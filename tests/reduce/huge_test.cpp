// Counts past 32 bits. CTest labels these "huge": they take 4 GiB.

#include <algorithm>

#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

WARPWRIGHT_DEVICE_SUITE(huge);

constexpr std::int64_t two_to_31 = std::int64_t{1} << 31;
constexpr std::int64_t most = (2 * two_to_31) + 1;

void fill(const buffer& memory, std::uint8_t value) {
  const std::vector<std::uint8_t> part(1 << 24, value);
  for (std::size_t done = 0; done < memory.bytes(); done += part.size()) {
    memory.upload(part.data(), std::min(part.size(), memory.bytes() - done), done);
  }
}

TEST_P(huge, the_last_item_counts) {
  std::optional<buffer> memory;
  try {
    memory.emplace(ctx(), most);
  } catch (const memory_error&) {
    GTEST_SKIP() << "the device has too little memory";
  }
  fill(*memory, 0);
  for (const std::int64_t count : {two_to_31 - 1, two_to_31, most}) {
    std::uint8_t last = 7;
    memory->upload(&last, 1, count - 1);
    const auto items = memory->view<std::uint8_t>(count);
    EXPECT_EQ(max<std::uint8_t>(ctx(), items), 7);
    EXPECT_EQ(sum<std::uint64_t>(ctx(), items), 7);
    EXPECT_EQ(argmax(ctx(), items), count - 1);
    EXPECT_EQ(mean<double>(ctx(), items), 7.0 / static_cast<double>(count));
    last = 0;
    memory->upload(&last, 1, count - 1);
  }
}

TEST_P(huge, floats_stay_exact) {
  const dense_array row = generate(dtype::f32, 65537, distribution::gaussian);
  const guarded placed(ctx(), row.bytes());
  const array_view repeated = placed.view(dtype::f32, layout::strided({65536, 65537}, {0, 1}));
  const auto of_row = [&](op operation) {
    return static_cast<double>(
        reference::reduce(row.view(), operation, dtype::f64).front().value());
  };
  EXPECT_EQ(sum<double>(ctx(), repeated), 65536 * of_row(op::sum));
  EXPECT_EQ(var<double>(ctx(), repeated), of_row(op::var));
}

}  // namespace
}  // namespace warpwright::testing
