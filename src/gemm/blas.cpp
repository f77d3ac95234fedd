#include <warpwright/blas.hpp>

#include <algorithm>

#include "core/item_bits.hpp"
#include "core/number_traits.hpp"
#include "core/text.hpp"

namespace warpwright::detail {

layout blas_layout(std::string_view matrix, transpose turned, std::int64_t rows,
                   std::int64_t columns, std::int64_t leading, std::int64_t batch_stride,
                   std::int64_t batches) {
  if (std::min({rows, columns, batches}) < 0) {
    throw argument_error("gemm", text(matrix, " is ", batches, " x ", rows, " x ", columns,
                                      "; a size must not be negative"));
  }
  const bool plain = turned == transpose::no;
  const std::int64_t least = std::max<std::int64_t>(plain ? rows : columns, 1);
  if (leading < least) {
    throw argument_error("gemm",
                         text("ld", matrix, " is ", leading, "; it must be at least ", least));
  }
  return layout::strided({batches, rows, columns},
                         {batch_stride, plain ? 1 : leading, plain ? leading : 1});
}

double blas_scalar(std::string_view argument, const void* value, dtype type) {
  if (value == nullptr) throw argument_error("gemm", text(argument, " is a null pointer"));
  // A float is widened as bits, since the caller's environment may flush a subnormal one.
  if (is_float(type)) {
    return bit_cast<double>(format_of<double>().convert(
        load_bits(value, 0, static_cast<int>(size_of(type))), format_of(type)));
  }
  return dispatch(type,
                  [&]<class T>() { return static_cast<double>(*static_cast<const T*>(value)); });
}

}  // namespace warpwright::detail
