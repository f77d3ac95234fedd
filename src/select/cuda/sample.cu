// Samples with no sort. Top-k, top-p and the draw are each a search for the first item at which a
// running sum exceeds a target: the first two in order of falling weight, and the draw in order of
// index. A search is radix selection on exact sums, which `mass_table.cuh` keeps.

#include <algorithm>
#include <bit>

#include <warpwright/detail/core/trace.hpp>

#include "select/cuda/block_select.cuh"
#include "select/cuda/lines.cuh"
#include "select/cuda/mass_table.cuh"

namespace warpwright::detail::select::gpu {
namespace {

using std::int64_t;

constexpr int most_threads = 1024;

struct sample_job {
  line_list lines;
  float_format format;
  /// Enough for the sum of a row's counts.
  int length_bits;
  int table_bytes;
  sample_call call;

  /// For weights whose exponents differ by `spread` at most.
  __host__ __device__ int words_for(int spread) const {
    return divide_up(spread + format.fraction_bits + 1 + length_bits, 32);
  }
};

/// The whole team calls each member. The bits of weights that are not negative rise with their
/// values.
template <class Bits>
class row_sampler {
  using word = word_of<Bits>;

 public:
  __device__ row_sampler(const sample_job& job, int64_t row)
      : job_(job), weights_(job.lines.line<Bits>(row)) {}

  /// Returns false if a weight is bad, or if none is above zero.
  __device__ bool find_range() {
    __shared__ word bounds[2][warp_width];
    const auto sign = static_cast<word>(job_.format.sign_bit());
    // Less 1, a zero wraps round to the top.
    word least = ~word{0};
    word greatest = 0;
    for_each({0, static_cast<std::uint64_t>(job_.lines.length - 1)}, [&](word bits, std::uint64_t) {
      least = smaller<word>(least, bits - 1);
      greatest = larger(greatest, bits == sign ? 0 : bits);
    });
    least = warp_least(least);
    greatest = warp_least(~greatest);
    if (lane_index() == 0) {
      bounds[0][threadIdx.x / warp_width] = least;
      bounds[1][threadIdx.x / warp_width] = greatest;
    }
    sync_cluster();  // Every warp's bounds are stored.
    const int warp = smaller<int>(lane_index(), (blockDim.x / warp_width) - 1);
#pragma unroll
    for (int member = 0; member < most_team_size; ++member) {
      if (member >= cluster_blocks()) break;
      least = smaller(least, *in_block(member, &bounds[0][warp]));
      greatest = smaller(greatest, *in_block(member, &bounds[1][warp]));
    }
    least_ = warp_least(least) + 1;
    greatest_ = ~warp_least(greatest);
    return greatest_ > 0 && greatest_ < job_.format.infinity();
  }

  __device__ int64_t draw_index(const draw& numbers) {
    enum stage : std::uint8_t { top_k, top_p, drawing };
#pragma unroll 1
    for (int now = top_k;; ++now) {
      if (now == top_k ? numbers.top_k >= job_.lines.length : now == top_p && numbers.top_p == 1)
        continue;
      counts_ = now == top_k;
      floor_ = job_.format.exponent_of(least_) - job_.format.min_exponent();
      const mass_table table(dynamic_shared(), job_.table_bytes,
                             counts_ ? divide_up(job_.length_bits, 32)
                                     : job_.words_for(job_.format.exponent_of(greatest_) -
                                                      job_.format.exponent_of(least_)));
      __syncthreads();  // The last table has been read.
      mass_table::share wanted;
      if (counts_) table.aim_at(numbers.top_k - 1);
      if (!counts_) wanted = {now == top_p ? numbers.top_p : numbers.u, now == top_p};
      if (now != drawing && !find_weight(table, wanted)) continue;
      last_ = find_index(table, wanted, now == drawing ? greatest_ : least_);
      if (now == drawing) return last_;
    }
  }

 private:
  using key_range = code_range<std::uint64_t>;

  /// Calls `visit(bits, place)` for this block's share of some indices. `place` counts from the
  /// first. A block that is `alone` takes them all.
  template <class Visit>
  __device__ __forceinline__ void for_each(const key_range& indices, Visit visit,
                                           bool alone = false) const {
    const std::uint64_t share = (indices.span >> (alone ? 0 : __ffs(cluster_blocks()) - 1)) + 1;
    const std::uint64_t skipped = alone ? 0 : smaller(share * team_member(), indices.span + 1);
    for_each_item<sizeof(Bits) == 2 ? 1 : 2>(
        weights_ + indices.low + skipped, smaller(share, indices.span + 1 - skipped),
        [&](Bits bits, int64_t i) { visit(bits, skipped + i); });
  }

  __device__ bool is_kept(word bits, std::uint64_t index) const {
    return bits != least_ || index <= last_;
  }

  __device__ __forceinline__ void add(const mass_table& table, unsigned slot, word bits) const {
    const int fraction_bits =
        sizeof(Bits) == 2
            ? job_.format.fraction_bits
            : format_of<std::conditional_t<sizeof(Bits) == 4, float, double>>().fraction_bits;
    const unsigned steps = larger(static_cast<unsigned>(bits >> fraction_bits), 1U) - 1;
    const word significand = bits - (word{steps} << fraction_bits);
    table.add<word>(slot, counts_ ? 1 : significand, counts_ ? 0 : steps - floor_);
  }

  /// Raises the least kept weight to the one at which the target is passed. Returns true if only
  /// some of its copies may be kept.
  __device__ bool find_weight(const mass_table& table, mass_table::share& wanted) {
    const key_range all{0, static_cast<std::uint64_t>(job_.lines.length - 1)};
    // A key is how far a weight's bits are below the greatest's.
    code_range<word> keys{0, greatest_ - least_};
    bool has_ties = true;
#pragma unroll 1
    do {
      const int shift = keys.shift_for(table.slot_bits());
      const word top = greatest_ - keys.low;
      table.clear();
      for_each(all, [&](word bits, std::uint64_t index) {
        if (top - bits <= keys.span && is_kept(bits, index))
          add(table, static_cast<unsigned>((top - bits) >> shift), bits);
      });
      const mass_table::choice found = table.find(wanted, false);
      // A row may have fewer than k weights above zero.
      if (found.slot == mass_table::none) return false;
      wanted = {};
      keys = keys.bin(found.slot, shift);
      has_ties = found.items != 1 || job_.length_bits > 32;
    } while (has_ties && keys.span > 0);
    if (const word least = greatest_ - keys.low - keys.span; least != least_) {
      least_ = least;
      last_ = ~std::uint64_t{0};
    }
    return has_ties;
  }

  /// The index at which the kept weights of up to `greatest` pass the target.
  __device__ std::uint64_t find_index(const mass_table& table, mass_table::share wanted,
                                      word greatest) const {
    key_range indices{0, static_cast<std::uint64_t>(job_.lines.length - 1)};
#pragma unroll 1
    while (indices.span > 0) {
      // Neighbouring lanes would meet at one slot, so a large table gives each a slot of the group.
      const bool by_group =
          table.slot_bits() >= 8 &&
          (indices.span >> (table.slot_bits() + 3) > 0 || indices.span < warp_width);
      const int shift = indices.shift_for(table.slot_bits() - (by_group ? 5 : 0));
      // Each block takes a few items sooner than the team can meet.
      const bool alone = indices.span < 8 * blockDim.x;
      table.clear();
      for_each(
          indices,
          [&](word bits, std::uint64_t place) {
            if (bits - least_ > greatest - least_ || !is_kept(bits, indices.low + place)) return;
            const auto bin = static_cast<unsigned>(place >> shift);
            add(table, by_group ? (bin * warp_width) + lane_index() : bin, bits);
          },
          alone);
      indices = indices.bin(table.find(wanted, by_group, alone).slot, shift);
      wanted = {};
    }
    return indices.low;
  }

  const sample_job& job_;
  const Bits* weights_;
  /// The kept weights lie from `least_` to `greatest_`, and no copy of `least_` is kept after
  /// `last_`.
  word least_ = 0;
  word greatest_ = 0;
  std::uint64_t last_ = ~std::uint64_t{0};
  /// Whether each weight counts as 1. Otherwise sums are in units of 2^floor_ least subnormals.
  bool counts_ = false;
  int floor_ = 0;
};

template <class Bits>
__global__ void __launch_bounds__(most_threads)
    sample_kernel(const __grid_constant__ sample_job job) {
  wait_for_prior_grid();
  const sample_call& call = job.call;
#pragma unroll 1
  for (int64_t row = blockIdx.x / cluster_blocks(); row < job.lines.slices;
       row += gridDim.x / cluster_blocks()) {
    const draw numbers = call.draw_of(row);
    row_sampler<Bits> sampler(job, row);
    const bool has_good_weights = sampler.find_range();
    const bool is_good = has_good_weights && numbers.has_good_u() && numbers.has_good_top_k() &&
                         numbers.has_good_top_p();
    const int64_t index = is_good ? sampler.draw_index(numbers) : -1;
    if (threadIdx.x == 0 && team_member() == 0) {
      call.indices.store(row, index);
      if (!has_good_weights) fault_code{faulty_array::weights, row}.note(call.fault);
      if (!numbers.has_good_u()) fault_code{faulty_array::u, row}.note(call.fault);
      if (!numbers.has_good_top_k()) fault_code{faulty_array::top_k, row}.note(call.fault);
      if (!numbers.has_good_top_p()) fault_code{faulty_array::top_p, row}.note(call.fault);
    }
    sync_cluster();  // No block still reads another's bounds.
  }
}

}  // namespace

void run(const context& ctx, const sample_call& call) {
  const device_scope scope(ctx.device());
  const slice_list& rows = call.rows;
  std::size_t bytes = 0;
  const line_source source(rows, false, bytes);
  const scratch_lease scratch(ctx, call.title, {.bytes = bytes});
  if (scratch.measuring()) return;
  void (*kernel)(sample_job) = sample_kernel<std::uint16_t>;
  if (size_of(rows.type) > 2)
    kernel = rows.type == dtype::f32 ? sample_kernel<std::uint32_t> : sample_kernel<std::uint64_t>;

  const int multiprocessors = device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount);
  const int64_t thread_items = rows.count > 2 * multiprocessors ? 32 : 4;
  const auto threads = static_cast<int>(std::clamp<std::uint64_t>(
      std::bit_floor<std::uint64_t>(rows.length / thread_items), warp_width, most_threads));
  cudaFuncAttributes compiled{};
  check_cuda(cudaFuncGetAttributes(&compiled, kernel), call.title);
  // Clusters cannot use every multiprocessor, and a smaller share does not repay their barriers.
  constexpr int64_t least_share = 8192;
  const auto spare =
      smaller<int64_t>(multiprocessors * 3 / 4 / rows.count, rows.length / least_share);
  const auto team = static_cast<int>(
      compiled.ptxVersion < 90
          ? 1
          : std::clamp<std::uint64_t>(std::bit_floor<std::uint64_t>(spare), 1, most_team_size));
  trace_route(ctx, call.title,
              {step_if(source.copies(), "copy"), team > 1 ? "clusters" : "blocks"});

  sample_job job{source.lines(ctx, scratch), format_of(rows.type),
                 static_cast<int>(std::bit_width<std::uint64_t>(rows.length)), 0, call};
  // The widest range of exponents gets one group of slots at least, and a usual range a slot for
  // each thread.
  const int most_words = job.words_for(2 * job.format.max_exponent());
  const auto bytes_for = [](int words, int slots) {
    return mass_table::fixed_bytes(words) + (4 * (words + 1) * slots);
  };
  job.table_bytes =
      larger(bytes_for(most_words, warp_width), bytes_for(smaller(most_words, 12), threads));
  allow_shared_bytes(kernel, ctx.device(), job.table_bytes, 1024);
  launch(call.title, kernel,
         {.blocks = blocks_for_slices(rows.count) * team,
          .threads = threads,
          .shared_bytes = static_cast<std::size_t>(job.table_bytes),
          .dependent = true,
          .cluster = team},
         ctx.stream(), job);
}

}  // namespace warpwright::detail::select::gpu
