#include "gemm/cuda/tuning.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

/// Blocks down and across that may share their fetches.
constexpr std::array<std::array<int, 2>, 5> cluster_shapes{
    {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}}};

/// Hopper's costs in cycles, fitted to timings of every tile on square, skinny and ragged products.
/// A line is one row of a stage: 128 bytes. `gemm_table` has the costs that vary from card to card.
constexpr struct {
  double a_from_shared = 60;  ///< Cycles to read A for a stage; a wider tile hides them.
  double line_power = 0.03;   ///< A busy card is short of power, so fetching is never free.
  double misaligned = 3.9;    ///< The relative cost of a line that straddles two L2 lines.
} cost;

/// The lines that a tile receives and fetches of an operand, given the operand's strides.
class operand_lines {
 public:
  operand_lines(const gemm_operand& source, int lines, int64_t k)
      : lines_(lines), across_(major_order_of(source, lines, k) == major_order::mn_major) {
    const int64_t pitch = (across_ ? source.k_stride : source.line_stride) *
                          static_cast<int64_t>(size_of(source.type));
    aligned_ = (pitch | reinterpret_cast<std::intptr_t>(source.data)) % stage_row_bytes == 0;
  }

  int received(int tile_lines) const {
    return across_ ? round_up(tile_lines, k_block) : std::min(tile_lines, round_up(lines_, 8));
  }

  double fetched(int tile_lines, int sharers) const {
    const bool straddles = across_ && tile_lines > k_block && tile_lines % k_block != 0;
    return received(tile_lines) * (aligned_ && !straddles ? 1 : cost.misaligned) / sharers;
  }

 private:
  int lines_;
  bool across_;
  bool aligned_;
};

/// A smooth maximum of costs that overlap in time: the largest cost, plus a little where other
/// costs are close to it.
double slowest(std::initializer_list<double> costs) {
  double sum = 0;
  for (const double each : costs) sum += (each * each) * (each * each) * (each * each);
  return std::cbrt(std::sqrt(sum));
}

int distance(int rows, int columns, const gemm_tile& wanted) {
  return std::abs(rows - wanted.rows) + std::abs(columns - wanted.columns);
}

int64_t tiles_in(const gemm_job& job, int rows, int columns) {
  return int64_t{job.batches} * job.k_parts * divide_up(job.output.m, rows) *
         divide_up(job.output.n, columns);
}

}  // namespace

method choose_method(dtype input, precision mode, int64_t n, int64_t k, bool has_wgmma) {
  if (k == 0 || input == dtype::f64 || mode == precision::ieee) return method::fma;
  if (input != dtype::f32) return method::halves;
  if (!has_wgmma) return method::fma;
  if (mode == precision::tf32) return method::tf32;
  // Splitting an item of A costs as much as 128 fused multiply-adds on that item. Also, when k is
  // under 384 and items differ in size, a chain of fused multiply-adds is more accurate than the
  // split.
  if (n <= 128 || k < 384) return method::fma;
  return mode == precision::f16x3 ? method::f16x3 : method::bf16x6;
}

int64_t choose_split_k_depth(method how, dtype input, precision mode, int64_t n, int64_t k) {
  if (input == dtype::f64 || mode == precision::ieee) return k;
  // Split-K gives a deep product with a small C enough blocks. For a tall C it only adds the
  // traffic of the partial sums, so the faster the method, the deeper a part must be to keep that
  // traffic a small share.
  int64_t least = 512;
  if (how == method::halves) {
    least = std::max<int64_t>(2048, 16 * n);
  } else if (how != method::fma) {
    least = std::max<int64_t>(1024, 4 * n);
  }
  const int64_t most_k_parts = how == method::fma ? 256 : 128;  // One round of blocks.
  return round_up<int64_t>(divide_up(k, std::clamp<int64_t>(k / least, 1, most_k_parts)), k_block);
}

bool is_tiny(const product& whole) {
  // Each warp of the tiny kernel reads its own lines item by item, and shares nothing. So it suits
  // a matrix that would leave most of any other kernel's tile empty, and soon loses as C grows.
  constexpr int64_t small_side = 32;
  constexpr int64_t most_side = 256;
  constexpr int64_t most_items = int64_t{512} * 512;
  const int64_t side = std::max(whole.m, whole.n);
  if (whole.k > k_block || side > most_side) return false;
  if (side <= small_side && (whole.k <= small_side || whole.batches > 1)) return true;
  // Otherwise the tiny kernel wins only by saving the launch that packs the operands.
  return whole.batches * whole.m * whole.n <= most_items &&
         (major_order_of(whole.a, whole.m, whole.k) == major_order::none ||
          major_order_of(whole.b, whole.n, whole.k) == major_order::none);
}

bool is_thin(const product& whole) {
  // The thin kernel splits B once for each subtile of rows, and cannot run a mirrored product. Its
  // chain through k is slower than `wgmma_kernel`'s, so it wins only when B is large enough to be
  // costly to pack.
  constexpr int64_t least_b_items = int64_t{1} << 22;
  return whole.m <= subtile_rows && !whole.mirrored && whole.k >= least_b_items / whole.n;
}

gemm_tile choose_wgmma_tile(const gemm_job& job, method how, const resident_clusters& resident,
                            const gemm_table& table, const gemm_tile& wanted) {
  const operand_lines a(job.a, job.output.m, job.k);
  const operand_lines b(job.b, job.output.n, job.k);
  const auto stages = static_cast<double>(stages_per_tile(job));
  const double products = (parts_of(how) + 1) / 2.0;  // For each stage.
  gemm_tile best;
  double least = std::numeric_limits<double>::infinity();

  const auto cycles = [&](const gemm_tile& tile, int cluster) {
    const int64_t count =
        tiles_in(job, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
    const auto rounds = static_cast<double>(divide_up<int64_t>(count, resident[cluster]));
    const double warpgroups = tile.rows / 64.0;
    const double multiplying =
        products * warpgroups * (tile.columns + std::max<double>(tile.columns, cost.a_from_shared));
    if (rounds * stages * multiplying >= least) return least;
    const double fetched =
        a.fetched(tile.rows, tile.cluster_columns) + b.fetched(tile.columns, tile.cluster_rows);
    const double busy = static_cast<double>(count * cluster) / rounds / resident[1];
    const double stage =
        slowest({static_cast<double>(table.stage_cycles), multiplying,
                 table.line_received / 100.0 * (a.received(tile.rows) + b.received(tile.columns)),
                 table.line_from_l2 / 100.0 * fetched * std::max(busy, 0.5)}) +
        (cost.line_power * fetched * busy);
    const int subtiles =
        divide_up(tile.columns - (stored_boxes(job, tile) * box_columns), subtile_columns);
    return (rounds *
            ((stages * stage) + table.tile_cycles + (table.patch_cycles * subtiles * warpgroups))) +
           (table.cluster_cycles * std::sqrt(cluster - 1));
  };

  for (const int rows : {128, 64}) {
    for (int columns = 256; columns >= 32; columns -= 16) {
      for (const auto& [down, across] : cluster_shapes) {
        if (!has_width(how, columns) || resident[down * across] == 0) continue;
        const gemm_tile tile{rows, columns, down, across};
        const double score = wanted.rows == 0 ? cycles(tile, down * across)
                                              : distance(rows, columns, wanted) +
                                                    std::abs(down - wanted.cluster_rows) +
                                                    std::abs(across - wanted.cluster_columns);
        if (score >= least) continue;
        best = tile;
        least = score;
      }
    }
  }
  return best;
}

int choose_block_tile(const gemm_job& job, std::span<const block_tile> tiles,
                      std::initializer_list<int> speeds, int multiprocessors,
                      const gemm_tile& wanted) {
  const auto score = [&](const block_tile& tile) -> int64_t {
    if (wanted.rows != 0) return distance(tile.rows, tile.columns, wanted);
    return divide_up<int64_t>(tiles_in(job, tile.rows, tile.columns), multiprocessors) * tile.rows *
           tile.columns * 100 / speeds.begin()[&tile - tiles.data()];
  };
  return static_cast<int>(std::ranges::min_element(tiles, {}, score) - tiles.begin());
}

}  // namespace warpwright::detail::gemm::gpu
