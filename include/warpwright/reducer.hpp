#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <utility>

#include <warpwright/detail/core/requirements.hpp>

namespace warpwright {

namespace detail {
template <class Reducer>
struct reducer_types {
  using state = std::remove_cvref_t<decltype(std::declval<const Reducer&>().identity())>;
  using result = std::remove_cvref_t<decltype(std::declval<const Reducer&>().finish(
      std::declval<const state&>()))>;
};

template <class Reducer>
concept has_states = requires(const Reducer& reducer) { reducer.finish(reducer.identity()); };
}  // namespace detail

/// What a reducer carries from item to item.
template <detail::has_states Reducer>
using state_of = typename detail::reducer_types<Reducer>::state;

/// What a reducer writes.
template <detail::has_states Reducer>
using result_of = typename detail::reducer_types<Reducer>::result;

namespace detail {

/// A block of 1024 threads keeps one state for each warp in its 48 KiB of shared memory.
inline constexpr int max_state_bytes = 1024;

template <class Reducer, class Item>
concept lifts_with_index = requires(const Reducer& reducer, const Item& item, std::int64_t index) {
  { reducer.lift(item, index) } -> std::convertible_to<state_of<Reducer>>;
};

template <class Reducer, class Item>
concept lifts_alone = requires(const Reducer& reducer, const Item& item) {
  { reducer.lift(item) } -> std::convertible_to<state_of<Reducer>>;
};

template <class T>
concept plain_data = std::is_trivially_copyable_v<T> && std::is_default_constructible_v<T>;

}  // namespace detail

/// A user's reduction over items of type `Item`:
///
///     state identity() const;
///     state lift(Item item) const;          // or lift(Item item, std::int64_t index)
///     state combine(state a, state b) const;
///     result finish(state total) const;
///     static constexpr bool commutative = true;   // optional; lets items be taken in any order
///
/// `combine` must be associative. Items and states are plain data, states of 1024 bytes at most.
template <class Reducer, class Item>
concept reducer = detail::plain_data<Item> && detail::plain_data<state_of<Reducer>> &&
                  sizeof(state_of<Reducer>) <= detail::max_state_bytes &&
                  (detail::lifts_with_index<Reducer, Item> || detail::lifts_alone<Reducer, Item>) &&
                  requires(const Reducer& reducer, const state_of<Reducer>& state) {
                    { reducer.combine(state, state) } -> std::convertible_to<state_of<Reducer>>;
                  };

namespace detail {

template <class Reducer>
inline constexpr bool commutative = false;

template <class Reducer>
  requires requires { Reducer::commutative; }
inline constexpr bool commutative<Reducer> = Reducer::commutative;

}  // namespace detail

}  // namespace warpwright
