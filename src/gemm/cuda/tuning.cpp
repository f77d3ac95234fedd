#include "gemm/cuda/tuning.hpp"

#include <algorithm>
#include <cmath>

#include "gemm/cuda/pack.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

double real(int64_t count) { return static_cast<double>(count); }

/// Hopper's costs in cycles, fitted to timings of every tile on square, skinny and ragged products.
/// A line is one row of a stage: 128 bytes. `gemm_table` has the costs that vary from card to card.
constexpr struct {
  double a_from_shared = 60;  ///< Cycles to read A for a stage; a wider tile hides them.
  double line_power = 0.03;   ///< A busy card is short of power, so fetching is never free.
  double misaligned = 3.9;    ///< The relative cost of a line that straddles two L2 lines.
  double wgmma_launch = 3000;
  double slab = 100;
  double byte_from_memory = 0.0004;
  double byte_to_memory = 0.0004;
  double pack_launch = 3000;
  double pack_byte = 0.0005;
  double pack_tile = 4;
  double split_k_launch = 2500;
  double split_k_byte = 0.0005;
  double split_k_item = 0.004;
  double split_k_round = 600;
  double tile_launch = 2500;
  /// By kernel: `mma`, f32 `fma`, f64 `fma` and `f64_mma`.
  double term[4] = {0.0006, 0.009, 0.018, 0.009};
  double item[4] = {0.1, 0.1, 0.2, 0.2};
  double k_latency[4] = {6, 30, 50, 30};
  double tile_latency[4] = {2000, 2000, 2000, 2000};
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

double items_of(const gemm_job& job, const gemm_operand& source, int lines) {
  return real(matrix_counts(source, job.outers, job.batches).total()) *
         (source.line_stride == 0 ? 1 : lines) * real(source.k_stride == 0 ? 1 : job.k);
}

double output_items(const gemm_job& job) {
  return real(job.outers) * (job.groups.cuts == group_axis::rows ? 1 : job.batches) * job.output.m *
         job.output.n;
}

}  // namespace

double slowest(std::initializer_list<double> costs) {
  double sum = 0;
  for (const double each : costs) sum += (each * each) * (each * each);
  return std::sqrt(std::sqrt(sum));
}

double tiles_in(const gemm_job& job, int rows, int columns) {
  double down = real(job.batches) * divide_up(job.output.m, rows);
  // A group's last tile is half empty, on average.
  if (job.groups.cuts == group_axis::rows)
    down = std::max(real(std::min(job.batches, job.output.m)),
                    (real(job.output.m) / rows) + (real(std::min(job.batches, job.output.m)) / 2));
  return down * job.outers * job.pieces * divide_up(job.output.n, columns);
}

double memory_cycles(const gemm_job& job) {
  const double read = (items_of(job, job.a, job.output.m) + items_of(job, job.b, job.output.n)) *
                      real(size_of(job.a.type));
  return (read * cost.byte_from_memory) +
         (output_items(job) * real(size_of(job.output.c.type)) * cost.byte_to_memory);
}

double wgmma_cycles(const gemm_job& job, const gemm_tile& tile, const device_facts& device) {
  const gemm_table& table = device.table;
  const operand_lines a(job.a, job.output.m, job.k);
  const operand_lines b(job.b, job.output.n, job.k);
  const auto stages = real(stages_per_tile(job));
  const double products = (parts_of(job.how) + 1) / 2.0;  // For each stage.
  const int cluster = tile.cluster_rows * tile.cluster_columns;
  const double count =
      tiles_in(job, tile.rows * tile.cluster_rows, tile.columns * tile.cluster_columns);
  const double rounds = std::ceil(count / device.clusters[cluster]);
  const double warpgroups = job.output.m > 64 ? tile.rows / 64 : 1;
  const double multiplying =
      products * warpgroups * (tile.columns + std::max<double>(tile.columns, cost.a_from_shared));
  const double fetched =
      a.fetched(tile.rows, tile.cluster_columns) + b.fetched(tile.columns, tile.cluster_rows);
  const double busy = count * cluster / rounds / device.multiprocessors;
  const double stage =
      slowest({real(table.stage_cycles), multiplying,
               table.line_received / 100.0 * (a.received(tile.rows) + b.received(tile.columns)),
               table.line_from_l2 / 100.0 * fetched * std::max(busy, 0.5)}) +
      (cost.line_power * fetched * busy);
  const int width = std::min(tile.columns, job.output.n);
  const int subtiles =
      divide_up(std::max(width - (stored_boxes(job, tile) * box_columns), 0), subtile_columns);
  const double slabs = real(divide_up(tile_depth(job), job.order.slab_depth));
  const double tiles = rounds * ((stages * stage) + (slabs * cost.slab) + table.tile_cycles +
                                 (table.patch_cycles * subtiles * warpgroups));
  return cost.wgmma_launch + (table.cluster_cycles * std::sqrt(cluster - 1)) +
         slowest({tiles, memory_cycles(job)});
}

double block_tile_cycles(const gemm_job& job, const gemm_tile& tile, bool is_f64_mma,
                         const device_facts& device) {
  const gemm_table& table = device.table;
  const std::span tiles = block_tiles_of(job.how, job.a.type);
  const auto found = std::ranges::find(tiles, tile.rows, &block_tile::rows);
  int kernel = 0;
  std::array speeds{100, table.mma_small_speed, 0};
  if (job.a.type == dtype::f64) {
    kernel = is_f64_mma ? 3 : 2;
    speeds[1] = table.f64_small_speed;
  } else if (job.how == method::fma) {
    kernel = 1;
    speeds = {100, table.f32_medium_speed, table.f32_small_speed};
  }
  const double per_multiprocessor =
      std::ceil(tiles_in(job, tile.rows, tile.columns) / device.multiprocessors);
  const double depth = real(round_up<int64_t>(tile_depth(job), 16));
  const double busy =
      real(tile.rows * tile.columns) *
      ((depth * cost.term[kernel] * 100 / speeds[found - tiles.begin()]) + cost.item[kernel]);
  const double waves = std::max(per_multiprocessor / found->resident, 1.0);
  return cost.tile_launch + (waves * cost.tile_latency[kernel]) +
         slowest({per_multiprocessor * busy, waves * depth * cost.k_latency[kernel],
                  memory_cycles(job)});
}

double pack_cycles(const gemm_job& job) {
  double cycles = 0;
  const auto add = [&](const gemm_operand& source, const gemm_operand& copy, int lines) {
    if (source.data == nullptr) return;
    const auto matrices = real(matrix_counts(copy, job.outers, job.batches).total());
    const double bytes = (items_of(job, source, lines) * real(size_of(source.type))) +
                         (matrices * lines * real(copy.line_stride * size_of(copy.type)));
    const double tiles =
        matrices * divide_up(lines, pack_lines) * real(divide_up<int64_t>(job.k, k_block));
    cycles += slowest({bytes * cost.pack_byte, tiles * cost.pack_tile});
  };
  add(job.unsplit_a.items, job.a, job.output.m);
  add(job.unsplit_b.items, job.b, job.output.n);
  return cycles > 0 ? cost.pack_launch + cycles : 0;
}

double split_k_cycles(const gemm_job& job) {
  if (job.pieces == 1) return 0;
  const double rounds = divide_up(std::min(job.pieces, 64), 32) + (job.pieces / 2048.0);
  return cost.split_k_launch + (rounds * cost.split_k_round) +
         (output_items(job) * (cost.split_k_item + (job.pieces * real(size_of(job.output.c.type)) *
                                                    cost.split_k_byte)));
}

}  // namespace warpwright::detail::gemm::gpu
