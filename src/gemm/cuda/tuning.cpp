#include "gemm/cuda/tuning.hpp"

#include <algorithm>
#include <cmath>

#include "gemm/cuda/pack.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

double real(int64_t count) { return static_cast<double>(count); }

/// The cycles of a kernel that has a few fixed tiles.
struct tile_costs {
  double launch;
  /// Of a multiprocessor, for each product, each fetched byte and each item of C.
  double term;
  double byte;
  double item;
  /// Of a block that runs alone, for its tile and for each item of k.
  double tile_latency;
  double k_latency;
};

/// What a cluster pays for sharing its fetches.
struct sharing_costs {
  double stage;  ///< Cycles for each stage.
  double line;   ///< The relative cost of a fetched line.
};

/// Hopper's costs in cycles, fitted to timings of every route on random products. A line is one row
/// of a stage: 128 bytes. `gemm_table` has the costs that vary from card to card.
constexpr struct {
  // `wgmma_kernel`.
  double a_from_shared = 71.8;  ///< Cycles to read A for a stage; a wider tile hides them.
  double line_power = 0.0679;   ///< A busy card is short of power, so fetching is never free.
  double hot_stage = 55;      ///< What a stage loses at the power limit, unless blocks go in pairs.
  double misaligned = 2.22;   ///< The relative cost of a line that straddles two L2 lines.
  double narrow_line = 1.83;  ///< Likewise, of one that comes in two halves.
  double wgmma_launch = 2410;
  double first_line = 7.92;  ///< For each line of the first stage, which nothing overlaps.
  double slab = 1070;
  double box = 10.7;  ///< To issue one TMA copy.
  // In clusters of 2 x 1, 1 x 2, 2 x 2 and 4 x 1 blocks.
  sharing_costs sharing[4] = {{82.3, 0.868}, {58, 1.43}, {35.4, 1.03}, {3.59, 0.825}};
  double idle_warpgroup = 1520;
  double cluster_chain = 15.2;  ///< For each other block that a stage waits for.
  double unshared = 0.0919;     ///< The part of a line's cost that a cluster does not share out.
  double slab_column = 0.609;   ///< To add a column of a warpgroup's sums to the totals.
  double column = 2.07;         ///< To store a column of a warpgroup's tile.
  // The weights of `gemm_table`'s costs, and of the tensor cores' own time.
  double chain = 0.0377;
  double multiplying = 0.918;
  double received = 0.00645;
  double from_l2 = 0.0156;
  double vector_subtile = 6.88;
  double scalar_subtile = 5.47;
  double cluster = 0.978;
  // The shares of time that are lost to idle multiprocessors, to narrow boxes, and with the largest
  // tile to groups of uneven sizes.
  double idle = 0.00452;
  double narrow = 0.00649;
  double uneven_groups = 0.296;

  double byte_from_memory = 0.000431;
  double byte_to_memory = 0.000516;
  double pack_launch = 2400;
  double pack_byte = 0.000545;
  double pack_tile = 3.66;

  // Split-K within a cluster, and by a second kernel, which loads 32 pieces in a round.
  double join = 505;
  double joined_piece = 276;
  double joined_column = 11.5;
  double split_k_launch = 1900;
  double split_k_byte = 0.00058;
  double split_k_item = 0.0154;
  double split_k_round = 2470;

  // The kernels with fixed tiles.
  tile_costs mma = {3000, 0.0008, 0.03, 0.1, 2000, 8};
  tile_costs f32[3] = {{1590, 0.0109, 0.0412, 0.293, 11800, 177},
                       {3050, 0.009, 0.0278, 0.349, 6070, 67.2},
                       {3710, 0.009, 0.0386, 0.45, 443, 41.6}};
  tile_costs f64_mma[5] = {{3770, 0.0078, 0.0469, 0.216, 6490, 30.4},
                           {3990, 0.00787, 0.0372, 0.284, 3480, 16.9},
                           {3760, 0.00269, 0.042, 0.136, 2210, 36.7},
                           {2880, 0.00437, 0.0326, 0.209, 2260, 38.4},
                           {3700, 0.00966, 0.0331, 0.278, 2070, 25.7}};
  double scalar_stores = 1.05;    ///< The relative cost of a C that takes no vectors.
  double paired_byte = 0.932;     ///< The relative cost of f64 that is fetched in vectors.
  double most_item_bytes = 42.9;  ///< What a strided item costs at most: about a sector.

  double thin_launch = 3690;
  double thin_latency = 7880;
  double thin_block = 2590;
  /// By the major order of A.
  double thin_warp[3] = {363, 212, 264};

  // The direct kernels. Arrays are for items of 2, 4 and 8 bytes.
  double direct_launch[3] = {1960, 1810, 1680};
  double direct_load_latency[3] = {10.4, 5.73, 9.15};
  double direct_task[3] = {44.3, 5.72, 4.17};
  double direct_load[3] = {1.74, 2.23, 3.29};
  double direct_item = 2.88;
  double direct_trip = 842;
  double direct_wave = 32;
  double direct_line[3] = {0.985, 0.545, 0.653};
  double direct_stored_line = 0.526;
  double direct_line_latency = 0.939;
  /// The relative cost of a line that many matrices share, which every block fetches again.
  double interleaved_line = 1.92;
  // `direct_mma_blocks_kernel`: its launch, a warp's run of blocks, and each line that it touches.
  double blocks_launch = 3600;
  double blocks_task = 120;
  double blocks_line = 0.6;
} cost;

/// The tensor cores reach the power limit if they work for this long.
constexpr double hot_cycles = 2e5;

sharing_costs sharing_in(const gemm_tile& tile) {
  if (tile.cluster_columns > 1) return cost.sharing[tile.cluster_rows];
  if (tile.cluster_rows == 1) return {0, 1};
  return cost.sharing[tile.cluster_rows == 2 ? 0 : 3];
}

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
    return across_ ? round_up(tile_lines, box_lines(tile_lines))
                   : std::min(tile_lines, round_up(lines_, 8));
  }

  int boxes(int tile_lines) const {
    return across_ ? divide_up(tile_lines, box_lines(tile_lines)) : 1;
  }
  bool is_narrow(int tile_lines) const { return across_ && box_lines(tile_lines) < k_block; }

  double fetched(int tile_lines, int sharers) const {
    const bool straddles = across_ && tile_lines % 32 != 0;
    const double lines = received(tile_lines) * (is_narrow(tile_lines) ? cost.narrow_line : 1);
    return lines * (aligned_ && !straddles ? 1 : cost.misaligned) *
           (cost.unshared + ((1 - cost.unshared) / sharers));
  }

 private:
  static int box_lines(int tile_lines) { return row_bytes_across(tile_lines) / 2; }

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

/// The cache lines that one load or store of a warp touches, in items of this size.
struct warp_lines {
  double item;
  double matrices;

  double operator()(double lines, int64_t line_stride, double length, int64_t stride,
                    int64_t batch_stride) const {
    const auto reach = [&](double count, int64_t step) {
      return (count - 1) * std::min(real(std::abs(step)) * item / 128, 1.0);
    };
    const bool interleaved = batch_stride != 0 && real(std::abs(batch_stride)) * item < 32 &&
                             std::abs(batch_stride) < std::abs(line_stride);
    return (1 + reach(lines, line_stride) + reach(length, stride)) *
           (1 + reach(matrices, batch_stride)) * (interleaved ? cost.interleaved_line : 1);
  }
};

double mma_blocks_cycles(const gemm_job& job, const device_facts& device) {
  const direct_tasks tasks(job, mma_blocks_shape);
  const job_output& output = job.output;
  const warp_lines lines_of{2, tasks.runs_down ? 1.0 : 2.0};
  const double rows = std::min(output.m, tasks.runs_down ? 8 : 4);
  const double columns = std::min(output.n, 4);
  const double lines =
      (lines_of(rows, job.a.line_stride, real(job.k), job.a.k_stride, job.a.batch_stride) +
       lines_of(columns, job.b.line_stride, real(job.k), job.b.k_stride, job.b.batch_stride) +
       lines_of(rows, output.c.row_stride, columns, output.c.column_stride,
                output.c.batch_stride)) *
      run_blocks / 2;
  const double warps = std::ceil(real(tasks.count) / device.multiprocessors);
  return cost.blocks_launch +
         slowest({warps * (cost.blocks_task + (lines * cost.blocks_line)), memory_cycles(job)});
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
  const double rows = real(job.output.m) / (job.groups.cuts == group_axis::rows ? job.batches : 1);
  const double warpgroups = rows > 64 ? tile.rows / 64 : 1;
  const double multiplying =
      products * warpgroups * (tile.columns + std::max<double>(tile.columns, cost.a_from_shared));
  const double received = a.received(tile.rows) + b.received(tile.columns);
  const sharing_costs sharing = sharing_in(tile);
  const double fetched =
      (a.fetched(tile.rows, tile.cluster_columns) + b.fetched(tile.columns, tile.cluster_rows)) *
      sharing.line;
  const double busy = count * cluster / rounds / device.multiprocessors;
  const double boxes = a.boxes(tile.rows) + b.boxes(tile.columns);
  const bool runs_hot = rounds * stages * multiplying > hot_cycles;
  const double stage =
      slowest({(table.stage_cycles * products * cost.chain) + (boxes * cost.box) +
                   (cost.cluster_chain * (cluster - 1)),
               multiplying * cost.multiplying, table.line_received * cost.received * received,
               table.line_from_l2 * cost.from_l2 * fetched * busy}) +
      (cost.line_power * fetched * busy) + (runs_hot && cluster != 2 ? cost.hot_stage : 0) +
      sharing.stage;
  const int width = std::min(tile.columns, job.output.n);
  const int subtiles =
      divide_up(std::max(width - (stored_boxes(job, tile) * box_columns), 0), subtile_columns);
  const double storing = warpgroups * std::min(rows / 64, 1.0) *
                         ((table.patch_cycles * subtiles *
                           (job.output.takes_vectors ? cost.vector_subtile : cost.scalar_subtile)) +
                          (width * cost.column));
  const double slabs = real(divide_up(tile_depth(job), job.order.slab_depth));
  const double uneven = job.groups.cuts == group_axis::rows && rows > 64
                            ? cost.uneven_groups * tile.rows * tile.columns / (128 * 256)
                            : 0;
  const double tiles =
      rounds * (1 + uneven) *
      ((stages * stage) + (slabs * cost.slab) +
       ((slabs - 1) * tile.columns * warpgroups * cost.slab_column) + table.tile_cycles + storing);
  const double joining =
      job.joins_pieces ? warpgroups * std::min(rows / 64, 1.0) * width * cost.joined_column : 0;
  // Few multiprocessors cannot keep memory busy, and a narrow box reads short stretches of it.
  const double memory =
      memory_cycles(job) *
      (1 + (cost.idle * (1 - busy)) +
       (cost.narrow * (a.is_narrow(tile.rows) || b.is_narrow(tile.columns) ? 1 : 0)));
  return cost.wgmma_launch + (received * cost.first_line) +
         (table.cluster_cycles * cost.cluster * std::sqrt(cluster - 1)) + joining +
         (tile.rows > 64 * warpgroups ? cost.idle_warpgroup : 0) + slowest({tiles, memory});
}

double block_tile_cycles(const gemm_job& job, const gemm_tile& tile, bool is_f64_mma,
                         const device_facts& device) {
  const gemm_table& table = device.table;
  const std::span tiles = block_tiles_of(job.how, job.a.type, is_f64_mma);
  const auto found = std::ranges::find_if(tiles, [&](const block_tile& each) {
    return each.rows == tile.rows && each.columns == tile.columns;
  });
  const auto index = found - tiles.begin();
  const bool is_f64 = job.a.type == dtype::f64;
  tile_costs own = cost.f64_mma[index];
  if (is_f64 && !is_f64_mma) {
    own = cost.f32[2 * index];
    own.term = 2 * cost.f32[0].term * 100 / (index == 0 ? 100 : table.f64_small_speed);
  } else if (job.how == method::halves) {
    own = cost.mma;
    own.term *= 100.0 / (index == 0 ? 100 : table.mma_small_speed);
  } else if (!is_f64) {
    // The tall tile is the medium one on its side.
    const auto size = index == 3 ? 1 : index;
    own = cost.f32[size];
    own.term = cost.f32[0].term * 100 /
               std::array{100, table.f32_medium_speed, table.f32_small_speed}[size];
  }
  const double count = tiles_in(job, tile.rows, tile.columns);
  const double per_multiprocessor = std::ceil(count / device.multiprocessors);
  const double depth = real(round_up<int64_t>(tile_depth(job), 16));
  const double items =
      real(std::min(tile.rows, job.output.m)) * std::min(tile.columns, job.output.n);
  // The bytes that a tile fetches for each k, in whole sectors.
  const auto fetched = [&](const gemm_operand& source, int lines) {
    const auto item = static_cast<int64_t>(size_of(source.type));
    if (is_f64_mma && major_order_of(source, 2, job.k) != major_order::none)
      return real(lines * item) * cost.paired_byte;
    const int64_t stride = runs_along_k(source) ? source.k_stride : source.line_stride;
    return lines *
           std::max(std::min(real(std::abs(stride) * item), cost.most_item_bytes), real(item));
  };
  const double bytes = depth * (fetched(job.a, std::min(tile.rows, job.output.m)) +
                                fetched(job.b, std::min(tile.columns, job.output.n)));
  const double multiplying = depth * tile.rows * tile.columns * own.term;
  const double busy = slowest({multiplying, bytes * own.byte}) +
                      (items * own.item * (job.output.takes_vectors ? 1 : cost.scalar_stores));
  const double waves = std::max(per_multiprocessor / found->resident, 1.0);
  return own.launch +
         slowest({per_multiprocessor * busy, waves * (own.tile_latency + (depth * own.k_latency)),
                  memory_cycles(job)});
}

double direct_cycles(const gemm_job& given, const direct_shape& shape, const device_facts& device) {
  const gemm_job job = turned_for_direct(given);
  if (job.how == method::halves && shape == mma_blocks_shape) return mma_blocks_cycles(job, device);
  const bool is_halves = job.how == method::halves;
  const auto item = real(size_of(job.a.type));
  const auto kind = static_cast<std::size_t>(item) / 4;
  const direct_tasks tasks(job, shape);
  const double per_multiprocessor = std::ceil(real(tasks.blocks()) / device.multiprocessors);
  const double trips = std::ceil(real(job.k) / shape.depth);
  const double loads = shape.depth * (is_halves ? 0.75 : shape.rows + shape.columns);

  const double matrices = std::clamp<double>(
      is_halves ? std::floor(8.0 / tasks.share) : 32 / (real(tasks.down) * tasks.across), 1,
      job.batches);
  const warp_lines lines_of{item, matrices};
  const job_output& output = job.output;
  const double rows =
      std::min<double>(is_halves ? tasks.share : std::ceil(32.0 / tasks.across), output.m);
  const double columns = is_halves ? std::min(output.n, 8) : std::min(tasks.across, 32);
  const double along = is_halves ? 4 : 1;
  const double a_lines =
      lines_of(rows, job.a.line_stride, along, 2 * job.a.k_stride, job.a.batch_stride);
  const double b_lines =
      lines_of(columns, job.b.line_stride, along, 2 * job.b.k_stride, job.b.batch_stride);
  const double c_lines =
      shape.rows * shape.columns *
      lines_of(rows, output.c.row_stride, columns, output.c.column_stride, output.c.batch_stride);
  const double lines =
      real(job.k) * (is_halves ? (a_lines / 2) + (b_lines / 4)
                               : (shape.rows * a_lines) + (shape.columns * b_lines));

  const double warps =
      std::min<double>(direct_threads / 32.0, std::ceil(real(tasks.count) / (is_halves ? 1 : 32)));
  const double busy =
      warps * slowest({cost.direct_task[kind] + (shape.rows * shape.columns * cost.direct_item) +
                           (trips * loads * cost.direct_load[kind]),
                       (lines * cost.direct_line[kind]) + (c_lines * cost.direct_stored_line)});
  const double latency = cost.direct_wave +
                         (trips * (cost.direct_trip + (loads * cost.direct_load_latency[kind]))) +
                         ((lines + c_lines) * cost.direct_line_latency);
  const int resident =
      resident_direct_blocks(shape.rows, shape.columns, shape.depth, static_cast<int>(item));
  return cost.direct_launch[kind] +
         slowest({per_multiprocessor * busy, std::max(per_multiprocessor / resident, 1.0) * latency,
                  memory_cycles(job)});
}

double thin_cycles(const gemm_job& given, const device_facts& device) {
  const gemm_job job = given.output.n > given.output.m ? transposed(given) : given;
  const double per_multiprocessor =
      std::ceil(tiles_in(job, thin_tile.rows, thin_tile.columns) / device.multiprocessors);
  const int warps = divide_up(std::min(job.output.m, thin_tile.rows), subtile_rows);
  const double busy =
      cost.thin_block +
      (warps * cost.thin_warp[static_cast<int>(major_order_of(job.a, job.output.m, job.k))]);
  return cost.thin_launch +
         slowest({per_multiprocessor * busy,
                  std::max(per_multiprocessor / thin_tile.resident, 1.0) * cost.thin_latency,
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
  if (job.joins_pieces) return cost.join + (job.pieces * cost.joined_piece);
  const double rounds = divide_up(std::min(job.pieces, 64), 32) + (job.pieces / 2048.0);
  return cost.split_k_launch + (rounds * cost.split_k_round) +
         (output_items(job) * (cost.split_k_item + (job.pieces * real(size_of(job.output.c.type)) *
                                                    cost.split_k_byte)));
}

}  // namespace warpwright::detail::gemm::gpu
