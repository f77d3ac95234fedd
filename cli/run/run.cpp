#include "cli/run/run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "cli/device.hpp"
#include "cli/usage_error.hpp"

namespace warpwright::cli {
namespace {

void check_options(const run_arguments& arguments) {
  const run_operation& operation = arguments.operation;
  const auto applies = [](bool given, bool allowed, std::string_view option,
                          std::string_view where) {
    if (given && !allowed) throw usage_error(fmt::format("{} applies to {}", option, where));
  };
  const run_kind kind = operation.kind;
  const bool multiplies = kind == run_kind::matmul;
  const bool takes_two = multiplies || kind == run_kind::dot || kind == run_kind::dot_state;
  const bool varies = operation.reduction == op::var || operation.reduction == op::std ||
                      kind == run_kind::round_var || kind == run_kind::round_std;
  const bool cut = !arguments.axes.empty() || arguments.offsets;
  const bool leaves_out = arguments.where || arguments.skip_nan;
  applies(arguments.ddof.has_value(), varies, "--ddof", "var and std only");
  applies(arguments.exclusive, kind == run_kind::cumsum, "--exclusive", "cumsum only");
  applies(arguments.reverse, kind == run_kind::cumsum, "--reverse", "cumsum only");
  applies(arguments.descending, kind == run_kind::sort || kind == run_kind::argsort, "--descending",
          "sort and argsort only");
  constexpr std::string_view reductions = "reductions, dot products and their states only";
  applies(arguments.where.has_value(), operation.reduces(), "--where", reductions);
  applies(arguments.skip_nan, operation.reduces(), "--skip-nan", reductions);
  applies(arguments.take.has_value(), operation.reduces(), "--take", reductions);
  applies(arguments.axes.size() > 1, operation.reduces(), "more than one --axis", reductions);
  applies(arguments.fill.has_value(), operation.reduces() && (cut || leaves_out), "--fill",
          "a reduction with --axis, --offsets, --where or --skip-nan");
  applies(arguments.precision.has_value(), multiplies, "--precision", "matmul only");
  applies(arguments.second_input.has_value(), takes_two, "a second input",
          "dot, dot_state and matmul only");
  if (cut && (multiplies || operation.rounds_states()))
    throw usage_error(fmt::format("{} takes neither --axis nor --offsets", name(operation)));
  if (takes_two && !arguments.second_input)
    throw usage_error(fmt::format("{} needs two inputs", name(operation)));
}

/// A file of integers along one axis, as i64. Any other file breaks the `rule`.
reference::dense_array load_integers(const std::string& path, std::int64_t least_count,
                                     std::string_view rule) {
  const npy::array file = npy::load(path);
  if (is_float(file.items.type()) || file.items.type() == dtype::boolean ||
      file.shape.size() != 1 || file.items.count() < least_count)
    throw usage_error(fmt::format("{}: {}", path, rule));
  reference::dense_array integers(dtype::i64, file.items.count());
  dispatch(file.items.type(), [&]<class T>() {
    if constexpr (std::is_integral_v<T>)
      std::ranges::copy(file.items.items<T>(), integers.items<std::int64_t>().begin());
  });
  return integers;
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
  return load_integers(path, 1,
                       "offsets must be integers along one axis, one more than the segments");
}

reference::dense_array load_take(const std::string& path) {
  return load_integers(path, 0, "the rows to take must be integers along one axis");
}

int chosen_axis(const run_arguments& arguments, int given, int rank) {
  if (given < -rank || given >= rank)
    throw usage_error(fmt::format("there is no axis {}: the input has {}", given, rank));
  const int along = given < 0 ? given + rank : given;
  if (arguments.offsets && along != 0)
    throw usage_error("--offsets cut the first axis, so --axis can only be 0");
  return along;
}

void compute(const run_arguments& arguments, const context& ctx, const npy::array& input,
             const npy::array& result, const library_call& call) {
  // A dry run on the CPU, which can read offsets and indices, finds any bad argument before a GPU
  // is used.
  scratch_bytes(context::cpu(), [&](const context& dry) {
    call(
        dry, [](const reference::dense_array& items) -> array_view { return items.view(); },
        result.items.view());
  });

  std::deque<resident_array> copies;
  const buffer output(ctx, result.items.bytes().size());
  call(
      ctx,
      [&](const reference::dense_array& items) { return copies.emplace_back(ctx, items).view(); },
      output.view(result.items.type(), result.items.count()));
  output.download(result.items.bytes().data(), output.bytes());
  deliver(arguments, result,
          fmt::format("{} {} items on {}", input.items.count(), name(input.items.type()),
                      describe(ctx)));
}

void deliver(const run_arguments& arguments, const npy::array& result, std::string_view what_ran) {
  if (arguments.output) npy::save(*arguments.output, result);
  fmt::print(stderr, "{} of {}\n", name(arguments.operation), what_ran);
  if (!arguments.output || result.shape.empty()) print(result);
}

int run(const run_arguments& arguments) {
  check_options(arguments);
  if (arguments.operation.reduces()) return run_reduction(arguments);
  if (arguments.operation.rounds_states()) return run_rounding(arguments);
  return arguments.operation.kind == run_kind::matmul ? run_matmul(arguments)
                                                      : run_array(arguments);
}

}  // namespace warpwright::cli
