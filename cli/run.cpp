#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/device.hpp"
#include "cli/npy/file.hpp"
#include "cli/usage_error.hpp"
#include "reference/scalar.hpp"

namespace warpwright::cli {

int run(const run_arguments& arguments) {
  const op operation = arguments.operation;
  if (arguments.ddof && operation != op::var) throw usage_error("--ddof applies to var only");
  const context ctx = open_device(arguments.device);
  const npy::array input = npy::load(arguments.input);

  // As in NumPy, bools sum to a signed count, and their min and max are bools.
  const dtype usual = input.boolean && operation == op::sum
                          ? dtype::i64
                          : result_dtype(operation, input.items.type());
  const dtype type = arguments.type.value_or(usual);
  const std::int64_t count = result_size(operation);
  npy::array result{
      .items = {type, count}, .shape = {}, .boolean = input.boolean && type == dtype::u8};
  if (count > 1) result.shape = {count};

  const resident_array items(ctx, input.items);
  reduce_to_host(ctx, items.view(), result.items.view(), operation,
                 {.ddof = arguments.ddof.value_or(0)});
  if (arguments.output) npy::save(*arguments.output, result);

  fmt::print(stderr, "{} of {} {} items on {}\n", name(operation), input.items.count(),
             input.boolean ? "bool" : name(input.items.type()), describe(ctx));
  for (std::int64_t i = 0; i < count; ++i) {
    fmt::print("{}\n",
               reference::scalar::at(type, &result.items.bytes()[i * size_of(type)]).text());
  }
  return 0;
}

}  // namespace warpwright::cli
