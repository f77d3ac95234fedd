// Chooses among the kernels, the two orientations and split-K by rough counts of cycles.

#include "gemm/cpu/route.hpp"

#include <algorithm>
#include <bit>
#include <climits>

#include <warpwright/detail/core/host_fold.hpp>
#include <warpwright/detail/core/trace.hpp>

namespace warpwright::detail::gemm::cpu {
namespace {

using std::int64_t;

/// Cycles that are worth waking a thread for.
constexpr double cycles_per_thread = 16384;
/// A call of a packer, a micro-kernel or the epilogue.
constexpr double cycles_per_call = 25;
/// A fused multiply-add's latency. Two can start in each cycle.
constexpr double chain_cycles = 4;

/// The share of L1 that packed operands or running sums may fill.
constexpr int64_t l1_bytes = 32768;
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

double real(int64_t count) { return static_cast<double>(count); }

int64_t sum_bytes_of(const product& each) { return each.a.type == dtype::f64 ? 8 : 4; }

/// The cycles to copy a matrix into row-major order; see `item_movers::pack`.
double copy_cycles(int64_t rows, int64_t columns, int64_t row_stride, int64_t column_stride,
                   vector_shape vectors) {
  if (columns == 1 && row_stride == 1) return real(vectors.covering(rows));
  if (column_stride == 1) return real(rows) * real(vectors.covering(columns) + 1);
  const auto width = std::bit_floor<std::uint64_t>(std::min<int64_t>(columns, vectors.lanes));
  const bool transposes = row_stride == 1 && rows >= 4 && width >= 4;
  const double per_item = transposes ? 2.5 / static_cast<double>(width) : 1.25;
  return real(rows) * real(columns) * per_item;
}

struct estimate {
  method how;
  /// For one matrix of the batch.
  double cycles;
};

method tiles_for(const product& each, summation sums, vector_shape vectors) {
  const bool widens = size_of(each.a.type) == 2;
  const int64_t sum_bytes = sum_bytes_of(each);
  const int64_t depth = std::min(each.k, slab_depth);
  const bool thin = each.m <= max_thin_rows;
  const bool b_by_rows = each.b.line_stride == 1 || each.n == 1;

  method how{sums, kernel::tiles, slab_depth, band_bytes / sum_bytes, widens, widens};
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

estimate by_tiles(const product& each, summation sums, vector_shape vectors) {
  const method how = tiles_for(each, sums, vectors);
  const int64_t row_vectors = vectors.covering(each.n);
  const auto strips = divide_up<int64_t>(row_vectors, vectors.tile_vectors);
  const int64_t tiles = divide_up<int64_t>(each.m, tile_rows) * strips;
  const double steps = std::max(real(each.m) * real(row_vectors) / 2, real(tiles) * chain_cycles);
  const double passes = (real(each.k) / real(how.pass_depth)) + 1;
  double cycles = (steps * real(each.k + 1)) + (passes * real((2 * strips) + 1) * cycles_per_call);
  if (how.packs_a)
    cycles += copy_cycles(each.m, each.k, each.a.line_stride, each.a.k_stride, vectors);
  const bool ends_in_vector = each.n > 1 && row_vectors * vectors.lanes != each.n;
  if (how.packs_b || ends_in_vector) {
    cycles += copy_cycles(each.k, how.packs_b ? each.n : each.n & (vectors.strip() - 1),
                          each.b.k_stride, each.b.line_stride, vectors);
  }
  const bool gapless = each.c.row_stride == each.n * each.c.column_stride;
  cycles += copy_cycles(gapless ? 1 : each.m, gapless ? each.m * each.n : each.n, each.c.row_stride,
                        each.c.column_stride, vectors);
  return {how, cycles};
}

estimate by_lanes(const product& each, summation sums, vector_shape vectors) {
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

  plan(const product_stack& stack, int64_t depth, summation sums, vector_shape vectors)
      : piece_depth(depth) {
    const product& whole = stack.first;
    const product each = depth == 0 ? whole : pieces_of(whole, whole.k / depth, depth, nullptr);
    piece = by_tiles(each, sums, vectors);
    consider(by_tiles(each.transposed(), sums, vectors), true);
    if (each.batches > 1 && each.m + each.n <= max_lanes_lines) {
      const product turned = each.along_rows();
      consider(by_lanes(turned, sums, vectors), turned.mirrored != each.mirrored);
    }
    if (depth > 0) piece.cycles += real(whole.m * whole.n) / 2;  // To add it to the others.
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

  /// The cycles from start to end, given how many tasks there can be. Blocks smaller than these
  /// would each repeat much of the others' packing, or read B's rows in short runs.
  double span(const product_stack& stack, int threads, vector_shape vectors) const {
    const product whole = transposes ? stack.first.transposed() : stack.first;
    const int64_t columns = vectors.strip() * (whole.b.line_stride == 1 ? 4 : 1);
    const double pieces = cycles / piece.cycles;
    const double tasks =
        piece.how.runs_on == kernel::lanes
            ? pieces / vectors.group()
            : pieces * real(divide_up(whole.m, max_thin_rows) * divide_up(whole.n, columns));
    return cycles / std::clamp<double>(tasks, 1, threads);
  }
};

/// The largest block whose buffers stay in the caches that they are meant for.
product_part largest_block(const product& whole, const method& how, int64_t side) {
  const int64_t sum_bytes = sum_bytes_of(whole);
  product_part block{.batches = 1, .m = side, .n = side};
  if (how.runs_on == kernel::lanes) return block;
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

/// Blocks about as tall as they are wide, in a number that keeps all of `threads` busy when each
/// is repeated `copies` times.
product_part balanced_block(const product& whole, const product_part& largest, int64_t copies,
                            int threads, vector_shape vectors) {
  int64_t down = divide_up(whole.m, largest.m);
  int64_t across = divide_up(whole.n, largest.n);
  const auto block = [&] {
    return product_part{
        .batches = 1,
        .m = std::min(round_up<int64_t>(divide_up(whole.m, down), tile_rows), whole.m),
        .n = std::min(round_up<int64_t>(divide_up(whole.n, across), vectors.strip()), whole.n)};
  };
  const auto balanced = [&] {
    const int64_t count = copies * down * across;
    return 10 * count >= 9 * round_up<int64_t>(count, threads);
  };
  while (!balanced()) {
    const product_part now = block();
    const bool can_narrow = now.n > vectors.strip();
    if (now.m > tile_rows && (now.m > now.n || !can_narrow)) {
      ++down;
    } else if (can_narrow) {
      ++across;
    } else {
      break;
    }
  }
  return block();
}

/// A task should hide its own overhead, and be short enough for the threads to end evenly.
void cut_into_tasks(route& chosen, const plan& best, vector_shape vectors) {
  const product& whole = chosen.stack.first;
  const bool splits_k = best.piece_depth > 0;
  const bool by_lanes = chosen.how.runs_on == kernel::lanes;
  const int64_t pieces = splits_k ? divide_up(whole.k, best.piece_depth) : 1;
  const double task_cycles = std::min(best.cycles / chosen.threads, 4 * cycles_per_thread);
  const auto per_task = round_up<int64_t>(static_cast<int64_t>(task_cycles / best.piece.cycles) + 1,
                                          by_lanes ? vectors.group() : 1);
  const int64_t batches = splits_k ? 1 : std::min(per_task, whole.batches);
  chosen.task_pieces = std::min(per_task, pieces);

  const int64_t copies = chosen.stack.count() * divide_up(whole.batches, batches) *
                         divide_up(pieces, chosen.task_pieces);
  const bool shares_c = batches == 1 && chosen.task_pieces == 1 && best.piece_depth != slab_depth;
  chosen.block = balanced_block(
      whole, largest_block(whole, chosen.how, splits_k ? max_split_k_side : max_block_side), copies,
      shares_c ? chosen.threads : 1, vectors);
  chosen.block.batches = batches;
}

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
                   vector_shape vectors) {
  route chosen{.stack = given};
  const product& whole = chosen.stack.first;
  const summation sums = mode == precision::ieee ? one_chain : in_slabs;

  // Parts must be multiplied apart, for their sums are added in f64. Slabs may be.
  plan best(chosen.stack, whole.k > sums.part_depth ? part_depth : 0, sums, vectors);
  chosen.threads = threads_for(ctx, best.threads_worth());
  if (whole.k / 2 >= sums.slab_depth && whole.m * whole.n <= max_slab_split_items) {
    const plan by_slabs(chosen.stack, slab_depth, sums, vectors);
    if (by_slabs.span(chosen.stack, chosen.threads, vectors) <
        best.span(chosen.stack, chosen.threads, vectors)) {
      best = by_slabs;
      chosen.threads = static_cast<int>(std::min<int64_t>(chosen.threads, best.threads_worth()));
    }
  }
  if (best.transposes) chosen.stack.transpose();
  chosen.how = best.piece.how;
  chosen.piece_depth = best.piece_depth;
  if (best.piece_depth > 0) chosen.how_for_rest = tiles_for(whole, sums, vectors);
  cut_into_tasks(chosen, best, vectors);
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
