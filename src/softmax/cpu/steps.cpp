// The steps of softmax on a panel. The compiler vectorises the loops over lanes, for each
// instruction set.

#include <algorithm>
#include <array>

#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "exact/running_sum.hpp"
#include "softmax/cpu/panel.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "softmax/cpu/steps.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::softmax::HWY_NAMESPACE {
namespace {

template <class Precision, bool Logs>
class vector_steps final : public panel_steps<typename Precision::value> {
  using value = typename Precision::value;
  using row = typename panel_steps<value>::row;

 public:
  explicit vector_steps(const softmax_call& call) : call_(call) {}

  HWY_FLATTEN void load(const stretch& part, value* to) const override {
    with_array_type<Precision, true>(call_.slices.type, [&]<class Item>(Item /*example*/) HWY_ATTR {
      for_each_pair(part, reinterpret_cast<const Item*>(call_.slices.data[items_role]), to,
                    [](const Item& item, value& staged) HWY_ATTR { staged = static_cast<value>(item); });
    });
  }

  HWY_FLATTEN void store(const stretch& part, value* from) const override {
    with_array_type<Precision, false>(call_.result_type, [&]<class Result>(Result /*example*/) HWY_ATTR {
      for_each_pair(part, static_cast<Result*>(call_.output), from, [](Result& result, const value& staged) HWY_ATTR {
        result = exact::with_usual_nan(narrowed<Result>(staged));
      });
    });
  }

  HWY_FLATTEN void see(const row* rows, int count, peaks<value>* tops) const override {
    row firsts;
    row seconds;
    std::array<bits_of<value>, lanes> nans{};
    firsts.fill(peaks<value>::lowest);
    seconds = firsts;
    for (int i = 0; i < count; ++i) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane) {
        const value item = rows[i][lane];
        nans[lane] |= std::isnan(item) ? 1 : 0;
        if constexpr (Logs) seconds[lane] = larger(seconds[lane], smaller(firsts[lane], item));
        firsts[lane] = larger(firsts[lane], item);
      }
    }
    for (int lane = 0; lane < lanes; ++lane) tops[lane] = {firsts[lane], seconds[lane], nans[lane] != 0};
  }

  HWY_FLATTEN void exponentiate(row* rows, int count, const row& origins, uint128* sums) const override {
    const row from = origins;
    for (int first = 0; first < count; first += Precision::most_run) {
      std::array<std::int64_t, lanes> coarse{};
      std::array<std::uint64_t, lanes> fine{};
      for (int i = first; i < smaller(first + Precision::most_run, count); ++i) {
#pragma omp simd
        for (int lane = 0; lane < lanes; ++lane) {
          const value term = boosted_exp<Precision>(rows[i][lane], from[lane]);
          run_sum<Precision>::add(term, coarse[lane], fine[lane]);
          if constexpr (!Logs) rows[i][lane] = term;
        }
      }
      for (int lane = 0; lane < lanes; ++lane) sums[lane] += run_sum<Precision>{coarse[lane], fine[lane]}.total();
    }
  }

  HWY_FLATTEN double prepare(const peaks<value>& top, uint128 sum, value& first, value& second) const override {
    const auto finish = normaliser<Precision, Logs>::of(top, sum);
    first = finish.first;
    second = finish.second;
    return finish.logsumexp;
  }

  HWY_FLATTEN void normalise(row* rows, int count, const row& firsts, const row& seconds) const override {
    const row terms[] = {firsts, seconds};
    for (int i = 0; i < count; ++i) {
#pragma omp simd
      for (int lane = 0; lane < lanes; ++lane)
        rows[i][lane] = normaliser<Precision, Logs>::apply(rows[i][lane], terms[0][lane], terms[1][lane]);
    }
  }

 private:
  /// Calls `visit(item, staged)` for a stretch's items and their places in the panel.
  template <class Item, class Visit>
  HWY_INLINE static void for_each_pair(const stretch& part, Item* data, value* staged, Visit visit) {
    data += part.offset;
    const int count = part.count;
    const std::int64_t stride = part.stride;
    if (part.shape == arrangement::flat && stride == 1) {
#pragma omp simd
      for (int i = 0; i < count; ++i) visit(data[i], staged[i]);
    } else if (part.shape == arrangement::rows) {
      for (int i = 0; i < count; ++i, data += stride, staged += lanes) {
        __builtin_prefetch(data + (8 * stride));
#pragma omp simd
        for (int lane = 0; lane < lanes; ++lane) visit(data[lane], staged[lane]);
      }
    } else {
      const int step = part.shape == arrangement::flat ? 1 : lanes;
      for (int i = 0; i < count; ++i, data += stride, staged += step) visit(*data, *staged);
    }
  }

  const softmax_call& call_;
};

}  // namespace

void run_with_steps(const context& ctx, const softmax_call& call) {
  dispatch_precision(call, [&]<class Precision, bool Logs>() {
    run_panels(ctx, call, vector_steps<Precision, Logs>(call));
  });
}

}  // namespace warpwright::detail::softmax::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::softmax {

HWY_EXPORT(run_with_steps);

void run_on_cpu(const context& ctx, std::string_view title, const softmax_call& call) {
  if (scratch_lease(ctx, title, {}).measuring()) return;
  trace_route(ctx, title, {"panels"});
  HWY_DYNAMIC_DISPATCH(run_with_steps)(ctx, call);
}

}  // namespace warpwright::detail::softmax
#endif
