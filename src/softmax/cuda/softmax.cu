// A team of threads takes a slice through three steps: its peaks, its sum and its results. A slice
// that fits in the team's registers is read once. One that is too long for a block is cut into
// pieces, and each step is then a launch.

#include <bit>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>

#include "softmax/call.hpp"

namespace warpwright::detail::softmax {
namespace {

using std::int64_t;

constexpr int most_threads = 1024;
constexpr int usual_thread_bits = 8;
/// The items that a thread holds.
template <class Precision>
constexpr int held = Precision::is_wide ? 16 : Precision::most_run;

enum class step : std::uint8_t { all, peaks, sums, results };

template <class Float>
struct alignas(16) piece_result {
  uint128 sum;
  peaks<Float> top;
};

/// A thread's index has the bits of its column, then of its place in its team, and then of its team.
struct softmax_job {
  step taken;
  int column_bits;
  int team_bits;
  /// The groups of columns, which are neighbouring slices.
  divisor strips;
  /// A slice that is longer than this is cut into pieces. A piece has this many rows.
  int64_t piece_rows;
  int64_t pieces;
  /// With offsets, pieces lie at fixed rows. For each, one more than the long segment that holds its
  /// first row, or 0. A segment's first piece also takes the rows before it.
  int64_t* owners;
  void* partials;
  softmax_call call;
};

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

/// Gives every member its team's total. The whole block calls this.
template <class T>
__device__ T team_total(T own, int column_bits, int team_bits) {
  const int end_bit = column_bits + team_bits;
  const auto across_lanes = [&](int last_bit) {
#pragma unroll 1
    for (int bit = column_bits; bit < smaller(last_bit, 5); ++bit) own = own + shuffle_xor(own, 1 << bit);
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
  for (int each = member; each < warps; each += warp_width >> column_bits)
    own = own + handed[((warp & -warps) + each) << column_bits];
  across_lanes(5);
  return own;
}

/// One thread's share of a portion. The whole block calls `run`.
template <class Precision, bool Logs>
class member_work {
  using value = typename Precision::value;
  static constexpr int size = held<Precision>;
  /// Items are skipped in groups of this many.
  static constexpr int group = 4;

 public:
  __device__ member_work(const softmax_job& job, const portion& part, int team_bits)
      : job_(job),
        part_(part),
        team_bits_(team_bits),
        member_(static_cast<int>(threadIdx.x >> job.column_bits) & ((1 << team_bits) - 1)),
        count_((part.rows - member_ + (1 << team_bits) - 1) >> team_bits) {}

  __device__ void run() {
    const step taken = job_.taken;
    const auto finds = [&](step each) { return taken == step::all || taken == each; };
    peaks<value> top;
    uint128 sum = 0;
    normaliser<Precision, Logs> finish{};
    // One loop serves the three steps, so that the code that loads is there only once.
#pragma unroll 1
    for (step now = step::peaks;; now = static_cast<step>(static_cast<int>(now) + 1)) {
      const bool is_held = taken == step::all && count_ <= size && now != step::peaks;
#pragma unroll 1
      for (int64_t done = 0; finds(now) && done < count_; done += size) {
        const auto count = static_cast<int>(smaller<int64_t>(count_ - done, size));
        if (!is_held) load(done, count);
        if (now == step::peaks) {
          for_each(count, [&](int i) { top.template see<Logs>(items_[i]); });
        } else if (now == step::sums || (!Logs && !is_held)) {
          sum += exponentiate(count, top.template origin<Logs>());
        }
        if (now == step::results) store(done, count, finish);
      }
      if (now == step::results) return;
      if (now == step::peaks ? !share(top, &piece_result<value>::top, now) : !share(sum, &piece_result<value>::sum, now))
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
#pragma unroll
    for (int first = 0; first < size; first += group) {
      if (first >= count) break;
#pragma unroll
      for (int i = first; i < first + group; ++i) visit(i);
    }
  }

  /// Calls `visit(i, place)` for the places in an array of the `count` items from `done`.
  template <class Item, class Visit>
  __device__ void for_each_place(Item* data, reduce::role array, int64_t done, int count, Visit visit) const {
    const reduce::slicing& slices = job_.call.slices;
    const int64_t stride = slices.steps[array][reduced_side];
    data += slices.offset(array, kept_side, part_.slice) + ((part_.first_row + member_ + (done << team_bits_)) * stride);
    const int64_t apart = stride << team_bits_;
    for_each(count, [&](int i) {
      visit(i, i < count, data);
      data += apart;
    });
  }

  __device__ void load(int64_t done, int count) {
    with_array_type<Precision, true>(job_.call.slices.type, [&]<class Item>(Item) {
      // Conversions come after all the loads, so that those overlap.
      using word = unsigned_of_size<sizeof(value)>;
      constexpr auto padding = static_cast<word>(format_of<Item>().infinity() | format_of<Item>().sign_bit());
      for_each_place(reinterpret_cast<const bits_of<Item>*>(job_.call.slices.data[items_role]), items_role, done, count,
                     [&](int i, bool exists, const bits_of<Item>* place) {
                       items_[i] = bit_cast<value>(exists ? word{*place} : padding);
                     });
      if constexpr (sizeof(Item) == 2) {
        for_each(count, [&](int i) {
          items_[i] = static_cast<value>(bit_cast<Item>(static_cast<std::uint16_t>(bit_cast<word>(items_[i]))));
        });
      }
    });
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

  __device__ void store(int64_t done, int count, const normaliser<Precision, Logs>& finish) const {
    with_array_type<Precision, false>(job_.call.result_type, [&]<class Result>(Result) {
      const auto nan = static_cast<bits_of<Result>>(format_of<Result>().nan());
      for_each_place(static_cast<bits_of<Result>*>(job_.call.output), results_role, done, count,
                     [&](int i, bool exists, bits_of<Result>* place) {
                       const auto bits = bit_cast<bits_of<Result>>(narrowed<Result>(finish(items_[i])));
                       if (exists) *place = finish.gives_nans() ? nan : bits;
                     });
    });
  }

  /// Makes `own` the total of the team, or of all the pieces if an earlier launch took this step.
  /// Returns false if this launch ends here.
  template <class T>
  __device__ bool share(T& own, T piece_result<value>::* field, step now) const {
    auto* partials = static_cast<piece_result<value>*>(job_.partials) + part_.slice;
    const int64_t slices = job_.call.slices.counts[kept_side];
    if (job_.taken > now) {
#pragma unroll 1
      for (int64_t piece = part_.first_piece + member_; piece < part_.end_piece; piece += 1 << team_bits_)
        own = own + partials[piece * slices].*field;
    }
    own = team_total(own, job_.column_bits, team_bits_);
    if (job_.taken != now) return true;
    if (part_.exists && member_ == 0) partials[blockIdx.y * slices].*field = own;
    return false;
  }

  const softmax_job& job_;
  const portion& part_;
  int team_bits_;
  int member_;
  int64_t count_;
  value items_[size];
};

/// The portion of a launch that takes one step.
__device__ portion piece_of(const softmax_job& job, int64_t slice, bool exists) {
  const offset_table& offsets = job.call.slices.offsets;
  const int64_t segment = offsets ? job.owners[blockIdx.y] - 1 : 0;
  if (segment < 0) return {segment, 0, 0, 0, false, 0, 0};
  const row_range all = offsets ? offsets.bounds(segment) : row_range{0, job.call.slices.counts[reduced_side]};
  const int64_t first_piece = divide_up(all.begin, job.piece_rows);
  const int64_t begin = blockIdx.y == first_piece ? all.begin : blockIdx.y * job.piece_rows;
  const int64_t end = smaller((blockIdx.y + 1) * job.piece_rows, all.end);
  return {segment, slice, begin, exists ? end - begin : 0, exists, first_piece,
          exists ? divide_up(all.end, job.piece_rows) : 0};
}

/// With offsets, each team first takes a segment if it is short, and the whole block then takes each
/// longer one.
template <class Precision, bool Logs>
__global__ void __launch_bounds__(most_threads, 1) softmax_kernel(const __grid_constant__ softmax_job job) {
  __shared__ unsigned longer[(1 << usual_thread_bits) / warp_width];
  wait_for_prior_grid();
  const reduce::slicing& slices = job.call.slices;
  const offset_table& offsets = slices.offsets;
  const int team_threads = job.column_bits + job.team_bits;
  const int column = static_cast<int>(threadIdx.x) & ((1 << job.column_bits) - 1);
  int team_bits = job.team_bits;
  int64_t team = (int64_t{blockIdx.x} * (blockDim.x >> team_threads)) + (threadIdx.x >> team_threads);
  const bool is_ragged = offsets && job.taken == step::all;

#pragma unroll 1
  for (int next_thread = -1;;) {
    const int64_t segment = is_ragged ? job.strips.quotient(team) : 0;
    const int64_t slice = ((team - (segment * job.strips.value)) << job.column_bits) + column;
    portion part{segment, slice, 0, slices.counts[reduced_side], slice < slices.counts[kept_side], 0, 0};
    bool is_left = false;
    if (job.taken != step::all) {
      part = piece_of(job, slice, part.exists);
      if (part.segment < 0) return;
    } else if (is_ragged) {
      const row_range rows = segment < offsets.segments ? offsets.bounds(segment) : row_range{0, 0};
      part.exists &= segment < offsets.segments && offsets.check(segment, rows.begin, rows.end);
      part.first_row = rows.begin;
      part.rows = part.exists ? rows.end - rows.begin : 0;
      is_left = next_thread < 0 && part.rows > smaller<int64_t>(2 * held<Precision> << team_bits, job.piece_rows);
      if (next_thread >= 0 && part.rows > job.piece_rows) {
        for (int64_t piece = divide_up(rows.begin, job.piece_rows) + (threadIdx.x >> job.column_bits);
             slice == 0 && piece * job.piece_rows < rows.end; piece += 1 << team_bits)
          job.owners[piece] = segment + 1;
      }
      part.exists &= !is_left && part.rows <= job.piece_rows;
    }
    if (!part.exists) part.rows = 0;
    member_work<Precision, Logs>(job, part, team_bits).run();
    if (!is_ragged) return;

    if (next_thread < 0) {
      const bool leads = (threadIdx.x & ((1U << team_threads) - 1)) == 0;
      const unsigned found = __ballot_sync(all_lanes, static_cast<int>(is_left && leads));
      if (lane_index() == 0) longer[threadIdx.x / warp_width] = found;
      if (__syncthreads_or(static_cast<int>(is_left)) == 0) return;
    }
    do {
      if (++next_thread == 1 << usual_thread_bits) return;
      const unsigned later = longer[next_thread / warp_width] >> (next_thread % warp_width);
      next_thread += later != 0 ? __ffs(static_cast<int>(later)) - 1 : ~next_thread & (warp_width - 1);
      if (later != 0) break;
    } while (true);
    team_bits = usual_thread_bits - job.column_bits;
    team = (int64_t{blockIdx.x} * (blockDim.x >> team_threads)) + (next_thread >> team_threads);
  }
}

int bits_for(int64_t count) { return std::bit_width<std::uint64_t>(larger<int64_t>(count, 1) - 1); }

/// Chooses the teams of the launch that takes all steps, and the pieces of the others.
softmax_job plan_job(const softmax_call& call, int items_held, int multiprocessors) {
  const reduce::slicing& slices = call.slices;
  const auto [columns, rows] = slices.counts;
  const offset_table& offsets = slices.offsets;
  softmax_job job{};
  job.call = call;
  job.column_bits = offsets || call.lies_across() ? smaller(bits_for(columns), 5) : 0;
  job.strips = divisor(divide_up(columns, int64_t{1} << job.column_bits));
  const int64_t teams = job.strips.value * (offsets ? offsets.segments : 1);
  const int64_t length = offsets ? rows / offsets.segments : rows;

  // A team is wide enough to hold its slice, to fill a sector with each load, and to give small work
  // to many threads. Segments of twice the mean length still fit.
  const int to_hold = bits_for(divide_up<int64_t>(offsets ? 2 * length : length, items_held));
  const int to_fill = bits_for(32 / static_cast<int64_t>(size_of(slices.type))) - job.column_bits;
  const int to_spread = bits_for(int64_t{512} * multiprocessors / teams) - job.column_bits;
  const int most_bits = (offsets ? usual_thread_bits : bits_for(most_threads)) - job.column_bits;
  job.team_bits = smaller(larger(to_hold, smaller(larger(to_fill, to_spread), bits_for(length / 4))), most_bits);

  const int64_t block_rows = int64_t{items_held} << (usual_thread_bits - job.column_bits);
  const int64_t wanted_blocks = int64_t{16} * multiprocessors;
  job.piece_rows = round_up(larger<int64_t>(rows / larger<int64_t>(wanted_blocks / job.strips.value, 1), offsets ? 4 * block_rows : 1), block_rows);
  const bool cuts = offsets ? rows > job.piece_rows : to_hold > most_bits && teams < multiprocessors;
  job.pieces = cuts ? divide_up(rows, job.piece_rows) : 0;
  return job;
}

template <class Precision, bool Logs>
void launch_steps(const context& ctx, std::string_view title, const softmax_call& call) {
  softmax_job job = plan_job(call, held<Precision>, device_attribute(ctx.device(), cudaDevAttrMultiProcessorCount));
  const offset_table& offsets = call.slices.offsets;
  const scratch_lease scratch(
      ctx, title,
      {.bytes = job.pieces * call.slices.counts[kept_side] * sizeof(piece_result<typename Precision::value>),
       .zeroed_bytes = offsets ? job.pieces * sizeof(int64_t) : 0,
       .leaves_zeros = false});
  if (scratch.measuring()) return;
  job.owners = scratch.zeroed<int64_t>();
  job.partials = scratch.data<void>();
  const bool starts_whole = offsets || job.pieces == 0;
  trace_route(ctx, title, {step_if(starts_whole, "teams"), step_if(job.pieces > 0, "pieces")});

  const auto start = [&](int64_t teams, int64_t pieces, bool dependent) {
    const int thread_bits = larger(job.column_bits + job.team_bits, usual_thread_bits);
    const int64_t blocks = divide_up(teams, int64_t{1} << (thread_bits - job.column_bits - job.team_bits));
    launch(title, softmax_kernel<Precision, Logs>,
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
  dispatch_precision(call, [&]<class Precision, bool Logs>() { launch_steps<Precision, Logs>(ctx, title, call); });
}

}  // namespace warpwright::detail::softmax
