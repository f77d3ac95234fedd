#include <warpwright/cuda/block/scan.cuh>
#include <warpwright/detail/core/runtime.cuh>

#include "sort/cuda/columns.cuh"

namespace warpwright::detail::sort::gpu {
namespace {

/// The vectors that a counting thread has in flight.
constexpr int loads = 4;
/// The bytes that a block takes in one turn of its loop.
constexpr int fill_step = digit_count * vector_bytes;
constexpr int count_step = loads * fill_step;
/// No multiprocessor holds more than 2048 threads.
constexpr int blocks_per_multiprocessor = 2048 / digit_count;

struct byte_arguments {
  const std::uint8_t* from;
  std::uint8_t* to;
  std::int64_t capacity;
  live_count live;
  /// A byte's code is the byte with these bits flipped.
  unsigned flip;
  unsigned long long* counts;
};

/// An array as whole aligned vectors, with loose bytes before and after.
struct vector_cut {
  std::int64_t head;
  std::int64_t vectors;

  __device__ vector_cut(const void* data, std::int64_t count)
      : head(smaller<std::int64_t>(-reinterpret_cast<std::uintptr_t>(data) % vector_bytes, count)),
        vectors((count - head) / vector_bytes) {}

  /// The index of this thread's loose byte. An index past the end means that the thread has none.
  __device__ std::int64_t loose() const {
    const std::int64_t thread = (std::int64_t{blockIdx.x} * digit_count) + threadIdx.x;
    return thread < head ? thread : thread + (vectors * vector_bytes);
  }
};

__global__ void __launch_bounds__(digit_count)
    count_bytes_kernel(const __grid_constant__ byte_arguments call) {
  __shared__ unsigned counts[digit_count];
  counts[threadIdx.x] = 0;
  __syncthreads();  // The counts are zero.
  const std::int64_t count = call.live.of(call.capacity);
  const vector_cut cut(call.from, count);
  if (cut.loose() < count) atomicAdd(counts + call.from[cut.loose()], 1);
  const auto* vectors = reinterpret_cast<const uint4*>(call.from + cut.head);
  for (std::int64_t first = (std::int64_t{blockIdx.x} * loads * digit_count) + threadIdx.x;
       first < cut.vectors; first += std::int64_t{gridDim.x} * loads * digit_count) {
    uint4 loaded[loads];
#pragma unroll
    for (int i = 0; i < loads; ++i)
      loaded[i] = vectors[smaller(first + (i * digit_count), cut.vectors - 1)];
#pragma unroll
    for (int i = 0; i < loads; ++i) {
      if (first + (i * digit_count) >= cut.vectors) break;
      const unsigned words[] = {loaded[i].x, loaded[i].y, loaded[i].z, loaded[i].w};
#pragma unroll
      for (int byte = 0; byte < vector_bytes; ++byte)
        atomicAdd(counts + digit_at(words[byte / 4], byte % 4 * 8), 1);
    }
  }
  __syncthreads();  // The counts are complete.
  if (counts[threadIdx.x] != 0)
    atomicAdd(call.counts + (threadIdx.x ^ call.flip), counts[threadIdx.x]);
}

__global__ void __launch_bounds__(digit_count)
    fill_bytes_kernel(const __grid_constant__ byte_arguments call) {
  __shared__ block_storage<std::int64_t, digit_count> storage;
  __shared__ std::int64_t ends[digit_count];
  wait_for_prior_grid();
  const auto add = [](std::int64_t a, std::int64_t b) { return a + b; };
  const auto [end, count] =
      block_inclusive_scan(static_cast<std::int64_t>(call.counts[threadIdx.x]), add, storage);
  ends[threadIdx.x] = end;
  __syncthreads();  // Every code's end is stored.

  const auto code_at = [&](std::int64_t place) {
    unsigned code = 0;
#pragma unroll
    for (unsigned step = digit_count / 2; step > 0; step /= 2)
      code += ends[code + step - 1] <= place ? step : 0;
    return code;
  };
  const vector_cut cut(call.to, count);
  if (cut.loose() < count) call.to[cut.loose()] = code_at(cut.loose()) ^ call.flip;
  for (std::int64_t index = (std::int64_t{blockIdx.x} * digit_count) + threadIdx.x;
       index < cut.vectors; index += std::int64_t{gridDim.x} * digit_count) {
    const std::int64_t first = cut.head + (index * vector_bytes);
    const unsigned code = code_at(first);
    if (ends[code] >= first + vector_bytes) {
      const unsigned word = (code ^ call.flip) * 0x01010101U;
      *reinterpret_cast<uint4*>(call.to + first) = {word, word, word, word};
    } else {
#pragma unroll 1
      for (int i = 0; i < vector_bytes; ++i) call.to[first + i] = code_at(first + i) ^ call.flip;
    }
  }
}

}  // namespace

void sort_bytes(const sort_launch& call, std::byte* scratch) {
  const sort_job& job = call.job;
  const byte_arguments arguments{static_cast<const std::uint8_t*>(job.keys.from),
                                 static_cast<std::uint8_t*>(job.keys.to),
                                 job.count,
                                 job.live,
                                 job.order<std::uint8_t>().encode(0),
                                 reinterpret_cast<unsigned long long*>(scratch)};
  const std::int64_t most_blocks =
      blocks_per_multiprocessor *
      device_attribute(call.ctx.device(), cudaDevAttrMultiProcessorCount);
  const auto blocks_for = [&](std::int64_t block_bytes) {
    return static_cast<int>(smaller(divide_up(job.count, block_bytes), most_blocks));
  };
  check_cuda(cudaMemsetAsync(scratch, 0, byte_sort_scratch, call.ctx.stream()), "sort");
  launch("sort", count_bytes_kernel, {.blocks = blocks_for(count_step), .threads = digit_count},
         call.ctx.stream(), arguments);
  launch("sort", fill_bytes_kernel,
         {.blocks = blocks_for(fill_step), .threads = digit_count, .dependent = true},
         call.ctx.stream(), arguments);
}

}  // namespace warpwright::detail::sort::gpu
