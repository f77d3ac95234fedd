#include <atomic>

#include <warpwright/detail/core/trace.hpp>

#include "core/backend.hpp"
#include "gemm/cpu/planned_products.hpp"
#include "gemm/cpu/underflow.hpp"

namespace warpwright::detail::gemm::cpu {
namespace {

using std::int64_t;

template <class Sum>
void multiply_stack(const context& ctx, const product_stack& given, precision mode) {
  // A sample would slow the tiniest products. The size of a caller's scratch must not depend on
  // data.
  constexpr double least_sampled_terms = 8192;
  const product& first = given.first;
  const double terms = static_cast<double>(first.m) * static_cast<double>(first.n) *
                       static_cast<double>(first.k) * static_cast<double>(first.batches);
  const bool samples =
      terms >= least_sampled_terms && !ctx.state().measured_bytes && !ctx.state().callers_scratch;
  const planned_products<Sum> plan(ctx, given, mode, samples && seems_to_underflow(first));
  trace(ctx, plan.chosen());
  // An allocation would add a tenth to the time of a small product.
  alignas(allocation_alignment) std::byte on_stack[32768];
  const bool is_small = plan.scratch_bytes() <= sizeof(on_stack);
  const scratch_lease scratch(ctx, "gemm", {.bytes = is_small ? 0 : plan.scratch_bytes()});
  if (!scratch.measuring()) plan.run(is_small ? on_stack : scratch.data<std::byte>());
}

/// The product of one group. It has no rows if there is nothing to write.
product group_of(const grouped_product& given, int64_t group) {
  const offset_table& offsets = given.groups.offsets;
  const int64_t length = offsets[group + 1] - offsets[group];
  const product& whole = given.whole;
  const bool cuts_rows = given.groups.cuts == group_axis::rows;
  product one = whole.part(
      {group, cuts_rows ? offsets[group] : 0, 0, 1, cuts_rows ? length : whole.m, whole.n});
  one.set_batch({1, 0, 0, 0});
  one.c.bias.batch_stride = 0;
  return cuts_rows || one.k == 0 ? one : one.along_k(offsets[group], length);
}

/// Each small group gets one thread, and each other group gets all the threads in its turn.
template <class Sum>
void multiply_groups(const context& ctx, const grouped_product& given, precision mode) {
  const int64_t groups = given.whole.batches;
  // Fetching a matrix takes about as long as multiplying it by this many rows.
  constexpr double fetch_rows = 16;
  const auto work_of = [&](const product& one) {
    if (one.m == 0) return 0.0;
    return (static_cast<double>(one.m) + fetch_rows) * (static_cast<double>(one.k) + fetch_rows) *
           static_cast<double>(one.n);
  };
  double all_work = 0;
  for (int64_t group = 0; group < groups; ++group) all_work += work_of(group_of(given, group));
  constexpr double work_per_thread = 1 << 19;
  const int threads =
      threads_for(ctx, static_cast<int64_t>(std::clamp(all_work / work_per_thread, 1.0, 0x1p30)));
  const auto is_small = [&](const product& one) { return work_of(one) * 4 * threads <= all_work; };

  // Each group is planned twice, and the process's thread limit might change in between.
  const context all_threads = context::cpu({.threads = threads});
  const context one_thread = context::cpu({.threads = 1});
  std::size_t small_bytes = 0;
  std::size_t large_bytes = 0;
  for (int64_t group = 0; group < groups; ++group) {
    const product one = group_of(given, group);
    if (one.m == 0) continue;
    const planned_products<Sum> plan(is_small(one) ? one_thread : all_threads, {one}, mode);
    std::size_t& most = is_small(one) ? small_bytes : large_bytes;
    most = std::max(most, round_up(plan.scratch_bytes(), allocation_alignment));
  }
  const scratch_lease scratch(ctx, "gemm", {.bytes = std::max(threads * small_bytes, large_bytes)});
  if (scratch.measuring()) return;

  trace_route(ctx, "gemm", {"groups"});
  std::atomic<int64_t> taken = 0;
  parallel_for(ctx, threads, [&](int thread) {
    for (int64_t group = taken++; group < groups; group = taken++) {
      if (const product one = group_of(given, group); one.m > 0 && is_small(one))
        planned_products<Sum>(one_thread, {one}, mode)
            .run(scratch.data<std::byte>(thread * small_bytes));
    }
  });
  for (int64_t group = 0; group < groups; ++group) {
    if (const product one = group_of(given, group); !is_small(one))
      planned_products<Sum>(all_threads, {one}, mode).run(scratch.data<std::byte>());
  }
}

}  // namespace

void multiply(const context& ctx, const product_stack& given, precision mode) {
  (given.first.a.type == dtype::f64 ? multiply_stack<double> : multiply_stack<float>)(ctx, given,
                                                                                      mode);
}

void multiply(const context& ctx, const grouped_product& given, precision mode) {
  (given.whole.a.type == dtype::f64 ? multiply_groups<double> : multiply_groups<float>)(ctx, given,
                                                                                        mode);
}

}  // namespace warpwright::detail::gemm::cpu
