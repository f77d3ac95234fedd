#pragma once

#include <cstddef>
#include <initializer_list>
#include <sstream>
#include <string>
#include <string_view>

#include <warpwright/error.hpp>

namespace warpwright::detail {

/// Joins the parts of an error message.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

/// An enumerator's name, from a list in the enumeration's order.
template <class Enum>
std::string_view name_from(std::string_view enumeration, Enum value,
                           std::initializer_list<std::string_view> names) {
  const auto index = static_cast<std::size_t>(value);
  if (index >= names.size())
    throw argument_error(enumeration, text(index, " is not a valid value"));
  return names.begin()[index];
}

}  // namespace warpwright::detail
