// `warpwright shmoo`: each strategy of reduction at each thread count.

#include <fmt/format.h>

#include <chrono>

#include <warpwright/segmented_reduce.hpp>

#include "cli/bench/cut_data.hpp"
#include "cli/bench/large_result.hpp"
#include "cli/bench/small_result.hpp"
#include "cli/gpu_stream.hpp"
#include "cli/replace_file.hpp"
#include "cli/shmoo/plain_moments.hpp"
#include "cli/shmoo/sweep.hpp"
#include "cli/usage_error.hpp"
#include "reference/reduce.hpp"

namespace warpwright::cli {
namespace shmoo {
namespace {

/// A row of the main table. With no strategy, it is the exact operation.
struct method {
  std::string name;
  std::optional<strategy> how;
};

class reduction_sweeps {
 public:
  explicit reduction_sweeps(const shmoo_arguments& arguments)
      : arguments_(arguments),
        ctx_(open_device(arguments.device)),
        threads_(thread_counts()),
        clock_(bench::make_meter(ctx_)),
        data_(ctx_, generate(arguments.floats ? dtype::f32 : dtype::i32, arguments.size << 20,
                             reference::distribution::gaussian)) {
    if (!on_gpu()) methods_.push_back({"plain", strategy::automatic});
    for (const strategy how : std::span(generic_strategies).subspan(1)) {
      if (on_gpu()) methods_.push_back({std::string(name(how)), how});
    }
    if (arguments.floats || arguments.squares) methods_.push_back({"exact", std::nullopt});
  }

  int run() {
    fmt::print("{}\n", describe(ctx_));
    if (arguments_.overhead) return print_overheads();
    const sweep main = sweep_first(data_.host.count());
    main.print(fmt::format("Microseconds for the {} of {} x 2^20 {}, by threads{}",
                           arguments_.squares ? "sum and sum of squares" : "sum", arguments_.size,
                           name(data_.host.type()), on_gpu() ? " in a block" : ""),
               "strategy");
    bool right = main.right();
    if (on_gpu()) right &= print_tensor_cores();
    if (arguments_.file && right) write_sizes(*arguments_.file);
    return right ? 0 : 1;
  }

 private:
  bool on_gpu() const { return ctx_.kind() == device_kind::cuda; }

  /// They double from the least, and end with the most.
  std::vector<int> thread_counts() const {
    const int step = on_gpu() ? 32 : 1;
    const int least = arguments_.least_threads.value_or(step);
    const int most =
        arguments_.most_threads.value_or(std::max(least, on_gpu() ? 1024 : ctx_.threads()));
    if (least > most)
      throw usage_error(fmt::format("--threadMax is {}, which is under {}", most, least));
    if (least % step != 0 || most % step != 0)
      throw usage_error("on a GPU, --threadMin and --threadMax must be multiples of 32");
    std::vector<int> counts;
    for (int count = least; count < most; count *= 2) counts.push_back(count);
    counts.push_back(most);
    return counts;
  }

  bench::small_result wanted(const method& by, std::int64_t count) const {
    const array_view items{data_.host.view().data, data_.host.type(), count, device_kind::cpu};
    dtype type = arguments_.floats ? dtype::f32 : dtype::i64;
    if (arguments_.floats && arguments_.squares) type = dtype::f64;
    const std::vector<reference::scalar> sums =
        reference::reduce(items, arguments_.squares ? op::sum_and_squares : op::sum, type);
    if (!by.how || !arguments_.floats) return {ctx_, sums};
    if (!arguments_.squares) return {ctx_, sums, reference::plain_sum_bound(items)};
    // The squares and the count together are more than the sum of magnitudes.
    return {ctx_, sums, 0x1p-52 * static_cast<double>(count * (sums[1].value() + count))};
  }

  bench::contender entrant(const context& gpu, const method& by, const bench::small_result& result,
                           std::int64_t count, int threads) const {
    const context ctx = on_gpu() ? gpu : context::cpu({.threads = threads});
    const reduce_options options{by.how.value_or(strategy::automatic), arguments_.blocks,
                                 on_gpu() ? threads : 0};
    array_view input = data_.device.view();
    input.layout = count;
    op operation = by.how && arguments_.floats ? op::plain_sum : op::sum;
    if (arguments_.squares) operation = op::sum_and_squares;
    const bool custom = by.how && arguments_.squares;
    return result.entrant(by.name, [=, output = result.view()] {
      custom ? sum_plain_moments(ctx, input, output, options)
             : reduce(ctx, input, output, operation, options);
    });
  }

  sweep sweep_first(std::int64_t count) const {
    std::vector<sweep_row> rows;
    rows.reserve(methods_.size());
    for (const method& by : methods_) {
      rows.push_back({by.name, [this, by, count, result = wanted(by, count)](int threads) {
                        return entrant(ctx_, by, result, count, threads);
                      }});
    }
    return {threads_, rows, *clock_};
  }

  void write_sizes(const std::string& path) const {
    std::string text = "N";
    for (const method& by : methods_) text += fmt::format("\t{0} threads\t{0} us", by.name);
    for (std::int64_t size = 4096; size < 2 * data_.host.count(); size *= 2) {
      const std::int64_t count = std::min(size, data_.host.count());
      const sweep timed = sweep_first(count);
      if (!timed.right())
        throw std::runtime_error(fmt::format("a result on {} items was wrong", count));
      text += fmt::format("\n{}", count);
      for (const timed_row& row : timed.rows)
        text += fmt::format("\t{}\t{:.2f}", threads_[row.fastest()], row.times[row.fastest()]);
    }
    replace_file(path, {std::as_bytes(std::span(text += '\n'))});
  }

  bool print_tensor_cores() const {
    const auto halves = std::make_shared<const bench::dataset>(
        ctx_, generate(dtype::f16, data_.host.count(), reference::distribution::gaussian));
    std::vector<sweep_row> rows;
    for (std::int64_t length = 16; length <= 16384; length *= 2) {
      const bench::cut_data cut = bench::cut_data::matrix(halves, length, 1);
      const bench::large_result sums(ctx_, dtype::f32, cut.slices->slices());
      rows.push_back(
          {std::to_string(length), [=, this](int warps) {
             const segmented_options options{.strategy = strategy::tensor_core,
                                             .threads = 32 * warps};
             return sums.entrant(
                 "",
                 [=, this] {
                   segmented_reduce(ctx_, cut.input, axis{1}, sums.view(), op::sum, options);
                 },
                 [cut](const reference::dense_array& got) {
                   return compare_sums(cut.data->host, *cut.slices, got, /*exact=*/false);
                 });
           }});
    }
    const sweep timed({1, 2, 4, 8, 16}, rows, *clock_);
    timed.print(
        fmt::format(
            "Microseconds for segment sums of {} x 2^20 f16 on tensor cores, by warps in a block",
            arguments_.size),
        "segment size");
    return timed.right();
  }

  /// By the wall clock, over many calls back to back.
  int print_overheads() const {
    constexpr int calls = 1000;
    std::shared_ptr<CUstream_st> stream;  // The default one cannot be captured.
    if constexpr (has_cuda) {
      if (on_gpu()) stream = make_stream(ctx_.device());
    }
    const context ctx =
        stream ? context::cuda({.device = ctx_.device(), .stream = stream.get()}) : ctx_;
    fmt::print("\nMicroseconds for a call on one item\n{:<20} {:>10} {:>10}\n", "strategy", "call",
               "in a graph");
    bool right = true;
    for (const method& by : methods_) {
      const bench::contender one = entrant(ctx, by, wanted(by, 1), 1, threads_.front());
      const auto each_call = [&](const std::function<void()>& all) -> std::string {
        all();
        ctx.synchronize();
        one.poison();
        const auto start = std::chrono::steady_clock::now();
        all();
        ctx.synchronize();
        const std::chrono::duration<double, std::micro> time =
            std::chrono::steady_clock::now() - start;
        const bool agrees = one.check().right;
        right &= agrees;
        return agrees ? fmt::format("{:.2f}", time.count() / calls) : "WRONG";
      };
      const auto many = [&] {
        for (int i = 0; i < calls; ++i) one.run();
      };
      std::string in_graph = "-";
      if constexpr (has_cuda) {
        if (stream) in_graph = each_call(std::bind_front(capture_graph(ctx, many), stream.get()));
      }
      fmt::print("{:<20} {:>10} {:>10}\n", by.name, each_call(many), in_graph);
    }
    return right ? 0 : 1;
  }

  const shmoo_arguments& arguments_;
  context ctx_;
  std::vector<int> threads_;
  std::unique_ptr<bench::meter> clock_;
  bench::dataset data_;
  std::vector<method> methods_;
};

}  // namespace
}  // namespace shmoo

int run_shmoo(const shmoo_arguments& arguments) {
  if (arguments.file) check_replaceable(*arguments.file);
  return shmoo::reduction_sweeps(arguments).run();
}

}  // namespace warpwright::cli
