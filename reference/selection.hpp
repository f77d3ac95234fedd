#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <warpwright/reduce.hpp>

#include "reference/scalar.hpp"

namespace warpwright::reference {

/// A slice that may have factors and may leave items out, built up item by item.
class selected_slice {
 public:
  selected_slice(dtype type, bool skip_nan) : type_(type), skip_nan_(skip_nan) {}

  /// Takes the slice's next item, and its factor if it is of a dot product.
  void add(const scalar& item, const std::optional<scalar>& factor, bool wanted);

  /// What the reduction must write, with the default fill. A dot product is a `sum`.
  std::vector<scalar> reduce(op operation, dtype output, std::int64_t ddof) const;

 private:
  dtype type_;
  bool skip_nan_;
  std::int64_t length_ = 0;
  std::vector<scalar> items_;
  std::vector<scalar> factors_;
  std::vector<std::int64_t> indices_;
};

/// The dot product of contiguous items in CPU memory, summed in GMP's integers.
scalar dot(const array_view& a, const array_view& b, dtype output);

}  // namespace warpwright::reference
