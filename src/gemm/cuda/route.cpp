// The dtype, the mode and K decide the arithmetic. Among the kernels and tiles that can do that
// arithmetic, the one with the least estimated time is chosen.

#include "gemm/cuda/route.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include <warpwright/detail/core/trace.hpp>

#include "core/text.hpp"
#include "gemm/cuda/pack.hpp"
#include "gemm/cuda/panels.hpp"
#include "gemm/cuda/strided/shapes.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;
using route_visitor = std::function<void(const route&)>;

/// Under this depth, one chain of fused multiply-adds is accurate enough, and where items differ in
/// size it is more accurate than a split.
constexpr int64_t least_split_depth = 384;
/// `mma_kernel` has no registers for totals, so on other GPUs than Hopper a 16-bit slab is a part.
constexpr summation portable_halves{16384, 16384};
/// TMA's coordinates must hold a split operand's depth.
constexpr int64_t max_wgmma_depth = max_count / 3;

bool is_hopper(const gemm_options& options, const device_facts& device) {
  return device.clusters[1] > 0 && !options.portable;
}

/// A route that has only its `how` and its `order`.
route arithmetic_for(const problem& given, precision mode, bool hopper) {
  const dtype input = given.whole.a.type;
  const int64_t k = std::min(given.whole.k, given.depths.most);
  const auto with = [](method how, const summation& order) {
    route chosen{};
    chosen.how = how;
    chosen.order = order;
    return chosen;
  };
  if (k == 0 || mode == precision::ieee) return with(method::fma, one_chain);
  if (input == dtype::f64) return with(method::fma, in_slabs);
  if (input != dtype::f32)
    return with(method::halves, hopper ? hopper_order(method::halves) : portable_halves);
  // Only `wgmma_kernel` has the faster modes.
  if (!hopper || k > max_wgmma_depth || given.groups.cuts == group_axis::k ||
      (given.groups.cuts == group_axis::rows && k > hopper_order(method::tf32).part_depth))
    mode = precision::full;
  if (mode == precision::tf32) return with(method::tf32, hopper_order(method::tf32));
  if (k < least_split_depth) return with(method::fma, one_chain);
  if (!hopper) return with(method::fma, in_slabs);
  const method how = mode == precision::f16x3 ? method::f16x3 : method::bf16x6;
  return with(how, hopper_order(how));
}

/// Cut to the sizes that one panel can have, which is enough for an estimate.
problem clipped(problem given) {
  product& whole = given.whole;
  whole.outers = std::min(whole.outers, std::max<int64_t>(max_count / whole.batches, 1));
  whole = whole.part({.batches = max_count, .m = max_count, .n = max_count});
  return given;
}

gemm_job job_to_estimate(const problem& given, const route& chosen) {
  return job_for(clipped(given), chosen, {}, nullptr);
}

/// Lists the routes of one problem.
class route_lister {
 public:
  route_lister(const problem& given, const gemm_options& options, const device_facts& device,
               const route_visitor& visit)
      : given_(given),
        whole_(given.whole),
        device_(device),
        visit_(visit),
        hopper_(is_hopper(options, device)),
        base_(arithmetic_for(given, options.precision, hopper_)) {}

  void list() const {
    const summation& order = base_.order;
    const bool has_groups = given_.groups.cuts != group_axis::none;
    const bool is_one_part = std::min(whole_.k, given_.depths.most) <= order.part_depth;
    list_strided(one_chain.part_depth);
    if (is_one_part) list_tiled(one_chain.part_depth);
    if (has_groups) return;
    list_direct();
    // The thin and the dot kernel step through a slab in 32 bits.
    const bool splits_in_registers =
        base_.how == method::bf16x6 &&
        std::max(std::abs(whole_.a.k_stride), std::abs(whole_.b.k_stride)) <
            max_count / order.slab_depth;
    if (!is_one_part) {
      if (splits_in_registers && whole_.m == 1 && whole_.n == 1)
        visit_(on(engine::dot, order.part_depth));
      list_strided(order.part_depth);
      list_tiled(order.part_depth);
    }
    // Each slab's sums pass through memory, which pays only if C is small. The sums of `f16x3` are
    // scaled until a part ends, so storing them earlier could round them.
    constexpr double most_slab_sums = 1 << 26;
    const double slab_sums = static_cast<double>(whole_.outers) *
                             static_cast<double>(whole_.batches) * static_cast<double>(whole_.m) *
                             static_cast<double>(whole_.n) *
                             static_cast<double>(divide_up(whole_.k, order.slab_depth));
    if (whole_.k <= order.slab_depth || order.slab_depth == order.part_depth ||
        slab_sums > most_slab_sums || base_.how == method::f16x3)
      return;
    if (splits_in_registers && std::min(whole_.m, whole_.n) <= thin_tile.columns)
      visit_(on(engine::thin, order.slab_depth));
    list_strided(order.slab_depth);
    list_tiled(order.slab_depth);
  }

 private:
  route on(engine runs_on, int64_t piece_depth) const {
    route chosen = base_;
    chosen.runs_on = runs_on;
    chosen.piece_depth = piece_depth;
    const auto needs_packing = [&](const gemm_operand& source, int64_t lines, bool is_a) {
      if (chosen.how == method::fma) return size_of(source.type) == 2 && whole_.k > 0;
      if (runs_on == engine::strided || runs_on == engine::direct || runs_on == engine::thin ||
          runs_on == engine::dot)
        return false;
      const major_order found = major_order_of(source, lines, whole_.k);
      const bool may_lie_across =
          chosen.how == method::halves && (!is_a || given_.groups.cuts != group_axis::rows);
      return is_split(chosen.how) ||
             (found != major_order::k_major && (found == major_order::none || !may_lie_across));
    };
    chosen.packs_a = needs_packing(whole_.a, whole_.m, true);
    chosen.packs_b = needs_packing(whole_.b, whole_.n, false);
    return chosen;
  }

  void list_strided(int64_t piece_depth) const {
    if (base_.how == method::tf32 || base_.how == method::f16x3) return;
    route chosen = on(engine::strided, piece_depth);
    for_each_strided_shape(job_to_estimate(given_, chosen), hopper_, device_,
                           [&](const strided_shape& shape) {
                             chosen.strided = shape;
                             visit_(chosen);
                           });
  }

  void list_direct() const {
    const auto span = [&](const gemm_operand& array, int64_t lines, int64_t length) {
      const auto reach = [](int64_t extent, int64_t stride) {
        return static_cast<double>(extent) *
               static_cast<double>(std::max<int64_t>(std::abs(stride), 1));
      };
      return reach(whole_.outers, array.outer_stride) + reach(whole_.batches, array.batch_stride) +
             reach(lines, array.line_stride) + reach(length, array.k_stride);
    };
    const destination& c = whole_.c;
    const double longest = std::max(
        {span(whole_.a, whole_.m, whole_.k), span(whole_.b, whole_.n, whole_.k),
         span({c.data, c.type, c.row_stride, c.column_stride, c.batch_stride, c.outer_stride},
              whole_.m, whole_.n),
         span({c.data, c.type, c.bias.row_stride, c.bias.column_stride, 0}, whole_.m, whole_.n)});
    const bool is_halves = base_.how == method::halves;
    if (longest >= max_count || whole_.k > base_.order.slab_depth ||
        (!is_halves && (base_.how != method::fma || size_of(whole_.a.type) == 2)))
      return;
    route chosen = on(engine::direct, one_chain.part_depth);
    for (const direct_shape& shape :
         is_halves ? std::span<const direct_shape>(direct_mma_shapes) : direct_fma_shapes) {
      if (is_halves && shape == mma_blocks_shape && whole_.k > shape.depth) continue;
      chosen.direct = shape;
      visit_(chosen);
    }
  }

  void list_tiled(int64_t piece_depth) const {
    if (hopper_ && base_.how != method::fma) return list_wgmma(piece_depth);
    if (given_.groups.cuts != group_axis::none) return;
    const bool is_f64 = whole_.a.type == dtype::f64;
    engine runs_on = base_.how == method::halves ? engine::mma : engine::fma;
    if (hopper_ && is_f64) runs_on = engine::f64_mma;
    route chosen = on(runs_on, piece_depth);
    const bool has_slabs =
        base_.how == method::fma && std::min(whole_.k, piece_depth) > base_.order.slab_depth;
    for (const block_tile& tile :
         block_tiles_of(base_.how, whole_.a.type, runs_on == engine::f64_mma)) {
      // The widest f32 kernel keeps no totals, and only the middle one rounds to 16 bits.
      const bool is_f32 = base_.how == method::fma && !is_f64;
      if (is_f32 && ((has_slabs && tile.columns == f32_tiles[0].columns) ||
                     (size_of(whole_.c.type) == 2 && tile.rows != f32_tiles[1].rows)))
        continue;
      constexpr int least_ring_bytes = 34 * 1024;
      if (has_slabs && is_f64 &&
          (tile.rows * tile.columns * 8) + least_ring_bytes > device_.shared_bytes)
        continue;
      chosen.tile = {tile.rows, tile.columns};
      visit_(chosen);
    }
  }

  /// Whether clusters can add up the slabs of these tiles, all in one wave.
  bool can_join(int64_t piece_depth, int rows, int columns) const {
    const int64_t pieces = divide_up(whole_.k, piece_depth);
    if (base_.how != method::halves || piece_depth != base_.order.slab_depth ||
        columns > max_joined_columns || pieces >= std::ssize(device_.clusters))
      return false;
    return whole_.outers * whole_.batches * divide_up<int64_t>(whole_.m, rows) *
               divide_up<int64_t>(whole_.n, columns) <=
           device_.clusters[pieces];
  }

  void list_wgmma(int64_t piece_depth) const {
    const auto lies_across = [&](const gemm_operand& source, int64_t lines) {
      return major_order_of(source, lines, whole_.k) == major_order::mn_major;
    };
    if (given_.groups.cuts == group_axis::k &&
        (base_.how != method::halves || !lies_across(whole_.a, whole_.m) ||
         !lies_across(whole_.b, whole_.n)))
      return;
    if (whole_.k > max_wgmma_depth) return;
    // Blocks down and across that may share their fetches.
    constexpr std::array<std::array<int, 2>, 5> cluster_shapes{
        {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}}};
    route chosen = on(engine::wgmma, piece_depth);
    for (const int rows : {128, 64}) {
      for (int columns = 256; columns >= 32; columns -= 16) {
        for (const auto& [down, across] : cluster_shapes) {
          if (!has_width(base_.how, columns) || device_.clusters[down * across] == 0 ||
              (down > 1 && given_.groups.cuts == group_axis::rows))
            continue;
          chosen.tile = {rows, columns, down, across};
          visit_(chosen);
        }
        if (has_width(base_.how, columns) && can_join(piece_depth, rows, columns)) {
          route joined = chosen;
          joined.tile = {rows, columns};
          joined.joins_pieces = true;
          visit_(joined);
        }
      }
    }
  }

  const problem& given_;
  const product& whole_;
  const device_facts& device_;
  const route_visitor& visit_;
  bool hopper_;
  route base_;
};

/// How far a route is from the tile that the caller asked for.
double distance(const route& chosen, const gemm_tile& wanted) {
  const gemm_tile& tile = chosen.tile;
  if (tile.rows == 0) return 4 * gemm_tile::max_side;
  return std::abs(tile.rows - wanted.rows) + std::abs(tile.columns - wanted.columns) +
         std::abs(tile.cluster_rows - wanted.cluster_rows) +
         std::abs(tile.cluster_columns - wanted.cluster_columns);
}

route search(const problem& given, const gemm_options& options, const device_facts& device) {
  route best{};
  std::pair least{std::numeric_limits<double>::infinity(), 0.0};
  for_each_route(given, options, device, [&](const route& each) {
    const double off = options.tile.rows == 0 ? 0 : distance(each, options.tile);
    if (off > least.first) return;
    const std::pair score{off, expected_cycles(given, each, device)};
    if (score >= least) return;
    best = each;
    least = score;
  });
  cut_into_panels(given, best, options.scratch_limit);
  return best;
}

/// All that a search depends on.
using route_key = std::array<int64_t, 48>;

route_key key_of(const problem& given, const gemm_options& options, const device_facts& device) {
  const product& whole = given.whole;
  const auto alignment = [](const void* data) {
    return reinterpret_cast<std::intptr_t>(data) % stage_row_bytes;
  };
  const auto code = [](auto value) { return static_cast<int64_t>(value); };
  const gemm_tile& tile = options.tile;
  route_key key{whole.outers,
                whole.batches,
                whole.m,
                whole.n,
                whole.k,
                code(whole.a.type),
                alignment(whole.a.data),
                whole.a.line_stride,
                whole.a.k_stride,
                whole.a.batch_stride,
                whole.a.outer_stride,
                alignment(whole.b.data),
                whole.b.line_stride,
                whole.b.k_stride,
                whole.b.batch_stride,
                whole.b.outer_stride,
                code(whole.c.type),
                alignment(whole.c.data),
                whole.c.row_stride,
                whole.c.column_stride,
                whole.c.batch_stride,
                whole.c.outer_stride,
                code(whole.c.beta == 0),
                whole.c.bias.row_stride,
                whole.c.bias.column_stride,
                code(given.groups.cuts),
                given.depths.least,
                given.depths.most,
                code(options.precision),
                code(options.portable),
                code(options.scratch_limit),
                tile.rows,
                tile.columns,
                tile.cluster_rows,
                tile.cluster_columns};
  constexpr std::size_t device_words = divide_up(sizeof(device), sizeof(int64_t));
  static_assert(std::has_unique_object_representations_v<device_facts> &&
                35 + device_words <= key.size());
  std::memcpy(&key[key.size() - device_words], &device, sizeof(device));
  return key;
}

}  // namespace

int64_t second_pass_depth(const product& whole, const gemm_options& options,
                          const device_facts& device) {
  const route deepest =
      arithmetic_for({whole, {group_axis::k}}, options.precision, is_hopper(options, device));
  // `wgmma_kernel` adds up the slabs of one part only.
  if (deepest.how == method::halves && is_hopper(options, device))
    return deepest.order.part_depth + 1;
  return whole.a.type == dtype::f32 && deepest.order != one_chain ? least_split_depth : whole.k + 1;
}

void for_each_route(const problem& given, const gemm_options& options, const device_facts& device,
                    const route_visitor& visit) {
  route_lister(given, options, device, visit).list();
}

double expected_cycles(const problem& given, const route& chosen, const device_facts& device) {
  const gemm_job job = job_to_estimate(given, chosen);
  double cycles = pack_cycles(job) + split_k_cycles(job);
  if (chosen.runs_on == engine::strided)
    return cycles + strided_cycles(job, chosen.strided, device);
  if (chosen.runs_on == engine::direct) return direct_cycles(job, chosen.direct, device);
  if (chosen.runs_on == engine::thin || chosen.runs_on == engine::dot)
    return cycles + thin_cycles(job, device);
  if (chosen.runs_on == engine::wgmma) return cycles + wgmma_cycles(job, chosen.tile, device);
  return cycles + block_tile_cycles(job, chosen.tile, chosen.runs_on == engine::f64_mma, device);
}

route choose_route(const problem& given, const gemm_options& options, const device_facts& device) {
  // A search takes longer than a small product, and programs repeat their shapes.
  constexpr std::size_t remembered = 4096;
  static std::mutex mutex;
  // Never destroyed, since other threads may still be in a call while the process exits.
  static auto& known = *new std::map<route_key, route>;
  const route_key key = key_of(given, options, device);
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() == remembered) known.clear();
  return known.emplace(key, search(given, options, device)).first->second;
}

void trace(const context& ctx, const problem& given, const route& chosen) {
  const product& whole = given.whole;
  const product_part& panel = chosen.panel;
  const bool in_panels = chosen.panel_outers < whole.outers || panel.batches < whole.batches ||
                         panel.m < whole.m || panel.n < whole.n;
  trace_route(
      ctx, "gemm",
      {step_if(given.groups.cuts != group_axis::none, "groups"), step_if(in_panels, "panels"),
       step_if(whole.mirrored ? chosen.packs_b : chosen.packs_a, "pack_a"),
       step_if(whole.mirrored ? chosen.packs_a : chosen.packs_b, "pack_b"),
       name_from("method", chosen.how, {"", "", "tf32", "bf16x6", "f16x3"}),
       name_from("engine", chosen.runs_on,
                 {"strided", "fma", "f64_mma", "mma", "wgmma", "direct", "thin", "dot"}),
       step_if(whole.k > chosen.piece_depth, chosen.joins_pieces ? "cluster_split_k" : "split_k")});
}

}  // namespace warpwright::detail::gemm::gpu
