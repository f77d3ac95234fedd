#include <warpwright/dtype.hpp>

#include "core/text.hpp"

namespace warpwright {

std::string_view name(dtype type) {
  return detail::name_from(
      "dtype", type,
      {"i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64", "bool"});
}

}  // namespace warpwright
