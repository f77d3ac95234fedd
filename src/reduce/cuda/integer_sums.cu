// Folds a sum of integers exactly, in 128 bits. Squares and products are summed modulo 2^64.

#include "reduce/cuda/estimates.cuh"
#include "reduce/cuda/launch.cuh"

namespace warpwright::detail::reduce::gpu {
namespace {

struct integer_sum {
  /// For the operations that wrap, the sum and the sum of squares or products.
  struct state {
    std::uint64_t low = 0;
    std::uint64_t high = 0;
    std::uint64_t products = 0;

    __device__ int128 sum() const { return static_cast<int128>((uint128{high} << 64) | low); }
  };
  static constexpr bool estimates = true;
  static constexpr int resident_blocks = 4;
  static constexpr bool is_common = true;

  bool has_products;

  __device__ static state state_of(int128 sum, std::uint64_t products) {
    return {static_cast<std::uint64_t>(sum), static_cast<std::uint64_t>(sum >> 64), products};
  }

  template <class Run>
  __device__ state fold(Run& run) const {
    return with_item_bits(run, [&]<class Bits>(Bits) {
      const integer_reader<Bits> read(run.job().slices.type);
      run_integer<Bits> sum = 0;
      std::uint64_t products = 0;
      if (has_products) {
        run.template for_each_pair_slowly<Bits>([&](Bits a, Bits b) {
          sum += read(a);
          products += static_cast<std::uint64_t>(read(a)) * static_cast<std::uint64_t>(read(b));
        });
      } else {
        run.template for_each<Bits>([&](Bits item, int) { sum += read.biased(item); });
        sum -= read.bias() * run.kept();
      }
      return state_of(sum, products);
    });
  }

  __device__ static state combine(const state& a, const state& b) {
    return state_of(a.sum() + b.sum(), a.products + b.products);
  }

  __device__ bool result(const state& total, std::int64_t count, const result_array& results,
                         std::int64_t place) const {
    if (is_float(results.type))
      return store_if_decided(results, place,
                              result_of_sum(as_estimate(total.sum()), count, results));
    results.store(place, has_products && results.width == 1 ? total.products : total.low,
                  total.products);
    return true;
  }
};

}  // namespace

void sum_integers(const fold_call& call) {
  const exact::moments needed =
      exact::moments_for(call.results.operation, call.slices.has(factors_role));
  launch_fold(call, integer_sum{needed != exact::moments::sum});
}

}  // namespace warpwright::detail::reduce::gpu
