#include <algorithm>
#include <array>

#include <warpwright/detail/core/host_fold.hpp>

#include "exact/digit_sink.hpp"
#include "exact/shared_state.hpp"
#include "reduce/whole/call.hpp"
#include "reduce/whole/cpu/exact_blocks.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

template <class Layout>
using state_words = std::array<std::int64_t, Layout::words>;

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
    if (count == 0) return;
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

void reduce_exactly(const reduce_call& call) {
  const block_adder add_block = choose_block_adder(call.type, call.operation);
  exact::dispatch_superaccumulator(
      call.type, call.operation, [&]<class Item, exact::moments Moments>() {
        using state_layout = exact::superaccumulator<Item, Moments>;
        using state = state_words<state_layout>;
        fold_in_pieces<state>(
            call.ctx, call.name(), call.items.count,
            [&](std::int64_t begin, std::int64_t end) {
              return fold_exactly<Item, state_layout>(call.items, begin, end, add_block);
            },
            [](state& total, const state& piece) {
              std::ranges::transform(total, piece, total.begin(), std::plus{});
            },
            [&](state& total) {
              if (call.outcome != exact::outcome_kind::rounded) {
                auto* shared = static_cast<std::int64_t*>(call.output.data);
                if (call.outcome == exact::outcome_kind::new_state)
                  std::fill_n(shared, sum_state_words, 0);
                return exact::add_to_shared<state_layout>(shared, total.data(), call.items.count);
              }
              exact::write_rounded<state_layout>(
                  total.data(), call.exact(),
                  exact::used_digits(total.data() + state_layout::sum_word,
                                     state_layout::sum_digits),
                  exact::used_digits(total.data() + state_layout::square_word,
                                     state_layout::square_digits));
            });
      });
}

}  // namespace warpwright::detail::reduce::cpu
