// Copies between an array of any strides and a contiguous one, in tiles of a few rows. Where a
// sort runs down columns, a tile's rows share the strided array's cache lines.

#include <algorithm>
#include <cstring>

#include <warpwright/detail/core/host_fold.hpp>

#include "sort/cpu/item_size.hpp"
#include "sort/job.hpp"

namespace warpwright::detail::sort::cpu {
namespace {

using std::int64_t;

/// Fewer items than this are not worth a thread.
constexpr int64_t items_per_thread = 1 << 15;
/// The lines of a tile's two sides stay in L1 together.
constexpr int tile_rows = 32;
constexpr int64_t tile_columns = 32;

/// Copies the columns from `begin` to `end` of some neighbouring rows. `Size` is an item's bytes.
template <class Size>
void copy_rows(const strided_copy& copy, Size size, int64_t row_length, int64_t first_row, int rows,
               int64_t begin, int64_t end) {
  const auto bytes = static_cast<int64_t>(size);
  const row_range covered = copy.items();
  const int64_t stride = copy.strided.row_stride() * bytes;
  const bool to_dense = copy.to_dense;
  std::byte* starts[tile_rows];
  // Rows lie evenly along the axis before the last, so only the first on that axis is located.
  sequence heads = copy.strided;
  heads.rank = std::max(heads.rank - 1, 1);
  for (int row = 0; row < rows;) {
    const auto [offset, left] = heads.locate(first_row + row);
    for (int64_t i = 0; i < left && row < rows; ++i)
      starts[row++] = static_cast<std::byte*>(const_cast<void*>(heads.data)) +
                      ((offset + (i * heads.row_stride())) * bytes);
  }
  const auto copy_item = [size, to_dense](std::byte* dense, std::byte* strided) {
    to_dense ? std::memcpy(dense, strided, size) : std::memcpy(strided, dense, size);
  };
  // The inner loop runs along the longer side of the tile.
  if (end - begin < rows && covered.begin <= first_row * row_length &&
      (first_row + rows) * row_length <= covered.end) {
    std::byte* const dense = static_cast<std::byte*>(copy.dense) + (first_row * row_length * bytes);
    for (int64_t i = begin; i < end; ++i) {
      for (int row = 0; row < rows; ++row)
        copy_item(dense + (((row * row_length) + i) * bytes), starts[row] + (i * stride));
    }
    return;
  }
  const int64_t step = rows == 1 ? end - begin : tile_columns;
  for (int64_t column = begin; column < end; column += step) {
    for (int row = 0; row < rows; ++row) {
      const int64_t before = (first_row + row) * row_length;
      const int64_t least = std::max(column, covered.begin - before);
      const int64_t most = std::min({column + step, end, covered.end - before});
      std::byte* const dense = static_cast<std::byte*>(copy.dense) + (before * bytes);
      std::byte* const strided = starts[row];
      for (int64_t i = least; i < most; ++i) copy_item(dense + (i * bytes), strided + (i * stride));
    }
  }
}

}  // namespace

void run_copy(const context& ctx, const strided_copy& copy) {
  const row_range items = copy.items();
  if (items.begin >= items.end) return;
  const int64_t row_length = copy.strided.locate(0).left_in_row;
  const int64_t first_row = items.begin / row_length;
  const int64_t rows = divide_up(items.end, row_length) - first_row;
  const auto bands = divide_up<int64_t>(rows, tile_rows);
  const int tasks = threads_for(ctx, (items.end - items.begin) / items_per_thread);
  // Tasks share the bands of rows if there are plenty, and otherwise the columns.
  const bool shares_bands = bands >= int64_t{4} * tasks || bands > row_length;
  parallel_for(ctx, tasks, [&](int task) {
    const auto share_of = [&](int64_t count, bool is_shared) {
      return is_shared ? row_range{count * task / tasks, count * (task + 1) / tasks}
                       : row_range{0, count};
    };
    const row_range own_bands = share_of(bands, shares_bands);
    const row_range columns = share_of(row_length, !shares_bands);
    with_item_size(copy.item_bytes, [&](auto size) {
      for (int64_t row = own_bands.begin * tile_rows; row < own_bands.end * tile_rows;
           row += tile_rows)
        copy_rows(copy, size, row_length, first_row + row,
                  static_cast<int>(std::min<int64_t>(tile_rows, rows - row)), columns.begin,
                  columns.end);
    });
  });
}

}  // namespace warpwright::detail::sort::cpu
