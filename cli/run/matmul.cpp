// `warpwright run matmul`, with the shapes of NumPy's `matmul`.

#include <fmt/format.h>

#include <algorithm>

#include <warpwright/gemm.hpp>

#include "cli/device.hpp"
#include "cli/run/run.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace {

/// An input as a stack of matrices. A vector is a row on the left, and a column on the right.
struct matrix_stack {
  shape_list stack;
  std::int64_t rows = 1;
  std::int64_t columns = 1;

  matrix_stack(const std::string& path, const npy::array& input, bool left) {
    const shape_list& shape = input.shape;
    if (shape.empty())
      throw usage_error(fmt::format("{}: matmul needs a vector or a matrix, not one number", path));
    if (!is_float(input.items.type())) {
      throw usage_error(
          fmt::format("{}: matmul needs floats, not {}", path, name(input.items.type())));
    }
    if (shape.size() == 1) {
      (left ? columns : rows) = shape[0];
      return;
    }
    stack.assign(shape.begin(), shape.end() - 2);
    rows = shape[shape.size() - 2];
    columns = shape.back();
  }
};

/// Pads both stacks to the rank of the result's, which it gives.
shape_list broadcast(shape_list& left, shape_list& right) {
  const std::string sizes =
      fmt::format("({}) and ({})", fmt::join(left, ", "), fmt::join(right, ", "));
  const std::size_t rank = std::max(left.size(), right.size());
  left.insert(left.begin(), rank - left.size(), 1);
  right.insert(right.begin(), rank - right.size(), 1);
  shape_list both;
  for (std::size_t i = 0; i < rank; ++i) {
    if (left[i] != right[i] && left[i] != 1 && right[i] != 1)
      throw usage_error(fmt::format("the inputs' leading axes, {}, do not broadcast", sizes));
    both.push_back(left[i] == 1 ? right[i] : left[i]);
  }
  return both;
}

/// `count` matrices of an array, from the one that goes with matrix `index` of the result.
template <class View>
View matrices_from(View items, const matrix_stack& own, const shape_list& stack, std::int64_t index,
                   std::int64_t count) {
  std::int64_t first = 0;
  std::int64_t step = own.rows * own.columns;
  for (std::size_t axis = stack.size(); axis-- > 0; step *= own.stack[axis]) {
    first += index % std::max<std::int64_t>(stack[axis], 1) %
             std::max<std::int64_t>(own.stack[axis], 1) * step;
    index /= std::max<std::int64_t>(stack[axis], 1);
  }
  using byte = std::conditional_t<std::is_same_v<View, array_view>, const std::byte, std::byte>;
  items.data = static_cast<byte*>(items.data) + (first * size_of(items.type));
  items.layout = {
      own.stack.empty() || own.stack.back() == 1 ? std::min<std::int64_t>(count, 1) : count,
      own.rows, own.columns};
  return items;
}

}  // namespace

int run_matmul(const run_arguments& arguments) {
  const context ctx = open_device(arguments.device);
  const npy::array a = npy::load(arguments.input);
  const npy::array b = npy::load(arguments.second_input.value_or(""));
  matrix_stack left(arguments.input, a, true);
  matrix_stack right(arguments.second_input.value_or(""), b, false);
  matrix_stack both = left;
  both.stack = broadcast(left.stack, right.stack);
  both.columns = right.columns;

  shape_list shape = both.stack;
  if (a.shape.size() > 1) shape.push_back(both.rows);
  if (b.shape.size() > 1) shape.push_back(both.columns);
  const dtype type = arguments.type.value_or(a.items.type());
  const precision mode = arguments.precision.value_or(precision::full);

  const npy::array result{{type, product(shape)}, shape};

  const resident_array first(ctx, a.items);
  const resident_array second(ctx, b.items);
  const buffer output(ctx, result.items.bytes().size());
  // One call for each batch along the last leading axis; an empty result still has its checks.
  const bool empty = result.items.count() == 0;
  const std::int64_t count = empty ? 1 : product(both.stack);
  std::int64_t batch = both.stack.empty() ? 1 : both.stack.back();
  if (empty) batch = 0;
  const output_view c = output.view(type, result.items.count());
  for (std::int64_t index = 0; index < count; index += std::max<std::int64_t>(batch, 1)) {
    gemm(ctx, matrices_from(first.view(), left, both.stack, index, batch),
         matrices_from(second.view(), right, both.stack, index, batch),
         matrices_from(c, both, both.stack, index, batch), {.precision = mode});
  }
  output.download(result.items.bytes().data(), output.bytes());

  deliver(arguments, result,
          fmt::format("{} x {} by {} x {} {} items at {} precision on {}", left.rows, left.columns,
                      right.rows, right.columns, name(a.items.type()), name(mode), describe(ctx)));
  return 0;
}

}  // namespace warpwright::cli
