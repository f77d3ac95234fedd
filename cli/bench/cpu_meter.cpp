#include <omp.h>

#include <chrono>
#include <cstdint>
#include <cstring>
#include <thread>

#include "cli/bench/meter.hpp"
#include "cli/bench/peers/reduce.hpp"
#include "reference/generate.hpp"

namespace warpwright::cli::bench {
namespace {

class cpu_meter final : public meter {
 public:
  explicit cpu_meter(context ctx) : ctx_(std::move(ctx)) {}

  double seconds(const std::function<void()>& call) override {
    const auto start = std::chrono::steady_clock::now();
    call();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  // The library's threads and the peers' OpenMP threads both spin for a while after a call, and
  // would take cores from each other.
  bool times_in_runs() const override { return true; }
  void settle() override {
    omp_pause_resource_all(omp_pause_soft);
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }

  std::size_t probe_bytes() const override { return std::size_t{512} << 20; }

  void fill_randomly(const buffer& memory) override {
    auto* words = static_cast<std::uint64_t*>(memory.data());
#pragma omp parallel for num_threads(ctx_.threads())
    for (std::size_t i = 0; i < memory.bytes() / 8; ++i) words[i] = reference::random_bits(0, i);
  }

  void read(const buffer& memory) override {
    std::uint64_t sum = 0;
    const auto count = static_cast<std::int64_t>(memory.bytes() / sizeof(sum));
    const auto items = memory.view<std::uint64_t>(count);
    if (const auto plain = peers::cpu_reduce(ctx_, items, host_array(&sum, 1), op::sum))
      plain->run();
  }

  void copy(const buffer& from, const buffer& to) override {
    const int threads = ctx_.threads();
    const std::size_t share = from.bytes() / threads;
#pragma omp parallel for num_threads(threads)
    for (int thread = 0; thread < threads; ++thread) {
      std::memcpy(static_cast<char*>(to.data()) + (thread * share),
                  static_cast<const char*>(from.data()) + (thread * share), share);
    }
  }

 private:
  context ctx_;
};

}  // namespace

std::unique_ptr<meter> make_cpu_meter(const context& ctx) {
  return std::make_unique<cpu_meter>(ctx);
}

}  // namespace warpwright::cli::bench
