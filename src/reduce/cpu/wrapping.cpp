// The fold of integer sums, and sums of squares or products, modulo 2^64.

#include <algorithm>
#include <cstring>

#include "core/number_traits.hpp"
#include "reduce/cpu/lane_kernels.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reduce/cpu/wrapping.cpp"
#include <hwy/foreach_target.h>

#include "reduce/cpu/lane_loops.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE {
namespace {

template <class Bits>
class wrapping_fold {
 public:
  using item = Bits;
  using tag = tag_of<std::uint64_t>;
  using state = vectors<tag, 1>;
  using origin = vectors<tag, 2>;

  explicit wrapping_fold(const reduction& wanted)
      : integers_(wanted.input),
        squares_(wanted.operation == op::sum_of_squares),
        is_narrowed_(size_of(wanted.output) < sizeof(std::int64_t)) {}

  HWY_INLINE state start(const origin& /*from*/) const { return state(hn::Zero(tag{})); }

  template <class Keep>
  HWY_INLINE void add(state& own, const Bits* items, const origin& /*from*/, int /*index*/,
                      Keep keep) const {
    const auto values = keep(load(items), hn::Zero(tag{}));
    own.of[0] = own.of[0] + (HWY_UNLIKELY(squares_) ? product(values, values) : values);
  }

  template <class Keep>
  HWY_INLINE void add(state& own, item_pair<Bits> pair, const origin& /*from*/, int /*index*/,
                      Keep keep) const {
    own.of[0] = own.of[0] + product(keep(load(pair.items), hn::Zero(tag{})), load(pair.partners));
  }

  HWY_INLINE void combine(state& own, const state& other) const {
    own.of[0] = own.of[0] + other.of[0];
  }

  HWY_INLINE void write(const state& own, const fold_extent& /*extent*/, lane_states& states,
                        int lane) const {
    hn::StoreU(own.of[0], tag{}, reinterpret_cast<std::uint64_t*>(states.words[0]) + lane);
  }

  void merge(lane_states& totals, const lane_states& more, int first_lane, int lanes) const {
    for (int lane = first_lane; lane < first_lane + lanes; ++lane)
      reinterpret_cast<std::uint64_t*>(totals.words[0])[lane] += more.words[0][lane];
  }

  int finish(const lane_states& states, const std::int64_t* /*counts*/, int lanes,
             void* results) const {
    if (is_narrowed_) {
      std::copy_n(states.words[0], lanes, static_cast<Bits*>(results));
    } else {
      std::memcpy(results, states.words[0], lanes * sizeof(std::int64_t));
    }
    return 0;
  }

 private:
  HWY_INLINE hn::Vec<tag> load(const Bits* items) const {
    return integers_(items) - hn::Set(tag{}, integers_.bias);
  }

  /// Not every version of Highway multiplies 64-bit lanes.
  HWY_INLINE static hn::Vec<tag> product(hn::Vec<tag> a, hn::Vec<tag> b) {
    constexpr int width = hn::MaxLanes(tag{});
    HWY_ALIGN std::uint64_t lanes[2][width];
    hn::Store(a, tag{}, lanes[0]);
    hn::Store(b, tag{}, lanes[1]);
    for (int i = 0; i < width; ++i) lanes[0][i] *= lanes[1][i];
    return hn::Load(tag{}, lanes[0]);
  }

  biased_reader<Bits> integers_;
  bool squares_;
  /// `index_add` gives results of the items' own width.
  bool is_narrowed_;
};

template <class Bits>
struct wrapping_products : wrapping_fold<Bits> {
  using wrapping_fold<Bits>::wrapping_fold;
  using partner = Bits;
};

}  // namespace

std::unique_ptr<lane_kernels> choose_wrapping(const reduction& wanted) {
  return dispatch(wanted.input, [&]<class T>() {
    return wanted.has_factors ? kernels_for<wrapping_products<bits_of<T>>>(wanted)
                              : kernels_for<wrapping_fold<bits_of<T>>>(wanted);
  });
}

}  // namespace warpwright::detail::reduce::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::reduce::cpu {

HWY_EXPORT(choose_wrapping);

std::unique_ptr<lane_kernels> wrapping_kernels(const reduction& wanted) {
  return HWY_DYNAMIC_DISPATCH(choose_wrapping)(wanted);
}

}  // namespace warpwright::detail::reduce::cpu
#endif
