#pragma once

#include <cstdint>

#include "exact/interval_results.cuh"
#include "reduce/cuda/staged_run.cuh"

// What the folds of estimated sums have in common. A sum whose leading term is not finite is that
// infinity or NaN. A run that might overflow is `unbounded`, and so is summed exactly.

namespace warpwright::detail::reduce::gpu {

__device__ inline exact::precise_interval as_estimate(const exact::interval& sum) {
  if (sum.is_exact()) return {sum.up, {}};
  return {sum.up, {__dadd_rd(sum.down, -sum.up), 0}};
}

/// Finite, and so small that no sum of such sums can overflow.
__device__ inline bool is_ordinary(const exact::precise_interval& sum) {
  return fabs(sum.high) + fabs(sum.low.up) < exact::huge;
}

/// `special` is the sum of a run's terms that are not finite, or 0 if it has none.
__device__ inline exact::precise_interval special_or_unbounded(double special) {
  return special == 0 ? exact::unbounded() : exact::precise_interval{special, {}};
}

/// `magnitude * scale`, for a magnitude below 2^96, in two terms.
__device__ inline exact::float_pair in_two_f64(uint128 magnitude, double scale) {
  constexpr std::uint64_t low_bits = (std::uint64_t{1} << 48) - 1;
  return {static_cast<double>(static_cast<std::uint64_t>(magnitude >> 48)) * (scale * 0x1p48),
          static_cast<double>(static_cast<std::uint64_t>(magnitude) & low_bits) * scale};
}

__extension__ using int128 = __int128;

__device__ inline exact::precise_interval as_estimate(int128 sum) {
  if (sum == static_cast<std::int32_t>(sum))
    return {static_cast<double>(static_cast<int>(sum)), {}};
  const exact::float_pair low = in_two_f64(sum & ((int128{1} << 96) - 1), 1);
  exact::precise_interval total{static_cast<double>(static_cast<int>(sum >> 96)) * 0x1p96, {}};
  total.add_small(low.high);
  total.add_small(low.low);
  return total;
}

/// The bits of a sum, a mean, a sum of squares or a norm, in multiples of `unit`, or `undecided`.
__device__ inline std::uint64_t result_of_sum(exact::precise_interval total, std::int64_t count,
                                              const result_array& results, double unit = 1) {
  if (!total.is_finite()) return exact::special_bits(total.high, results.type);
  if (results.operation == op::mean)
    total =
        over(results.type == dtype::f64 ? normalised(total) : total, static_cast<double>(count));
  if (results.operation == op::norm) total = square_root(total);
  return decided_bits(total, results.type, {unit, 1});
}

__device__ inline bool store_if_decided(const result_array& results, std::int64_t place,
                                        std::uint64_t first, std::uint64_t second = 0) {
  const bool decided = first != exact::undecided && second != exact::undecided;
  results.store(place, decided ? first : exact::undecided, second);
  return decided;
}

/// The units, which are powers of two, of the items that were summed and of those that were
/// squared.
struct moment_units {
  double of_summed;
  double of_squared;
};

/// Writes the result of a sum and of `squares`. For a variance, `spread(count)` gives
/// `count * squares - sum^2` in the squares' units.
template <class Spread>
__device__ bool write_moments(const exact::precise_interval& sum, exact::precise_interval squares,
                              moment_units units, Spread spread, std::int64_t count,
                              const result_array& results, std::int64_t place) {
  const op operation = results.operation;
  const bool varies = exact::is_variance(operation);
  const std::int64_t freedom = count - results.ddof;
  std::uint64_t bits = 0;
  if (!squares.is_finite() || (varies && freedom <= 0)) {
    bits = exact::special_bits(varies ? NAN : squares.high, results.type);
  } else {
    if (varies) {
      const auto items = static_cast<double>(count);
      const bool divides_once = count < (1 << 25);
      squares = spread(items);
      const auto last = static_cast<double>(divides_once ? count * freedom : freedom);
#pragma unroll 1
      for (int left = divides_once ? 1 : 2; left > 0; --left)
        squares = over(squares, left == 2 ? items : last);
    }
    const bool roots = exact::takes_root(operation);
    if (roots) squares = square_root(squares);
    if (count == 2 && operation == op::std && freedom == 2 && units.of_summed == units.of_squared)
      squares = std_of_pair(sum, squares);
    bits = decided_bits(squares, results.type, {units.of_squared, roots ? 1 : units.of_squared});
  }
  if (operation != op::sum_and_squares) return store_if_decided(results, place, bits);
  return store_if_decided(results, place,
                          sum.is_finite() ? decided_bits(sum, results.type, {units.of_summed, 1})
                                          : exact::special_bits(sum.high, results.type),
                          bits);
}

/// Calls `function(Item{})` with the one of the types that the run's items have.
template <class Item, class... Others, class Run, class Function>
__device__ auto with_item_type(const Run& run, Function function) {
  if constexpr (sizeof...(Others) > 0) {
    if (run.job().slices.type != dtype_of<Item>) return with_item_type<Others...>(run, function);
  }
  return function(Item{});
}

/// The same with the unsigned type of the items' width.
template <class Run, class Function>
__device__ auto with_item_bits(const Run& run, Function function) {
  const int bytes = run.job().stages[items_role].item_bytes;
  if (bytes > 2) return bytes == 4 ? function(std::uint32_t{}) : function(std::uint64_t{});
  return bytes == 2 ? function(std::uint16_t{}) : function(std::uint8_t{});
}

/// Holds any integer of the width of `Bits`, and the sum of a run of them.
template <class Bits>
using run_integer = std::conditional_t<sizeof(Bits) <= 2, std::int32_t,
                                       std::conditional_t<sizeof(Bits) == 4, std::int64_t, int128>>;

/// Reads integers of any dtype of a width.
template <class Bits>
class integer_reader {
  using word = unsigned_of_size<larger<std::size_t>(sizeof(Bits), 4)>;

 public:
  __device__ explicit integer_reader(dtype type)
      : bias_(is_unsigned(type) ? 0 : word{1} << ((8 * sizeof(Bits)) - 1)),
        largest_(type == dtype::boolean ? 1 : 0xff) {}

  /// The item plus `bias()`, which is not negative.
  __device__ word biased(Bits item) const {
    return sizeof(Bits) == 1 ? smaller<word>(item ^ bias_, largest_) : item ^ bias_;
  }
  __device__ run_integer<Bits> bias() const { return static_cast<run_integer<Bits>>(bias_); }
  __device__ run_integer<Bits> operator()(Bits item) const {
    return static_cast<run_integer<Bits>>(biased(item)) - bias();
  }

 private:
  word bias_;
  word largest_;
};

}  // namespace warpwright::detail::reduce::gpu
