#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include <warpwright/detail/core/host_fold.hpp>

#include "exact/digit_sink.hpp"
#include "exact/shared_state.hpp"
#include "exact/terms.hpp"
#include "reduce/whole/call.hpp"
#include "reduce/whole/cpu/exact_blocks.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

template <class Layout>
using state_words = std::array<std::int64_t, Layout::words>;

/// Fewer items are added one by one sooner than a block is filled up with zeros.
constexpr std::int64_t few_items = 48;

template <class Layout, class Item>
void add_each(const Item* items, std::int64_t count, state_words<Layout>& words) {
  const exact::digit_sink sum{words.data() + Layout::sum_word, Layout::floor};
  const exact::digit_sink squares{words.data() + Layout::square_word, 2 * Layout::floor};
  if constexpr (floating<Item>) {
    for (const Item item : std::span(items, count)) {
      if (const unsigned flag = exact::non_finite_flag(item); flag != 0) {
        words[std::countr_zero(flag)] = 1;
        continue;
      }
      if constexpr (Layout::has_sum) exact::add_float(item, sum);
      if constexpr (Layout::has_squares) exact::add_square(item, squares);
    }
  } else {
    exact::integer_totals<Item, Layout> totals;
    for (std::int64_t i = 0; i < count; ++i) totals.template add<1>(items + i);
    totals.add_to(sum, squares);
  }
}

template <class Item, class Layout>
state_words<Layout> fold_exactly(const sequence& items, std::int64_t begin, std::int64_t end,
                                 block_adder add_block) {
  // An item makes two additions at most, so this many cannot overflow a word.
  constexpr std::int64_t items_per_carry = std::int64_t{1} << 28;
  state_words<Layout> words{};
  const auto add_span = [&](const Item* span, std::int64_t count, std::int64_t /*first_index*/) {
    for (; count >= block_items; span += block_items, count -= block_items) {
      add_block(span, words.data());
    }
    if (count < few_items) return add_each<Layout>(span, count, words);
    std::array<Item, block_items> padded{};
    std::copy_n(span, count, padded.data());
    add_block(padded.data(), words.data());
  };
  for (; begin < end; begin += items_per_carry) {
    for_each_span<Item>(items, begin, std::min(begin + items_per_carry, end), add_span);
    exact::carry(words.data() + Layout::sum_word, Layout::sum_digits);
    exact::carry(words.data() + Layout::square_word, Layout::square_digits);
  }
  return words;
}

}  // namespace

void sum_exactly(const context& ctx, std::string_view title, dtype type, const sequence& items,
                 const exact::result_request& request) {
  const block_adder add_block = choose_block_adder(type, request.operation);
  exact::dispatch_superaccumulator(
      type, request.operation, [&]<class Item, exact::moments Moments>() {
        using state_layout = exact::superaccumulator<Item, Moments>;
        using state = state_words<state_layout>;
        fold_in_pieces<state>(
            ctx, title, items.count,
            [&](std::int64_t begin, std::int64_t end) {
              return fold_exactly<Item, state_layout>(items, begin, end, add_block);
            },
            [](state& total, const state& piece) {
              std::ranges::transform(total, piece, total.begin(), std::plus{});
            },
            [&](state& total) {
              if (request.outcome != exact::outcome_kind::rounded) {
                auto* shared = static_cast<std::int64_t*>(request.output);
                if (request.outcome == exact::outcome_kind::new_state)
                  std::fill_n(shared, sum_state_words, 0);
                return exact::add_to_shared<state_layout>(shared, total.data(), items.count);
              }
              exact::write_rounded<state_layout>(
                  total.data(), request,
                  exact::used_digits(total.data() + state_layout::sum_word,
                                     state_layout::sum_digits),
                  exact::used_digits(total.data() + state_layout::square_word,
                                     state_layout::square_digits));
            });
      });
}

}  // namespace warpwright::detail::reduce::cpu
