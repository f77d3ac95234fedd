// The fold of min, max and their indices, on the keys of `ordering`.

#include <cstring>

#include "reduce/cpu/lane_kernels.hpp"
#include "reduce/ordering.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/extrema.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/lane_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

/// The state is the best key, and with `Indexed` the first index that has that key.
template <class Bits, bool Indexed>
class extremum_fold {
  /// A lane must have room for an index.
  using word = unsigned_of_size<larger<std::size_t>(sizeof(Bits), Indexed ? 2 : 1)>;
  using key = std::make_signed_t<word>;
  using order = ordering<Bits, (sizeof(Bits) > 1), key>;

 public:
  using item = Bits;
  using tag = tag_of<key>;
  using state = vectors<tag, Indexed ? 2 : 1>;
  using origin = vectors<tag, 2>;

  explicit extremum_fold(const reduction& wanted) : order_(wanted.input, wanted.operation) {}

  HWY_INLINE state start(const origin& /*from*/) const {
    state own;
    own.of[0] = all(order::lowest);
    if constexpr (Indexed) own.of[1] = all(0);
    return own;
  }

  template <class Keep>
  HWY_INLINE void add(state& own, const Bits* items, const origin& /*from*/, int index,
                      Keep keep) const {
    const keys next = keep(keys_of(items), all(order::lowest));
    if constexpr (Indexed) own.of[1] = hn::IfThenElse(next > own.of[0], all(index), own.of[1]);
    own.of[0] = hn::Max(own.of[0], next);
  }

  HWY_INLINE void number_lanes(state& own) const
    requires Indexed
  {
    own.of[1] = own.of[1] + hn::Iota(tag{}, 0);
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    if constexpr (Indexed) {
      own.of[1] = hn::IfThenElse(own.of[0] == other.of[0], hn::Min(own.of[1], other.of[1]),
                                 hn::IfThenElse(other.of[0] > own.of[0], other.of[1], own.of[1]));
    }
    own.of[0] = hn::Max(own.of[0], other.of[0]);
  }

  HWY_INLINE void write(const state& own, const fold_extent& extent, lane_states& states,
                        int lane) const {
    hn::StoreU(own.of[0], tag{}, keys_in(states) + lane);
    if constexpr (Indexed) {
      constexpr int width = hn::MaxLanes(tag{});
      HWY_ALIGN key indices[width];
      hn::Store(own.of[1], tag{}, indices);
      const std::int64_t first = extent.first_index;
      for (int i = 0; i < width; ++i) states.words[1][lane + i] = first + indices[i];
    }
  }

  void merge(lane_states& totals, const lane_states& more, int first_lane, int lanes) const {
    for (int lane = first_lane; lane < first_lane + lanes; ++lane) {
      const key own = keys_in(totals)[lane];
      const key other = keys_in(more)[lane];
      if constexpr (Indexed) {
        const leader<key> best{own, totals.words[1][lane]};
        const leader<key> next{other, more.words[1][lane]};
        totals.words[1][lane] = next.beats(best) ? next.index : best.index;
      }
      keys_in(totals)[lane] = larger(own, other);
    }
  }

  bool is_settled(const lane_states& states, int lane) const {
    return Indexed && keys_in(states)[lane] == static_cast<key>(order_.ties().most);
  }

  int finish(const lane_states& states, const std::int64_t* /*counts*/, int lanes,
             void* results) const {
    if constexpr (Indexed) {
      std::memcpy(results, states.words[1], lanes * sizeof(std::int64_t));
    } else {
      const order own = order_;
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane)
        static_cast<Bits*>(results)[lane] = own.bits(keys_in(states)[lane]);
    }
    return 0;
  }

 private:
  using keys = hn::Vec<tag>;

  static key* keys_in(lane_states& states) { return reinterpret_cast<key*>(states.words[0]); }
  static const key* keys_in(const lane_states& states) {
    return reinterpret_cast<const key*>(states.words[0]);
  }

  template <class Number>
  HWY_INLINE static keys all(Number value) {
    return hn::Set(tag{}, static_cast<key>(value));
  }

  /// `ordering::key` of a vector of items, and with `Indexed` its `tie`.
  HWY_INLINE keys keys_of(const Bits* items) const {
    constexpr tag_of<word> words;
    const auto& code = order_.code();
    const auto& ties = order_.ties();
    keys found = hn::BitCast(tag{}, load_unsigned(words, items));
    if constexpr (sizeof(word) == 1) {
      return hn::Xor(found, all(code.flip));
    } else if constexpr (sizeof(Bits) == 1) {
      found = hn::Xor(hn::ShiftLeft<8>(found), all(code.flip));
      return hn::Min(hn::Max(found, all(ties.least)), all(ties.most));
    } else {
      found = hn::Xor(found, hn::And(hn::BroadcastSignBit(found), all(code.magnitude)));
      // Unsigned, since the sum wraps.
      found = hn::BitCast(tag{}, hn::BitCast(words, hn::Xor(found, all(code.flip))) +
                                     hn::Set(words, code.rotation));
      if constexpr (!Indexed) return found;
      return hn::IfThenElse(found == all(ties.negative_zero), all(ties.zero),
                            hn::Min(found, all(ties.most)));
    }
  }

  order order_;
};

}  // namespace

std::unique_ptr<lane_kernels> choose_extremum(const reduction& wanted) {
  return dispatch(wanted.input, [&]<class T>() {
    return gives_index(wanted.operation) ? kernels_for<extremum_fold<bits_of<T>, true>>(wanted)
                                         : kernels_for<extremum_fold<bits_of<T>, false>>(wanted);
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_extremum);

std::unique_ptr<lane_kernels> extremum_kernels(const reduction& wanted) {
  return HWY_DYNAMIC_DISPATCH(choose_extremum)(wanted);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
