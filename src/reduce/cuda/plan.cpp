#include "reduce/cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/text.hpp"
#include "reduce/cuda/stage_plan.hpp"

namespace warpwright::detail::reduce::gpu {
namespace {

using std::int64_t;

constexpr int64_t most_tickets = (stream_zero_bytes - sizeof(counters)) / sizeof(unsigned);
constexpr int64_t most_tile_slices = 32 * int64_t{lanes};

int64_t power_at_most(int64_t value) {
  return static_cast<int64_t>(std::bit_floor<std::uint64_t>(larger<int64_t>(value, 1)));
}

class planner {
 public:
  planner(planned_job& plan, const kernel_traits& kernel, const segment_table& table)
      : plan_(plan),
        job_(plan.job),
        kernel_(kernel),
        table_(table),
        slices_(job_.slices.counts[kept_side]),
        length_(job_.slices.counts[reduced_side]),
        resident_warps_(int64_t{kernel.multiprocessors} * kernel.resident_blocks * block_warps) {}

  void plan() {
    int item_bytes = 0;
    for (const role array : {items_role, factors_role, mask_role})
      item_bytes += job_.slices.has(array) ? job_.slices.item_bytes(array) : 0;
    // A mask does not shrink the tiles, unless they would not fit.
    int64_t room = power_at_most(table_.tile_bytes * 5 / 4 / item_bytes);
    do {
      job_.slices.offsets ? plan_ragged(room) : plan_even(room);
      room /= 2;
    } while (!plan_stages(job_));
  }

 private:
  /// Neighbouring slices that share a warp's lanes, in strips of about equal width.
  int64_t strip_width() const {
    const auto strips = divide_up<int64_t>(slices_, lanes);
    return strips > 4 ? lanes : divide_up(slices_, strips);
  }

  /// The fewest slices in a tile that let its loads fill whole cache lines.
  int64_t least_slices() const {
    const slicing& slices = job_.slices;
    if (slices.inner_spacing(kept_side) <= slices.inner_spacing(reduced_side)) return strip_width();
    if (slices.steps[items_role][reduced_side] != slicing::uneven ||
        has_long_runs(slices, items_role))
      return 1;
    const int64_t run_bytes =
        slices.extents[slices.bounds[2] - 1].value * slices.item_bytes(items_role);
    return smaller<int64_t>(slices_, run_bytes < vector ? lanes : gathered_slices);
  }

  /// Small work is spread thinly, since a warp's instructions take as long as its loads.
  int64_t warps_for(int64_t work, int64_t room, int waves) const {
    constexpr int tiles_each = 4;
    return std::max({int64_t{1}, smaller(work / table_.least_tile_items, resident_warps_ / 2),
                     smaller(work / room, resident_warps_),
                     smaller(work / (tiles_each * room), resident_warps_ * waves)});
  }

  /// The partial results that fit in 768 KiB and 1.25% of the input.
  int64_t most_partials() const {
    const int64_t input = slices_ * length_ * job_.slices.item_bytes(items_role);
    return ((input / 80) + (3 << 18)) / kernel_.tally_bytes;
  }

  void plan_even(int64_t room) {
    int64_t width = least_slices();
    const int64_t warps = warps_for(slices_ * length_, room, table_.waves);
    // Slices that are short enough get only a share of a warp's lanes.
    const int64_t wider =
        std::min({room / larger<int64_t>(length_, 1), divide_up(slices_, warps), most_tile_slices});
    width = larger(width, wider >= lanes ? wider / lanes * lanes : power_at_most(wider));
    job_.groups = divide_up(slices_, width);
    job_.team_bits = log2_up(lanes) - log2_up(static_cast<int>(smaller<int64_t>(width, lanes)));

    const int64_t depth = room / width;
    const int64_t tiles = divide_up(length_, larger<int64_t>(depth, 1));
    const int64_t pieces =
        width > lanes ? 1
                      : std::clamp<int64_t>(warps / job_.groups, 1, larger<int64_t>(length_, 1));
    job_.warp_bits =
        log2_up(static_cast<int>(power_at_most(smaller<int64_t>(pieces, block_warps))));
    int64_t blocks = 1;
    if (tiles > block_warps && job_.groups <= most_tickets) {
      // One block merges all the blocks' results, which must not take longer than the work saved.
      const auto balanced = static_cast<int64_t>(
          std::sqrt(12.0 * static_cast<double>(tiles) * (1 << job_.team_bits)));
      blocks = std::min({pieces / block_warps, balanced, most_partials() / (job_.groups * width)});
      const int64_t wave = resident_warps_ / block_warps / job_.groups;
      if (blocks > wave && job_.groups < block_warps) blocks = wave;
      blocks = larger<int64_t>(blocks, 1);
    }

    // Every warp takes as many tiles as the others, and they start on whole vectors.
    const int64_t sharers = blocks << job_.warp_bits;
    const int64_t even = divide_up(length_, larger<int64_t>(round_up(tiles, sharers), 1));
    const int64_t multiple = width == 1 ? 4 * vector : vector;
    const int64_t items =
        even > vector / 2 ? round_up(even, multiple) : power_at_most((2 * even) - 1);
    job_.sides[kept_side] = static_cast<int>(width);
    job_.sides[reduced_side] =
        static_cast<int>(larger<int64_t>(std::min({items, depth, length_}), 1));

    plan_.blocks = static_cast<int>(divide_up<int64_t>(job_.groups, block_warps >> job_.warp_bits));
    plan_.blocks_y = static_cast<int>(blocks);
    plan_.scratch = {};
    if (blocks > 1) ask_for(job_.groups, job_.groups * blocks * width);
  }

  void plan_ragged(int64_t room) {
    const int64_t width = strip_width();
    job_.groups = divide_up(slices_, width);
    job_.team_bits = log2_up(lanes) - log2_up(static_cast<int>(width));
    job_.segment_cost = job_.slices.take ? 4 : 20;
    const int64_t work = slices_ * (length_ + (job_.segment_cost * job_.slices.offsets.segments));
    const int64_t warps = warps_for(work, room, table_.ragged_waves);
    // A range has a place for the partial result at each of its ends.
    const auto ranges = larger<int64_t>(
        std::min({warps, most_tickets, most_partials() / (2 * width)}) / job_.groups, 1);
    job_.ranges = divisor(ranges);
    job_.strips = divisor(job_.groups);
    job_.sides[kept_side] = static_cast<int>(width);
    job_.sides[reduced_side] = static_cast<int>(room / width);
    plan_.blocks = static_cast<int>(divide_up<int64_t>(ranges * job_.groups, block_warps));
    plan_.scratch = {};
    if (ranges > 1) ask_for(ranges * job_.groups, 2 * ranges * job_.groups * width);
  }

  void ask_for(int64_t tickets, int64_t partials) {
    plan_.scratch = {.bytes = static_cast<std::size_t>(partials * kernel_.tally_bytes),
                     .zeroed_bytes = sizeof(counters) + (tickets * sizeof(unsigned))};
  }

  planned_job& plan_;
  tile_job& job_;
  const kernel_traits& kernel_;
  const segment_table& table_;
  int64_t slices_;
  int64_t length_;
  int64_t resident_warps_;
};

/// A word of a superaccumulator takes the items of any slice or chunk of up to this length.
constexpr int64_t longest_exact_run = 1 << 20;

int entry_words(const tile_job& job) {
  const exact::moments held =
      exact::moments_for(job.results.operation, job.slices.has(factors_role));
  return long_list::header_words + 1 + exact::layout_for(job.slices.type, held).words();
}

void plan_list(planned_job& plan, int64_t longest_unlisted) {
  const slicing& slices = plan.job.slices;
  const int64_t length = slices.counts[reduced_side];
  long_list& list = plan.job.list;
  list.longest_unlisted = longest_unlisted;
  if (length <= longest_unlisted) return;
  // Enough chunks to balance any GPU's warps.
  list.chunk_items =
      std::clamp<int64_t>(slices.counts[kept_side] * length / 8192, 1024, longest_exact_run);
  list.capacity =
      smaller<int64_t>(slices.counts[kept_side] * (slices.offsets ? length / longest_unlisted : 1),
                       (1 << (63 - long_list::chunk_bits)) - 1);
  list.entry_words = entry_words(plan.job);
  plan.entries_at = reserve(plan.scratch.bytes, list.capacity * list.entry_words * sizeof(int64_t));
  plan.scratch.zeroed_bytes = larger(plan.scratch.zeroed_bytes, sizeof(counters));
}

bool has_one_column(const slicing& slices) {
  return slices.offsets && slices.counts[kept_side] == 1 &&
         slices.steps[items_role][reduced_side] == 1;
}

planned_job start_plan(const slicing& slices, const result_array& results) {
  planned_job plan{};
  plan.job.slices = slices;
  plan.job.results = results;
  plan.job.inputs = 1 + (slices.has(mask_role) ? mask_role : int{slices.has(factors_role)});
  plan.job.filters = slices.filters();
  const auto is_even = [&](role array) {
    return !slices.has(array) ||
           (!slices.gathers(array) && slices.steps[array][reduced_side] != slicing::uneven);
  };
  plan.job.has_even_floats = (slices.type == dtype::f32 || slices.type == dtype::f64) &&
                             !slices.filters() && is_even(items_role) && is_even(factors_role);
  plan.job.stages[items_role].item_bytes = size_of(slices.type);
  plan.job.in_order = slices.steps[output_role][kept_side] == 1 || slices.counts[kept_side] == 1;
  return plan;
}

}  // namespace

void planned_job::take_scratch(const scratch_lease& lease) {
  job.zeros = lease.zeroed<counters>();
  job.partials = lease.data<void>();
  job.list.entries = lease.data<int64_t>(entries_at);
}

std::string_view planned_job::copy_name() const {
  return name_from("copy", job.stages[items_role].kind, {"", "span", "lines", "gather", "runs"});
}

bool planned_job::has_short_slices() const {
  // Less work is not worth a second launch.
  return job.in_order && job.sides[kept_side] > lanes &&
         job.slices.counts[kept_side] * job.slices.counts[reduced_side] > 1 << 21;
}

bool planned_job::gathers() const {
  return std::ranges::any_of(job.stages,
                             [](const stage_plan& each) { return each.kind >= copy_kind::gather; });
}

bool planned_job::is_packed() const {
  const stage_plan& items = job.stages[items_role];
  return job.slices.is_plain() && items.kind == copy_kind::span &&
         items.steps[reduced_side] == items.item_bytes;
}

void planned_job::stage_line(int tile_bytes, int l2_bytes) {
  // No other array or table needs room, so the tiles can be half as large again.
  const int arrays = job.slices.has(factors_role) ? 2 : 1;
  const int bytes = std::clamp(tile_bytes / 256 * 384, least_stage_bytes, most_stage_bytes);
  stage_plan& items = job.stages[items_role];
  items.data = job.slices.data[items_role];
  items.steps[reduced_side] = items.item_bytes;
  job.stage_bytes = bytes;
  job.is_fleeting = job.slices.offsets.rows * items.item_bytes > l2_bytes;
  job.sides[reduced_side] = ((bytes / arrays) - line_bytes) / items.item_bytes;
  job.grain = vector / items.item_bytes;
}

void planned_job::defer() {
  job.defers = true;
  scratch.zeroed_bytes = larger(scratch.zeroed_bytes, sizeof(counters));
}

bool is_line(const slicing& slices) { return has_one_column(slices) && slices.is_plain(); }

bool gathers_line(const slicing& slices) {
  return has_one_column(slices) && !slices.filters() && slices.gathers(factors_role) &&
         slices.take_side == reduced_side && slices.steps[take_role][reduced_side] == 1;
}

planned_job plan_tiles(const slicing& slices, const result_array& results,
                       const kernel_traits& kernel, const segment_table& table) {
  planned_job plan = start_plan(slices, results);
  planner(plan, kernel, table).plan();
  if (!kernel.lists) return plan;
  // An exact sum is rare here, so a second launch is worth its cost only if a warp would otherwise
  // have to sum a great many items while others stand idle.
  constexpr int64_t most_warp_items = 1 << 17;
  // The list takes at most this share of the input's bytes.
  constexpr int list_share = 160;
  const auto longest_unlisted = larger<int64_t>(
      list_share * int64_t{sizeof(int64_t)} * entry_words(plan.job) / slices.item_bytes(items_role),
      4096);
  const int64_t length = slices.counts[reduced_side];
  // A second launch adds only a few percent to the time of this many bytes.
  constexpr int64_t many_bytes = 1 << 27;
  const bool is_large =
      slices.counts[kept_side] * length * slices.item_bytes(items_role) >= many_bytes;
  const bool shares = slices.offsets || plan.job.sides[kept_side] * length > most_warp_items ||
                      (is_large && plan.job.warp_bits > 0);
  plan_list(plan, shares ? longest_unlisted : longest_exact_run);
  if (shares && length <= longest_unlisted) plan.defer();
  return plan;
}

planned_job plan_states(const slicing& slices, const result_array& results, int multiprocessors) {
  planned_job plan = start_plan(slices, results);
  const int64_t warps = int64_t{multiprocessors} * 4 * block_warps;
  const auto batch = smaller<int64_t>(power_at_most(slices.results() / warps), lanes);
  const int64_t width = smaller(batch, slices.counts[kept_side]);
  tile_job& job = plan.job;
  job.sides[kept_side] = static_cast<int>(width);
  job.sides[reduced_side] = static_cast<int>(batch / width);
  job.groups = divide_up(slices.counts[kept_side], width);
  job.strips = divisor(job.groups);
  job.stage_bytes = most_stage_bytes;
  const int64_t rows = divide_up(slices.offsets ? slices.offsets.segments : 1, batch / width);
  plan.blocks = static_cast<int>(divide_up<int64_t>(rows * job.groups, block_warps));
  // The list has 512 entries at most, or one for each million items.
  const int64_t items = slices.counts[kept_side] * slices.counts[reduced_side];
  plan_list(plan, std::clamp<int64_t>(items / 512, 2048, longest_exact_run));
  return plan;
}

}  // namespace warpwright::detail::reduce::gpu
