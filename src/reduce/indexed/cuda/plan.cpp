#include "reduce/indexed/cuda/plan.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace warpwright::detail::reduce::indexed::gpu {
namespace {

using std::int64_t;

/// Shared memory and L1 are one store, and loads need the rest of it to stay in flight.
constexpr std::size_t most_table_bytes = std::size_t{195} * 1024;
constexpr std::size_t static_shared_bytes = 1024;
/// Reading every item this often costs about as much as a partition.
constexpr int most_rereads = 3;
/// Wider rows are gathered in sorted order sooner than their items are partitioned.
constexpr int64_t widest_partitioned_bytes = 32;
/// Fewer items or cells do not repay a block's table.
constexpr int64_t block_items = 8192;
constexpr int64_t block_cells = 2048;

even_array even_of(const walked_array& array, int64_t stride) {
  const int vector = smaller(quad * array.item_bytes, 16);
  return {
      static_cast<const std::byte*>(array.places.data), stride * array.item_bytes, array.item_bytes,
      array && stride == 1 && reinterpret_cast<std::uintptr_t>(array.places.data) % vector == 0};
}

/// Describes the arrays for reading by quads, if they allow it.
void find_quads(item_source& source) {
  const cell_map& map = source.map;
  const sequence& keys = map.keys.places;
  const sequence& firsts = map.first_cells;
  const auto is_line = [](const walked_array& array) { return !array || array.places.rank == 1; };
  source.has_rows = firsts.rank > 1 || firsts.strides[0] != 0;
  source.row_length = firsts.rank > 1 ? firsts.shape[1] : divisor(1);
  source.stripe_rows = static_cast<int>(32 / source.row_length.value);
  source.row_step = static_cast<unsigned>(firsts.strides[0]);
  source.column_step = firsts.rank > 1 ? static_cast<unsigned>(firsts.strides[1]) : 0;
  source.keys_by_row =
      keys.rank == 2 && keys.strides[1] == 0 && keys.shape[1].value == source.row_length.value;
  source.is_even = (keys.rank == 1 || source.keys_by_row) && firsts.rank <= 2 &&
                   source.row_length.value <= INT32_MAX && is_line(source.items) &&
                   is_line(source.mask) && !source.factors && !source.take &&
                   (map.edges || map.keys.type != dtype::boolean);
  source.even_keys = even_of(map.keys, keys.strides[0]);
  source.even_keys.has_vectors &= !source.keys_by_row;
  source.even_items = even_of(source.items, source.items.places.strides[0]);
  source.even_mask = even_of(source.mask, source.mask.places.strides[0]);
  source.is_plain = source.is_even && !source.has_rows && !source.mask &&
                    source.even_keys.has_vectors &&
                    (!source.items || source.even_items.has_vectors);
  const int value_bits = (8 * map.keys.item_bytes) - (is_unsigned(map.keys.type) ? 0 : 1);
  source.key_limit =
      static_cast<unsigned>(smaller(map.groups, int64_t{1} << smaller(value_bits, 31)));
}

item_source source_of(const indexed_call& call, term made) {
  const slicing& arrays = call.inputs.arrays;
  item_source source;
  source.skip_nan = arrays.skip_nan;
  source.infinity = format_of(arrays.type).infinity();
  source.made = made;
  source.map = call.map;
  source.items = call.walk(items_role);
  source.factors = call.walk(factors_role);
  source.mask = call.walk(mask_role);
  source.take = call.walk(take_role);
  source.take_table = arrays.take;
  source.taken = arrays.taken;
  source.take_stride = arrays.take_stride;
  find_quads(source);
  return source;
}

/// The bytes that the call's arrays hold, without what is broadcast.
int64_t held_bytes(const indexed_call& call) {
  int64_t bytes = call.map.key_count * call.map.keys.item_bytes;
  for (const role array : {items_role, factors_role, mask_role, take_role}) {
    const walked_array walked = call.walk(array);
    int64_t items = walked ? 1 : 0;
    for (int axis = 0; axis < walked.places.rank; ++axis)
      items *= walked.places.strides[axis] != 0 ? walked.places.shape[axis].value : 1;
    bytes += items * walked.item_bytes;
  }
  return bytes + (call.map.cells * call.results.width * call.results.item_bytes);
}

/// Sizes the table and the grid for the job's `part_cells`.
void size_launch(table_launch& launch, const fold_traits& fold, int multiprocessors,
                 int64_t most_slots, bool is_partitioned) {
  table_job& job = launch.job;
  const int64_t items = job.source.map.positions();
  job.parts = static_cast<int>(divide_up<int64_t>(job.cells, job.part_cells));
  const int64_t rereads = is_partitioned ? 1 : job.parts;
  const auto wanted = larger(divide_up(items, block_items), job.cells / block_cells / rereads);
  job.shares = static_cast<int>(larger<int64_t>(smaller(wanted, multiprocessors / rereads), 1));
  launch.blocks = static_cast<int>(smaller<int64_t>(job.shares * rereads, multiprocessors));

  // Copies are worth clearing and merging only if each takes several items.
  const int64_t useful_slots = smaller(most_slots, items / job.shares / 16);
  const int64_t copies = std::clamp<int64_t>(useful_slots / job.part_cells, 1, 32);
  job.copy_bits = fold.spare_slots > 1 ? static_cast<int>(std::bit_width(copies + 0ULL)) - 1 : 0;
  job.slots = (job.part_cells << job.copy_bits) + fold.spare_slots;
  launch.shared_bytes = static_cast<std::size_t>(job.slots) * fold.slot_bytes;
}

void size_cached_launch(table_launch& launch, const fold_traits& fold, int multiprocessors) {
  table_job& job = launch.job;
  job.parts = 1;
  job.part_cells = 1 << cache_bits;
  const auto wanted = divide_up(larger(job.source.map.positions(), job.cells), block_cells);
  launch.blocks = job.shares = static_cast<int>(smaller<int64_t>(wanted, multiprocessors));
  job.slots = job.part_cells + fold.spare_slots;
  job.owners_at = job.slots * fold.slot_bytes;
  launch.shared_bytes = job.owners_at + (job.part_cells * sizeof(unsigned));
}

}  // namespace

std::optional<table_plan> table_plan::of(const indexed_call& call, const fold_traits& fold,
                                         const indexed_table& tuned, int multiprocessors,
                                         std::size_t shared_bytes) {
  const cell_map& map = call.map;
  const int64_t items = map.positions();
  shared_bytes -= static_shared_bytes;
  const auto most_slots =
      static_cast<int64_t>(smaller(shared_bytes, most_table_bytes) / fold.slot_bytes) -
      fold.spare_slots;
  const int64_t parts = divide_up(map.cells, most_slots);
  const auto whole_part = static_cast<int64_t>(std::bit_floor<std::uint64_t>(most_slots));
  if (multiprocessors == 0 || map.cells > most_parts * whole_part) return std::nullopt;

  table_plan plan;
  // The atomics of a row share their sectors.
  const int64_t sector_items = call.row_index ? smaller<int64_t>(map.group_step, 4) : 1;
  const bool caches = parts > most_rereads && items <= sector_items << tuned.partition_bits;
  plan.partitions = parts > most_rereads && !caches;
  const int64_t row_bytes = map.group_step * call.inputs.arrays.item_bytes(items_role);
  if (plan.partitions && call.row_index && row_bytes > widest_partitioned_bytes)
    return std::nullopt;

  table_job& job = plan.folding.job;
  job.cells = map.cells;
  job.prepares = !plan.partitions;
  job.adds = call.wanted == goal::add;
  job.part_cells = static_cast<int>(plan.partitions ? whole_part : divide_up(map.cells, parts));
  job.results = call.results;
  job.source = source_of(call, fold.made);
  caches ? size_cached_launch(plan.folding, fold, multiprocessors)
         : size_launch(plan.folding, fold, multiprocessors, most_slots, plan.partitions);

  constexpr std::size_t word = sizeof(int64_t);
  plan.bytes_ = sizeof(table_counters);
  plan.at_.totals = reserve(plan.bytes_, map.cells * fold.cell_words * word);
  plan.at_.edges = reserve(plan.bytes_, map.edges ? (map.groups + 1) * word : 0);
  plan.at_.slacks = reserve(plan.bytes_, multiprocessors * word);
  // The pool grows with the items, so that even the worst data takes few rounds through it.
  const int64_t held = held_bytes(call);
  job.pool_words = smaller((smaller(held / 8, items) + (4 << 20)) / 8,
                           (map.cells + multiprocessors) * fold.exact_words * 4);
  plan.at_.pool = reserve(plan.bytes_, job.pool_words * word);
  if (plan.partitions) plan.plan_partition(fold, multiprocessors, shared_bytes);

  // This is the most scratch that the manual allows.
  if (std::cmp_greater(plan.bytes_, (3 * held) + (31 << 20))) return std::nullopt;
  return plan;
}

void table_plan::plan_partition(const fold_traits& fold, int multiprocessors,
                                std::size_t shared_bytes) {
  const table_job& job = folding.job;
  value_bytes_ = fold.value_bytes;
  partition.parts = job.parts;
  partition.part_bits = log2_up(job.part_cells);
  partition.copy_bits = std::clamp(10 - log2_up(job.parts), 0, 5);
  partition.buckets = round_up(job.parts << partition.copy_bits, partition_threads);
  const std::size_t tables = (job.parts * sizeof(int64_t)) + ((partition.buckets + quad) * 4UL);
  const std::size_t turn_bytes = (sizeof(unsigned) + fold.value_bytes) * partition_threads * quad;
  const auto turns = smaller<std::size_t>((shared_bytes - tables) / turn_bytes,
                                          partition_items(fold.value_bytes) / quad);
  partition.tile_items = static_cast<int>(turns) * partition_threads * quad;
  partition_bytes = tables + (turns * turn_bytes);
  partition.source = job.source;

  counting.job = job;
  counting.job.prepares = true;
  counting.job.cells = counting.job.part_cells = job.parts;
  counting.job.source.dropped_bits = partition.part_bits;
  // Where no row lies in two parts, the index alone gives the counts.
  item_source& counted = counting.job.source;
  const int64_t row_items = counted.map.group_step;
  const bool counts_rows = counted.keys_by_row && counted.is_even && !counted.skip_nan &&
                           !counted.mask && counted.column_step == 1 && counted.row_step == 0 &&
                           job.part_cells % row_items == 0 && counted.row_length.value == row_items;
  counting.job.weight = counts_rows ? static_cast<int>(row_items) : 1;
  if (counts_rows) {
    cell_map& map = counted.map;
    map.keys.places.count = map.first_cells.count = map.keys.places.count / row_items;
    map.keys.places.rank = map.first_cells.rank = 1;
    map.group_step = map.key_repeats = 1;
    counted.dropped_bits -= log2_up(counting.job.weight);
  }
  if (!counted.skip_nan && !counted.mask) counted.items = counted.factors = counted.take = {};
  find_quads(counted);
  size_launch(counting, {0, sizeof(unsigned), 1, 1, 0, term::item}, multiprocessors, 0, false);

  const int64_t items = job.source.map.positions();
  at_.counts = reserve(bytes_, job.parts * sizeof(int64_t));
  at_.starts = reserve(bytes_, (job.parts + 1) * sizeof(int64_t));
  at_.cursors = reserve(bytes_, job.parts * sizeof(int64_t));
  at_.cells = reserve(bytes_, items * sizeof(std::uint16_t));
  at_.values = reserve(bytes_, items * fold.value_bytes);
}

void table_plan::take_scratch(std::byte* scratch) {
  const auto point = [&]<class T>(T*& pointer, std::size_t offset) {
    pointer = reinterpret_cast<T*>(scratch + offset);
  };
  for (table_job* job : {&counting.job, &folding.job}) point(job->counters, 0);
  for (item_source* source : {&counting.job.source, &partition.source, &folding.job.source}) {
    point(source->edge_keys, at_.edges);
    point(source->slacks, at_.slacks);
    source->slack_count = (partitions ? counting : folding).blocks;
    source->failed = &folding.job.counters->failed;
  }
  point(folding.job.totals, at_.totals);
  point(folding.job.pool, at_.pool);
  if (!partitions) return;

  point(counting.job.totals, at_.counts);
  point(counting.job.cursors, at_.cursors);
  point(partition.cursors, at_.cursors);
  point(partition.cells, at_.cells);
  point(partition.values, at_.values);
  point(counting.job.starts, at_.starts);
  folding.job.starts = counting.job.starts;

  // The fold reads what the partition wrote as an index and its items.
  const int64_t items = partition.source.map.positions();
  const auto line = [&](const void* data, int64_t stride) {
    return sequence{.data = data, .count = items, .rank = 1, .shape = {}, .strides = {stride}};
  };
  item_source stored;
  stored.made = term::stored;
  stored.map.keys = {line(partition.cells, 1), dtype::u16};
  stored.map.first_cells = line(nullptr, 0);
  stored.map.groups = folding.job.part_cells;
  if (value_bytes_ > 0)
    stored.items = {line(partition.values, 1), value_bytes_ == 4 ? dtype::f32 : dtype::f64};
  find_quads(stored);
  folding.job.source = stored;
}

}  // namespace warpwright::detail::reduce::indexed::gpu
