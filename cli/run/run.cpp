#include "cli/run/run.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace {

void check_options(const run_arguments& arguments) {
  const run_operation& operation = arguments.operation;
  const auto applies = [](bool given, bool allowed, std::string_view option,
                          std::string_view where) {
    if (given && !allowed) throw usage_error(fmt::format("{} applies to {}", option, where));
  };
  const bool multiplies = operation.kind == run_kind::matmul;
  const bool cut = arguments.axis || arguments.offsets;
  applies(arguments.ddof.has_value(), operation.reduction == op::var, "--ddof", "var only");
  applies(arguments.exclusive, operation.kind == run_kind::cumsum, "--exclusive", "cumsum only");
  applies(arguments.reverse, operation.kind == run_kind::cumsum, "--reverse", "cumsum only");
  applies(arguments.descending,
          operation.kind == run_kind::sort || operation.kind == run_kind::argsort, "--descending",
          "sort and argsort only");
  applies(arguments.fill.has_value(), operation.reduction && cut, "--fill",
          "a reduction with --axis or --offsets");
  applies(arguments.precision.has_value(), multiplies, "--precision", "matmul only");
  applies(arguments.second_input.has_value(), multiplies, "a second input", "matmul only");
  if (multiplies && cut) throw usage_error("matmul takes neither --axis nor --offsets");
  if (multiplies && !arguments.second_input) throw usage_error("matmul needs two inputs");
}

void print(const npy::array& result) {
  const std::int64_t width = result.shape.size() > 1 ? result.shape.back() : 1;
  for (std::int64_t i = 0; i < result.items.count(); ++i) {
    fmt::print("{}{}", result.items.at(i).text(), (i + 1) % width == 0 ? '\n' : ' ');
  }
}

}  // namespace

std::int64_t product(std::span<const std::int64_t> extents) {
  std::int64_t count = 1;
  for (const std::int64_t extent : extents) count = layout({count, extent}).size();
  return count;
}

reference::dense_array load_offsets(const std::string& path) {
  const npy::array file = npy::load(path);
  if (is_float(file.items.type()) || file.items.type() == dtype::boolean ||
      file.shape.size() != 1 || file.items.count() == 0) {
    throw usage_error(fmt::format(
        "{}: offsets must be integers along one axis, one more than the segments", path));
  }
  reference::dense_array offsets(dtype::i64, file.items.count());
  dispatch(file.items.type(), [&]<class T>() {
    if constexpr (std::is_integral_v<T>)
      std::ranges::copy(file.items.items<T>(), offsets.items<std::int64_t>().begin());
  });
  return offsets;
}

void deliver(const run_arguments& arguments, const npy::array& result, std::string_view what_ran) {
  if (arguments.output) npy::save(*arguments.output, result);
  fmt::print(stderr, "{} of {}\n", name(arguments.operation), what_ran);
  if (!arguments.output || result.shape.empty()) print(result);
}

int run(const run_arguments& arguments) {
  check_options(arguments);
  return arguments.operation.kind == run_kind::matmul ? run_matmul(arguments)
                                                      : run_array(arguments);
}

}  // namespace warpwright::cli
