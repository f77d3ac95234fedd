// Chooses among the kernels, the two orientations and split-K by rough counts of cycles.

#include "gemm/cpu/route.hpp"

#include <algorithm>
#include <bit>
#include <climits>
#include <limits>

#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

namespace warpwright::detail::gemm::cpu {
namespace {

using std::int64_t;

/// Cycles that are worth waking a thread for.
constexpr double cycles_per_thread = 8192;
/// A call of a packer, a micro-kernel or the epilogue.
constexpr double cycles_per_call = 25;
/// The loads and shuffles for one vector of a transposition.
constexpr double transpose_cycles = 2.5;
/// A fused multiply-add's latency. Two can start in each cycle.
constexpr double chain_cycles = 4;
/// What a core reads from its L2 in a cycle.
constexpr double fetch_bytes = 32;
/// A cache line takes this long to come from another core.
constexpr double handover_cycles = 256;
/// What a cache line takes in a stream from another core, or from L3.
constexpr double far_line_cycles = 16;
/// A run of B or C that another thread continues costs a cache line that both threads touch, and
/// a new start for the hardware prefetcher.
constexpr double read_seam_cycles = 8;
constexpr double write_seam_cycles = 64;

/// How many times as long a product takes if many of its terms are subnormal.
constexpr double underflow_slowdown = 24;

/// The share of L1 that packed operands or running sums may fill.
constexpr int64_t l1_bytes = 32768;
/// The share of L2 that an operand may fill and still be there for the next call.
constexpr int64_t l2_bytes = 1 << 20;
/// A packed band of B, one slab deep, fills under half of a 512 KiB L2.
constexpr int64_t band_bytes = 768;
/// At this size, packing is about 2% of a block's work, and its running sums take 4 MiB of f32.
constexpr int64_t max_block_side = 1056;
/// Split-K keeps more sums for each item of a block, so this side gives it about as much scratch.
constexpr int64_t max_split_k_side = 384;
/// Up to this many rows, a pass over B takes longer to fetch than to multiply.
constexpr int64_t max_thin_rows = 48;
/// Beyond this, a group of products does not stay in L2.
constexpr int64_t max_lanes_lines = 48;
/// Threads share out slabs only of a C that is small enough to pass between their caches.
constexpr int64_t max_slab_split_items = 16384;
/// A thread's sums in one wave of split-K, unless one piece has more.
constexpr int64_t max_task_sum_bytes = 65536;
/// Longer tasks of split-K would not hide more overhead, and would end less evenly.
constexpr double max_task_cycles = 1 << 19;
/// A shorter task would not hide its own overhead.
constexpr double least_task_cycles = 2048;

double real(int64_t count) { return static_cast<double>(count); }

int64_t sum_bytes_of(const product& each) { return each.a.type == dtype::f64 ? 8 : 4; }

/// The cycles to copy a matrix into row-major order; see `item_movers::pack`.
double copy_cycles(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                   vector_shape vectors) {
  if (columns == 1 && row_stride == 1) return real(vectors.covering(rows));
  if (column_stride == 1) return real(rows) * real(vectors.covering(columns) + 1);
  const auto width = std::bit_floor<std::uint64_t>(std::min<int64_t>(columns, vectors.lanes));
  const bool transposes = row_stride == 1 && rows >= 4 && width >= 4;
  const double per_item = transposes ? transpose_cycles / static_cast<double>(width) : 1.25;
  return real(rows) * real(columns) * per_item;
}

/// The cycles for one matrix of the batch.
struct estimate {
  method how;
  double cycles;
  /// The parts of `cycles` that bring A and B to the micro-kernel. Blocks side by side repeat the
  /// first, and blocks one above another repeat the second.
  double a_cycles = 0;
  double b_cycles = 0;
};

/// Whether `multiply_lines` can load an operand.
bool has_plain_lines(const gemm_operand& source, int64_t depth) {
  return size_of(source.type) > 2 && source.k_stride == 1 && depth >= least_lines_depth;
}

method tiles_for(const product& each, summation sums, vector_shape vectors) {
  const bool widens = size_of(each.a.type) == 2;
  const int64_t sum_bytes = sum_bytes_of(each);
  const int64_t depth = std::min(each.k, slab_depth);
  const bool thin = each.m <= max_thin_rows;
  const bool b_by_rows = each.b.line_stride == 1 || each.n == 1;

  method how{sums, kernel::tiles, slab_depth, band_bytes / sum_bytes, widens, widens};
  if (each.m <= max_lines_rows && !b_by_rows && has_plain_lines(each.b, each.k)) {
    how.reads_lines = true;
    return how;
  }
  // Packing A repays its cost over several bands, or if k steps to another cache line each time.
  how.packs_a |= (!thin && each.n > 2 * how.band) ||
                 (std::abs(each.a.k_stride) * sum_bytes > 128 && each.m > tile_rows && depth > 16);
  how.packs_b |= !b_by_rows || (!thin && depth * std::abs(each.b.k_stride) * sum_bytes > l1_bytes);
  if (thin && b_by_rows && each.n > 2 * vectors.strip()) {
    // B streams past in a few long rows at a time, which the hardware prefetcher can follow.
    how.pass_depth = each.m <= tile_rows ? 16 : 32;
    how.band = l1_bytes / 2 / how.pass_depth / sum_bytes;
  } else if (thin && !b_by_rows) {
    // B is transposed into L1.
    how.pass_depth = 128;
    const int64_t fits = l1_bytes / sum_bytes / std::clamp<int64_t>(depth, 32, how.pass_depth);
    how.band = fits / vectors.strip() * vectors.strip();
  }
  return how;
}

/// The cycles for one item of k.
double step_cycles(int64_t m, int64_t n, vector_shape vectors) {
  const int64_t row_vectors = vectors.covering(n);
  const int64_t tiles = divide_up<int64_t>(m, tile_rows) * vectors.strips(n);
  return std::max(real(m) * real(row_vectors) / 2, real(tiles) * chain_cycles);
}

estimate by_tiles(const product& each, summation sums, vector_shape vectors) {
  const method how = tiles_for(each, sums, vectors);
  estimate cost{how, 0};
  if (how.reads_lines) {
    const double steps = real(vectors.covering(each.n)) * real(each.k + least_lines_depth);
    cost.b_cycles = steps * transpose_cycles;
    cost.cycles = (steps * real(each.m) / 2) + (3 * cycles_per_call);
  } else {
    const double passes = (real(each.k) / real(how.pass_depth)) + 1;
    cost.cycles = (step_cycles(each.m, each.n, vectors) * real(each.k + 1)) +
                  (passes * real((2 * vectors.strips(each.n)) + 1) * cycles_per_call);
    if (how.packs_a)
      cost.a_cycles = copy_cycles(each.m, each.k, each.a.line_stride, each.a.k_stride, vectors);
    const bool ends_in_vector = each.n > 1 && vectors.covering(each.n) * vectors.lanes != each.n;
    if (how.packs_b || ends_in_vector) {
      cost.b_cycles = copy_cycles(each.k, how.packs_b ? each.n : each.n & (vectors.strip() - 1),
                                  each.b.k_stride, each.b.line_stride, vectors);
    }
  }
  const bool gapless = each.c.row_stride == each.n * each.c.column_stride;
  cost.cycles += cost.a_cycles + cost.b_cycles +
                 copy_cycles(gapless ? 1 : each.m, gapless ? each.m * each.n : each.n,
                             each.c.row_stride, each.c.column_stride, vectors);
  return cost;
}

estimate by_lanes(const product& each, summation sums, vector_shape vectors) {
  if (each.m == 1 && each.n == 1 && has_plain_lines(each.a, each.k) &&
      has_plain_lines(each.b, each.k)) {
    const double steps = real(vectors.covering(each.batches)) * (real(each.k) + cycles_per_call);
    return {{sums, kernel::lanes, slab_depth, 0, false, false, true},
            steps * 2 * transpose_cycles / real(each.batches)};
  }
  const int64_t item_bytes = vectors.group() * sum_bytes_of(each);
  const auto fits = std::bit_floor<std::uint64_t>(l1_bytes / item_bytes / (each.m + each.n));
  const int64_t depth = std::clamp<int64_t>(static_cast<int64_t>(fits), 16, slab_depth);
  const int64_t group = std::min<int64_t>(each.batches, vectors.group());
  const auto spread = [&](int64_t lines, int64_t length, int64_t line_stride, int64_t stride,
                          int64_t batch_stride) {
    if (length == 1 || (lines > 1 && std::abs(line_stride) < std::abs(stride))) {
      std::swap(lines, length);
      std::swap(line_stride, stride);
    }
    if (line_stride == length * stride) length *= std::exchange(lines, 1);
    return real(lines) *
           (cycles_per_call + copy_cycles(length, group, stride, batch_stride, vectors));
  };
  const double cycles =
      spread(each.m, each.k, each.a.line_stride, each.a.k_stride, each.a.batch_stride) +
      spread(each.n, each.k, each.b.line_stride, each.b.k_stride, each.b.batch_stride) +
      (real(each.m * each.n) * real(each.k + 2) * (each.k > 16 ? chain_cycles : lane_vectors)) +
      (2 * spread(each.m, each.n, each.c.row_stride, each.c.column_stride, each.c.batch_stride));
  const double zeroing = group < vectors.group()
                             ? real((each.m + each.n) * std::min(each.k, depth)) * lane_vectors
                             : 0;
  return {{sums, kernel::lanes, depth, 0, true, true},
          (cycles + zeroing) * real(divide_up(each.batches, group)) / real(each.batches)};
}

/// The cheapest way to multiply a stack whose k is cut into pieces of a given depth, or not cut.
struct plan {
  /// For one piece of one matrix.
  estimate piece;
  bool transposes = false;
  int64_t piece_depth;
  double cycles;

  plan(const product_stack& stack, int64_t depth, summation sums, vector_shape vectors,
       double slowdown)
      : piece_depth(depth) {
    const product& whole = stack.first;
    const product each = depth == 0 ? whole : pieces_of(whole, whole.k / depth, depth, nullptr);
    piece = by_tiles(each, sums, vectors);
    consider(by_tiles(each.transposed(), sums, vectors), true);
    if (each.batches > 1 && each.m + each.n <= max_lanes_lines) {
      const product turned = each.along_rows();
      consider(by_lanes(turned, sums, vectors), turned.mirrored != each.mirrored);
    }
    piece.cycles *= slowdown;
    const double line_cycles = real(each.k) * real(sum_bytes_of(each)) / fetch_bytes;
    piece.a_cycles += line_cycles * real(transposes ? each.n : each.m);
    piece.b_cycles += line_cycles * real(transposes ? each.m : each.n);
    piece.cycles += line_cycles * real(each.m + each.n);
    // C is fetched too, or a piece's sums are added to the others.
    piece.cycles +=
        real(each.m) * real(each.n) * real(sum_bytes_of(each)) * (depth > 0 ? 4 : 1) / fetch_bytes;
    cycles = piece.cycles * real(stack.count() * whole.batches) *
             (depth == 0 ? 1 : real(whole.k) / real(depth));
  }

  void consider(const estimate& other, bool transposed) {
    if (other.cycles >= piece.cycles) return;
    piece = other;
    transposes = transposed;
  }

  int64_t threads_worth() const {
    return static_cast<int64_t>(std::clamp<double>(cycles / cycles_per_thread, 1, INT_MAX));
  }
};

/// The largest block whose buffers stay in the caches that they are meant for.
product_part largest_block(const product& whole, const method& how, int64_t side) {
  const int64_t sum_bytes = sum_bytes_of(whole);
  product_part block{.batches = 1, .m = side, .n = side};
  if (how.runs_on == kernel::lanes) return block;
  if (how.reads_lines) return {.batches = 1, .m = whole.m, .n = l1_bytes / sum_bytes};
  if (whole.n <= how.band) {
    // Packed A is used once, straight from L2.
    block.m = std::max<int64_t>(8 * l1_bytes / sum_bytes / std::min(whole.k + 1, slab_depth), 240);
  } else if (how.packs_b && whole.b.line_stride != 1 &&
             how.pass_depth < std::min(whole.k, slab_depth)) {
    block.n = how.band;  // Each line of B is read from end to end.
  } else if (whole.m <= max_thin_rows) {
    block.n = std::max(l1_bytes / sum_bytes / whole.m, side);
  }
  return block;
}

/// The extra cycles for each of `depth` rows of B, if a thread reads only `n` items of each.
double cut_row_cycles(const gemm_operand& b, int64_t n, int64_t depth) {
  // Rows that start at the same place in their pages compete for the same sets of L2.
  const int64_t pitch = b.k_stride * static_cast<int64_t>(size_of(b.type));
  const int64_t period = std::min<int64_t>(pitch & -pitch, 4096);
  const int64_t bytes = n * static_cast<int64_t>(size_of(b.type));
  const bool is_evicted = bytes < period && real(depth) * real(period) > l2_bytes;
  return read_seam_cycles + (is_evicted ? far_line_cycles * real(bytes) / 64 : 0);
}

/// How threads share a plan's work.
struct sharing {
  int threads;
  /// As in `route`.
  int64_t task_pieces = 1;
  int64_t block_tasks = 1;
  int64_t wave_tasks = 1;
  int adders = 1;
  product_part block;
  /// The cycles from start to end.
  double span;

  sharing(const product_stack& stack, const plan& work, int most_threads, vector_shape vectors)
      : threads(static_cast<int>(std::min<int64_t>(most_threads, work.threads_worth()))) {
    const product whole = work.transposes ? stack.first.transposed() : stack.first;
    const bool splits_k = work.piece_depth > 0;
    int64_t together = 1;
    if (work.piece.how.runs_on == kernel::lanes)
      together = work.piece.how.reads_lines ? vectors.lanes : vectors.group();
    const product_part largest =
        largest_block(whole, work.piece.how, splits_k ? max_split_k_side : max_block_side);
    block = {.batches = 1, .m = std::min(largest.m, whole.m), .n = std::min(largest.n, whole.n)};
    int64_t copies = stack.count();
    if (splits_k) {
      copies *= whole.batches;
      cut_k(whole, work, copies, together);
      copies *= block_tasks;
    } else {
      // With several tasks each, the threads end evenly.
      constexpr int tasks_per_thread = 8;
      const double task_cycles =
          threads == 1 ? work.cycles
                       : std::max(work.cycles / threads / tasks_per_thread, least_task_cycles);
      const auto fitting = static_cast<int64_t>(task_cycles / work.piece.cycles);
      block.batches = std::min(round_up(std::max<int64_t>(fitting, 1), together), whole.batches);
      copies *= divide_up(whole.batches, block.batches);
    }
    const int64_t task_matrices = block.batches * task_pieces;
    span = real(divide_up<int64_t>(copies, threads) * task_matrices) * work.piece.cycles;
    const bool shares_c = task_matrices == 1;
    if (block.m < whole.m || block.n < whole.n || (shares_c && threads > 1))
      cut_c(whole, work, copies, shares_c ? threads : 1, vectors);
    if (splits_k && threads > 1) plan_waves(whole, copies);
  }

 private:
  /// Gives each thread as few tasks as possible, since the sums of each are added apart.
  void cut_k(const product& whole, const plan& work, int64_t matrices, int64_t together) {
    // Less than half a slab is not worth a place in the sharing.
    const int64_t slack = work.piece_depth == slab_depth ? slab_depth / 2 : 0;
    const int64_t pieces = divide_up(whole.k - slack, work.piece_depth);
    const int64_t most =
        std::max<int64_t>(std::min(max_task_sum_bytes / (block.m * block.n * sum_bytes_of(whole)),
                                   static_cast<int64_t>(max_task_cycles / work.piece.cycles)),
                          1);
    const int64_t tasks = round_up<int64_t>(matrices * divide_up(pieces, most), threads) / matrices;
    task_pieces = std::min(round_up(divide_up(pieces, tasks), together), pieces);
    block_tasks = divide_up(pieces, task_pieces);
  }

  /// Finds the blocks, no larger than `block`, with which `sharers` threads end soonest, when each
  /// block is repeated `copies` times.
  void cut_c(const product& whole, const plan& work, int64_t copies, int sharers,
             vector_shape vectors) {
    const estimate& piece = work.piece;
    const int64_t depth = work.piece_depth > 0 ? work.piece_depth : whole.k;
    const double per_step =
        (piece.cycles - piece.a_cycles - piece.b_cycles) / step_cycles(whole.m, whole.n, vectors);
    const double per_row = piece.a_cycles / real(whole.m);
    const double per_column = piece.b_cycles / real(whole.n);
    const auto cycles_of = [&](int64_t m, int64_t n) {
      double cycles =
          (per_step * step_cycles(m, n, vectors)) + (per_row * real(m)) + (per_column * real(n));
      if (work.piece_depth == 0 && (whole.c.row_stride == 1 ? m < whole.m : n < whole.n))
        cycles += write_seam_cycles * real(whole.c.row_stride == 1 ? n : m);
      if (n < whole.n && whole.b.line_stride == 1)
        cycles += cut_row_cycles(whole.b, n, depth) * real(depth);
      return cycles * real(block.batches * task_pieces);
    };
    const int64_t least_down = divide_up(whole.m, block.m);
    const int64_t least_across = divide_up(whole.n, block.n);
    span = std::numeric_limits<double>::infinity();
    for (int64_t across = least_across, wider = 0; across < least_across + sharers; ++across) {
      // A strip that is not whole runs slower, which matters least where it is the only strip.
      int64_t n = divide_up(whole.n, across);
      n = std::min(round_up<int64_t>(n, n > 2 * vectors.strip() ? vectors.strip() : vectors.lanes),
                   whole.n);
      if (n == std::exchange(wider, n)) continue;
      const int64_t columns = copies * divide_up(whole.n, n);
      const auto least_rounds = divide_up<int64_t>(columns * least_down, sharers);
      for (int64_t more = 0; more < std::min<int64_t>(copies, 3); ++more) {
        const int64_t down = sharers == 1 ? least_down : (least_rounds + more) * sharers / columns;
        const int64_t m = std::min(round_up<int64_t>(divide_up(whole.m, down), tile_rows), whole.m);
        const double cycles =
            real(divide_up<int64_t>(columns * divide_up(whole.m, m), threads)) * cycles_of(m, n);
        if (cycles >= span) continue;
        span = cycles;
        block.m = m;
        block.n = n;
      }
    }
  }

  /// After each wave of split-K, its sums move to the threads that add them.
  void plan_waves(const product& whole, int64_t copies) {
    const int64_t tasks = copies * divide_up(whole.m, block.m) * divide_up(whole.n, block.n);
    const int64_t bytes = block.m * block.n * sum_bytes_of(whole);
    const auto task_bytes = round_up<int64_t>(task_pieces * bytes, allocation_alignment);
    wave_tasks = threads * std::max<int64_t>(max_task_sum_bytes / task_bytes, 1);
    const double task_cycles = (far_line_cycles * real(task_bytes) / 64) + handover_cycles;
    constexpr int64_t least_adder_bytes = 128;
    if (task_cycles * real(std::min(wave_tasks, tasks)) > 2 * cycles_per_thread)
      adders = static_cast<int>(std::min<int64_t>(threads, divide_up(bytes, least_adder_bytes)));
    const int64_t meetings = (divide_up(tasks, wave_tasks) * (adders > 1 ? 2 : 1)) - 1;
    span += (real(tasks) * task_cycles / adders) + (real(meetings) * cycles_per_thread);
  }
};

}  // namespace

product pieces_of(const product& matrix, int64_t count, int64_t depth, void* sums) {
  product pieces = matrix;
  pieces.k = depth;
  pieces.c = {sums, sum_type(matrix.a.type), matrix.n, 1, 0};
  pieces.set_batch(
      {count, depth * matrix.a.k_stride, depth * matrix.b.k_stride, matrix.m * matrix.n});
  return pieces;
}

route choose_route(const context& ctx, const product_stack& given, precision mode,
                   vector_shape vectors, bool underflows) {
  route chosen{.stack = given};
  const product& whole = chosen.stack.first;
  const summation sums = mode == precision::ieee ? one_chain : in_slabs;
  const double slowdown = underflows ? underflow_slowdown : 1;

  // Parts must be multiplied apart, for their sums are added in f64. Slabs may be.
  plan best(chosen.stack, whole.k > sums.part_depth ? part_depth : 0, sums, vectors, slowdown);
  const int threads = threads_for(ctx, best.threads_worth());
  sharing shares(given, best, threads, vectors);
  if (whole.k / 2 >= sums.slab_depth && whole.m * whole.n <= max_slab_split_items) {
    const plan by_slabs(given, slab_depth, sums, vectors, slowdown);
    if (const sharing other(given, by_slabs, threads, vectors); other.span < shares.span) {
      best = by_slabs;
      shares = other;
    }
  }
  if (best.transposes) chosen.stack.transpose();
  chosen.how = best.piece.how;
  chosen.piece_depth = best.piece_depth;
  if (best.piece_depth > 0)
    chosen.how_for_rest = tiles_for(whole.along_k(0, whole.k % best.piece_depth), sums, vectors);
  chosen.task_pieces = shares.task_pieces;
  chosen.block_tasks = shares.block_tasks;
  chosen.wave_tasks = shares.wave_tasks;
  chosen.adders = shares.adders;
  chosen.block = shares.block;
  chosen.threads = shares.threads;
  return chosen;
}

void trace(const context& ctx, const route& chosen) {
  const method& how = chosen.how;
  const bool by_tiles = how.runs_on == kernel::tiles;
  const bool mirrored = chosen.stack.first.mirrored;
  trace_route(ctx, "gemm",
              {step_if(by_tiles && (mirrored ? how.packs_b : how.packs_a), "pack_a"),
               step_if(by_tiles && (mirrored ? how.packs_a : how.packs_b), "pack_b"),
               by_tiles ? "tiles" : "lanes", step_if(chosen.piece_depth > 0, "split_k")});
}

}  // namespace warpwright::detail::gemm::cpu
