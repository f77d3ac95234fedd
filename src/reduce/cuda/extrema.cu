// Folds `min`, `max`, `argmin` and `argmax` as the largest key, for any dtype of a width.

#include "reduce/cuda/launch.cuh"
#include "reduce/ordering.hpp"

namespace warpwright::detail::reduce::gpu {
namespace {

template <class Bits>
struct extremum {
  using order = any_ordering<Bits>;
  using key = typename order::key_type;

  struct state {
    leader<key> best = leader<key>::none();
  };
  static constexpr bool estimates = false;
  static constexpr int resident_blocks = 4;
  static constexpr bool is_common = sizeof(Bits) > 1;

  order ordering;
  bool has_index;
  /// The magnitude above which an item is a NaN.
  Bits largest_number;

  template <class Run>
  __device__ state fold(Run& run) const {
    key top = order::lowest;
    if (!has_index) {
      for_each(run, [&](Bits item, int) { top = larger(top, ordering.key(item)); });
      return {{top, 0}};
    }
    int place = INT32_MAX;
    if constexpr (sizeof(Bits) <= 2) {
      // The key leaves room below it for the item's place.
      for_each(run, [&](Bits item, int i) {
        top = larger(top, ordering.tie(ordering.key(item)) + (0xffff - i));
      });
      place = 0xffff - (top & 0xffff);
      top &= ~0xffff;
    } else {
      for_each(run, [&](Bits item, int i) {
        const key next = ordering.tie(ordering.key(item));
        const bool wins = next > top || (next == top && i < place);
        place = wins ? i : place;
        top = wins ? next : top;
      });
    }
    return run.kept() > 0 ? state{{top, run.first_index() + place}} : state{};
  }

  __device__ static state combine(const state& a, const state& b) {
    return b.best.beats(a.best) ? b : a;
  }

  __device__ bool result(const state& total, std::int64_t /*count*/, const result_array& results,
                         std::int64_t place) const {
    if (has_index) {
      static_cast<std::int64_t*>(results.data)[place] = total.best.index;
    } else {
      static_cast<Bits*>(results.data)[place] = ordering.bits(total.best.key);
    }
    return true;
  }

 private:
  template <class Run, class Visit>
  __device__ void for_each(Run& run, Visit visit) const {
    run.template for_each<Bits>(visit, [&](Bits item) {
      return static_cast<Bits>(item & (static_cast<Bits>(~Bits{0}) >> 1)) > largest_number;
    });
  }
};

}  // namespace

void pick_extrema(const fold_call& call) {
  const dtype type = call.slices.type;
  const op operation = call.results.operation;
  dispatch(type, [&]<class T>() {
    using bits = bits_of<T>;
    const std::uint64_t largest_number =
        is_float(type) ? format_of(type).infinity() : ~std::uint64_t{0};
    launch_fold(call,
                extremum<bits>{
                    {type, operation}, gives_index(operation), static_cast<bits>(largest_number)});
  });
}

}  // namespace warpwright::detail::reduce::gpu
