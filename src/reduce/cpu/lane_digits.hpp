#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>

namespace warpwright::detail::reduce::cpu {

/// A superaccumulator for each of `Lanes` lanes, with each digit's lanes side by side. Only the
/// digits that the items have reached are zeroed, carried or read.
template <int Lanes>
class lane_digits {
 public:
  /// A level of error-free extraction that is this wide takes up to 512 terms.
  static constexpr int bits = 42;
  /// Digit 0 has the weight of the least f64.
  static constexpr int floor = -1074;
  /// The last lies above the greatest f64, and takes carries.
  static constexpr int count = ((1023 - floor) / bits) + 2;
  /// The digit that holds the bit of weight 2^exponent.
  static constexpr int digit_of(int exponent) { return (exponent - floor) / bits; }
  static constexpr int unit_of(int digit) { return floor + (digit * bits); }

  int begin() const { return begin_; }
  int end() const { return end_; }
  std::int64_t* operator[](int digit) const { return words_.get() + (digit * Lanes); }

  void clear() { begin_ = end_ = 0; }

  /// Brings the digits from `first` up to `last` into use.
  void cover(int first, int last) {
    if (!words_) words_ = std::make_unique_for_overwrite<std::int64_t[]>(count * Lanes);
    if (begin_ == end_) begin_ = end_ = first;
    if (first < begin_) std::fill((*this)[first], (*this)[begin_], 0);
    if (last > end_) std::fill((*this)[end_], (*this)[last], 0);
    begin_ = std::min(begin_, first);
    end_ = std::max(end_, last);
  }

  void add(const lane_digits& more) {
    if (more.begin_ == more.end_) return;
    cover(more.begin_, more.end_);
    std::int64_t* const own = (*this)[more.begin_];
    std::transform(more[more.begin_], more[more.end_], own, own, std::plus{});
  }

 private:
  std::unique_ptr<std::int64_t[]> words_;
  int begin_ = 0;
  int end_ = 0;
};

}  // namespace warpwright::detail::reduce::cpu
