#include "cli/bench/cases/gemm_case.hpp"

#include <fmt/core.h>

#include <cstring>
#include <limits>

#include <warpwright/detail/core/arithmetic.hpp>

#include "cli/bench/large_result.hpp"
#include "cli/bench/peers/gemm.hpp"
#include "reference/matrix_product.hpp"
#include "reference/stretches.hpp"

namespace warpwright::cli::bench {
namespace {

/// A and B lie in one array, B from a multiple of this many items, as if allocated apart.
constexpr std::int64_t b_alignment = 256;

struct factors {
  array_view a;
  array_view b;

  /// With an axis for a batch of one if `batched`.
  factors(const gemm_case& each, const array_view& items, bool batched) : a(items), b(items) {
    const auto shape = [&](std::int64_t rows, std::int64_t columns, char order) {
      if (order == 't') std::swap(rows, columns);
      const layout plain = batched ? layout({1, rows, columns}) : layout({rows, columns});
      return order == 't' ? plain.transposed() : plain;
    };
    a.layout = shape(each.size.m, each.size.k, each.layout[0]);
    b.layout = shape(each.size.k, each.size.n, each.layout[1]);
    b.data = static_cast<const std::byte*>(items.data) + (b_start(each.size) * size_of(each.type));
  }

  static std::int64_t b_start(const gemm_size& size) {
    return detail::round_up(size.m * size.k, b_alignment);
  }
};

std::shared_ptr<const dataset> data_for(const gemm_case& each, workload& work) {
  const std::int64_t b_start = factors::b_start(each.size);
  const data_spec spec{each.type, b_start + (each.size.k * each.size.n), each.kind};
  if (!each.special) return work.data(spec);
  reference::dense_array items = reference::generate(spec.type, spec.count, spec.kind);
  // The infinity of A is in its last row, which is always among those checked.
  for (const std::int64_t last : {(each.size.m * each.size.k) - 1, spec.count - 1}) {
    items.items<float>()[last] = std::numeric_limits<float>::infinity();
    items.items<float>()[last - (each.size.k * 3 / 2)] =
        77 * std::numeric_limits<float>::denorm_min();
  }
  return std::make_shared<dataset>(work.ctx(), std::move(items));
}

/// The rows that are not compared must at least have been written.
std::int64_t first_poisoned(const reference::dense_array& result) {
  const std::size_t item_bytes = size_of(result.type());
  const std::array<std::byte, 8> poison = [] {
    std::array<std::byte, 8> bytes{};
    bytes.fill(large_result::poison_byte);
    return bytes;
  }();
  const auto first_in = [&](std::int64_t begin, std::int64_t end) -> std::int64_t {
    const std::byte* item = &result.bytes()[begin * item_bytes];
    for (std::int64_t i = begin; i < end; ++i, item += item_bytes) {
      if (item[item_bytes - 1] == poison[0] && std::memcmp(item, poison.data(), item_bytes) == 0)
        return i;
    }
    return -1;
  };
  for (const std::int64_t found : reference::map_stretches(result.count(), first_in)) {
    if (found >= 0) return found;
  }
  return -1;
}

std::optional<peers::peer> peer_for(const gemm_case& each, const context& ctx,
                                    const peers::gemm_operands& operands) {
  if constexpr (has_cuda) {
    if (ctx.kind() == device_kind::cuda) {
      using peers::cublas_call;
      if (each.peer == gemm_peer::hgemm)
        return peers::cublas_gemm(ctx, operands, cublas_call::hgemm);
      return peers::cublas_gemm(
          ctx, operands,
          each.precision == precision::tf32 ? cublas_call::tf32 : cublas_call::usual);
    }
  }
  return peers::openblas_gemm(ctx, operands);
}

}  // namespace

std::string gemm_case::name() const {
  std::string text = fmt::format("{}/{}/{}/{}x{}x{}", warpwright::name(type),
                                 warpwright::name(precision), layout, size.m, size.n, size.k);
  if (kind != reference::distribution::gaussian) text += fmt::format("/{}", reference::name(kind));
  if (special) text += "/special";
  if (portable) text += "/portable";
  if (peer == gemm_peer::hgemm) text += "/hgemm";
  if (peer == gemm_peer::our_cpu) text += "/cpu";
  return text;
}

contest gemm_case::prepare(workload& work) const {
  const context& ctx = work.ctx();
  const std::shared_ptr<const dataset> data = data_for(*this, work);
  const factors on_device(*this, data->device.view(), false);
  const factors on_host(*this, data->host.view(), true);
  const auto wanted =
      std::make_shared<reference::exact_rows>(reference::matrix_product{on_host.a, on_host.b});
  const auto compare = [data, wanted, mode = precision](const reference::dense_array& result) {
    reference::comparison seen = wanted->compare(result, mode);
    if (seen.wrong < 0) seen.wrong = first_poisoned(result);
    return seen;
  };

  const large_result result(ctx, type, size.m * size.n);
  const output_view c = result.view({size.m, size.n});
  const gemm_options options{.precision = precision, .portable = portable};
  contest entrants;
  entrants.ours =
      result.entrant("ours", [=] { gemm(ctx, on_device.a, on_device.b, c, options); }, compare);
  if (peer == gemm_peer::our_cpu) {
    const context cpu = context::cpu();
    const large_result on_cpu(cpu, type, size.m * size.n);
    const output_view cpu_c = on_cpu.view({1, size.m, size.n});
    entrants.peer = on_cpu.entrant(
        fmt::format("our CPU, {} thr.", cpu.threads()),
        [=] { gemm(cpu, on_host.a, on_host.b, cpu_c, options); }, compare);
    entrants.peer_on_cpu = true;
  } else if (const auto other = peer_for(*this, ctx, {on_device.a, on_device.b, c})) {
    entrants.peer = result.entrant(other->name, other->run, compare);
  }
  entrants.runs_hot = work.on_gpu();
  entrants.work.bytes =
      static_cast<double>(((size.m + size.n) * size.k * size_of(type)) + result.bytes());
  entrants.work.flops = 2 * static_cast<double>(size.m * size.n) * static_cast<double>(size.k);
  return entrants;
}

}  // namespace warpwright::cli::bench
