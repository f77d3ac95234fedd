#include "tests/support/reductions.hpp"

namespace warpwright::testing {
namespace {

guarded place(const context& ctx, const array_view& items, const variation& how) {
  const std::size_t width = size_of(items.type);
  return {ctx, std::span(static_cast<const std::byte*>(items.data), items.layout.size() * width),
          how.offset * width};
}

}  // namespace

std::vector<scalar> reduce_resident(const context& ctx, const array_view& input, op operation,
                                    const variation& how) {
  const dtype type = how.output.value_or(result_dtype(operation, input.type));
  const guarded output(ctx, result_size(operation) * size_of(type));
  reduce(ctx, input, output.view(type, result_size(operation)), operation, how.options);
  const std::vector<std::byte> bytes = output.contents();
  std::vector<scalar> results;
  for (std::size_t i = 0; i < bytes.size(); i += size_of(type))
    results.push_back(scalar::at(type, &bytes[i]));
  return results;
}

std::vector<scalar> reduce_copy(const context& ctx, const array_view& items, op operation,
                                const variation& how) {
  const guarded input = place(ctx, items, how);
  auto results = reduce_resident(ctx, input.view(items.type, items.layout), operation, how);
  EXPECT_TRUE(input.unchanged());
  return results;
}

::testing::AssertionResult agrees(const context& ctx, const array_view& input,
                                  const array_view& items, const std::vector<op>& operations,
                                  const variation& how) {
  for (const op operation : operations) {
    const std::vector<scalar> got = reduce_resident(ctx, input, operation, how);
    const std::vector<scalar> wanted =
        reference::reduce(items, operation, got[0].type, how.options.ddof);
    if (got == wanted) continue;
    return ::testing::AssertionFailure()
           << name(operation) << " of " << items.layout.size() << ' ' << name(items.type)
           << " items at offset " << how.offset << " (" << name(how.options.strategy) << ", "
           << how.options.blocks << " x " << how.options.threads << ") gave "
           << ::testing::PrintToString(got) << ", not " << ::testing::PrintToString(wanted);
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult agrees(const context& ctx, const array_view& items,
                                  const std::vector<op>& operations, const variation& how) {
  const guarded input = place(ctx, items, how);
  auto result = agrees(ctx, input.view(items.type, items.layout), items, operations, how);
  EXPECT_TRUE(input.unchanged());
  return result;
}

std::vector<op> exact_ops() {
  return {op::sum, op::sum_of_squares, op::sum_and_squares, op::mean, op::var, op::norm, op::std};
}

std::vector<op> extremum_ops() { return {op::min, op::max, op::argmin, op::argmax}; }

std::vector<op> determined_ops(std::int64_t count) {
  std::vector<op> operations = exact_ops();
  for (const op operation : count > 0 ? extremum_ops() : std::vector<op>{})
    operations.push_back(operation);
  return operations;
}

dense_array floats(dtype type, const std::vector<double>& values) {
  dense_array array(type, std::ssize(values));
  dispatch(type, [&]<class T>() {
    for (std::size_t i = 0; i < values.size(); ++i) array.items<T>()[i] = static_cast<T>(values[i]);
  });
  return array;
}

}  // namespace warpwright::testing
