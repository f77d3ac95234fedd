#pragma once

#include <cstdint>

#include <warpwright/detail/core/staging.cuh>

#include "reduce/cuda/plan.hpp"

// Copies a tile of each input to a warp's stage. The whole warp calls every function. Places in the
// stage are counted in bytes from the start of the block's shared memory.

namespace warpwright::detail::reduce::gpu {

/// Some slices by some items, each indexed by `side`.
struct tile {
  std::int64_t first[2];
  int count[2];

  __device__ std::int64_t first_on(side which) const {
    return which == kept_side ? first[kept_side] : first[reduced_side];
  }
  __device__ int count_on(side which) const {
    return which == kept_side ? count[kept_side] : count[reduced_side];
  }
};

/// Where each input's first item of a tile lies in the stage.
struct staged_tile {
  int at[input_roles];
};

__device__ inline int place_in_vector(const std::byte* address) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) % vector_bytes);
}

/// `to` has the same place within a vector as `from`. There may be one `l2_policy`.
template <class... Policy>
__device__ void copy_span(int to, const std::byte* from, int bytes, Policy... policy) {
  const int lane = lane_index();
  const int head = smaller(-to & (vector_bytes - 1), bytes);
  const int end = bytes - ((bytes - head) & (vector_bytes - 1));
  const std::uint32_t stage = shared_address(dynamic_shared()) + to;
  constexpr int round_bytes = warp_width * vector_bytes;
#pragma unroll 1
  for (int at = head + (lane * vector_bytes); at < end; at += 4 * round_bytes) {
    const int left = end - at;
#pragma unroll
    for (int i = 0; i < 4 * round_bytes; i += round_bytes)
      copy_async_if<vector_bytes>(i < left, stage + at + i, from + at + i, policy...);
  }
  if (end - head == bytes) return;
  // Half of the lanes have a byte before the vectors, and half a byte after.
  const int at = lane < vector_bytes ? lane : end + lane - vector_bytes;
  if (at < (lane < vector_bytes ? head : bytes)) dynamic_shared()[to + at] = from[at];
}

/// A lane copies the same vector of one line after another.
__device__ inline void copy_lines(const stage_plan& plan, int to, const std::byte* from, int lines,
                                  int line_bytes, std::int64_t apart, int pitch) {
  const int lane = lane_index();
  const int together = plan.lines_at_once;
  const int first_line = (lane * plan.line_reciprocal) >> 20;
  // No vector may start before the array does.
  const int early = place_in_vector(from);
  const bool skips_first = from - early < plan.lowest;
  if (skips_first && lane < smaller(vector_bytes - early, line_bytes)) [[unlikely]]
    dynamic_shared()[to + lane] = from[lane];
  if (first_line >= together) return;
#pragma unroll 1
  for (int vector = lane - (first_line * plan.line_vectors); vector < plan.line_vectors;
       vector += warp_width) {
    int line = first_line + (skips_first && (first_line | vector) == 0 ? together : 0);
    const std::byte* start = from + (line * apart);
    std::byte* staged = dynamic_shared() + to + (line * pitch);
#pragma unroll 2
    for (; line < lines; line += together, start += together * apart, staged += together * pitch) {
      const int at = (vector * vector_bytes) - place_in_vector(start);
      if (at < line_bytes)
        copy_async_part(staged + at, start + at, smaller(line_bytes - at, vector_bytes));
    }
  }
}

/// The units of a gather that a lane has in flight.
inline constexpr int gather_batch = long_table_entries / warp_width;

/// Copies the first `count` of the units at `offsets` from `from`, to places that are `step` apart.
template <class Unit>
__device__ void copy_units(int to, int step, const std::byte* from,
                           const std::int64_t (&offsets)[gather_batch], int count) {
  if constexpr (sizeof(Unit) >= 4) {
    const std::uint32_t stage = shared_address(dynamic_shared()) + to;
#pragma unroll
    for (int i = 0; i < gather_batch; ++i)
      copy_async_if<sizeof(Unit)>(i < count, stage + (i * step), from + offsets[i]);
  } else {
    Unit units[gather_batch];  // `cp.async` moves nothing narrower than a word.
#pragma unroll
    for (int i = 0; i < gather_batch; ++i)
      units[i] = i < count ? __ldg(reinterpret_cast<const Unit*>(from + offsets[i])) : 0;
#pragma unroll
    for (int i = 0; i < gather_batch; ++i) {
      if (i < count) *reinterpret_cast<Unit*>(dynamic_shared() + to + (i * step)) = units[i];
    }
  }
}

/// The offsets in bytes of `count` items along a side, which are 2^shift apart from index `first`.
/// They go to `table`, and `count` is at most `long_table_entries`.
__device__ inline void fill_table(std::int64_t* table, const slicing& slices, role array,
                                  side which, std::int64_t first, int count, int shift,
                                  int item_bytes) {
  const int lane = lane_index();
  const bool takes = slices.gathers(array) && which == slices.take_side;
#pragma unroll 1
  for (role each = takes ? take_role : array;; each = array) {
    const bool adds = takes && each == array;
#pragma unroll 1
    for (int i = lane; i < count; i += warp_width) {
      const std::int64_t term = slices.offset(each, which, first + (i << shift));
      table[i] = each == take_role ? term : (term * item_bytes) + (adds ? table[i] : 0);
    }
    if (each == array) return;
    std::int64_t rows[gather_batch];  // The loads overlap.
#pragma unroll
    for (int i = 0; i < gather_batch; ++i) {
      if (const int entry = lane + (i * warp_width); entry < count)
        rows[i] = slices.take[table[entry]];
    }
#pragma unroll
    for (int i = 0; i < gather_batch; ++i) {
      if (const int entry = lane + (i * warp_width); entry < count)
        table[entry] = slices.take.checked(table[entry], rows[i]) * slices.take_stride * item_bytes;
    }
    if (slices.steps[array][which] == 0) return;
  }
}

/// Copies the units at the offsets in the two tables. 2^short_bits lanes lie along the short side.
template <class Unit>
__device__ void copy_tabled(int to, const std::byte* data, const std::int64_t* table, int longs,
                            int shorts, int long_step, int short_step, int short_bits) {
  const int long_lanes = warp_width >> short_bits;
#pragma unroll 1
  for (int unit = lane_index() >> short_bits; unit < longs; unit += gather_batch * long_lanes) {
    std::int64_t offsets[gather_batch];
#pragma unroll
    for (int i = 0; i < gather_batch; ++i)
      offsets[i] = table[smaller(unit + (i * long_lanes), longs - 1)];
    const int count = ((longs - 1 - unit) >> (log2_up(warp_width) - short_bits)) + 1;
#pragma unroll 1
    for (int across = lane_index() & ((1 << short_bits) - 1); across < shorts;
         across += 1 << short_bits) {
      copy_units<Unit>(to + (across * short_step) + (unit * long_step), long_lanes * long_step,
                       data + table[long_table_entries + across], offsets, count);
    }
  }
}

/// Lanes lie along the side where the units are closest. An offset is a term for each side, so only
/// the tile's edges need working out.
__device__ inline void gather_tile(const slicing& slices, role array, const stage_plan& plan,
                                   int stage, const tile& part) {
  auto* table = reinterpret_cast<std::int64_t*>(dynamic_shared() + stage);
  const int inner_units = part.count_on(plan.inner) >> plan.unit_bits;
  const auto long_side = static_cast<side>(inner_units > warp_width ? plan.inner : 1 - plan.inner);
  const auto short_side = static_cast<side>(1 - long_side);
  const auto shift_on = [&](side which) { return which == plan.inner ? plan.unit_bits : 0; };
  const auto units_on = [&](side which) { return part.count_on(which) >> shift_on(which); };
  const auto step_on = [&](side which) { return plan.steps[which] << shift_on(which); };

#pragma unroll 1
  for (int short_first = 0; short_first < units_on(short_side); short_first += warp_width) {
    const int shorts = smaller(units_on(short_side) - short_first, warp_width);
    // The first turn fills the short side's table.
#pragma unroll 1
    for (int done = -long_table_entries; done < units_on(long_side); done += long_table_entries) {
      const side which = done < 0 ? short_side : long_side;
      const int longs = smaller(units_on(long_side) - done, long_table_entries);
      __syncwarp();  // The table has been read.
      fill_table(table + (done < 0 ? long_table_entries : 0), slices, array, which,
                 part.first_on(which) + ((done < 0 ? short_first : done) << shift_on(which)),
                 done < 0 ? shorts : longs, shift_on(which), plan.item_bytes);
      if (done < 0) continue;
      __syncwarp();  // The tables are filled.
      const auto copy = [&]<class Unit>(Unit) {
        copy_tabled<Unit>(
            stage + plan.base + (short_first * step_on(short_side)) + (done * step_on(long_side)),
            slices.data[array], table, longs, shorts, step_on(long_side), step_on(short_side),
            long_side == plan.inner ? 0 : 32 - __clz(shorts - 1));
      };
      if (const int unit_bytes = plan.item_bytes << plan.unit_bits; unit_bytes > 4) {
        unit_bytes == 8 ? copy(std::uint64_t{}) : copy(uint4{});
      } else if (unit_bytes == 4) {
        copy(std::uint32_t{});
      } else {
        unit_bytes == 2 ? copy(std::uint16_t{}) : copy(std::uint8_t{});
      }
    }
  }
}

/// Both places are multiples of `Unit`, and so is the length.
template <int Unit>
__device__ void copy_stretch(int to, const std::byte* from, int bytes) {
  constexpr int batch = Unit >= 4 ? 4 : 8;
  constexpr int step = warp_width * Unit;
  to += lane_index() * Unit;
  from += lane_index() * Unit;
#pragma unroll 1
  for (int at = 0; at < bytes; at += batch * step) {
    const int left = bytes - at - (lane_index() * Unit);
    if constexpr (Unit >= 4) {
      const std::uint32_t stage = shared_address(dynamic_shared()) + to + at;
#pragma unroll
      for (int i = 0; i < batch * step; i += step)
        copy_async_if<Unit>(i < left, stage + i, from + at + i);
    } else {
      using unit = unsigned_of_size<Unit>;
      unit units[batch];  // `cp.async` moves nothing narrower than a word.
#pragma unroll
      for (int i = 0; i < batch; ++i)
        units[i] =
            i * step < left ? __ldg(reinterpret_cast<const unit*>(from + at + (i * step))) : 0;
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        if (i * step < left)
          *reinterpret_cast<unit*>(dynamic_shared() + to + at + (i * step)) = units[i];
      }
    }
  }
}

/// Each lane works out where one stretch lies, and the warp then copies them in turn.
__device__ inline void copy_runs(const slicing& slices, role array, const stage_plan& plan, int to,
                                 const tile& part) {
  const divisor& run = slices.extents[slices.bounds[2] - 1];
  const std::int64_t first = part.first[reduced_side];
  const std::int64_t end = first + part.count[reduced_side];
  const std::int64_t first_run = run.quotient(first);
  const auto in_slice = static_cast<unsigned>(run.quotient(end - 1) - first_run) + 1;
  const unsigned stretches = in_slice * part.count[kept_side];
#pragma unroll 1
  for (unsigned done = 0; done < stretches; done += warp_width) {
    const unsigned own = smaller(done + lane_index(), stretches - 1);
    const std::int64_t start = (first_run + (own % in_slice)) * run.value;
    const std::int64_t index = larger(start, first);
    const std::int64_t offset =
        slices.offset(array, kept_side, part.first[kept_side] + (own / in_slice)) +
        slices.offset(array, reduced_side, index);
    const std::byte* const own_from = slices.data[array] + (offset * plan.item_bytes);
    const auto own_bytes =
        static_cast<int>(smaller(start + run.value, end) - index) * plan.item_bytes;
    const int own_to = to + (static_cast<int>(own / in_slice) * plan.steps[kept_side]) +
                       (static_cast<int>(index - first) * plan.item_bytes);
    const auto copy_each = [&]<int Unit>() {
#pragma unroll 1
      for (int i = 0; i < smaller<int>(stretches - done, warp_width); ++i)
        copy_stretch<Unit>(shuffle(own_to, i), shuffle(own_from, i), shuffle(own_bytes, i));
    };
    if (const int unit_bytes = plan.item_bytes << plan.unit_bits; unit_bytes >= 4) {
      unit_bytes == vector_bytes ? copy_each.template operator()<vector_bytes>()
                                 : copy_each.template operator()<4>();
    } else {
      unit_bytes == 2 ? copy_each.template operator()<2>() : copy_each.template operator()<1>();
    }
  }
}

/// Starts to copy one array's tile, and returns the place of its first item. The code for the
/// kinds after `Last` is left out, since it would take registers from the others.
template <copy_kind Last>
__device__ int stage_array(const tile_job& job, role array, int stage, const tile& part) {
  const stage_plan& plan = job.stages[array];
  int to = stage + plan.base;
  if (Last >= copy_kind::gather && plan.kind >= copy_kind::gather) [[unlikely]] {
    Last == copy_kind::runs&& plan.kind == copy_kind::runs
        ? copy_runs(job.slices, array, plan, to, part)
        : gather_tile(job.slices, array, plan, stage, part);
    return to;
  }
  std::int64_t offset = part.first[kept_side] * plan.strides[kept_side];
  if (plan.strides[kept_side] == slicing::uneven) [[unlikely]]
    offset = job.slices.offset(array, kept_side, part.first[kept_side]) * plan.item_bytes;
  const std::byte* from =
      plan.data + offset + (part.first[reduced_side] * plan.strides[reduced_side]);
  to += place_in_vector(from);
  if (plan.kind == copy_kind::span) {
    copy_span(to, from,
              ((part.count[kept_side] - 1) * plan.steps[kept_side]) +
                  ((part.count[reduced_side] - 1) * plan.steps[reduced_side]) + plan.item_bytes);
  } else {
    const auto outer = static_cast<side>(1 - plan.inner);
    copy_lines(plan, to, from, part.count_on(outer),
               ((part.count_on(plan.inner) - 1) * plan.steps[plan.inner]) + plan.item_bytes,
               plan.strides[outer], plan.steps[outer]);
  }
  return to;
}

/// The tile must not be empty.
template <copy_kind Last = copy_kind::gather>
__device__ staged_tile stage_tile(const tile_job& job, int stage, const tile& part) {
  __syncwarp();  // The last tile has been read.
  staged_tile staged{};
  int array = 0;
#pragma unroll 1
  do {
    if (job.stages[array].kind == copy_kind::none) continue;
    const int at = stage_array<Last>(job, static_cast<role>(array), stage, part);
    if (array == items_role) staged.at[items_role] = at;
    if (array <= factors_role) staged.at[factors_role] = at;
    staged.at[mask_role] = at;
  } while (++array < job.inputs);
  finish_staging();
  return staged;
}

}  // namespace warpwright::detail::reduce::gpu
