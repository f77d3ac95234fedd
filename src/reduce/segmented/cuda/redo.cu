#include "reduce/segmented/cuda/redo.cuh"

#include <warpwright/cuda/warp/reduce.cuh>
#include <warpwright/detail/core/last_arrival.cuh>
#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/lanes.cuh>
#include <warpwright/detail/ptx/memory.cuh>

#include "exact/digit_sink.hpp"
#include "exact/result.hpp"
#include "exact/terms.hpp"

namespace warpwright::detail::segmented::gpu {
namespace {

/// A lane redoes a slice of up to this many rows alone.
constexpr std::int64_t lane_rows = 64;
/// What a warp takes of a huge slice at a time.
constexpr std::int64_t chunk_rows = 2048;

/// The results that a lane looks at in one turn, and so may queue.
constexpr int scan_batch = 8;

/// Calls `function` with the widest superaccumulator of the input's kind, so that a few kernels
/// serve all dtypes.
template <class Function>
void with_state_layout(const segment_output& output, Function function) {
  const bool sums = output.operation == op::sum || output.operation == op::mean;
  const auto choose = [&]<class Widest>() {
    if (sums)
      return function.template operator()<exact::superaccumulator<Widest, exact::moments::sum>>();
    if (output.operation == op::sum_of_squares)
      return function
          .template operator()<exact::superaccumulator<Widest, exact::moments::squares>>();
    function.template operator()<exact::superaccumulator<Widest, exact::moments::both>>();
  };
  // The digits of f32 have room for any integer too.
  output.input == dtype::f64 ? choose.template operator()<double>()
                             : choose.template operator()<float>();
}

/// One lane's superaccumulator in shared memory, and what it can do with it.
template <class Layout>
class lane_state {
 public:
  /// Odd, so that the lanes' words fall in different banks.
  static constexpr int stride = Layout::words | 1;

  __device__ lane_state(const slice_grid& grid, const segment_output& output)
      : grid_(grid),
        output_(output),
        words_(reinterpret_cast<std::int64_t*>(dynamic_shared()) + (lane_index() * stride)) {}

  __device__ std::int64_t* words() const { return words_; }
  __device__ slice slice_of(std::int64_t index) const {
    const slice rows = grid_[index / grid_.columns];
    return {rows.offset + (index % grid_.columns * grid_.column_stride), rows.count};
  }

  /// Becomes the state of every `step`th row in `[begin, end)`.
  __device__ void fold(const slice& rows, std::int64_t begin, std::int64_t end, int step) const {
    constexpr int batch = 8;  // Loads in flight.
    for (int i = 0; i < Layout::words; ++i) words_[i] = 0;
    for (; begin < end; begin += batch * step) {
      std::uint64_t loaded[batch] = {};
#pragma unroll
      for (int i = 0; i < batch; ++i) {
        const std::int64_t row = begin + (i * step);
        if (row < end) loaded[i] = load(rows.offset + (row * grid_.row_stride));
      }
#pragma unroll 1
      for (int i = 0; i < batch && begin + (i * step) < end; ++i) add(loaded[i]);
    }
    exact::carry(words_ + Layout::sum_word, Layout::sum_digits);
    exact::carry(words_ + Layout::square_word, Layout::square_digits);
  }

  /// The warp folds `[begin, end)`, and lane 0 ends with the total.
  __device__ void fold_together(const slice& rows, std::int64_t begin, std::int64_t end) const {
    fold(rows, begin + lane_index(), end, warp_width);
#pragma unroll 1
    for (int i = 0; i < Layout::words; ++i) {
      words_[i] = warp_reduce(words_[i], [](std::int64_t a, std::int64_t b) { return a + b; });
    }
  }

  __device__ void write(std::int64_t index, std::int64_t count) const {
    void* place = static_cast<std::byte*>(output_.data) +
                  (index * (output_.paired() ? 2 : 1) * output_.item_bytes);
    exact::write_rounded<Layout>(
        words_, {output_.operation, output_.type, place, 1, count, output_.ddof},
        exact::used_digits(words_ + Layout::sum_word, Layout::sum_digits),
        exact::used_digits(words_ + Layout::square_word, Layout::square_digits));
  }

 private:
  __device__ std::uint64_t load(std::int64_t offset) const {
    const std::uint64_t bits = load_bits(grid_.data, offset, output_.input_bytes);
    return output_.input == dtype::boolean ? smaller<std::uint64_t>(bits, 1) : bits;
  }

  __device__ void add(std::uint64_t bits) const {
    const std::uint64_t sign = std::uint64_t{1} << ((8 * output_.input_bytes) - 1);
    const bool negative = !is_unsigned(output_.input) && (bits & sign) != 0;
    exact::float_parts parts{negative, negative ? (2 * sign) - bits : bits, 0};
    if (is_float(output_.input)) {
      const float_format format = format_of(output_.input);
      const std::uint64_t magnitude = bits & (sign - 1);
      if (magnitude >= format.infinity()) {
        words_[magnitude > format.infinity() ? exact::nans
                                             : exact::plus_infinities + (negative ? 1 : 0)] = 1;
        return;
      }
      parts = {negative, format.significand_of(magnitude), format.exponent_of(magnitude)};
    }
    if constexpr (Layout::has_sum)
      exact::digit_sink{words_ + Layout::sum_word, Layout::floor}.add(
          parts.negative, parts.significand, parts.exponent);
    if constexpr (Layout::has_squares)
      exact::add_square(parts, output_.input_bytes == 8,
                        exact::digit_sink{words_ + Layout::square_word, 2 * Layout::floor});
  }

  const slice_grid& grid_;
  const segment_output& output_;
  std::int64_t* words_;
};

/// Redoes the result `index` of each lane that has one; -1 is none.
template <class Layout>
__device__ void redo_results(const lane_state<Layout>& state, std::int64_t index,
                             const redo_list& list) {
  const slice rows = index < 0 ? slice{} : state.slice_of(index);
  if (index >= 0 && rows.count <= lane_rows) {
    state.fold(rows, 0, rows.count, 1);
    state.write(index, rows.count);
  }
  const bool together = rows.count > lane_rows && rows.count < list.huge_rows;
  for (unsigned left = __ballot_sync(all_lanes, static_cast<int>(together)); left != 0;
       left &= left - 1) {
    const int owner = __ffs(static_cast<int>(left)) - 1;
    const slice its_rows = shuffle(rows, owner);
    const std::int64_t its_index = shuffle(index, owner);
    state.fold_together(its_rows, 0, its_rows.count);
    if (lane_index() == 0) state.write(its_index, its_rows.count);
  }
}

/// Searches the output for marked results, and queues them until there is one for each lane. If the
/// output has few results, they are spread over all the warps.
template <class Layout>
__device__ void redo_marked(const lane_state<Layout>& state, const slice_grid& grid,
                            const segment_output& output, const redo_list& list) {
  constexpr int batch = scan_batch;
  auto* queue =
      reinterpret_cast<std::int64_t*>(dynamic_shared()) + (warp_width * lane_state<Layout>::stride);
  const std::uint64_t mark = exact::undecided >> (64 - (8 * output.item_bytes));
  const auto width =
      smaller<std::int64_t>(warp_width, divide_up<std::int64_t>(grid.results(), gridDim.x));
  const std::int64_t step = gridDim.x * width;
  int queued = 0;
  for (std::int64_t first = blockIdx.x * width; first < grid.results() || queued > 0;
       first += batch * step) {
    bool marked[batch];
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const std::int64_t index = first + (i * step) + lane_index();
      marked[i] =
          lane_index() < width && index < grid.results() &&
          load_bits(output.data, output.paired() ? 2 * index : index, output.item_bytes) == mark;
    }
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      const unsigned found = __ballot_sync(all_lanes, static_cast<int>(marked[i]));
      if (marked[i])
        queue[queued + __popc(found & lower_lanes())] = first + (i * step) + lane_index();
      queued += __popc(found);
    }
    __syncwarp();  // The queue is stored.
    while (queued >= (first < grid.results() ? warp_width : 1)) {
      const int place = queued - 1 - lane_index();
      queued = larger(queued - warp_width, 0);
      redo_results(state, place >= 0 ? queue[place] : -1, list);
    }
    __syncwarp();  // The queue has been read.
  }
}

/// All warps take chunks of each listed slice and add them to the slice's entry. The last warp to
/// finish rounds the result.
template <class Layout>
__device__ void redo_listed(const lane_state<Layout>& state, const redo_list& list) {
  std::int64_t chunks_before = 0;
  for (std::int64_t place = 0; place < smaller<std::int64_t>(list.count->listed, list.capacity);
       ++place) {
    std::int64_t* entry = list.entries + (place * list.entry_words);
    auto* shared_words = reinterpret_cast<unsigned long long*>(entry) + 1;
    const slice rows = state.slice_of(entry[0]);
    const std::int64_t chunks = divide_up(rows.count, chunk_rows);
    const std::int64_t first = (blockIdx.x + chunks_before) % gridDim.x;
    chunks_before += chunks;
    if (first >= chunks) continue;
    for (std::int64_t chunk = first; chunk < chunks; chunk += gridDim.x) {
      state.fold_together(rows, chunk * chunk_rows, smaller((chunk + 1) * chunk_rows, rows.count));
      for (int i = 0; lane_index() == 0 && i < Layout::words; ++i) {
        if (state.words()[i] != 0) atomicAdd(shared_words + 1 + i, state.words()[i]);
      }
    }
    const auto warps = static_cast<unsigned>(smaller<std::int64_t>(chunks, gridDim.x));
    if (warp_arrives_last(reinterpret_cast<unsigned*>(shared_words), warps) && lane_index() == 0) {
      for (int i = 0; i < Layout::words; ++i)
        state.words()[i] = static_cast<std::int64_t>(load_relaxed(shared_words + 1 + i));
      state.write(entry[0], rows.count);
    }
  }
}

/// A block is one warp. With nothing to redo, as usual, it leaves at once.
template <class Layout>
__global__ void __launch_bounds__(warp_width)
    redo_kernel(const __grid_constant__ redo_list list, const __grid_constant__ slice_grid grid,
                const __grid_constant__ segment_output output) {
  wait_for_prior_grid();
  const lane_state<Layout> state(grid, output);
  if (list.count->any != 0) redo_marked(state, grid, output, list);
  redo_listed(state, list);
}

}  // namespace

redo_list redo_list::plan(const segmented_call& call) {
  redo_list list{};
  with_state_layout(call.output, [&]<class Layout>() { list.entry_words = 2 + Layout::words; });
  list.huge_rows = huge_bytes_per_word * list.entry_words / call.output.input_bytes;
  if (call.grid.rows >= list.huge_rows)
    list.capacity = call.grid.total_rows() / list.huge_rows * call.grid.columns;
  return list;
}

void redo_undecided(const segmented_call& call, const redo_list& list) {
  // More warps would redo results faster, but would take longer to find that there is nothing to
  // do.
  constexpr int warps_per_multiprocessor = 16;
  with_state_layout(call.output, [&]<class Layout>() {
    const int device = call.ctx.device();
    launch_shape shape{.threads = warp_width,
                       .shared_bytes = sizeof(std::int64_t) * warp_width *
                                       (lane_state<Layout>::stride + scan_batch + 1),
                       .dependent = true};
    allow_shared_bytes(redo_kernel<Layout>, device, shape.shared_bytes);
    const int most = smaller(
        resident_blocks(redo_kernel<Layout>, device, shape),
        warps_per_multiprocessor * device_attribute(device, cudaDevAttrMultiProcessorCount));
    shape.blocks = static_cast<int>(smaller<std::int64_t>(
        most, call.grid.results() + (list.capacity * list.huge_rows / chunk_rows)));
    launch(call.name(), redo_kernel<Layout>, shape, call.ctx.stream(), list, call.grid,
           call.output);
  });
}

}  // namespace warpwright::detail::segmented::gpu
