// Shallow products, straight from operands of any strides, with no shared memory. The time of a
// small product is that of the launch, of fetching the kernel's code and arguments, and of one trip
// to memory. So these kernels are short, and count in 32 bits.

#include <type_traits>

#include <warpwright/detail/core/runtime.cuh>
#include <warpwright/detail/ptx/memory.cuh>
#include <warpwright/detail/ptx/warp.cuh>
#include "core/ptx/load.cuh"
#include "core/ptx/mma.cuh"

#include "gemm/cuda/direct.hpp"
#include "gemm/cuda/short_divisor.hpp"
#include "gemm/epilogue.hpp"

namespace warpwright::detail::gemm::gpu {
namespace {

/// Only the data-centre GPUs hold 2048 threads on a multiprocessor, and ptxas refuses to plan for
/// more than fit.
constexpr int blocks_that_fit(int wanted) {
#if __CUDA_ARCH__ == 800 || (__CUDA_ARCH__ >= 900 && __CUDA_ARCH__ < 1100)
  return smaller(wanted, 2048 / direct_threads);
#else
  return smaller(wanted, 1536 / direct_threads);
#endif
}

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
        side_by_side(8 / tasks.share),
        runs_down(tasks.runs_down) {}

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
    const int index = (row * bias_row_stride) + (column * bias_column_stride);
    if (sizeof(Narrow) == 2 && bias_is_narrow)
      return static_cast<Sum>(static_cast<const Narrow*>(bias)[index]);
    return static_cast<const Sum*>(bias)[index];
  }

  template <class Item>
  __device__ Item* item_at(const task_place& place) const {
    return static_cast<Item*>(const_cast<void*>(c.data)) +
           ((place.outer * c.outer_stride) + (place.batch * c.batch_stride) +
            (place.row * c.line_stride) + (place.column * c.k_stride));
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
  bool runs_down;
};

/// A thread's line number `index`. One past the end repeats the first, and its sums are dropped.
__device__ int spaced_line(int first, int index, int step, int end) {
  return first + (index > 0 && first + (index * step) < end ? index * step : 0);
}

/// A thread runs the chains of `Rows` x `Columns` items of C, and loads `Depth` of k at a time. Its
/// lines are as far apart as there are tasks along each side, so neighbouring threads have
/// neighbouring items.
template <class Number, int Rows, int Columns, int Depth>
__global__ void __launch_bounds__(direct_threads,
                                  blocks_that_fit(resident_direct_blocks(Rows, Columns, Depth,
                                                                         sizeof(Number))))
    direct_fma_kernel(const __grid_constant__ direct_plan<Number> plan) {
  const auto task = static_cast<int>((blockIdx.x * direct_threads) + threadIdx.x);
  if (task >= plan.count) return;
  const task_place place = plan[task];
  const auto row_of = [&](int i) { return spaced_line(place.row, i, plan.down.value, plan.m); };
  const auto column_of = [&](int j) {
    return spaced_line(place.column, j, plan.across.value, plan.n);
  };
  const Number* rows[Rows];
  const Number* columns[Columns];
#pragma unroll
  for (int i = 0; i < Rows; ++i)
    rows[i] = plan.a.template line_at<Number>(place.outer, place.batch, row_of(i));
#pragma unroll
  for (int j = 0; j < Columns; ++j)
    columns[j] = plan.b.template line_at<Number>(place.outer, place.batch, column_of(j));
  wait_for_prior_grid();

  // Where there is one item, its bias is loaded with its operands.
  Number first_bias = -Number{0};
  if (Rows * Columns == 1 && plan.bias != nullptr)
    first_bias = plan.template bias_at<Number>(place.row, place.column);
  Number sums[Rows][Columns] = {};
#pragma unroll 1
  for (int left = plan.k;; left -= Depth) {
    Number a[Depth][Rows];
    Number b[Depth][Columns];
#pragma unroll
    for (int k = 0; k < Depth; ++k) {
      // Past the end of k the products are -0, which changes no sum.
#pragma unroll
      for (int i = 0; i < Rows; ++i)
        a[k][i] = load_or(k < left, rows[i], plan.a.k_stride, k, -Number{0});
#pragma unroll
      for (int j = 0; j < Columns; ++j)
        b[k][j] = load_or(k < left, columns[j], plan.b.k_stride, k, Number{0});
    }
#pragma unroll
    for (int index = 0; index < Depth * Rows * Columns; ++index) {
      const int k = index / (Rows * Columns);
      Number& sum = sums[index / Columns % Rows][index % Columns];
      sum = fma(a[k][index / Columns % Rows], b[k][index % Columns], sum);
    }
    if (left <= Depth) break;
#pragma unroll
    for (const Number*& row : rows) row += std::int64_t{plan.a.k_stride} * Depth;
#pragma unroll
    for (const Number*& column : columns) column += std::int64_t{plan.b.k_stride} * Depth;
  }

  const auto write = [&](auto result_of) {
#pragma unroll
    for (int index = 0; index < Rows * Columns; ++index) {
      const int i = index / Columns;
      const int j = index % Columns;
      const task_place own{place.outer, place.batch, row_of(i), column_of(j)};
      auto* item = plan.template item_at<Number>(own);
      if ((i == 0 || own.row != place.row) && (j == 0 || own.column != place.column))
        *item = to_output<Number>(result_of(sums[i][j], own, item));
    }
  };
  if (plan.last_step.reads_c() || (Rows * Columns > 1 && plan.bias != nullptr)) [[unlikely]] {
    write([&](Number sum, const task_place& own, const Number* old) {
      const Number bias =
          plan.bias == nullptr ? first_bias : plan.template bias_at<Number>(own.row, own.column);
      return plan.last_step.reads_c() ? plan.last_step(sum, bias, *old) : plan.last_step(sum, bias);
    });
  } else {
    write([&](Number sum, const task_place& /*own*/, const Number* /*old*/) {
      return plan.last_step(sum, first_bias);
    });
  }
}

/// A warp takes one tensor-core result of 16 x 8, and loads `Steps` times 16 of k at a time.
template <class Input, class Output, int Steps>
__global__ void __launch_bounds__(direct_threads,
                                  blocks_that_fit(resident_direct_blocks(2, 2, 16 * Steps, 2)))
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
  if (plan.bias != nullptr) [[unlikely]] {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      if (is_inside(place_of(i)))
        biases[i] = plan.bias_at<Input>(place_of(i).row, place_of(i).column);
    }
  }
  float sums[4] = {};
#pragma unroll 1
  for (int left = plan.k; left > 0; left -= 16 * Steps) {
    std::uint32_t items[4 * Steps][3];
#pragma unroll
    for (int i = 0; i < 4 * Steps; ++i) {
      const int k = (i / 2 * 8) + (i % 2);
      items[i][0] = load_or(k < left - pair, upper, plan.a.k_stride, k, 0U);
      items[i][1] = load_or(k < left - pair, lower, plan.a.k_stride, k, 0U);
      items[i][2] = load_or(k < left - pair, column, plan.b.k_stride, k, 0U);
    }
#pragma unroll
    for (int first = 0; first < 4 * Steps; first += 4) {
      const auto two = [&](int index, int line) {
        return items[first + index][line] + (items[first + index + 1][line] << 16);
      };
      mma_16x8x16<std::is_same_v<Input, bfloat16>>(
          sums, {two(0, 0), two(0, 1), two(2, 0), two(2, 1)}, {two(0, 2), two(2, 2)});
    }
    upper += std::int64_t{plan.a.k_stride} * 16 * Steps;
    lower += std::int64_t{plan.a.k_stride} * 16 * Steps;
    column += std::int64_t{plan.b.k_stride} * 16 * Steps;
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (is_inside(place_of(i)))
      plan.last_step.write(sums + i, biases + i, plan.item_at<Output>(place_of(i)), 1, 0);
  }
}

/// For k of at most 4, where a whole tensor-core result would leave most lanes with nothing to load
/// or to store. Two blocks of 4 x 4 share each result, as its even and its odd lines, so a lane
/// loads one item of A and one of B, and stores one of C. The order of k within one instruction
/// changes no bit.
template <class Input, class Output>
__global__ void __launch_bounds__(direct_threads, 8)
    direct_mma_blocks_kernel(const __grid_constant__ direct_plan<float> plan) {
  constexpr int side = mma_blocks_shape.depth;
  constexpr int turns = run_blocks / 2;
  const auto task =
      static_cast<int>((blockIdx.x * (direct_threads / warp_width)) + (threadIdx.x / warp_width));
  if (task >= plan.count) return;
  const auto along = static_cast<int>(threadIdx.x % side);
  const auto second = static_cast<int>(threadIdx.x / side % 2);
  const auto line = static_cast<int>(threadIdx.x % warp_width / (2 * side));
  task_place place = plan[task];
  if (plan.runs_down) {
    place.row = (place.row * run_blocks) + second;
  } else {
    place.batch = (place.batch * run_blocks) + second;
  }
  place.row = (place.row * side) + line;
  const int b_line = (place.column * side) + line;
  place.column = (place.column * side) + along;

  // What a turn adds to a lane's place, and the turns in which the lane has an item.
  const int row_step = plan.runs_down ? 2 * side : 0;
  const int batch_step = plan.runs_down ? 0 : 2;
  const int rows_left = plan.m - place.row;
  const int batch_turns = plan.runs_down ? turns : (plan.all_batches - place.batch + 1) / 2;
  const int down_turns = (rows_left + (2 * side) - 1) / (2 * side);
  const int row_turns = plan.runs_down || rows_left <= 0 ? down_turns : batch_turns;
  const int a_turns = along < plan.k ? row_turns : 0;
  const int b_turns = along < plan.k && b_line < plan.n ? batch_turns : 0;
  const int c_turns = place.column < plan.n ? row_turns : 0;
  const auto step_in = [&](const direct_operand& array, int rows) {
    return (rows * array.line_stride) + (batch_step * array.batch_stride);
  };
  const auto first_of = [&](const direct_operand& source, int index) {
    return source.line_at<std::uint16_t>(place.outer, place.batch, index) +
           (along * source.k_stride);
  };
  const std::uint16_t* const a_first = first_of(plan.a, place.row);
  const std::uint16_t* const b_first = first_of(plan.b, b_line);
  wait_for_prior_grid();

  std::uint32_t a[turns];
  std::uint32_t b[turns];
#pragma unroll
  for (int i = 0; i < turns; ++i) {
    a[i] = load_or(i < a_turns, a_first, step_in(plan.a, row_step), i, 0U);
    b[i] = load_or(i < b_turns, b_first, step_in(plan.b, 0), i, 0U);
  }
  float sums[turns];
#pragma unroll
  for (int i = 0; i < turns; i += 2) {
    // Two turns fill the upper and the lower rows, and each keeps the half that has met its own B.
    const float4 upper = mma_16x8x8<std::is_same_v<Input, bfloat16>>(a[i], a[i + 1], b[i]);
    const float4 lower = mma_16x8x8<std::is_same_v<Input, bfloat16>>(a[i], a[i + 1], b[i + 1]);
    sums[i] = second == 0 ? upper.x : upper.y;
    sums[i + 1] = second == 0 ? lower.z : lower.w;
  }

  auto* const c_first = plan.item_at<Output>(place);
  const int c_step = step_in(plan.c, row_step);
  const auto write = [&](auto result_of) {
#pragma unroll
    for (int i = 0; i < turns; ++i)
      store_if(i < c_turns, c_first, c_step, i, to_output<Output>(result_of(i)));
  };
  const auto bias_in = [&](int turn) {
    return plan.bias == nullptr || turn >= c_turns
               ? -0.0F
               : plan.bias_at<Input>(place.row + (turn * row_step), place.column);
  };
  if (plan.last_step.reads_c() || plan.bias_row_stride != 0) [[unlikely]] {
    write([&](int i) {
      return plan.last_step.reads_c() && i < c_turns
                 ? plan.last_step(sums[i], bias_in(i), c_first[std::int64_t{c_step} * i])
                 : plan.last_step(sums[i], bias_in(i));
    });
  } else {
    const float bias = bias_in(0);
    write([&](int i) { return plan.last_step(sums[i], bias); });
  }
}

template <class Number, std::size_t Index = 0>
auto fma_kernel_for(const direct_shape& wanted) {
  constexpr direct_shape shape = direct_fma_shapes[Index];
  if constexpr (Index + 1 < direct_fma_shapes.size()) {
    if (shape != wanted) return fma_kernel_for<Number, Index + 1>(wanted);
  }
  return direct_fma_kernel<Number, shape.rows, shape.columns, shape.depth>;
}

template <class Input, class Output>
auto mma_kernel_for(const direct_shape& shape) {
  if (shape == mma_blocks_shape) return direct_mma_blocks_kernel<Input, Output>;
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
    launch(
        "gemm", kernel,
        {.blocks = static_cast<int>(tasks.blocks()), .threads = direct_threads, .dependent = true},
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
