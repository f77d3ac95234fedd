// A team of threads takes a slice through three steps: its peaks, its sum and its results. A slice
// that fits in the team's registers is read once. One that is too long for a block is cut into
// pieces, and each step is then a launch.

#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "softmax/cuda/shares.cuh"

namespace warpwright::detail::softmax {
namespace {

constexpr int most_threads = 1024;
constexpr int usual_thread_bits = 8;

enum class step : std::uint8_t { all, peaks, sums, results };

template <class Float>
struct alignas(16) piece_result {
  uint128 sum;
  peaks<Float> top;
};

/// A thread's index has the bits of its column, then of its place in its team, and then of its
/// team.
struct softmax_job {
  step taken;
  int column_bits;
  int team_bits;
  /// The groups of columns, which are neighbouring slices.
  divisor strips;
  /// A slice that is longer than this is cut into pieces. A piece has this many rows.
  int64_t piece_rows;
  int64_t pieces;
  /// With offsets, pieces lie at fixed rows. For each, one more than the long segment that holds
  /// its first row, or 0. A segment's first piece also takes the rows before it.
  int64_t* owners;
  void* partials;
  softmax_call call;
};

template <class T>
__device__ T from_lane_across(const T& own, int bit) {
  return shuffle_xor(own, 1 << bit);
}

/// Whole, it would pass through local memory.
__device__ uint128 from_lane_across(uint128 own, int bit) {
  const auto half = [&](int shift) {
    return uint128{from_lane_across(static_cast<std::uint64_t>(own >> shift), bit)} << shift;
  };
  return half(0) | half(64);
}

/// Gives every member its team's total. The whole block calls this.
template <class T>
__device__ T team_total(T own, int column_bits, int team_bits) {
  const int end_bit = column_bits + team_bits;
  const auto across_lanes = [&](int last_bit) {
#pragma unroll 1
    for (int bit = column_bits; bit < smaller(last_bit, 5); ++bit)
      own = own + from_lane_across(own, bit);
  };
  across_lanes(end_bit);
  if (end_bit <= 5) return own;

  static_assert(sizeof(T) <= 24);
  T* handed = reinterpret_cast<T*>(dynamic_shared()) + (lane_index() & ((1 << column_bits) - 1));
  const int member = lane_index() >> column_bits;
  const int warps = 1 << (end_bit - 5);
  const auto warp = static_cast<int>(threadIdx.x / warp_width);
  __syncthreads();  // The last totals have been read.
  if (member == 0) handed[warp << column_bits] = own;
  __syncthreads();  // Each warp's totals are stored.
  own = {};
#pragma unroll 1
  for (int each = member & (warps - 1); each < warps; each += warp_width >> column_bits)
    own = own + handed[((warp & -warps) + each) << column_bits];
  across_lanes(column_bits + end_bit - 5);
  return own;
}

/// One thread's share of a portion. The whole block calls `run`.
template <class Precision, bool Logs, class Share>
class member_work {
  using value = typename Precision::value;
  using index = decltype(std::declval<Share>().count());
  static constexpr int size = Share::size;

 public:
  __device__ member_work(const softmax_job& job, const portion& part, int team_bits)
      : job_(job),
        part_(part),
        team_bits_(team_bits),
        column_bits_(Share::is_packed ? 0 : job.column_bits),
        member_(static_cast<int>(threadIdx.x >> column_bits_) & ((1 << team_bits) - 1)),
        share_(job.call, part, member_, team_bits),
        count_(share_.count()) {}

  __device__ void run() {
    const step taken = job_.taken;
    const auto finds = [&](step each) { return taken == step::all || taken == each; };
    peaks<value> top;
    uint128 sum = 0;
    normaliser<Precision, Logs> finish{};
    // One loop serves the three steps, so that the code of strided loads is there only once.
    [[maybe_unused]] constexpr int copies = Share::is_packed ? 3 : 1;
#pragma unroll copies
    for (int turn = 1; turn <= 3; ++turn) {
      const auto now = static_cast<step>(turn);
      const bool is_held = taken == step::all && count_ <= size && now != step::peaks;
#pragma unroll 1
      for (index done = 0; finds(now) && done < count_; done += size) {
        const auto count = static_cast<int>(smaller<index>(count_ - done, size));
        if (!is_held) share_.load(items_, done, count);
        if (now == step::peaks) {
          for_each(count, [&](int i) { top.template see<Logs>(items_[i]); });
        } else if (now == step::sums || (!Logs && !is_held)) {
          sum += exponentiate(count, top.template origin<Logs>());
        }
        if (now == step::results) share_.store(items_, done, count, finish);
      }
      if (now == step::results) return;
      if (now == step::peaks ? !share(top, &piece_result<value>::top, now)
                             : !share(sum, &piece_result<value>::sum, now))
        return;
      if (now == step::peaks) continue;
      finish = normaliser<Precision, Logs>::of(top, sum);
      if (Logs && job_.call.wanted == variant::logsumexp) {
        if (part_.exists && member_ == 0 && (taken == step::all || blockIdx.y == part_.first_piece))
          job_.call.store_logsumexp(part_.segment, part_.slice, finish.logsumexp);
        return;
      }
    }
  }

 private:
  template <class Visit>
  __device__ static void for_each(int count, Visit visit) {
    for_each_held<size, Share::group>(count, visit);
  }

  /// Without `Logs`, the exponentials replace the items.
  __device__ uint128 exponentiate(int count, value origin) {
    run_sum<Precision> sum;
    for_each(count, [&](int i) {
      const value term = boosted_exp<Precision>(items_[i], origin);
      sum.add(term);
      if constexpr (!Logs) items_[i] = term;
    });
    return sum.total();
  }

  /// Makes `own` the total of the team, or of all the pieces if an earlier launch took this step.
  /// Returns false if this launch ends here.
  template <class T>
  __device__ bool share(T& own, T piece_result<value>::* field, step now) const {
    auto* partials = static_cast<piece_result<value>*>(job_.partials) + part_.slice;
    const int64_t slices = job_.call.slices.counts[kept_side];
    if (job_.taken > now) {
#pragma unroll 1
      for (int64_t piece = part_.first_piece + member_; piece < part_.end_piece;
           piece += 1 << team_bits_)
        own = own + partials[piece * slices].*field;
    }
    own = team_total(own, column_bits_, team_bits_);
    if (job_.taken != now) return true;
    if (part_.exists && member_ == 0) partials[blockIdx.y * slices].*field = own;
    return false;
  }

  const softmax_job& job_;
  const portion& part_;
  int team_bits_;
  int column_bits_;
  int member_;
  Share share_;
  index count_;
  value items_[size];
};

/// The portion of a launch that takes one step.
__device__ portion piece_of(const softmax_job& job, int64_t slice, bool exists) {
  const offset_table& offsets = job.call.slices.offsets;
  const int64_t segment = offsets ? job.owners[blockIdx.y] - 1 : 0;
  if (segment < 0) return {segment, 0, 0, 0, false, 0, 0};
  const row_range all =
      offsets ? offsets.bounds(segment) : row_range{0, job.call.slices.counts[reduced_side]};
  const int64_t first_piece = divide_up(all.begin, job.piece_rows);
  const int64_t begin = blockIdx.y == first_piece ? all.begin : blockIdx.y * job.piece_rows;
  const int64_t end = smaller((blockIdx.y + 1) * job.piece_rows, all.end);
  return {segment,
          slice,
          begin,
          exists ? end - begin : 0,
          exists,
          first_piece,
          exists ? divide_up(all.end, job.piece_rows) : 0};
}

/// A team notes the pieces that start in a long segment.
__device__ void claim_pieces(const softmax_job& job, int64_t segment, row_range rows,
                             int team_bits) {
  for (int64_t piece = divide_up(rows.begin, job.piece_rows) + (threadIdx.x >> job.column_bits);
       piece * job.piece_rows < rows.end; piece += 1 << team_bits)
    job.owners[piece] = segment + 1;
}

/// The first from `bit` on, or else the number of bits.
template <int Words>
__device__ int next_set_bit(const unsigned (&words)[Words], int bit) {
#pragma unroll 1
  for (; bit < 32 * Words; bit = (bit | 31) + 1) {
    if (const unsigned later = words[bit / 32] >> (bit % 32); later != 0)
      return bit + __ffs(static_cast<int>(later)) - 1;
  }
  return bit;
}

/// With offsets, each team first takes a segment if it is short, and the whole block then takes
/// each longer one.
template <class Precision, bool Logs>
__global__ void __launch_bounds__(most_threads, 1)
    softmax_kernel(const __grid_constant__ softmax_job job) {
  __shared__ unsigned longer[(1 << usual_thread_bits) / warp_width];
  wait_for_prior_grid();
  const reduce::slicing& slices = job.call.slices;
  const offset_table& offsets = slices.offsets;
  const int team_threads = job.column_bits + job.team_bits;
  const int column = static_cast<int>(threadIdx.x) & ((1 << job.column_bits) - 1);
  int team_bits = job.team_bits;
  int64_t team =
      (int64_t{blockIdx.x} * (blockDim.x >> team_threads)) + (threadIdx.x >> team_threads);
  const bool is_ragged = offsets && job.taken == step::all;

#pragma unroll 1
  for (int next_thread = -1;;) {
    const int64_t segment = is_ragged ? job.strips.quotient(team) : 0;
    const int64_t slice = ((team - (segment * job.strips.value)) << job.column_bits) + column;
    portion part{segment, slice, 0, slices.counts[reduced_side], slice < slices.counts[kept_side],
                 0,       0};
    bool is_left = false;
    if (job.taken != step::all) {
      part = piece_of(job, slice, part.exists);
      if (part.segment < 0) return;
    } else if (is_ragged) {
      const row_range rows = segment < offsets.segments ? offsets.bounds(segment) : row_range{0, 0};
      part.exists &= segment < offsets.segments && offsets.check(segment, rows.begin, rows.end);
      part.first_row = rows.begin;
      part.rows = part.exists ? rows.end - rows.begin : 0;
      is_left = next_thread < 0 &&
                part.rows > smaller<int64_t>(2 * strided_share<Precision>::size << team_bits,
                                             job.piece_rows);
      if (next_thread >= 0 && part.rows > job.piece_rows && slice == 0)
        claim_pieces(job, segment, rows, team_bits);
      part.exists &= !is_left && part.rows <= job.piece_rows;
    }
    if (!part.exists) part.rows = 0;
    member_work<Precision, Logs, strided_share<Precision>>(job, part, team_bits).run();
    if (!is_ragged) return;

    if (next_thread < 0) {
      const bool leads = (threadIdx.x & ((1U << team_threads) - 1)) == 0;
      const unsigned found = __ballot_sync(all_lanes, static_cast<int>(is_left && leads));
      if (lane_index() == 0) longer[threadIdx.x / warp_width] = found;
      if (__syncthreads_or(static_cast<int>(is_left)) == 0) return;
    }
    next_thread = next_set_bit(longer, next_thread + 1);
    if (next_thread == 1 << usual_thread_bits) return;
    team_bits = usual_thread_bits - job.column_bits;
    team = (int64_t{blockIdx.x} * (blockDim.x >> team_threads)) + (next_thread >> team_threads);
  }
}

template <class Precision, bool Logs>
__global__ void __launch_bounds__(most_threads, 1)
    packed_kernel(const __grid_constant__ softmax_job job) {
  wait_for_prior_grid();
  const auto [slices, length] = job.call.slices.counts;
  const int64_t slice =
      (int64_t{blockIdx.x} * (blockDim.x >> job.team_bits)) + (threadIdx.x >> job.team_bits);
  const int64_t first = blockIdx.y * job.piece_rows;
  const int64_t rows = job.taken == step::all ? length : smaller(job.piece_rows, length - first);
  const portion part{0, slice, first, slice < slices ? rows : 0, slice < slices, 0, job.pieces};
  member_work<Precision, Logs, packed_share<Precision>>(job, part, job.team_bits).run();
}

/// Whether `packed_share` can take the call, and its rows are long enough to gain by it.
bool is_packed(const softmax_call& call) {
  const reduce::slicing& slices = call.slices;
  const int64_t length = slices.counts[reduced_side];
  const int64_t apart = slices.steps[items_role][kept_side];
  if (slices.offsets || slices.type != call.result_type || slices.type == dtype::f64 ||
      length < 32 || length > 1 << 30 || slices.steps[items_role][reduced_side] != 1 ||
      apart == reduce::slicing::uneven)
    return false;
  const auto gap = reinterpret_cast<std::uintptr_t>(call.output) -
                   reinterpret_cast<std::uintptr_t>(slices.data[items_role]);
  return call.wanted == variant::logsumexp ||
         (gap % vector_bytes == 0 && slices.steps[results_role][reduced_side] == 1 &&
          slices.steps[results_role][kept_side] == apart);
}

/// The most places that the vectors of a packed row cover.
int64_t covered_items(const reduce::slicing& slices) {
  const auto size = static_cast<int64_t>(size_of(slices.type));
  const auto starts = reinterpret_cast<std::uintptr_t>(slices.data[items_role]) |
                      (slices.steps[items_role][kept_side] * size);
  return slices.counts[reduced_side] + (starts % vector_bytes == 0 ? 0 : (vector_bytes / size) - 1);
}

int bits_for(int64_t count) { return std::bit_width<std::uint64_t>(larger<int64_t>(count, 1) - 1); }

/// Chooses the teams of the launch that takes all steps, and the pieces of the others.
softmax_job plan_job(const softmax_call& call, int items_held, int multiprocessors) {
  const reduce::slicing& slices = call.slices;
  const auto [columns, rows] = slices.counts;
  const offset_table& offsets = slices.offsets;
  softmax_job job{};
  job.call = call;
  job.column_bits =
      offsets || (call.lies_across() && !is_packed(call)) ? smaller(bits_for(columns), 5) : 0;
  job.strips = divisor(divide_up(columns, int64_t{1} << job.column_bits));
  const int64_t teams = job.strips.value * (offsets ? offsets.segments : 1);
  int64_t length = offsets ? rows / offsets.segments : rows;
  if (is_packed(call)) length = covered_items(slices);

  // A team is wide enough to hold its slice, to fill a sector with each load, and to give small
  // work to many threads. Segments of twice the mean length still fit.
  const int to_hold = bits_for(divide_up<int64_t>(offsets ? 2 * length : length, items_held));
  const auto load_bytes =
      static_cast<int64_t>(is_packed(call) ? vector_bytes : size_of(slices.type));
  const int to_fill = bits_for(32 / load_bytes) - job.column_bits;
  const int to_spread = bits_for(int64_t{512} * multiprocessors / teams) - job.column_bits;
  const int most_bits = (offsets ? usual_thread_bits : bits_for(most_threads)) - job.column_bits;
  job.team_bits = smaller(
      larger(to_hold, smaller(larger(to_fill, to_spread), bits_for(length / 4))), most_bits);

  const int64_t block_rows = int64_t{items_held} << (usual_thread_bits - job.column_bits);
  const int64_t wanted_blocks = int64_t{16} * multiprocessors;
  job.piece_rows =
      round_up(larger<int64_t>(rows / larger<int64_t>(wanted_blocks / job.strips.value, 1),
                               offsets ? 4 * block_rows : 1),
               block_rows);
  const bool cuts =
      offsets ? rows > job.piece_rows : to_hold > most_bits && teams < multiprocessors;
  job.pieces = cuts ? divide_up(rows, job.piece_rows) : 0;
  return job;
}

template <class Precision, bool Logs>
void launch_steps(const context& ctx, std::string_view title, const softmax_call& call) {
  softmax_job job = plan_job(
      call, is_packed(call) ? packed_share<Precision>::size : strided_share<Precision>::size,
      device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount));
  const offset_table& offsets = call.slices.offsets;
  const scratch_lease scratch(ctx, title,
                              {.bytes = job.pieces * call.slices.counts[kept_side] *
                                        sizeof(piece_result<typename Precision::value>),
                               .zeroed_bytes = offsets ? job.pieces * sizeof(int64_t) : 0,
                               .leaves_zeros = false});
  if (scratch.measuring()) return;
  job.owners = scratch.zeroed<int64_t>();
  job.partials = scratch.data<void>();
  const bool starts_whole = offsets || job.pieces == 0;
  trace_route(ctx, title,
              {step_if(starts_whole, "teams"), step_if(job.pieces > 0, "pieces"),
               step_if(is_packed(call), "packed")});
  auto* kernel = softmax_kernel<Precision, Logs>;
  if constexpr (!Precision::is_wide)
    kernel = is_packed(call) ? packed_kernel<Precision, Logs> : kernel;

  const auto start = [&](int64_t teams, int64_t pieces, bool dependent) {
    const int thread_bits = larger(job.column_bits + job.team_bits, usual_thread_bits);
    const int64_t blocks =
        divide_up(teams, int64_t{1} << (thread_bits - job.column_bits - job.team_bits));
    launch(title, kernel,
           {.blocks = static_cast<int>(blocks),
            .threads = 1 << thread_bits,
            .shared_bytes = std::size_t{24} << (thread_bits - 5 + job.column_bits),
            .dependent = dependent,
            .blocks_y = static_cast<int>(pieces)},
           ctx.stream(), job);
  };
  if (starts_whole) start(job.strips.value * (offsets ? offsets.segments : 1), 1, false);
  if (job.pieces == 0) return;
  job.team_bits = usual_thread_bits - job.column_bits;
  for (const step each : {step::peaks, step::sums, step::results}) {
    job.taken = each;
    start(job.strips.value, job.pieces, starts_whole || each != step::peaks);
  }
}

}  // namespace

void run_on_gpu(const context& ctx, std::string_view title, const softmax_call& call) {
  const device_scope scope(ctx.device());
  dispatch_precision(
      call, [&]<class Precision, bool Logs>() { launch_steps<Precision, Logs>(ctx, title, call); });
}

}  // namespace warpwright::detail::softmax
