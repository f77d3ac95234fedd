// Shallow products, straight from operands of any strides, with no shared memory. The time of a
// small product is that of the launch, of fetching the kernel's code and arguments, and of one trip
// to memory. So these kernels are short, and count in 32 bits.

#include <type_traits>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include "core/ptx/mma.cuh"

#include "gemm/cuda/direct.hpp"
#include "gemm/cuda/short_divisor.hpp"
#include "gemm/epilogue.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

struct direct_operand {
  const void* data;
  int outer_stride;
  int batch_stride;
  int line_stride;
  int k_stride;

  explicit direct_operand(const gemm_operand& source)
      : data(source.data),
        outer_stride(static_cast<int>(source.outer_stride)),
        batch_stride(static_cast<int>(source.batch_stride)),
        line_stride(static_cast<int>(source.line_stride)),
        k_stride(static_cast<int>(source.k_stride)) {}

  template <class Item>
  __device__ const Item* line_at(int outer, int batch, int line) const {
    return static_cast<const Item*>(data) +
           ((outer * outer_stride) + (batch * batch_stride) + (line * line_stride));
  }
};

/// A task's place, counted in tasks.
struct task_place {
  int outer;
  int batch;
  int row;
  int column;
};

template <class Sum>
struct direct_plan {
  direct_plan(const gemm_job& job, const direct_tasks& tasks)
      : count(static_cast<int>(tasks.count)),
        k(static_cast<int>(job.k)),
        across(tasks.across),
        down(tasks.down),
        batches(tasks.batches),
        a(job.a),
        b(job.b),
        c({job.output.c.data, job.output.c.type, job.output.c.row_stride,
           job.output.c.column_stride, job.output.c.batch_stride, job.output.c.outer_stride}),
        last_step(job.output.c),
        bias(job.output.c.bias.data),
        bias_row_stride(static_cast<int>(job.output.c.bias.row_stride)),
        bias_column_stride(static_cast<int>(job.output.c.bias.column_stride)),
        bias_is_narrow(size_of(job.output.c.bias.type) == 2),
        m(job.output.m),
        n(job.output.n),
        all_batches(job.batches),
        share(tasks.share),
        side_by_side(8 / tasks.share) {
    // A thread loads too little to keep memory busy, so it also starts the loads of a later thread.
    constexpr int tasks_ahead = 1 << 19;
    if (count < 2 * tasks_ahead) return;
    const std::int64_t matrix_tasks = std::int64_t{tasks.down} * tasks.across;
    const auto ahead = [&](const gemm_operand& source, std::int64_t line_stride) {
      return static_cast<int>(matrix_tasks <= tasks_ahead
                                  ? tasks_ahead / matrix_tasks * source.batch_stride
                                  : tasks_ahead / tasks.across * line_stride);
    };
    a_ahead = ahead(job.a, job.a.line_stride);
    b_ahead = ahead(job.b, 0);
  }

  __device__ task_place operator[](int index) const {
    task_place place{0, 0, 0, index};
    place.row = across.take_from(place.column);
    place.batch = down.take_from(place.row);
    place.outer = batches.take_from(place.batch);
    return place;
  }

  /// `Narrow` is the type of a 16-bit bias.
  template <class Narrow>
  __device__ Sum bias_at(int row, int column) const {
    if (bias == nullptr) return -Sum{0};
    const int index = (row * bias_row_stride) + (column * bias_column_stride);
    if (sizeof(Narrow) == 2 && bias_is_narrow)
      return static_cast<Sum>(static_cast<const Narrow*>(bias)[index]);
    return static_cast<const Sum*>(bias)[index];
  }

  template <class Item>
  __device__ Item* item_at(const task_place& place) const {
    return const_cast<Item*>(c.line_at<Item>(place.outer, place.batch, place.row)) +
           (place.column * c.k_stride);
  }

  int count;
  int k;
  short_divisor across;
  short_divisor down;
  short_divisor batches;
  direct_operand a;
  direct_operand b;
  /// Its lines are rows.
  direct_operand c;
  epilogue<Sum> last_step;
  const void* bias;
  int bias_row_stride;
  int bias_column_stride;
  bool bias_is_narrow;
  int m;
  int n;
  int all_batches;
  short_divisor share;
  int side_by_side;
  int a_ahead = 0;
  int b_ahead = 0;
};

/// A thread runs the chains of `Items` items of one row of C, and loads `Depth` of k at a time.
template <class Number, int Items, int Depth>
__global__ void __launch_bounds__(direct_threads)
    direct_fma_kernel(const __grid_constant__ direct_plan<Number> plan) {
  const auto task = static_cast<int>((blockIdx.x * direct_threads) + threadIdx.x);
  if (task >= plan.count) return;
  const task_place place = plan[task];
  const Number* row = plan.a.template line_at<Number>(place.outer, place.batch, place.row);
  const Number* first = plan.b.template line_at<Number>(place.outer, place.batch, place.column);
  const auto column_of = [&](int index) { return place.column + (index * plan.across.value); };
  const auto exists = [&](int index) { return index == 0 || column_of(index) < plan.n; };
  wait_for_prior_grid();

  if constexpr (Items > 1) {
    prefetch_to_l2_if(plan.a_ahead != 0, row + plan.a_ahead);
    prefetch_to_l2_if(plan.b_ahead != 0, first + plan.b_ahead);
  }
  Number biases[Items];
  Number sums[Items] = {};
#pragma unroll
  for (int i = 0; i < Items; ++i)
    biases[i] = plan.template bias_at<Number>(place.row, exists(i) ? column_of(i) : 0);
#pragma unroll 1
  for (int start = 0; start < plan.k; start += Depth) {
    Number a[Depth];
    Number b[Depth][Items];
#pragma unroll
    for (int step = 0; step < Depth; ++step) {
      const int k = start + step;
      // Past the end of k the products are -0, which changes no sum.
      a[step] = k < plan.k ? __ldg(row + (k * plan.a.k_stride)) : -Number{0};
#pragma unroll
      for (int i = 0; i < Items; ++i)
        b[step][i] = k < plan.k && exists(i)
                         ? __ldg(first + ((k * plan.b.k_stride) +
                                          (i * plan.across.value * plan.b.line_stride)))
                         : 0;
    }
#pragma unroll
    for (int index = 0; index < Depth * Items; ++index)
      sums[index % Items] =
          fma(a[index / Items], b[index / Items][index % Items], sums[index % Items]);
  }
  auto* items = plan.template item_at<Number>(place);
#pragma unroll
  for (int i = 0; i < Items; ++i) {
    if (exists(i))
      plan.last_step.write(sums + i, biases + i, items + (i * plan.across.value * plan.c.k_stride),
                           1, 0);
  }
}

/// A warp takes one tensor-core result of 16 x 8, and loads `Steps` times 16 of k at a time.
template <class Input, class Output, int Steps>
__global__ void __launch_bounds__(direct_threads)
    direct_mma_kernel(const __grid_constant__ direct_plan<float> plan) {
  const auto task =
      static_cast<int>((blockIdx.x * (direct_threads / warp_width)) + (threadIdx.x / warp_width));
  if (task >= plan.count) return;
  task_place place = plan[task];
  const int share = plan.share.value;
  const auto pair = static_cast<int>(threadIdx.x % 4 * 2);
  auto line = static_cast<int>(threadIdx.x % warp_width / 4);
  const int along = plan.share.take_from(line);
  place.batch = (place.batch * plan.side_by_side) + along;
  place.row = (place.row * 16) + line;
  place.column *= 8;
  const bool exists = along < plan.side_by_side && place.batch < plan.all_batches;
  // Lines past the end repeat the last one, and their sums are dropped.
  const auto line_of = [&](const direct_operand& source, int index, int lines) {
    return source.line_at<std::uint16_t>(place.outer, exists ? place.batch : 0,
                                         smaller(index, lines - 1)) +
           (pair * source.k_stride);
  };
  const std::uint16_t* upper = line_of(plan.a, place.row, plan.m);
  const std::uint16_t* lower = line_of(plan.a, place.row + share, plan.m);
  const std::uint16_t* column = line_of(plan.b, place.column + line, plan.n);
  const auto place_of = [&](int index) {
    return task_place{place.outer, place.batch, place.row + (index / 2 * share),
                      place.column + pair + (index % 2) - (along * share)};
  };
  const auto is_inside = [&](const task_place& item) {
    return exists && item.row < plan.m && item.column < plan.n &&
           static_cast<unsigned>(item.column - place.column) < share;
  };
  wait_for_prior_grid();

  float biases[4] = {-0.0F, -0.0F, -0.0F, -0.0F};
#pragma unroll
  for (int i = 0; i < 4 && plan.bias != nullptr; ++i) {
    if (is_inside(place_of(i)))
      biases[i] = plan.bias_at<Input>(place_of(i).row, place_of(i).column);
  }
  float sums[4] = {};
#pragma unroll 1
  for (int start = 0; start < plan.k; start += 16 * Steps) {
    const auto load = [&](const std::uint16_t* from, int stride, int k) {
      const auto item = [&](int index) -> std::uint32_t {
        return index < plan.k - pair ? __ldg(from + (index * stride)) : 0;
      };
      return __byte_perm(item(k), item(k + 1), 0x5410);
    };
    std::uint32_t a[Steps][4];
    std::uint32_t b[Steps][2];
#pragma unroll
    for (int i = 0; i < 2 * Steps; ++i) {
      a[i / 2][i % 2 * 2] = load(upper, plan.a.k_stride, start + (8 * i));
      a[i / 2][(i % 2 * 2) + 1] = load(lower, plan.a.k_stride, start + (8 * i));
      b[i / 2][i % 2] = load(column, plan.b.k_stride, start + (8 * i));
    }
#pragma unroll
    for (int step = 0; step < Steps; ++step)
      mma_16x8x16<std::is_same_v<Input, bfloat16>>(sums, a[step], b[step]);
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (is_inside(place_of(i)))
      plan.last_step.write(sums + i, biases + i, plan.item_at<Output>(place_of(i)), 1, 0);
  }
}

template <class Number>
auto fma_kernel_for(const direct_shape& shape) {
  if (shape.items > 1)
    return direct_fma_kernel<Number, direct_fma_shapes[2].items, direct_fma_shapes[2].depth>;
  return shape.depth == direct_fma_shapes[0].depth
             ? direct_fma_kernel<Number, 1, direct_fma_shapes[0].depth>
             : direct_fma_kernel<Number, 1, direct_fma_shapes[1].depth>;
}

template <class Input, class Output>
auto mma_kernel_for(const direct_shape& shape) {
  if (shape.depth == 16) return direct_mma_kernel<Input, Output, 1>;
  return shape.depth == 32 ? direct_mma_kernel<Input, Output, 2>
                           : direct_mma_kernel<Input, Output, 4>;
}

template <class Input>
auto mma_kernel_for(const direct_shape& shape, dtype output) {
  return output == dtype::f32 ? mma_kernel_for<Input, float>(shape)
                              : mma_kernel_for<Input, Input>(shape);
}

}  // namespace

void multiply_direct(const context& ctx, const gemm_job& given, const direct_shape& shape) {
  const gemm_job job = turned_for_direct(given);
  const direct_tasks tasks(job, shape);
  const auto launch_as = [&]<class Sum>(void (*kernel)(direct_plan<Sum>)) {
    launch("gemm", kernel,
           {.blocks = static_cast<int>(tasks.blocks(job.how)),
            .threads = direct_threads,
            .dependent = true},
           ctx.stream(), direct_plan<Sum>(job, tasks));
  };
  const dtype output = job.output.c.type;
  switch (job.a.type) {
    case dtype::f16: return launch_as(mma_kernel_for<float16>(shape, output));
    case dtype::bf16: return launch_as(mma_kernel_for<bfloat16>(shape, output));
    case dtype::f32: return launch_as(fma_kernel_for<float>(shape));
    default: return launch_as(fma_kernel_for<double>(shape));
  }
}

}  // namespace warpwright::detail::gemm::gpu
