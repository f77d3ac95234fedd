#include "gemm/cpu/micro_kernels.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "gemm/cpu/route.hpp"

// Highway compiles the rest of this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "gemm/cpu/micro_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "gemm/cpu/transpose.hpp"

HWY_BEFORE_NAMESPACE();
namespace warpwright::detail::gemm::cpu::HWY_NAMESPACE {
namespace {

using std::int64_t;

/// Highway's `MulAdd` rounds twice where the instruction set has no fused form, so there a vector
/// is one number, for `std::fma`.
template <class Sum>
constexpr int lanes = HWY_NATIVE_FMA ? hn::MaxLanes(hn::CappedTag<Sum, 64 / sizeof(Sum)>{}) : 1;
/// Before AVX-512, x86 has only 16 registers.
constexpr int tile_vectors =
    HWY_NATIVE_FMA ? (HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : max_tile_vectors) : 1;

template <class Tag, class Vector>
HWY_INLINE Vector fused(Tag tag, Vector a, Vector b, Vector sum) {
  if constexpr (HWY_NATIVE_FMA) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Set(tag, std::fma(hn::GetLane(a), hn::GetLane(b), hn::GetLane(sum)));
  }
}

/// `Rows` x `Vectors` chains, which stay in registers.
template <class Sum, int Rows, int Vectors, int Lanes>
struct chains {
  using tag_type = hn::CappedTag<Sum, Lanes>;
  static constexpr tag_type tag{};
  static constexpr int count = Rows * Vectors;
  hn::Vec<tag_type> sums[count];

  static int64_t place(int i, int64_t pitch) {
    return (i / Vectors * pitch) + (i % Vectors * Lanes);
  }

  HWY_INLINE chains(const pass_sums<Sum>& pass, int64_t first, int64_t pitch) {
    if (pass.start == nullptr) {
#pragma GCC unroll 24
      for (int i = 0; i < count; ++i) sums[i] = hn::Zero(tag);
    } else {
#pragma GCC unroll 24
      for (int i = 0; i < count; ++i)
        sums[i] = hn::LoadU(tag, pass.start + first + place(i, pitch));
    }
  }

  HWY_INLINE void end(const pass_sums<Sum>& pass, int64_t first, int64_t pitch, Sum* to,
                      int64_t to_pitch) {
    if (pass.base != nullptr) {
#pragma GCC unroll 24
      for (int i = 0; i < count; ++i)
        sums[i] = hn::Add(hn::LoadU(tag, pass.base + first + place(i, pitch)), sums[i]);
    }
#pragma GCC unroll 24
    for (int i = 0; i < count; ++i) hn::StoreU(sums[i], tag, to + place(i, to_pitch));
  }
};

/// The tiles of `Rows` rows from `row` up to `end_row`.
template <class Sum, int Rows, int Vectors, int Lanes, bool FetchesAhead = false>
HWY_NOINLINE void multiply_tiles(const strip_job<Sum>& given, int64_t row, int64_t end_row) {
  constexpr hn::CappedTag<Sum, Lanes> tag;
  constexpr int line_items = 64 / sizeof(Sum);
  const strip_job<Sum> job = given;  // A store of sums cannot change this copy.
  for (int64_t strip = 0; row < end_row;) {
    const int64_t column = strip * Vectors * Lanes;
    const int64_t first = (row * job.pitch) + column;
    chains<Sum, Rows, Vectors, Lanes> tile(job.sums, first, job.pitch);
    const Sum* a = job.a.data + (row * job.a.line_stride);
    const Sum* b = job.b + (strip * job.b_step);
    const Sum* ahead = b + job.b_lead;
    const Sum* kept = job.sums.start != nullptr ? job.sums.start : job.sums.base;
    const Sum* next_sums = kept != nullptr ? kept + first + (Rows * job.pitch) : a;
#pragma GCC unroll 4
    for (int64_t left = job.depth; left > 0;
         --left, a += job.a.k_stride, b += job.b_pitch, ahead += job.b_pitch) {
      for (int i = 0; i < Vectors * Lanes; i += line_items) hwy::Prefetch(ahead + i);
      if constexpr (FetchesAhead) {  // A line at a time, since a burst would stall.
        hwy::Prefetch(a + ((Rows + (left & 7)) * job.a.line_stride));
        hwy::Prefetch(next_sums += 16 / sizeof(Sum));
      }
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        tile.sums[i] = fused(tag, hn::Set(tag, a[i / Vectors * job.a.line_stride]),
                             hn::LoadU(tag, b + (i % Vectors * Lanes)), tile.sums[i]);
      }
    }
    tile.end(job.sums, first, job.pitch, job.sums.end + (row * job.end_pitch) + column,
             job.end_pitch);
    if (++strip < job.strips) continue;
    strip = 0;
    row += Rows;
  }
}

template <class Sum, int Vectors, int Lanes = lanes<Sum>>
void multiply_strip(const strip_job<Sum>& job) {
  static constexpr std::array for_rows{
      multiply_tiles<Sum, 1, Vectors, Lanes>, multiply_tiles<Sum, 2, Vectors, Lanes>,
      multiply_tiles<Sum, 3, Vectors, Lanes>, multiply_tiles<Sum, 4, Vectors, Lanes>,
      multiply_tiles<Sum, 5, Vectors, Lanes>};
  const int64_t whole = job.rows / tile_rows * tile_rows;
  constexpr bool is_widest = Vectors == tile_vectors && Lanes > 1;
  if (job.fetches_ahead) {
    multiply_tiles<Sum, tile_rows, Vectors, Lanes, is_widest>(job, 0, whole);
  } else if (whole > 0) {
    multiply_tiles<Sum, tile_rows, Vectors, Lanes>(job, 0, whole);
  }
  if (whole < job.rows) for_rows[job.rows - whole - 1](job, whole, job.rows);
}

template <class Sum>
void multiply_lanes(const lanes_job<Sum>& given) {
  constexpr hn::CappedTag<Sum, lanes<Sum>> tag;
  const lanes_job<Sum> job = given;
  int64_t first = 0;
  for (int64_t row = 0; row < job.m; ++row) {
    for (int64_t column = 0; column < job.n; ++column, first += lane_vectors * lanes<Sum>) {
      chains<Sum, 1, lane_vectors, lanes<Sum>> item(job.sums, first, 0);
      const Sum* a = job.a.data + (row * job.a.line_stride);
      const Sum* b = job.b.data + (column * job.b.line_stride);
      for (int64_t left = job.depth; left > 0; --left, a += job.a.k_stride, b += job.b.k_stride) {
        for (int i = 0; i < lane_vectors; ++i) {
          item.sums[i] = fused(tag, hn::LoadU(tag, a + (i * lanes<Sum>)),
                               hn::LoadU(tag, b + (i * lanes<Sum>)), item.sums[i]);
        }
      }
      item.end(job.sums, first, 0, job.sums.end + first, 0);
    }
  }
}

/// A line for each lane, which is transposed as it is loaded. With `EndToEnd`, the lines are
/// consecutive slabs, as split-K makes of a vector, and so their places are constants.
template <class Sum, bool EndToEnd>
class lane_lines {
 public:
  using vector = hn::Vec<hn::CappedTag<Sum, lanes<Sum>>>;
  /// The items of k in a square, which has one 128-bit block of each line.
  static constexpr int side = std::min<int>(lanes<Sum>, 16 / sizeof(Sum));

  /// Lanes past the last of the `count` lines repeat that line.
  HWY_INLINE lane_lines(int64_t stride, int64_t count) {
    for (int64_t lane = 0; lane < lanes<Sum> && !EndToEnd; ++lane)
      starts_[lane] = std::min(lane, count - 1) * stride;
  }

  /// The hardware prefetcher loses track of several lines in one page. This fetches a later item
  /// than `k` of each line, or else an early item of the next vector's line.
  HWY_INLINE static void prefetch(const Sum* lines, int64_t k) {
    constexpr int64_t lead = 256 / sizeof(Sum);
    lines += k + lead + (k + lead < slab_depth ? 0 : (lanes<Sum> - 1) * slab_depth);
#pragma GCC unroll 16
    for (int lane = 0; lane < lanes<Sum>; ++lane) hwy::Prefetch(lines + (lane * slab_depth));
  }

  /// Gives a vector for each item of k, from the item of the first line at `first`.
  template <int Squares>
  HWY_INLINE void load(const Sum* first, vector (&squares)[Squares][side]) const {
#pragma GCC unroll 4
    for (int i = 0; i < side; ++i) {
      const Sum* blocks[lanes<Sum> / side];
#pragma GCC unroll 4
      for (int block = 0; block < lanes<Sum> / side; ++block)
        blocks[block] = first + start_of((block * side) + i);
#pragma GCC unroll 4
      for (int j = 0; j < Squares; ++j) {
        squares[j][i] = load_blocks<lanes<Sum>, side>(
            [&](int lane) { return blocks[lane / side] + (j * side); });
      }
    }
#pragma GCC unroll 4
    for (int j = 0; j < Squares; ++j) transpose_blocks(squares[j]);
  }

 private:
  HWY_INLINE int64_t start_of(int lane) const {
    return EndToEnd ? lane * slab_depth : starts_[lane];
  }

  /// Unless this is volatile, the compiler steps a pointer for each line, and runs out of
  /// registers.
  volatile int64_t starts_[lanes<Sum>];
};

/// The chains of one vector of a `lines_job`.
template <class Sum, int Rows, bool Pairs, bool EndToEnd>
struct line_chains {
  using lines = lane_lines<Sum, EndToEnd>;
  static constexpr int side = lines::side;
  static constexpr hn::CappedTag<Sum, lanes<Sum>> tag{};
  lines::vector sums[Rows];

  HWY_INLINE line_chains() {
#pragma GCC unroll 4
    for (auto& sum : sums) sum = hn::Zero(tag);
  }

  /// Goes on through `Squares` squares from `k`, without their first `skipped` items.
  template <int Squares>
  HWY_INLINE void add(const ready_operand<Sum>& a, const lines& a_lines, const Sum* b,
                      const lines& b_lines, int64_t k, int64_t skipped = 0) {
    typename lines::vector of_a[Squares][side];
    typename lines::vector of_b[Squares][side];
    if constexpr (Pairs) a_lines.load(a.data + k, of_a);
    b_lines.load(b + k, of_b);
#pragma GCC unroll 4
    for (int j = 0; j < Squares; ++j, k += side) {
#pragma GCC unroll 4
      for (int i = 0; i < side; ++i) {
        if (i < skipped) continue;
        const Sum* items = a.data + ((k + i) * a.k_stride);
#pragma GCC unroll 4
        for (int row = 0; row < Rows; ++row) {
          sums[row] = fused(tag, Pairs ? of_a[j][i] : hn::Set(tag, items[row * a.line_stride]),
                            of_b[j][i], sums[row]);
        }
      }
    }
  }
};

/// The lines from `line` up to `end_line`, in groups of `Vectors` whole vectors, or else one vector
/// that is not whole.
template <class Sum, int Rows, bool Pairs, int Vectors = 1, bool EndToEnd = false>
HWY_NOINLINE void multiply_line_vectors(const lines_job<Sum>& given, int64_t line,
                                        int64_t end_line) {
  using chain_set = line_chains<Sum, Rows, Pairs, EndToEnd>;
  using lines = chain_set::lines;
  constexpr int side = chain_set::side;
  constexpr auto tag = chain_set::tag;
  // Lines that share a set of L1 evict each other, so a cache line is best read in one go.
  constexpr int squares = tile_vectors;
  const lines_job<Sum> job = given;
  const lines a_lines(job.a.line_stride, end_line - line);
  const lines b_lines(job.b.line_stride, end_line - line);
  const int64_t step = lanes<Sum> * job.b.line_stride;
  for (; line < end_line; line += Vectors * lanes<Sum>) {
    ready_operand<Sum> a = job.a;
    if constexpr (Pairs) a.data += line * a.line_stride;
    const Sum* b = job.b.data + (line * job.b.line_stride);
    // Adding to -0 changes no number, not even a zero.
    typename lines::vector totals[Vectors * Rows];
    for (auto& sum : totals) sum = hn::Set(tag, -Sum{0});
    for (int64_t k = 0; k < job.depth;) {
      const int64_t end = std::min(k + job.slab_depth, job.depth);
      chain_set slabs[Vectors];
      for (; k + (squares * side) <= end; k += squares * side) {
        if constexpr (EndToEnd) {
          lines::prefetch(a.data, k);
          lines::prefetch(b, k);
        }
#pragma GCC unroll 2
        for (int i = 0; i < Vectors; ++i)
          slabs[i].template add<squares>(a, a_lines, b + (i * step), b_lines, k);
      }
      // The last square overlaps the one before, so that nothing after a line is read.
      for (; k < end; k += side) {
        const int64_t first = std::min(k, end - side);
#pragma GCC unroll 2
        for (int i = 0; i < Vectors; ++i)
          slabs[i].template add<1>(a, a_lines, b + (i * step), b_lines, first, k - first);
      }
#pragma GCC unroll 4
      for (int i = 0; i < Vectors * Rows; ++i)
        totals[i] = hn::Add(totals[i], slabs[i / Rows].sums[i % Rows]);
    }
    for (int i = 0; i < Vectors * Rows; ++i)
      hn::StoreU(totals[i], tag,
                 job.sums + (i % Rows * job.lines) + line + (i / Rows * lanes<Sum>));
  }
}

template <class Sum, int Rows, bool Pairs = false>
void multiply_lines(const lines_job<Sum>& job) {
  // A lone chain waits for its own latency, so two vectors go together, unless they have more lines
  // than the hardware prefetcher follows.
  constexpr int together = Rows == 1 && !Pairs && lanes<Sum> <= 8 ? 2 : 1;
  const int64_t whole = job.lines & -lanes<Sum>;
  const int64_t grouped = job.lines & -(together * lanes<Sum>);
  // A vector that is not whole spills into the next row of sums, and so must come first.
  if (whole < job.lines) multiply_line_vectors<Sum, Rows, Pairs>(job, whole, job.lines);
  if (grouped < whole) multiply_line_vectors<Sum, Rows, Pairs>(job, grouped, whole);
  if constexpr (Pairs) {
    if (job.a.line_stride == slab_depth && job.b.line_stride == slab_depth)
      return multiply_line_vectors<Sum, Rows, Pairs, together, true>(job, 0, grouped);
  }
  if (grouped > 0) multiply_line_vectors<Sum, Rows, Pairs, together>(job, 0, grouped);
}

template <class Sum>
constexpr micro_kernels<Sum> kernels{
    {lanes<Sum>, tile_vectors},
    {multiply_strip<Sum, 1>, multiply_strip<Sum, std::min(2, tile_vectors)>,
     multiply_strip<Sum, std::min(3, tile_vectors)>, multiply_strip<Sum, tile_vectors>},
    multiply_strip<Sum, 1, 1>,
    multiply_lanes<Sum>,
    {multiply_lines<Sum, 1>, multiply_lines<Sum, 2>, multiply_lines<Sum, 3>,
     multiply_lines<Sum, 4>},
    multiply_lines<Sum, 1, true>};

}  // namespace

const void* kernels_for(bool wide) {
  return wide ? static_cast<const void*>(&kernels<double>) : &kernels<float>;
}

}  // namespace warpwright::detail::gemm::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace warpwright::detail::gemm::cpu {

HWY_EXPORT(kernels_for);

template <class Sum>
const micro_kernels<Sum>& choose_micro_kernels() {
  return *static_cast<const micro_kernels<Sum>*>(
      HWY_DYNAMIC_DISPATCH(kernels_for)(std::is_same_v<Sum, double>));
}
template const micro_kernels<float>& choose_micro_kernels();
template const micro_kernels<double>& choose_micro_kernels();

}  // namespace warpwright::detail::gemm::cpu
#endif
