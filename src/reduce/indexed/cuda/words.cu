// The folds whose cell is one word: counts and extrema.

#include "reduce/indexed/cuda/launch.cuh"
#include "reduce/indexed/cuda/readings.cuh"

namespace warpwright::detail::reduce::indexed::gpu {
namespace {

template <class Word>
struct one_word {
  static constexpr int slot_bytes = sizeof(Word);
  static constexpr int threads = 1024;
  static constexpr int cell_words = 1;
  static constexpr int spare_slots = 1;
  static constexpr int exact_words = 0;
};

/// `Reading` is any whose values show the filters all that they need.
template <class Reading>
struct counting : one_word<unsigned> {
  static constexpr int quads = std::is_same_v<Reading, reading_nothing> ? 3 : 2;

  Reading reading;

  template <class Stretch>
  __device__ void run(const table_job& job) const {
    open_totals(job, cell_words, [] {});
    fold_words<Stretch, unsigned, quads>(
        *this, job, [](auto /*value*/) { return 1U; },
        [](unsigned* slot, unsigned one) { atomicAdd(slot, one); },
        [](unsigned long long* total, unsigned word) { atomicAdd(total, word); });
    if (job.cursors == nullptr)
      return share_out(job.cells, [&](std::int64_t cell) {
        static_cast<std::uint64_t*>(job.results.data)[cell] = job.totals[cell];
      });
    if (blockIdx.x == 0) write_starts(job);
  }

 private:
  __device__ static void write_starts(const table_job& job) {
    __shared__ block_storage<std::uint64_t, threads> storage;
    constexpr int share = most_parts / threads;
    const int first = static_cast<int>(threadIdx.x) * share;
    std::uint64_t counts[share];
    std::uint64_t own = 0;
#pragma unroll
    for (int i = 0; i < share; ++i)
      own += counts[i] = first + i < job.cells ? job.totals[first + i] * job.weight : 0;
    auto [start, total] = block_exclusive_scan(
        own, [](std::uint64_t a, std::uint64_t b) { return a + b; }, std::uint64_t{0}, storage);
#pragma unroll
    for (int i = 0; i < share; start += counts[i++]) {
      if (first + i < job.cells) job.starts[first + i] = job.cursors[first + i] = start;
    }
    if (first == 0) job.starts[job.cells] = static_cast<std::int64_t>(total);
  }
};

struct picking : one_word<unsigned long long> {
  static constexpr int quads = 2;

  reading_keys reading;
  /// The call's own items, which a partition does not replace.
  item_source original;

  template <class Stretch>
  __device__ void run(const table_job& job) const {
    open_totals(job, cell_words, [] {});
    // Few items beat all before them, and a read shows that sooner than an atomic does.
    const auto raise = [](unsigned long long* best, unsigned long long key) {
      if (key > *static_cast<volatile unsigned long long*>(best)) atomicMax(best, key);
    };
    fold_words<Stretch, unsigned long long, quads>(
        *this, job, [](unsigned long long key) { return key; }, raise,
        [](unsigned long long* best, unsigned long long key) { atomicMax(best, key); });
    share_out(job.cells, [&](std::int64_t cell) {
      const std::uint64_t key = job.totals[cell];
      std::uint64_t result = key != 0 ? reading.result_of(key) : job.results.fill;
      if (key != 0 && reading.dropped_row_bits() > 0) result = find_row(cell, key, result);
      job.results.store(cell, result, 0);
    });
  }

 private:
  /// The first row from `row` on that has the cell's key.
  __device__ __noinline__ std::int64_t find_row(std::int64_t cell, std::uint64_t key,
                                                std::int64_t row) const {
    const std::int64_t row_items = original.map.group_step;
    for (;; ++row) {
      const auto read = read_item(original, reading, (row * row_items) + (cell % row_items));
      if (read.cells[0] == cell && read.values[0] == key) return row;
    }
  }
};

}  // namespace

bool count_items(const context& ctx, const indexed_call& call) {
  return launch_fold(ctx, call, counting<reading_nothing>{}, term::item);
}

void count_parts(const context& ctx, std::string_view title, const table_launch& parts) {
  const item_source& source = parts.job.source;
  if (source.skip_nan || source.mask)
    return launch_table(ctx, title, counting<reading_filters>{}, parts);
  launch_table(ctx, title, counting<reading_nothing>{}, parts);
}

bool pick_extrema(const context& ctx, const indexed_call& call) {
  const dtype type = call.inputs.arrays.type;
  const op operation = call.results.operation;
  // A 64-bit item fills its key, which then cannot tell an empty cell from the worst item.
  const bool has_room = size_of(type) < 8 ||
                        (!gives_index(operation) &&
                         call.results.fill == fill_bits(call.title, operation, type, std::nullopt));
  return has_room &&
         launch_fold(ctx, call, picking{{}, {type, operation, call.map}, {}}, term::item);
}

}  // namespace warpwright::detail::reduce::indexed::gpu
