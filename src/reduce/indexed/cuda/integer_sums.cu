// Sums integers exactly, in two levels that are 32 bits apart.

#include "reduce/indexed/cuda/launch.cuh"
#include "reduce/indexed/cuda/levels.cuh"
#include "reduce/indexed/cuda/readings.cuh"

namespace warpwright::detail::reduce::indexed::gpu {
namespace {

struct integer_sum : level_fold<2, 1> {
  static constexpr int threads = 1024;
  static constexpr int quads = 1;
  static constexpr int exact_words = 0;

  reading_integers reading;
  bool is_u64;

  template <class Stretch>
  __device__ void run(const table_job& job) const {
    open_totals(job, cell_words, [] {});
    const unsigned count = counts_all(job.results) ? 1 : 0;
    add_items<Stretch>(
        *this, job, false,
        [&]<int Count>(const auto& /*sums*/, const unsigned* /*places*/, const std::uint64_t* items,
                       addend<2>(&terms)[Count]) {
#pragma unroll
          for (int i = 0; i < Count; ++i) {
            const auto high = static_cast<std::int64_t>(items[i]) >> 32;
            const auto low = static_cast<std::int32_t>(items[i]);
            terms[i] = {{(is_u64 ? high & 0xffffffff : high) + (low < 0 ? 1 : 0), low}, count};
          }
        });
    if (!keeps_output(job)) share_out(job.cells, [&](std::int64_t cell) { finish(job, cell); });
  }

 private:
  __device__ static void finish(const table_job& job, std::int64_t cell) {
    const result_array& results = job.results;
    const cell_total total(job, cell);
    const reduce::gpu::int128 sum = (total.level(0) << 32) + total.level(1);
    const auto count = static_cast<std::int64_t>(total.head() >> total_count_shift);
    auto bits = static_cast<std::uint64_t>(sum);
    if (job.adds) bits += load_bits(results.data, cell, results.item_bytes);
    if (count == 0 && counts_all(results)) {
      bits = results.fill;
    } else if (is_float(results.type)) {
      bits = reduce::gpu::result_of_sum(reduce::gpu::as_estimate(sum), count, results);
      if (bits == exact::undecided) bits = rounded_exactly(sum, results.request(cell, count));
    }
    results.store(cell, bits, 0);
  }

  __device__ __noinline__ static std::uint64_t rounded_exactly(
      reduce::gpu::int128 sum, const exact::result_request& request) {
    std::int64_t digits[5] = {};
    for (int i = 0; i < 4; ++i, sum >>= exact::digit_bits)
      digits[i] = static_cast<std::int64_t>(i < 3 ? sum & exact::digit_mask : sum);
    exact::wide_number number{digits, 0};
    number.settle({0, 4});
    const std::int64_t flags[exact::non_finite_words] = {};
    return result_of_total(number, flags, request.operation == op::mean ? op::mean : op::sum,
                           request);
  }
};

}  // namespace

bool sum_integers(const context& ctx, const indexed_call& call, term made) {
  return launch_fold(ctx, call, integer_sum{{}, {}, call.inputs.arrays.type == dtype::u64}, made);
}

}  // namespace warpwright::detail::reduce::indexed::gpu
