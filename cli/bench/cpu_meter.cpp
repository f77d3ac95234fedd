#include <chrono>
#include <cstdint>
#include <cstring>

#include "cli/bench/meter.hpp"
#include "cli/peers/reduce.hpp"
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
    const std::size_t share = from.bytes() / ctx_.threads();
#pragma omp parallel for num_threads(ctx_.threads())
    for (int thread = 0; thread < ctx_.threads(); ++thread) {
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
