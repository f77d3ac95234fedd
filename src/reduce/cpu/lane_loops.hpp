// The two loops of `lane_kernels`, for any fold. Highway includes this once for each instruction
// set, so the guard toggles.
//
// A fold has an `item` type, a Highway `tag`, and a `state` of `vectors` that has a partial result
// in each lane. Its members are:
//
//   start(origin)                            the state of no items
//   add(state, items, origin, index, keep)   takes in a vector of items; `keep(vector, neutral)`
//                                            replaces the lanes that lie past the end of a run
//   combine(state, other)
//   write(state, extent, states, lane)       stores a vector of lanes in `lane_states`
//   merge, finish                            as in `lane_kernels`
//   is_settled                               optional; likewise
//   origin_at(items)                         optional; a pair of vectors
//   partner                                  optional; `add` then takes an `item_pair` of pointers
//   kept_in(state)                           optional; the items that a fold that filters has kept
//   add_bulk(state, items, count, ahead)     optional; takes in most of a long run, and counts it
//   packs_rows                               optional; `packed` is then a fold of several vectors
//                                            of lanes, and `unpack(packed, states)` parts them
//   number_lanes(state)                      optional; adds its lane's number to each index

#if defined(WARPWRIGHT_LANE_LOOPS) == defined(HWY_TARGET_TOGGLE)
#ifdef WARPWRIGHT_LANE_LOOPS
#undef WARPWRIGHT_LANE_LOOPS
#else
#define WARPWRIGHT_LANE_LOOPS
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstring>

#include <warpwright/detail/core/arithmetic.hpp>

#include "reduce/cpu/lane_kernels.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class Lane>
using tag_of = hn::CappedTag<Lane, overread_bytes / sizeof(Lane)>;

template <class Tag, int Count>
struct vectors {
  static constexpr int count = Count;
  hn::Vec<Tag> of[Count];

  // NOLINTNEXTLINE(modernize-use-equals-default): g++ would compile that for no instruction set.
  HWY_INLINE vectors() {}
  template <class... Others>
  HWY_INLINE explicit vectors(hn::Vec<Tag> first, Others... others) : of{first, others...} {}
};

/// What went into the lanes of a state.
struct fold_extent {
  std::int64_t first_index;
  /// No lane has more items, and no item has been through more additions.
  int items;
  int depth;
};

/// Loads unsigned integers into lanes that may be wider.
template <class Tag, class Bits>
HWY_INLINE hn::Vec<Tag> load_unsigned(Tag tag, const Bits* items) {
  constexpr std::size_t wide = sizeof(hn::TFromD<Tag>);
  if constexpr (sizeof(Bits) == wide) {
    return hn::LoadU(tag, items);
  } else if constexpr (wide == 8) {
    return hn::PromoteTo(tag, load_unsigned(hn::Rebind<std::uint32_t, Tag>{}, items));
  } else {
    return hn::PromoteTo(tag, hn::LoadU(hn::Rebind<Bits, Tag>{}, items));
  }
}

/// The lanes whose bytes in a mask are zero.
template <class Tag>
HWY_INLINE hn::Mask<Tag> are_masked(Tag tag, const std::uint8_t* where) {
  if constexpr (sizeof(hn::TFromD<Tag>) == 8 && std::endian::native == std::endian::little) {
    // Each lane picks its byte from one word, which is quicker than widening the bytes twice.
    static constexpr std::uint64_t own_byte[] = {0xff,          0xffULL << 8,  0xffULL << 16,
                                                 0xffULL << 24, 0xffULL << 32, 0xffULL << 40,
                                                 0xffULL << 48, 0xffULL << 56};
    std::uint64_t bytes = 0;
    std::memcpy(&bytes, where, sizeof(bytes));
    return hn::And(hn::Set(tag, bytes), hn::LoadU(tag, own_byte)) == hn::Zero(tag);
  } else {
    return load_unsigned(tag, where) == hn::Zero(tag);
  }
}

/// Clears the sign bits of floats that are held as unsigned integers.
template <class Vector>
HWY_INLINE Vector magnitudes_of(Vector bits) {
  return hn::And(bits, hn::Set(hn::DFromV<Vector>{}, hwy::LimitsMax<hn::TFromV<Vector>>() >> 1));
}

/// Compares magnitudes as signed integers, which every instruction set can.
template <class Vector>
HWY_INLINE auto are_above(Vector magnitudes, Vector limits) {
  constexpr hn::DFromV<Vector> tag;
  constexpr hn::RebindToSigned<decltype(tag)> signs;
  return hn::RebindMask(tag, hn::BitCast(signs, magnitudes) > hn::BitCast(signs, limits));
}

/// Where the next items lie, and their factors or their bytes of a mask.
template <class Item, class Partner = Item>
struct item_pair {
  const Item* items;
  const Partner* partners;

  item_pair operator+(int step) const { return {items + step, partners + step}; }
};

/// One of the starts that a fold is given, as a pointer or as an `item_pair`.
template <class Place>
HWY_INLINE Place start_at(const lane_items& items, const void* const* starts, int index) {
  if constexpr (std::is_pointer_v<Place>) {
    return static_cast<Place>(starts[index]);
  } else {
    return {static_cast<decltype(Place::items)>(starts[index]),
            static_cast<decltype(Place::partners)>(items.partner_starts[index])};
  }
}

HWY_INLINE void prefetch(const void* items, prefetcher ahead = {.offset = 0}) {
  ahead.fetch(items);
}
template <class Item, class Partner>
HWY_INLINE void prefetch(const item_pair<Item, Partner>& pair, prefetcher ahead = {.offset = 0}) {
  ahead.fetch(pair.items);
  ahead.fetch(pair.partners);
}

HWY_INLINE void prefetch_to_l2(const void* items) { __builtin_prefetch(items, 0, 2); }
template <class Item, class Partner>
HWY_INLINE void prefetch_to_l2(const item_pair<Item, Partner>& pair) {
  prefetch_to_l2(pair.items);
  prefetch_to_l2(pair.partners);
}

struct keep_all {
  template <class Vector>
  HWY_INLINE Vector operator()(Vector given, Vector /*neutral*/) const {
    return given;
  }
};

struct keep_first {
  int count;

  template <class Vector>
  HWY_INLINE Vector operator()(Vector given, Vector neutral) const {
    return hn::IfThenElse(hn::FirstN(hn::DFromV<Vector>{}, count), given, neutral);
  }
};

template <class Fold>
class kernels_of final : public lane_kernels {
  using item = typename Fold::item;
  using tag = typename Fold::tag;
  using state = typename Fold::state;
  using origin = vectors<tag, 2>;
  static constexpr int width = hn::MaxLanes(tag{});
  static constexpr bool has_origins = requires { &Fold::origin_at; };
  static constexpr bool has_partner = requires { typename Fold::partner; };
  static constexpr bool has_filter = requires(state own) { Fold::kept_in(own); };

 public:
  explicit kernels_of(const reduction& wanted) : fold_(wanted) {}

  bool filters() const override { return has_filter; }

  HWY_FLATTEN void fold_runs(const lane_items& items, const void* const* starts,
                             const std::int64_t* counts, lane_states& states) const override {
    const Fold fold = fold_;
    for (int first = 0; first < items.lanes; first += width) {
      const int runs = smaller(width, items.lanes - first);
      const origin origins = origins_of(fold, items, first);
      std::int64_t most = 0;
      for (int i = 0; i < runs; ++i) most = larger(most, counts[first + i]);
      const auto longest = static_cast<int>(most);
      state parts[width];
      parts[0] = fold.start(origins);
      if (longest > 0) {
        for (int i = 0; i < runs; ++i) {
          parts[i] = fold_run(fold, start_of(items, starts, first + i),
                              static_cast<int>(counts[first + i]), spread(origins, i), items.ahead);
        }
        combine_lanes(fold, parts, runs);
      }
      fold.write(parts[0], {items.first_index, longest, (longest / width) + log2_up(4 * width)},
                 states, items.first_lane + first);
      count_kept(parts[0], items, first);
    }
  }

  HWY_FLATTEN void fold_rows(const lane_items& items, const void* const* starts, int rows,
                             lane_states& states) const override {
    const Fold fold = fold_;
    const auto write = [&](const state& own, int lane) HWY_ATTR {
      fold.write(own, {items.first_index, rows, rows}, states, items.first_lane + lane);
      count_kept(own, items, lane);
    };
    if constexpr (requires { requires Fold::packs_rows; }) {
      using packed = typename Fold::packed;
      constexpr int parts = hn::MaxLanes(typename packed::tag{}) / width;
      // Fewer lanes or rows would not repay the unpacking.
      if (items.lanes > parts * width / 2 && rows >= 8) {
        return fold_strips(packed{}, items, starts, rows,
                           [&](const typename packed::state& all, int lane) HWY_ATTR {
                             state own[parts];
                             fold.unpack(all, own);
                             for (int i = 0; i < parts && lane < items.lanes; ++i, lane += width)
                               write(own[i], lane);
                           });
      }
    }
    fold_strips(fold, items, starts, rows, write);
  }

  void merge(lane_states& totals, const lane_states& more, int first_lane,
             int lanes) const override {
    fold_.merge(totals, more, first_lane, lanes);
  }

  bool is_settled([[maybe_unused]] const lane_states& states,
                  [[maybe_unused]] int lane) const override {
    if constexpr (requires { fold_.is_settled(states, lane); })
      return fold_.is_settled(states, lane);
    return false;
  }

  int finish(const lane_states& states, const std::int64_t* counts, int lanes,
             void* results) const override {
    return fold_.finish(states, counts, lanes, results);
  }

 private:
  HWY_INLINE static auto start_of(const lane_items& items, const void* const* starts, int index) {
    if constexpr (has_partner) {
      return start_at<item_pair<item, typename Fold::partner>>(items, starts, index);
    } else {
      return start_at<const item*>(items, starts, index);
    }
  }

  HWY_INLINE static void count_kept([[maybe_unused]] const state& own,
                                    [[maybe_unused]] const lane_items& items,
                                    [[maybe_unused]] int lane) {
    if constexpr (has_filter) {
      constexpr hn::RebindToSigned<tag> counts;
      const auto more =
          hn::IfThenElseZero(hn::FirstN(counts, items.lanes - lane), Fold::kept_in(own));
      std::int64_t* const kept = items.whole->kept + items.first_lane + lane;
      hn::StoreU(hn::LoadU(counts, kept) + more, counts, kept);
    }
  }

  template <class Strips>
  HWY_INLINE static origin origins_of(const Strips& fold, const lane_items& items, int lane) {
    if constexpr (has_origins) {
      return fold.origin_at(static_cast<const item*>(items.origins) + lane);
    } else {
      return origin(hn::Zero(tag{}), hn::Zero(tag{}));
    }
  }

  /// Goes down the rows in strips of one vector, and ends each with `write(state, lane)`.
  template <class Strips, class Write>
  HWY_INLINE static void fold_strips(const Strips& fold, const lane_items& items,
                                     const void* const* starts, int rows, Write write) {
    constexpr int strip_lanes = hn::MaxLanes(typename Strips::tag{});
    // Rows that share a set of L1 evict each other. Later rows wait in L2 if the fold works on
    // 64-bit floats or widens its items, since it then has the work to hide that latency.
    using lane_type = hn::TFromD<tag>;
    constexpr bool fetches_to_l2 =
        std::is_same_v<lane_type, double> || sizeof(item) < sizeof(lane_type);
    // These rows share one load and store of the states.
    constexpr int rows_at_once = 8;
    constexpr int vectors_ahead = 8192 / sizeof(item) / strip_lanes;
    const int strips = divide_up(items.lanes, strip_lanes);
    const int rows_ahead =
        larger(vectors_ahead / strips, larger(rows_at_once, items.supplied_rows));
    const int usual_step = strips == 1 ? most_rows : rows_at_once;
    const int step = items.supplier != nullptr ? items.supplied_rows : usual_step;
    typename Strips::state kept[batch_lanes / strip_lanes];
    for (int top = 0; top < larger(rows, 1); top += step) {
      const int end = smaller(top + step, rows);
      const int later = smaller(rows_ahead, rows - end);
      if (items.supplier != nullptr) items.supplier->prepare(top, end);
      for (int strip = 0; strip < strips; ++strip) {
        const int lane = strip * strip_lanes;
        const origin origins = origins_of(fold, items, lane);
        auto own = top == 0 ? fold.start(origins) : kept[strip];
#pragma GCC unroll 2
        for (int row = top; row < end; ++row) {
          // The processor's own prefetcher does not follow a short stretch of each row.
          const auto next = start_of(items, starts, row + later) + lane;
          fetches_to_l2 ? prefetch_to_l2(next) : prefetch(next);
          fold.add(own, start_of(items, starts, row) + lane, origins, row, keep_all{});
        }
        if (end < rows) {
          kept[strip] = own;
        } else {
          write(own, lane);
        }
      }
    }
  }

  /// One lane's origin, in every lane.
  HWY_INLINE static origin spread(origin origins, int lane) {
    if constexpr (has_origins) {
      for (auto& part : origins.of) {
        HWY_ALIGN hn::TFromD<tag> lanes[width];
        hn::Store(part, tag{}, lanes);
        part = hn::Set(tag{}, lanes[lane]);
      }
    }
    return origins;
  }

  template <class Start>
  HWY_INLINE static state fold_run(const Fold& fold, Start items, int count, const origin& from,
                                   prefetcher ahead) {
    state own = fold.start(from);
    int index = 0;
    if constexpr (requires { fold.add_bulk(own, items, count, ahead); }) {
      if (count >= 8 * width) index = fold.add_bulk(own, items, count, ahead);
    }
    if (HWY_UNLIKELY(count - index >= 8 * width)) {
      state other = own;  // A second chain hides the latency of the first.
      for (; index + (2 * width) <= count; index += 2 * width) {
        for (int i = 0; i < 2 * width; i += 64 / sizeof(item)) prefetch(items + index + i, ahead);
        fold.add(own, items + index, from, index, keep_all{});
        fold.add(other, items + index + width, from, index + width, keep_all{});
      }
      fold.combine(own, other);
    }
    for (; index + width < count; index += width)
      fold.add(own, items + index, from, index, keep_all{});
    if (index < count) fold.add(own, items + index, from, index, keep_first{count - index});
    if constexpr (requires { fold.number_lanes(own); }) fold.number_lanes(own);
    return own;
  }

  /// Combines all the lanes of `parts[i]` into lane `i` of `parts[0]`. Each step packs two parts
  /// into one, so a part costs about one combination however wide it is.
  HWY_INLINE static void combine_lanes([[maybe_unused]] const Fold& fold,
                                       [[maybe_unused]] state* parts, [[maybe_unused]] int count) {
#if HWY_TARGET != HWY_SCALAR
    for (int lanes = width; lanes > 1; lanes /= 2, count = divide_up(count, 2)) {
      for (int i = 0; i < count; i += 2) {
        const state& first = parts[i];
        const state& second = parts[smaller(i + 1, count - 1)];
        state even;
        state odd;
        for (int field = 0; field < state::count; ++field) {
          even.of[field] = hn::ConcatEven(tag{}, second.of[field], first.of[field]);
          odd.of[field] = hn::ConcatOdd(tag{}, second.of[field], first.of[field]);
        }
        fold.combine(even, odd);
        parts[i / 2] = even;
      }
    }
#endif
  }

  Fold fold_;
};

template <class Fold>
std::unique_ptr<lane_kernels> kernels_for(const reduction& wanted) {
  return std::make_unique<kernels_of<Fold>>(wanted);
}

/// Reads integers of any dtype of a width as unsigned 64-bit words, which are `bias` too large.
template <class Bits>
struct biased_reader {
  using tag = tag_of<std::uint64_t>;

  std::uint64_t bias;
  std::uint8_t largest_byte;

  explicit biased_reader(dtype type)
      : bias(is_unsigned(type) ? 0 : std::uint64_t{1} << ((8 * sizeof(Bits)) - 1)),
        largest_byte(type == dtype::boolean ? 1 : 0xff) {}

  HWY_INLINE hn::Vec<tag> operator()(const Bits* items) const {
    if constexpr (sizeof(Bits) == 1) {
      constexpr hn::Rebind<std::uint32_t, tag> words;
      const auto plain = hn::Min(load_unsigned(words, items), hn::Set(words, largest_byte));
      return hn::Xor(hn::PromoteTo(tag{}, plain), hn::Set(tag{}, bias));
    } else {
      return hn::Xor(load_unsigned(tag{}, items), hn::Set(tag{}, bias));
    }
  }
};

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
