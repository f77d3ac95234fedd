#include "reference/segmented.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <type_traits>

#include "reference/generate.hpp"
#include "reference/reduce.hpp"

namespace warpwright::reference {
namespace {

template <class T>
long double value_of(T item) {
  if constexpr (std::is_class_v<T>) {
    return static_cast<float>(item);
  } else {
    return item;
  }
}

/// Half a unit in the last place, relative to a normal value and absolute for a subnormal.
struct rounding {
  double relative;
  double absolute;
};

rounding rounding_of(dtype type) {
  const double relative = unit_roundoff(type);
  switch (type) {
    case dtype::f16: return {relative, 0x1p-25};
    case dtype::bf16: return {relative, 0x1p-134};
    case dtype::f32: return {relative, 0x1p-150};
    default: return {relative, 0x1p-1074};
  }
}

/// Gathers a `comparison` from outputs one at a time.
class judge {
 public:
  explicit judge(dtype output) : rounding_(rounding_of(output)) {}

  template <class Result>
  void compare(std::int64_t index, Result output, long double wanted, long double slack) {
    const long double got = value_of(output);
    const long double error = std::abs(got - wanted);
    if (std::isfinite(error)) {
      error_ = std::max(error_, error);
      largest_ = std::max(largest_, std::abs(wanted));
      if (error <= ((std::abs(wanted) + slack) * rounding_.relative) + rounding_.absolute + slack)
        return;
    }
    const long double overflowed = value_of(static_cast<Result>(static_cast<double>(wanted)));
    if (got != overflowed && !(std::isnan(got) && std::isnan(wanted))) fail(index);
  }

  void fail(std::int64_t index) { wrong_ = wrong_ < 0 ? index : std::min(wrong_, index); }

  void merge(const judge& other) {
    if (other.wrong_ >= 0) fail(other.wrong_);
    error_ = std::max(error_, other.error_);
    largest_ = std::max(largest_, other.largest_);
  }

  comparison result() const {
    return {wrong_, error_ == 0 ? 0 : static_cast<double>(error_ / largest_)};
  }

 private:
  rounding rounding_;
  std::int64_t wrong_ = -1;
  long double error_ = 0;
  long double largest_ = 0;
};

/// Calls `check(judge, slice)` on every slice, in parallel.
template <class Check>
judge judge_slices(const slicing& cut, dtype output, Check check) {
  judge all(output);
  const std::int64_t share = std::clamp<std::int64_t>(cut.slices() / 1024, 1, 1024);
#pragma omp parallel if (cut.offsets.back() * cut.columns > 65536)
  {
    judge mine(output);
#pragma omp for schedule(dynamic, share) nowait
    for (std::int64_t slice = 0; slice < cut.slices(); ++slice) check(mine, slice);
#pragma omp critical
    all.merge(mine);
  }
  return all;
}

/// Calls `function.template operator()<Item, Result>()` if both are floats or both integers.
template <class Function>
void with_types(dtype input, dtype output, Function function) {
  dispatch(input, [&]<class Item>() {
    dispatch(output, [&]<class Result>() {
      if constexpr (std::is_integral_v<Item> == std::is_integral_v<Result> &&
                    sizeof(Result) >= sizeof(Item)) {
        function.template operator()<Item, Result>();
      } else {
        throw argument_error("reference", "no such pair of types");
      }
    });
  });
}

template <class Item>
using running_sum = std::conditional_t<std::is_integral_v<Item>, std::uint64_t, long double>;

template <class Item, class Result>
struct sum_checker {
  const Item* items;
  const Result* outputs;
  const slicing& cut;
  bool exclusive;
  bool random_data;

  struct progress {
    running_sum<Item> sum = 0;
    double peak = 0;

    void add(Item item) {
      if constexpr (std::is_integral_v<Item>) {
        sum += item;
      } else {
        sum += value_of(item);
        if (std::isfinite(sum)) peak = std::max(peak, static_cast<double>(std::abs(sum)));
      }
    }
  };

  void check_rows(judge& verdict, std::int64_t slice, std::int64_t begin, std::int64_t end,
                  progress so_far) const {
    const double roundoff =
        unit_roundoff(sizeof(Item) == 2 && sizeof(Result) <= 4 ? dtype::f32 : dtype::f64);
    for (std::int64_t row = begin, i = cut.first(slice) + (begin * cut.columns); row < end;
         ++row, i += cut.columns) {
      const running_sum<Item> before = so_far.sum;
      so_far.add(items[i]);
      if constexpr (std::is_integral_v<Item>) {
        if (outputs[i] != static_cast<Result>(exclusive ? before : so_far.sum)) verdict.fail(i);
      } else {
        const double additions =
            random_data ? std::sqrt(static_cast<double>(row)) + 8 : static_cast<double>(row);
        verdict.compare(i, outputs[i], exclusive ? before : so_far.sum,
                        4 * roundoff * additions * so_far.peak);
      }
    }
  }

  /// Summing runs ahead, and leaves the slower checking of a long slice's stretches to other
  /// threads.
  void check(judge& verdict, std::int64_t slice) const {
    constexpr std::int64_t stretch = 1 << 20;
    const std::int64_t length = cut.length(slice);
    progress so_far;
    std::int64_t begin = 0;
    std::vector<judge> parts(length / stretch, judge(dtype_of<Result>));
    for (judge& part : parts) {
      judge* its_verdict = &part;
#pragma omp task firstprivate(its_verdict, begin, so_far)
      {
        judge own = *its_verdict;  // The parts share cache lines, and every item writes to it.
        check_rows(own, slice, begin, begin + stretch, so_far);
        *its_verdict = own;
      }
      const Item* next = items + cut.first(slice) + (begin * cut.columns);
      for (std::int64_t row = 0; row < stretch; ++row) so_far.add(next[row * cut.columns]);
      begin += stretch;
    }
    check_rows(verdict, slice, begin, length, so_far);
    if (parts.empty()) return;
#pragma omp taskwait
    for (const judge& part : parts) verdict.merge(part);
  }
};

/// The best so far is found by the whole-array reference, two items at a time.
template <class Item>
void check_running_best(judge& verdict, const Item* items, const Item* outputs, const slicing& cut,
                        std::int64_t slice, op operation, bool exclusive) {
  Item best{};
  if constexpr (std::is_integral_v<Item>) {
    best =
        operation == op::min ? std::numeric_limits<Item>::max() : std::numeric_limits<Item>::min();
  } else {
    best = Item(operation == op::min ? HUGE_VAL : -HUGE_VAL);
  }
  for (std::int64_t row = 0, i = cut.first(slice); row < cut.length(slice);
       ++row, i += cut.columns) {
    const Item pair[] = {best, items[i]};
    const scalar next = reference::reduce(host_array(pair), operation, dtype_of<Item>).front();
    if (scalar::of(outputs[i]) != (exclusive ? scalar::of(best) : next)) verdict.fail(i);
    std::memcpy(static_cast<void*>(&best), &next.bits, sizeof(Item));
  }
}

/// Some thousands of slices, with the first, the last and the longest.
std::vector<std::int64_t> sample_of(const slicing& cut) {
  const std::int64_t draws = std::min<std::int64_t>(cut.slices() / 8, 2000);
  std::vector<std::int64_t> sample{0, cut.slices() - 1, 0};
  for (std::int64_t slice = 0; slice < cut.slices(); slice += cut.columns) {
    if (cut.length(slice) > cut.length(sample[2])) sample[2] = slice;
  }
  for (std::int64_t i = 0; i < draws; ++i)
    sample.push_back(static_cast<std::int64_t>(random_bits(3, i) % cut.slices()));
  return sample;
}

}  // namespace

slicing slicing::along_axis(std::int64_t outer, std::int64_t length, std::int64_t inner) {
  slicing cut{std::vector<std::int64_t>(outer + 1), inner};
  for (std::int64_t i = 0; i <= outer; ++i) cut.offsets[i] = i * length;
  return cut;
}

dense_array items_of_slice(const dense_array& items, const slicing& cut, std::int64_t slice) {
  dense_array copy(items.type(), cut.length(slice));
  dispatch(items.type(), [&]<class T>() {
    const std::int64_t first = cut.first(slice);
    for (std::int64_t i = 0; i < copy.count(); ++i)
      copy.items<T>()[i] = items.items<T>()[first + (i * cut.columns)];
  });
  return copy;
}

comparison compare_sums(const dense_array& items, const slicing& cut, const dense_array& sums,
                        bool exact) {
  judge verdict(sums.type());
  with_types(items.type(), sums.type(), [&]<class Item, class Result>() {
    const Item* values = items.items<Item>().data();
    const Result* outputs = sums.items<Result>().data();
    verdict = judge_slices(cut, sums.type(), [&](judge& mine, std::int64_t slice) {
      std::uint64_t wrapped = 0;
      long double sum = 0;
      long double magnitudes = 0;
      const std::int64_t length = cut.length(slice);
      for (std::int64_t row = 0, i = cut.first(slice); row < length; ++row, i += cut.columns) {
        if constexpr (std::is_integral_v<Item>) wrapped += values[i];
        sum += value_of(values[i]);
        magnitudes += std::abs(value_of(values[i]));
      }
      if constexpr (std::is_integral_v<Item>) {
        if (outputs[slice] != static_cast<Result>(wrapped)) mine.fail(slice);
      } else {
        mine.compare(
            slice, outputs[slice], sum,
            magnitudes * (exact ? length * 0x1p-63 : std::min<std::int64_t>(length, 64) * 0x1p-23));
      }
    });
  });
  if (!exact || cut.slices() == 0) return verdict.result();

  double error = 0;
  for (const std::int64_t slice : sample_of(cut)) {
    const scalar wanted =
        reference::reduce(items_of_slice(items, cut, slice).view(), op::sum, sums.type()).front();
    const scalar got = sums.at(slice);
    if (got != wanted) verdict.fail(slice);
    error = std::max(error, relative_error(got, wanted));
  }
  return verdict.result().wrong < 0 ? comparison{-1, error} : verdict.result();
}

comparison compare_scan(const dense_array& items, const slicing& cut, const dense_array& outputs,
                        op operation, bool exclusive, bool random_data) {
  comparison result;
  with_types(items.type(), outputs.type(), [&]<class Item, class Result>() {
    const Item* values = items.items<Item>().data();
    const auto check = [&](judge& mine, std::int64_t slice) {
      if (operation == op::sum) {
        sum_checker<Item, Result>{values, outputs.items<Result>().data(), cut, exclusive,
                                  random_data}
            .check(mine, slice);
      } else {
        check_running_best(mine, values, outputs.items<Item>().data(), cut, slice, operation,
                           exclusive);
      }
    };
    result = judge_slices(cut, outputs.type(), check).result();
  });
  return result;
}

}  // namespace warpwright::reference
