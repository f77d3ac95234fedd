#include "gemm/cuda/panels.hpp"

#include <algorithm>

#include <warpwright/detail/core/scratch.hpp>

#include "core/text.hpp"
#include "gemm/cuda/pack.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

using std::int64_t;

/// Panels are cut at multiples of this, which keeps their operands aligned.
constexpr int64_t panel_step = 128;
/// An input that broadcasts along k can be deeper than any memory, but its packed copy must fit in
/// memory.
constexpr int64_t max_packed_depth = int64_t{1} << 36;

int64_t pieces_of(const product& whole, const route& chosen) {
  return std::max<int64_t>(divide_up(whole.k, chosen.piece_depth), 1);
}

/// How many times too large a panel is; 1 or less if it will do.
double excess(const problem& given, const route& chosen, std::size_t scratch_limit) {
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const product_part& panel = chosen.panel;
  const strided_shape& strided = chosen.strided;
  int64_t rows = subtile_rows;
  int64_t columns = subtile_columns;
  if (chosen.runs_on == engine::strided) {
    rows = strided.transposes ? strided.columns : strided.rows;
    columns = strided.transposes ? strided.rows : strided.columns;
  }
  const double layers =
      real(chosen.panel_outers) * real(panel.batches) * real(pieces_of(given.whole, chosen));
  const double down = real(divide_up(panel.m, rows));
  const double tiles = (given.groups.cuts == group_axis::rows ? layers + down : layers * down) *
                       real(divide_up(panel.n, columns));
  const double counts = std::max({tiles, real(panel.m), real(panel.n)}) / max_count;
  if (counts > 1)
    return counts * std::numeric_limits<float>::max();  // Its bytes may not fit 64 bits.
  return static_cast<double>(panel_scratch(given, chosen).bytes) /
         static_cast<double>(std::max<std::size_t>(scratch_limit, 1));
}

}  // namespace

major_order major_order_of(const gemm_operand& source, int64_t lines, int64_t k) {
  const auto vector_items = static_cast<int64_t>(16 / size_of(source.type));
  const auto steps_by_vectors = [&](int64_t stride) {
    return stride >= 0 && (stride & (vector_items - 1)) == 0 &&
           stride < int64_t{1} << 38;  // TMA's limit.
  };
  const auto has_rows = [&](int64_t width, int64_t item_stride, int64_t rows, int64_t row_stride) {
    return (width == 1 || item_stride == 1) &&
           (rows == 1 || (row_stride >= width && steps_by_vectors(row_stride)));
  };
  if (reinterpret_cast<std::uintptr_t>(source.data) % 16 != 0 ||
      !steps_by_vectors(source.batch_stride) || !steps_by_vectors(source.outer_stride))
    return major_order::none;
  if (has_rows(k, source.k_stride, lines, source.line_stride)) return major_order::k_major;
  return has_rows(lines, source.line_stride, k, source.k_stride) ? major_order::mn_major
                                                                 : major_order::none;
}

panel_scratch::panel_scratch(const problem& given, const route& chosen) {
  const product& whole = given.whole;
  const product_part& panel = chosen.panel;
  const auto reserve_copy = [&](const gemm_operand& source, int64_t lines, std::size_t& copy,
                                std::size_t& peaks) {
    const std::size_t matrices = matrix_counts(source, chosen.panel_outers, panel.batches).total();
    copy = reserve(bytes, matrices * lines * packed_pitch(chosen.how, whole.k) *
                              size_of(packed_type(chosen.how, source.type)));
    peaks = reserve(bytes, matrices * peaks_in(chosen.how, lines, whole.k) * sizeof(std::uint32_t));
  };
  if (chosen.packs_a) reserve_copy(whole.a, panel.m, packed_a, a_peaks);
  if (chosen.packs_b) reserve_copy(whole.b, panel.n, packed_b, b_peaks);
  if (const std::size_t pieces = pieces_of(whole, chosen); pieces > 1 && !chosen.joins_pieces) {
    split_k_sums = reserve(bytes, pieces * chosen.panel_outers * panel.batches * panel.m * panel.n *
                                      size_of(sum_type(whole.a.type)));
  }
}

/// Halves the batch, and then whichever side saves more, until the panel fits or is down to
/// `panel_step` on both sides. Groups are cut only across their columns.
void cut_into_panels(const problem& given, route& chosen, std::size_t scratch_limit) {
  const product& whole = given.whole;
  if ((chosen.packs_a || chosen.packs_b) && whole.k > max_packed_depth)
    throw memory_error("gemm", text("out of GPU memory for lines of ", whole.k, " items"));
  const bool has_groups = given.groups.cuts != group_axis::none;
  const auto halved = [](int64_t side) {
    return std::min(side, round_up(divide_up<int64_t>(side, 2), panel_step));
  };
  product_part& panel = chosen.panel;
  panel = {.batches = whole.batches, .m = whole.m, .n = whole.n};
  chosen.panel_outers = whole.outers;
  while (excess(given, chosen, scratch_limit) > 1) {
    if (int64_t& count = chosen.panel_outers > 1 ? chosen.panel_outers : panel.batches;
        count > 1 && !has_groups) {
      count = divide_up<int64_t>(count, 2);
      continue;
    }
    route shorter = chosen;
    route narrower = chosen;
    if (given.groups.cuts != group_axis::rows) shorter.panel.m = halved(panel.m);
    narrower.panel.n = halved(panel.n);
    const double now = excess(given, chosen, scratch_limit);
    const double if_shorter = excess(given, shorter, scratch_limit);
    const double if_narrower = excess(given, narrower, scratch_limit);
    if (std::min(if_shorter, if_narrower) >= now) return;
    chosen = if_shorter <= if_narrower ? shorter : narrower;
  }
}

job_output output_of(const destination& c, int64_t m, int64_t n) {
  const gemm_operand rows{c.data,          c.type,         c.row_stride,
                          c.column_stride, c.batch_stride, c.outer_stride};
  return {.c = c,
          .m = static_cast<int>(m),
          .n = static_cast<int>(n),
          .takes_vectors = c.beta == 0 && major_order_of(rows, m, n) == major_order::k_major};
}

gemm_job job_for(const problem& panel, const route& chosen, const panel_scratch& places,
                 std::byte* scratch) {
  const product& whole = panel.whole;
  gemm_job job{.a = whole.a,
               .b = whole.b,
               .outers = static_cast<int>(whole.outers),
               .batches = static_cast<int>(whole.batches),
               .k = whole.k,
               .how = chosen.how,
               .order = chosen.order,
               .pieces = static_cast<int>(pieces_of(whole, chosen)),
               .piece_depth = chosen.piece_depth,
               .joins_pieces = chosen.joins_pieces,
               .output = output_of(whole.c, whole.m, whole.n),
               .mirrored = whole.mirrored,
               .groups = panel.groups,
               .least_group_depth = panel.depths.least,
               .most_group_depth = panel.depths.most};
  const auto read_copy = [&](gemm_operand& source, unsplit_operand& original, int64_t lines,
                             std::size_t copy, std::size_t peaks) {
    const int64_t pitch = packed_pitch(chosen.how, whole.k);
    const matrix_counts matrices(source, whole.outers, whole.batches);
    original = {source, reinterpret_cast<std::uint32_t*>(scratch + peaks)};
    source = {scratch + copy,
              packed_type(chosen.how, source.type),
              pitch,
              1,
              matrices.batches > 1 ? lines * pitch : 0,
              matrices.outers > 1 ? matrices.batches * lines * pitch : 0};
  };
  if (chosen.packs_a) read_copy(job.a, job.unsplit_a, whole.m, places.packed_a, places.a_peaks);
  if (chosen.packs_b) read_copy(job.b, job.unsplit_b, whole.n, places.packed_b, places.b_peaks);
  if (job.pieces > 1 && !job.joins_pieces) {
    const int64_t items = whole.m * whole.n;
    job.output = output_of({scratch + places.split_k_sums, sum_type(whole.a.type), whole.n, 1,
                            items, items * job.pieces * job.batches},
                           whole.m, whole.n);
  }
  return job;
}

}  // namespace warpwright::detail::gemm::gpu
