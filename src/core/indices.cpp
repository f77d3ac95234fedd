#include "core/indices.hpp"

#include <algorithm>
#include <vector>

#include <warpwright/detail/core/checks.hpp>
#include <warpwright/detail/core/host_fold.hpp>

#include "core/backend.hpp"
#include "core/text.hpp"

namespace warpwright::detail {
namespace {

template <class Index>
bool all_below(const Index* indices, std::int64_t count, std::int64_t limit) {
  const auto last =
      static_cast<Index>(std::min<std::int64_t>(limit - 1, std::numeric_limits<Index>::max()));
  // Not a search, so that it vectorises. A bad index sets the sign bit.
  using word = std::make_unsigned_t<Index>;
  word signs = 0;
  for (std::int64_t i = 0; i < count; ++i)
    signs |= static_cast<word>(indices[i]) | (static_cast<word>(last) - indices[i]);
  return static_cast<Index>(signs) >= 0;
}

bool all_allowed(const context& ctx, const index_table& table, row_range used) {
  constexpr std::int64_t share = 2 * min_task_items;  // Enough to repay waking a thread.
  std::vector<char> good(divide_up(used.end - used.begin, share));
  parallel_for(ctx, static_cast<int>(good.size()), [&](int task) {
    const std::int64_t first = used.begin + (task * share);
    const std::int64_t count = std::min(share, used.end - first);
    good[task] = static_cast<char>(
        table.wide
            ? all_below(static_cast<const std::int64_t*>(table.data) + first, count, table.limit)
            : all_below(static_cast<const std::int32_t*>(table.data) + first, count, table.limit));
  });
  return std::ranges::count(good, 0) == 0;
}

}  // namespace

std::string_view name_of(faulty_array array) {
  return name_from("array", array, {"offsets", "take"});
}

index_table checked_indices(const context& ctx, std::string_view operation, faulty_array array,
                            const array_view& indices, std::int64_t limit, row_range used,
                            const operand& output) {
  const auto fail = [&](const auto&... cause) {
    throw argument_error(operation, text(name_of(array), cause...));
  };
  if (indices.type != dtype::i32 && indices.type != dtype::i64)
    fail(" is ", name(indices.type), "; it must be i32 or i64");
  const operand given = operand_of(indices);
  if (indices.layout.rank() != 1 || !in_row_major_order(given).contiguous())
    fail(" must be one contiguous axis");
  check_operand(ctx, operation, name_of(array), given);
  check_apart(operation, given, output, name_of(array));
  if (limit == 0 && used.begin < used.end) fail("[", used.begin, "] has no rows to choose from");

  const index_table table{indices.data, indices.type == dtype::i64, array, limit,
                          ctx.state().backend->fault_word()};
  if (ctx.kind() == device_kind::cpu && !all_allowed(ctx, table, used)) {
    while (table.allows(table[used.begin])) ++used.begin;
    fail("[", used.begin, "] is ", table[used.begin], ", outside 0 to ", limit - 1);
  }
  return table;
}

}  // namespace warpwright::detail
