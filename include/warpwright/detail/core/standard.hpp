#pragma once

// The parts of the standard library that the warp and block pieces use. NVRTC has no standard
// headers, and libcu++ would add seconds to every compile, so under NVRTC they are defined here.

#include <warpwright/detail/core/requirements.hpp>

#ifndef __CUDACC_RTC__

#include <cstddef>
#include <cstdint>
#include <type_traits>

#else

namespace warpwright::detail::standard {

using size_t = decltype(sizeof(0));
using uintptr_t = size_t;
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long;
using uint64_t = unsigned long;
static_assert(sizeof(int64_t) == 8);

enum class byte : unsigned char {};

template <bool Condition, class Then, class Else>
struct choice {
  using type = Then;
};
template <class Then, class Else>
struct choice<false, Then, Else> {
  using type = Else;
};
template <bool Condition, class Then, class Else>
using conditional_t = typename choice<Condition, Then, Else>::type;

template <class A, class B>
inline constexpr bool is_same_v = false;
template <class T>
inline constexpr bool is_same_v<T, T> = true;

template <class T, class... Candidates>
inline constexpr bool is_any_of = (is_same_v<const volatile T, const volatile Candidates> || ...);

template <class T>
inline constexpr bool is_void_v = is_any_of<T, void>;

template <class T>
inline constexpr bool is_integral_v =
    is_any_of<T, bool, char, wchar_t, char8_t, char16_t, char32_t, int8_t, uint8_t, int16_t,
              uint16_t, int32_t, uint32_t, long, unsigned long, long long, unsigned long long>;

/// This and `make_signed_t` take integers only.
template <class T>
inline constexpr bool is_signed_v = static_cast<T>(-1) < static_cast<T>(1) && !is_any_of<T, bool>;

template <class T>
using make_signed_t = conditional_t<
    sizeof(T) == 1, int8_t,
    conditional_t<sizeof(T) == 2, int16_t, conditional_t<sizeof(T) == 4, int32_t, int64_t>>>;

}  // namespace warpwright::detail::standard

// A qualified name is sought through a using-directive only if its namespace does not declare it,
// so a kernel's source may have its own definitions of the same names.
namespace std {
using namespace warpwright::detail::standard;
}

#endif
