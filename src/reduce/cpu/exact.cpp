#include "reduce/cpu/exact.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <warpwright/detail/core/host_fold.hpp>

#include "core/cpu/float_environment.hpp"
#include "exact/estimate.hpp"
#include "reduce/cpu/exact_blocks.hpp"
#include "reduce/cpu/reader.hpp"

namespace warpwright::detail::reduce::cpu {
namespace {

/// An item makes two additions at most, so this many cannot overflow a word.
constexpr std::int64_t items_per_carry = std::int64_t{1} << 28;

struct totals {
  std::int64_t count;
  std::array<std::int64_t, moments_state_words - 1> words;
};

template <class Bits>
class exact_folder {
 public:
  exact_folder(const slicing& slices, const slice_part& part, op operation)
      : slices_(slices),
        part_(part),
        has_factors_(slices.has(factors_role)),
        // The products of floats are added as f64.
        shape_(exact::layout_for(has_factors_ && is_float(slices.type) ? dtype::f64 : slices.type,
                                 exact::moments_for(operation, has_factors_))),
        add_block_(has_factors_ ? choose_block_adder(dtype::f64, exact::moments::sum)
                                : choose_block_adder(slices.type, shape_.held())) {}

  exact::digit_layout shape() const { return shape_; }

  totals fold(std::int64_t begin, std::int64_t end) const {
    totals sums{};
    for (; begin < end; begin += items_per_carry) {
      const std::int64_t stop = std::min(begin + items_per_carry, end);
      slices_.is_plain() ? add_plain(begin, stop, sums) : add_selected(begin, stop, sums);
      exact::carry(sums.words.data(), shape_);
    }
    return sums;
  }

  /// For fewer than `items_per_carry` items. It makes no carry, and sets only the words of `shape`.
  void fold_short(totals& sums) const {
    sums.count = 0;
    std::fill_n(sums.words.data(), shape_.words(), 0);
    const bool is_plain = slices_.is_plain();
    if (is_plain && part_.length < few_items) {
      const Bits* top = reinterpret_cast<const Bits*>(slices_.data[items_role]) +
                        slices_.offset(items_role, kept_side, part_.slice);
      for (; sums.count < part_.length; ++sums.count)
        add_one(top[slices_.offset(items_role, reduced_side, part_.first + sums.count)], 0, sums);
      return;
    }
    is_plain ? add_plain(0, part_.length, sums) : add_selected(0, part_.length, sums);
  }

 private:
  void add_plain(std::int64_t begin, std::int64_t end, totals& sums) const {
    sequence items = slices_.sequence_of(items_role, reduced_side);
    items.data =
        static_cast<const Bits*>(items.data) + slices_.offset(items_role, kept_side, part_.slice);
    for_each_span<Bits>(items, part_.first + begin, part_.first + end,
                        [&](const Bits* span, std::int64_t count, std::int64_t /*first_index*/) {
                          add(span, count, sums);
                        });
  }

  void add_selected(std::int64_t begin, std::int64_t end, totals& sums) const {
    const stretch_reader<Bits> reader(slices_);
    Bits rooms[2][block_items];
    std::uint8_t kept[block_items];
    for (; begin < end; begin += block_items) {
      stretch next{reduced_side, part_.slice, part_.first + begin,
                   static_cast<int>(std::min<std::int64_t>(end - begin, block_items))};
      const Bits* items = reader.read(items_role, next, rooms[0]);
      const Bits* factors = has_factors_ ? reader.read(factors_role, next, rooms[1]) : items;
      if (slices_.filters()) {
        reader.mark(next, items, has_factors_ ? factors : nullptr, kept);
        int count = 0;
        for (int i = 0; i < next.count; count += kept[i++]) {
          rooms[1][count] = factors[i];
          rooms[0][count] = items[i];
        }
        next.count = count;
        items = rooms[0];
        factors = rooms[1];
      }
      has_factors_ ? add_products(items, factors, next.count, sums) : add(items, next.count, sums);
    }
  }

  void add_one(Bits item, Bits factor, totals& sums) const {
    exact::add_item<exact::plain_addition>(sums.words.data(), shape_, slices_.type, item, factor,
                                           has_factors_);
  }

  void add(const Bits* items, std::int64_t count, totals& sums) const {
    sums.count += count;
    for (; count >= block_items; items += block_items, count -= block_items)
      add_block_(items, sums.words.data());
    if (count < few_items) {
      for (int i = 0; i < count; ++i) add_one(items[i], 0, sums);
      return;
    }
    std::array<Bits, block_items> padded{};
    std::copy_n(items, count, padded.data());
    add_block_(padded.data(), sums.words.data());
  }

  void add_products(const Bits* items, const Bits* factors, int count, totals& sums) const {
    sums.count += count;
    if (count >= few_items && is_float(slices_.type)) {
      std::array<double, block_items> terms[2] = {};
      if (split_products(slices_.type, items, factors, count, terms[0].data(), terms[1].data())) {
        // The digits of a sum of f64 lie among those of the products.
        const int lower_digits = -shape_.floor / exact::digit_bits;
        for (int i = 0; i < (sizeof(Bits) == 8 ? 2 : 1); ++i)
          add_block_(terms[i].data(), sums.words.data() + lower_digits);
        return;
      }
    }
    for (int i = 0; i < count; ++i) add_one(items[i], factors[i], sums);
  }

  const slicing& slices_;
  slice_part part_;
  bool has_factors_;
  exact::digit_layout shape_;
  block_adder add_block_;
};

}  // namespace

void sum_exactly(const context& ctx, std::string_view title, const slicing& slices,
                 const slice_part& part, exact::result_request request) {
  dispatch_width(slices.type, [&]<class Bits>() {
    const exact_folder<Bits> folder(slices, part, request.operation);
    const exact::digit_layout shape = folder.shape();
    if (part.length <= min_task_items && request.outcome == exact::outcome_kind::rounded) {
      if (scratch_lease(ctx, title, {}).measuring()) return;
      const default_float_environment environment;
      totals all;  // NOLINT(cppcoreguidelines-pro-type-member-init): most words are not needed.
      folder.fold_short(all);
      request.count = all.count;
      return exact::write_rounded(all.words.data(), shape, request);
    }
    fold_in_pieces<totals>(
        ctx, title, part.length,
        [&](std::int64_t begin, std::int64_t end) { return folder.fold(begin, end); },
        [&](totals& all, const totals& piece) {
          all.count += piece.count;
          for (int i = 0; i < shape.words(); ++i) all.words[i] += piece.words[i];
        },
        [&](totals& all) {
          request.count = all.count;
          if (request.outcome == exact::outcome_kind::rounded)
            return exact::write_rounded(all.words.data(), shape, request);
          auto* shared = static_cast<std::int64_t*>(request.output);
          if (request.outcome == exact::outcome_kind::added_to_state)
            return exact::add_to_shared(shared, all.words.data(), shape, all.count,
                                        exact::one_thread{});
          exact::carry(all.words.data(), shape);
          for (int i = 0, words = exact::shared_words(shape.held()); i < words; ++i)
            shared[i] = exact::shared_word(i, all.words.data(), shape, all.count);
        });
  });
}

}  // namespace warpwright::detail::reduce::cpu
