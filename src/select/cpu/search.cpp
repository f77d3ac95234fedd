// Binary search with no branch. Many keys take each step together, so their cache misses overlap
// (Khuong and Morin, "Array layouts for comparison-based searching", 2017).

#include <algorithm>
#include <bit>
#include <limits>

#include <warpwright/detail/core/trace.hpp>

#include "select/cpu/reader.hpp"
#include "select/cpu/sharing.hpp"

namespace warpwright::detail::select::cpu {
namespace {

using std::int64_t;

/// A table of codes stays in L2.
constexpr int64_t most_coded_bytes = 1 << 20;

// Each search counts the table's codes that are below each bound. During a search, a key's place is
// from `places[i]` to `places[i] + span`.

/// A little over half. Exact halves of a power of two would put the items of the first steps in one
/// set of the cache.
constexpr int64_t narrowed(int64_t span) { return (span >> 1) + (span >> 8); }

/// Fills whole batches of `places`.
template <class Code>
void search_codes(const Code* table, int64_t length, Code* bounds, int64_t count, int64_t* places) {
  constexpr int batch = 8;  // Their places stay in registers.
  std::fill(bounds + count, bounds + round_up<int64_t>(count, batch), 0);
  for (int64_t first = 0; first < count; first += batch) {
    int64_t own[batch] = {};
    for (int64_t span = length; span > 0; span = narrowed(span)) {
      const int64_t step = span - narrowed(span);
#pragma GCC unroll 8
      for (int i = 0; i < batch; ++i) {
        const int64_t further = own[i] + step;
        const bool is_below = table[further - 1] < bounds[first + i];
        // With even odds, compilers choose a conditional move.
        own[i] = __builtin_expect_with_probability(is_below, 1, 0.5) != 0 ? further : own[i];
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < batch; ++i) places[first + i] = own[i];
  }
}

/// Each step fetches an item for every key, and codes those items in vectors.
template <class Code>
void search_items(const code_reader<Code>& table, int64_t length, const Code* bounds, int64_t count,
                  int64_t* places) {
  const int64_t stride = table.items.strides[0];
  uint128 items[chunk_items / 2];
  Code codes[chunk_items];
  std::fill_n(places, count, 0);
  for (int64_t span = length; span > 0; span = narrowed(span)) {
    const int64_t step = span - narrowed(span);
    with_unit(size_of(table.how.type), [&]<class Unit>(Unit) {
      const Unit* from = static_cast<const Unit*>(table.items.data) + ((step - 1) * stride);
      for (int64_t i = 0; i < count; ++i)
        reinterpret_cast<Unit*>(items)[i] = from[places[i] * stride];
    });
    table.loops.encode(table.how, items, count, codes);
    for (int64_t i = 0; i < count; ++i) places[i] += step & (codes[i] < bounds[i] ? -1 : 0);
  }
}

/// Where most of a chunk's bounds lie between those at its ends, as nearly sorted keys do, it
/// searches only that stretch of the table for them. Returns false if that would not pay.
/// `search_whole` takes the arguments of `search_codes` after the table's.
template <class Code, class SearchWhole>
bool search_nearby(const code_reader<Code>& table, Code* bounds, int64_t count, int64_t* places,
                   SearchWhole search_whole) {
  constexpr int64_t least_keys = 64;
  constexpr int64_t widest = 4 * chunk_items;
  if (count < least_keys) return false;
  const auto median_at = [&](int64_t i) {
    return std::clamp(bounds[i], smaller(bounds[i + 1], bounds[i + 2]),
                      larger(bounds[i + 1], bounds[i + 2]));
  };
  const Code low = smaller(median_at(0), median_at(count - 3));
  const Code high = larger(median_at(0), median_at(count - 3));
  const auto is_stray = [low, high](Code bound) { return bound < low || bound > high; };
  int64_t strays = 0;
  for (int64_t i = 0; i < count; ++i) strays += int{bounds[i] < low} + int{bounds[i] > high};
  if (strays > count / 8) return false;

  // The strays are searched for together with the stretch's two ends.
  Code others[chunk_items / 4];
  int64_t found[chunk_items / 4];
  others[0] = low;
  others[1] = high;
  search_whole(others, std::copy_if(bounds, bounds + count, others + 2, is_stray) - others, found);
  const int64_t length = found[1] - found[0];
  if (length < 0 || length > smaller(widest, 16 * count)) return false;
  Code stretch[widest];
  table.read(found[0], length, stretch);
  search_codes(stretch, length, bounds, count, places);
  for (int64_t i = 0, next = 2; i < count; ++i)
    places[i] = is_stray(bounds[i]) ? found[next++] : found[0] + places[i];
  return true;
}

template <class Code>
void search_all(const context& ctx, const search_call& call) {
  // Coding the whole table pays if the searches would fetch about as many items one by one.
  const auto steps = static_cast<int64_t>(std::bit_width<std::uint64_t>(call.table.count));
  const auto most_coded = [&](int64_t keys) {
    return smaller<int64_t>(larger<int64_t>(keys, 8) * steps, most_coded_bytes / sizeof(Code));
  };
  const workspace scratch(ctx, call.title,
                          smaller(call.table.count, most_coded(call.keys.count)) * sizeof(Code));
  if (scratch.measuring()) return;

  const int64_t length = call.table_live.of(call.table.count);
  const int64_t count = call.live.of(call.keys.count);
  const bool codes_table = length <= most_coded(count);
  trace_route(ctx, call.title, {step_if(codes_table, "codes"), "search"});
  const code_reader<Code> table{call.table, {call.type, code_kind::rank}};
  const code_reader<Code> keys{call.keys, table.how};
  if (codes_table) table.read(0, length, scratch.data<Code>());

  const auto search_whole = [&](Code* bounds, int64_t size, int64_t* places) {
    codes_table ? search_codes(scratch.data<Code>(), length, bounds, size, places)
                : search_items(table, length, bounds, size, places);
  };
  const auto search = [&](Code* bounds, int64_t size, int64_t first) {
    const integer_output output = call.places;
    // From the right, a bound is the next code. After the greatest, it wraps round to the least.
    const typename coding<Code>::word next = call.is_right ? 1 : 0;
    for (int64_t i = 0; i < size; ++i) bounds[i] = static_cast<Code>(bounds[i] + next);
    int64_t places[chunk_items];
    if (length <= 4 * chunk_items || !search_nearby(table, bounds, size, places, search_whole))
      search_whole(bounds, size, places);
    for (int64_t i = 0; i < size; ++i) {
      const bool wrapped = next == 1 && bounds[i] == std::numeric_limits<Code>::min();
      output.store(first + i, wrapped ? length : places[i]);
    }
  };
  // In items added. A step that has to code its item takes twice as long.
  const int64_t work = count * (steps + 3) * (codes_table ? 2 : 4);
  in_stretches(ctx, threads_for(ctx, work / min_task_items), count, chunk_items / 4,
               [&](int64_t begin, int64_t end) { for_each_chunk(keys, {begin, end}, search); });
}

}  // namespace

void run(const context& ctx, const search_call& call) {
  with_code(call.type, [&]<class Code>(Code) { search_all<Code>(ctx, call); });
}

}  // namespace warpwright::detail::select::cpu
