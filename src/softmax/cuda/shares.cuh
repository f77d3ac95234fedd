#pragma once

#include <cstdint>

#include <warpwright/detail/ptx/convert.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "softmax/call.hpp"

// How a thread loads its share of a slice's items, and stores their results.

namespace warpwright::detail::softmax {

using std::int64_t;

/// Some rows of one slice.
struct portion {
  int64_t segment;
  int64_t slice;
  int64_t first_row;
  int64_t rows;
  bool exists;
  /// Among the slice's pieces.
  int64_t first_piece;
  int64_t end_piece;
};

/// Calls `visit(i)` for each `i` below `count`, and for the rest of the last group of `Group`.
template <int Size, int Group, class Visit>
__device__ void for_each_held(int count, Visit visit) {
#pragma unroll
  for (int first = 0; first < Size; first += Group) {
    if (first >= count) break;
#pragma unroll
    for (int i = first; i < first + Group; ++i) visit(i);
  }
}

/// What fills the places that have no item.
template <class Item>
constexpr auto padding =
    static_cast<bits_of<Item>>(format_of<Item>().infinity() | format_of<Item>().sign_bit());

/// The members of a team take a portion's items in turn, whatever their strides.
template <class Precision>
class strided_share {
  using value = typename Precision::value;

 public:
  /// The items that a thread holds.
  static constexpr int size = 64 / sizeof(value);
  static constexpr bool is_packed = false;
  static constexpr int group = 4;

  __device__ strided_share(const softmax_call& call, const portion& part, int member, int team_bits)
      : call_(call), part_(part), member_(member), team_bits_(team_bits) {}

  __device__ int64_t count() const {
    return (part_.rows - member_ + (1 << team_bits_) - 1) >> team_bits_;
  }

  __device__ void load(value (&items)[size], int64_t done, int count) const {
    with_array_type<Precision, true>(call_.slices.type, [&]<class Item>(Item) {
      // Conversions come after all the loads, so that those overlap.
      using word = unsigned_of_size<sizeof(value)>;
      for_each_place(reinterpret_cast<const bits_of<Item>*>(call_.slices.data[items_role]),
                     items_role, done, count, [&](int i, const bits_of<Item>* place) {
                       items[i] = bit_cast<value>(i < count ? word{*place} : word{padding<Item>});
                     });
      if constexpr (sizeof(Item) == 2) {
        for_each_held<size, group>(count, [&](int i) {
          items[i] = static_cast<value>(
              bit_cast<Item>(static_cast<std::uint16_t>(bit_cast<word>(items[i]))));
        });
      }
    });
  }

  template <class Finish>
  __device__ void store(const value (&items)[size], int64_t done, int count,
                        const Finish& finish) const {
    with_array_type<Precision, false>(call_.result_type, [&]<class Result>(Result) {
      const auto nan = static_cast<bits_of<Result>>(format_of<Result>().nan());
      for_each_place(static_cast<bits_of<Result>*>(call_.output), results_role, done, count,
                     [&](int i, bits_of<Result>* place) {
                       const auto bits =
                           bit_cast<bits_of<Result>>(narrowed<Result>(finish(items[i])));
                       if (i < count) *place = finish.gives_nans() ? nan : bits;
                     });
    });
  }

 private:
  /// Calls `visit(i, place)` for the places in an array of the `count` items from `done`.
  template <class Item, class Visit>
  __device__ void for_each_place(Item* data, reduce::role array, int64_t done, int count,
                                 Visit visit) const {
    const reduce::slicing& slices = call_.slices;
    const int64_t stride = slices.steps[array][reduced_side];
    data += slices.offset(array, kept_side, part_.slice) +
            ((part_.first_row + member_ + (done << team_bits_)) * stride);
    const int64_t apart = stride << team_bits_;
    for_each_held<size, group>(count, [&](int i) {
      visit(i, data);
      data += apart;
    });
  }

  const softmax_call& call_;
  const portion& part_;
  int member_;
  int team_bits_;
};

/// They take its vectors in turn. The items lie side by side, as do the results, which have their
/// type and their places within a vector. Only the first and the last vector can stick out of the
/// portion.
template <class Precision>
class packed_share {
  using bits = unsigned_of_size<Precision::is_coarse ? 2 : 4>;

 public:
  static constexpr int size = Precision::most_run;
  static constexpr bool is_packed = true;
  static constexpr int group = vector_bytes / sizeof(bits);

  __device__ packed_share(const softmax_call& call, const portion& part, int member, int team_bits)
      : call_(call), team_bits_(team_bits), rows_(static_cast<int>(part.rows)) {
    const int64_t start = (part.slice * call.slices.steps[items_role][kept_side]) + part.first_row;
    const auto address =
        reinterpret_cast<std::uintptr_t>(call.slices.data[items_role]) / sizeof(bits);
    first_ = (member * group) - (rows_ > 0 ? static_cast<int>((address + start) % group) : 0);
    offset_ = start + first_;
  }

  __device__ int count() const {
    return (((rows_ - first_ - 1) >> log2_up(group) >> team_bits_) + 1) * group;
  }

  __device__ void load(float (&items)[size], int done, int count) const {
    const auto* data = reinterpret_cast<const bits*>(call_.slices.data[items_role]) + offset_;
    const bits half_padding = is_bfloat() ? padding<bfloat16> : padding<float16>;
    const bits absent = Precision::is_coarse ? half_padding : padding<float>;
    uint4 head{};
    uint4 tail{};
    for_each_edge(done, count, [&](int i, int step) {
#pragma unroll 1
      for (int item = 0; item < group; ++item)
        push(tail, holds(step + item) ? data[step + item] : absent);
      if (i == 0) head = tail;
    });
    // No branch comes between these loads, so that they overlap.
    uint4 vectors[size / group];
#pragma unroll
    for (int i = 0; i < size / group; ++i) {
      vectors[i] = i == 0 ? head : tail;
      if (is_whole(step_to(done, i)))
        vectors[i] = *reinterpret_cast<const uint4*>(data + step_to(done, i));
    }
    with_array_type<Precision, false>(call_.result_type, [&]<class Item>(Item) {
      // Every item is set, so that the last ones need no registers meanwhile.
      Item loaded[size];
      memcpy(static_cast<void*>(loaded), vectors, sizeof(vectors));
#pragma unroll
      for (int i = 0; i < size; ++i) items[i] = static_cast<float>(loaded[i]);
    });
  }

  template <class Finish>
  __device__ void store(const float (&items)[size], int done, int count,
                        const Finish& finish) const {
    bits* data = static_cast<bits*>(call_.output) + offset_;
    const auto nan = static_cast<std::uint32_t>(format_of(call_.result_type).nan()) *
                     (Precision::is_coarse ? 0x10001 : 1);
    uint4 head{};
    uint4 tail{};
    with_array_type<Precision, false>(call_.result_type, [&]<class Result>(Result) {
      const auto word = [&](int index) {
        if constexpr (Precision::is_coarse) {
          return pack_halves<std::is_same_v<Result, bfloat16>>(finish(items[2 * index]),
                                                               finish(items[(2 * index) + 1]));
        } else {
          return bit_cast<std::uint32_t>(finish(items[index]));
        }
      };
      for_each_held<size / group, 1>(count / group, [&](int i) {
        tail = {word(4 * i), word((4 * i) + 1), word((4 * i) + 2), word((4 * i) + 3)};
        if (finish.gives_nans()) tail = {nan, nan, nan, nan};
        if (i == 0) head = tail;
        if (is_whole(step_to(done, i)))
          store_streaming(reinterpret_cast<uint4*>(data + step_to(done, i)), tail);
      });
    });
    for_each_edge(done, count, [&](int i, int step) {
      uint4 edge = tail;
      if (i == 0) edge = head;
#pragma unroll 1
      for (int item = 0; item < group; ++item, push(edge, 0)) {
        if (holds(step + item)) data[step + item] = static_cast<bits>(edge.x);
      }
    });
  }

 private:
  __device__ bool is_bfloat() const { return call_.result_type == dtype::bf16; }
  /// Whether the item that is `step` after this member's first is in the portion.
  __device__ bool holds(int step) const {
    return static_cast<unsigned>(first_ + step) < static_cast<unsigned>(rows_);
  }

  /// Drops a vector's first item, and appends another.
  __device__ static void push(uint4& vector, std::uint32_t item) {
    const auto join = [](std::uint32_t low, std::uint32_t high) {
      return Precision::is_coarse ? (low >> 16) | (high << 16) : high;
    };
    vector = {join(vector.x, vector.y), join(vector.y, vector.z), join(vector.z, vector.w),
              join(vector.w, item)};
  }

  __device__ int step_to(int done, int vector) const {
    return (done + (vector * group)) << team_bits_;
  }
  __device__ bool is_whole(int step) const {
    return static_cast<unsigned>(first_ + step) <
           static_cast<unsigned>(larger(rows_ - group + 1, 0));
  }

  /// Calls `visit(vector, step)` for the first and the last of the `count` items' vectors, if they
  /// stick out.
  template <class Visit>
  __device__ void for_each_edge(int done, int count, Visit visit) const {
    const int last = (count / group) - 1;
#pragma unroll 1
    for (int i = is_whole(step_to(done, 0)) ? last : 0; !is_whole(step_to(done, i)); i = last) {
      visit(i, step_to(done, i));
      if (i == last) break;
    }
  }

  const softmax_call& call_;
  int team_bits_;
  int rows_;
  /// This member's first item, in the portion and in the arrays.
  int first_;
  int64_t offset_;
};

}  // namespace warpwright::detail::softmax
