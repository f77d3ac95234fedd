#include "gemm/cuda/route.hpp"

#include <algorithm>
#include <limits>

#include <warpwright/detail/core/scratch.hpp>
#include <warpwright/detail/core/trace.hpp>

#include "core/text.hpp"
#include "gemm/cuda/pack.hpp"
#include "gemm/cuda/tuning.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

/// TMA's coordinates, and kernels' counts of rows, columns and tiles, have 32 bits.
constexpr int64_t max_count = int64_t{1} << 30;
/// Panels are cut at multiples of this, which keeps their operands aligned.
constexpr int64_t panel_step = 128;
/// An input that broadcasts along k can be deeper than any memory, but its packed copy must fit in
/// memory.
constexpr int64_t max_packed_depth = int64_t{1} << 36;

/// The subtiles in one matrix of the panel.
int64_t subtiles_in(const product_part& panel) {
  return divide_up<int64_t>(panel.m, subtile_rows) * divide_up<int64_t>(panel.n, subtile_columns);
}

/// How many times too large a panel is; 1 or less if it will do.
double excess(const product& whole, const route& chosen, std::size_t scratch_limit) {
  const product_part& panel = chosen.panel;
  const double subtiles =
      static_cast<double>(panel.batches) * chosen.k_parts * static_cast<double>(subtiles_in(panel));
  const double counts =
      std::max<double>({subtiles, static_cast<double>(panel.m), static_cast<double>(panel.n)}) /
      max_count;
  if (counts > 1)
    return counts * std::numeric_limits<float>::max();  // Its bytes may not fit 64 bits.
  return static_cast<double>(panel_scratch(whole, chosen).bytes) /
         static_cast<double>(std::max<std::size_t>(scratch_limit, 1));
}

/// Halves the batch, and then whichever side saves more, until the panel fits or is down to
/// `panel_step` on both sides.
void cut_into_panels(const product& whole, route& chosen, std::size_t scratch_limit) {
  const auto halved = [](int64_t side) {
    return std::min(side, round_up(divide_up<int64_t>(side, 2), panel_step));
  };
  product_part& panel = chosen.panel;
  while (excess(whole, chosen, scratch_limit) > 1) {
    if (panel.batches > 1) {
      panel.batches = divide_up<int64_t>(panel.batches, 2);
      continue;
    }
    route shorter = chosen;
    route narrower = chosen;
    shorter.panel.m = halved(panel.m);
    narrower.panel.n = halved(panel.n);
    const double now = excess(whole, chosen, scratch_limit);
    const double if_shorter = excess(whole, shorter, scratch_limit);
    const double if_narrower = excess(whole, narrower, scratch_limit);
    if (std::min(if_shorter, if_narrower) >= now) return;
    chosen = if_shorter <= if_narrower ? shorter : narrower;
  }
}

}  // namespace

major_order major_order_of(const gemm_operand& source, int64_t lines, int64_t k) {
  const auto vector_items = static_cast<int64_t>(16 / size_of(source.type));
  const auto steps_by_vectors = [&](int64_t stride) {
    return stride >= 0 && stride % vector_items == 0 && stride < int64_t{1} << 38;  // TMA's limit.
  };
  const auto has_rows = [&](int64_t width, int64_t item_stride, int64_t rows, int64_t row_stride) {
    return (width == 1 || item_stride == 1) &&
           (rows == 1 || (row_stride >= width && steps_by_vectors(row_stride)));
  };
  if (reinterpret_cast<std::uintptr_t>(source.data) % 16 != 0 ||
      !steps_by_vectors(source.batch_stride))
    return major_order::none;
  if (has_rows(k, source.k_stride, lines, source.line_stride)) return major_order::k_major;
  return has_rows(lines, source.line_stride, k, source.k_stride) ? major_order::mn_major
                                                                 : major_order::none;
}

panel_scratch::panel_scratch(const product& whole, const route& chosen) {
  const product_part& panel = chosen.panel;
  const std::size_t line_bytes =
      packed_pitch(chosen.how, whole.k) * size_of(packed_type(chosen.how, whole.a.type));
  const int64_t a_lines = matrices_of(whole.a, panel.batches) * panel.m;
  const int64_t b_lines = matrices_of(whole.b, panel.batches) * panel.n;

  if (chosen.packs_a) packed_a = reserve(bytes, a_lines * line_bytes);
  if (chosen.packs_b) packed_b = reserve(bytes, b_lines * line_bytes);
  if (chosen.how == method::f16x3) {
    row_peaks = reserve(bytes, a_lines * sizeof(std::uint32_t));
    column_peaks = reserve(bytes, b_lines * sizeof(std::uint32_t));
  }
  if (chosen.redoes) {
    marked_count = reserve(bytes, sizeof(std::uint32_t));
    marked = reserve(bytes, panel.batches * subtiles_in(panel) * sizeof(marked_subtile));
  }
  if (chosen.k_parts > 1)
    split_k_sums =
        reserve(bytes, panel.batches * panel.m * panel.n * chosen.k_parts * sizeof(float));
}

route choose_route(const product& whole, const gemm_options& options, bool has_wgmma) {
  const dtype input = whole.a.type;
  const int64_t callers_n = whole.mirrored ? whole.m : whole.n;
  const bool hopper = has_wgmma && !options.portable && whole.k < max_count / 3;

  route chosen{};
  chosen.tile = options.tile;
  chosen.how = choose_method(input, options.precision, callers_n, whole.k, hopper);
  chosen.split_k_depth =
      choose_split_k_depth(chosen.how, input, options.precision, callers_n, whole.k);
  chosen.k_parts = whole.k == 0 ? 1 : static_cast<int>(divide_up(whole.k, chosen.split_k_depth));
  chosen.redoes = is_split(chosen.how) || (chosen.how == method::fma && chosen.k_parts > 1);
  chosen.runs_on = hopper ? engine::wgmma : engine::mma;
  if (chosen.how == method::fma)
    chosen.runs_on = hopper && input == dtype::f64 ? engine::f64_mma : engine::fma;
  if (chosen.how == method::halves && options.tile.rows == 0 && is_tiny(whole))
    chosen.runs_on = engine::tiny;
  if (chosen.how == method::bf16x6 && options.tile.rows == 0 && is_thin(whole))
    chosen.runs_on = engine::thin;

  const auto needs_packing = [&](const gemm_operand& source, int64_t lines) {
    if (chosen.how == method::fma) return size_of(input) == 2 && whole.k > 0;
    const major_order found = major_order_of(source, lines, whole.k);
    if (chosen.how == method::halves)
      return found == major_order::none && chosen.runs_on != engine::tiny;
    return chosen.how != method::tf32 || found != major_order::k_major;
  };
  chosen.packs_a = needs_packing(whole.a, whole.m);
  chosen.packs_b = chosen.runs_on != engine::thin && needs_packing(whole.b, whole.n);
  if ((chosen.packs_a || chosen.packs_b) && whole.k > max_packed_depth)
    throw memory_error("gemm", text("out of GPU memory for lines of ", whole.k, " items"));

  chosen.panel = {.batches = whole.batches, .m = whole.m, .n = whole.n};
  cut_into_panels(whole, chosen, options.scratch_limit);
  return chosen;
}

void trace(const context& ctx, const product& whole, const route& chosen) {
  const product_part& panel = chosen.panel;
  const bool in_panels = panel.batches < whole.batches || panel.m < whole.m || panel.n < whole.n;
  const std::string_view parts =
      name_from("method", chosen.how, {"", "", "tf32", "bf16x6", "f16x3"});
  trace_route(
      ctx, "gemm",
      {step_if(in_panels, "panels"),
       step_if(whole.mirrored ? chosen.packs_b : chosen.packs_a, "pack_a"),
       step_if(whole.mirrored ? chosen.packs_a : chosen.packs_b, "pack_b"), parts,
       name_from("engine", chosen.runs_on, {"fma", "f64_mma", "tiny", "thin", "mma", "wgmma"}),
       step_if(chosen.k_parts > 1, "split_k")});
}

}  // namespace warpwright::detail::gemm::gpu
