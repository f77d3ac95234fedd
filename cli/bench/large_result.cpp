#include "cli/bench/large_result.hpp"

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "cli/device.hpp"
#include "cli/gpu_stream.hpp"
#include "reference/stretches.hpp"

namespace warpwright::cli::bench {
namespace {

void poison_on_cpu(void* data, std::size_t bytes) {
  auto* first = static_cast<std::byte*>(data);
  reference::for_each_stretch(static_cast<std::int64_t>(bytes),
                              [=](std::int64_t begin, std::int64_t end) {
                                std::fill(first + begin, first + end, large_result::poison_byte);
                              });
}

std::vector<std::size_t> hashes_of(const reference::dense_array& array) {
  const std::span<const char> bytes = array.items<char>();
  return reference::map_stretches(std::ssize(bytes), [=](std::int64_t begin, std::int64_t end) {
    return std::hash<std::string_view>{}({bytes.data() + begin, bytes.data() + end});
  });
}

struct judged_output {
  std::vector<std::size_t> hashes;
  verdict seen;
};

}  // namespace

large_result::large_result(const context& ctx, dtype type, std::int64_t count, std::int64_t room)
    : ctx_(ctx),
      copy_(std::make_shared<reference::dense_array>(type, count)),
      output_(std::make_shared<buffer>(ctx, std::max(count, room) * size_of(type))) {
  // All threads share the page faults, which the first download would take one by one.
  poison_on_cpu(copy_->bytes().data(), bytes());
}

void large_result::poison() const {
  if constexpr (has_cuda) {
    if (ctx_.kind() == device_kind::cuda) return fill_on_gpu(ctx_, *output_, poison_byte);
  }
  poison_on_cpu(output_->data(), output_->bytes());
}

contender large_result::entrant(std::string name, std::function<void()> run,
                                const comparer& compare) const {
  // Judging takes far longer than hashing, and the same bits would get the same verdict.
  const auto check = [*this, compare, last = std::make_shared<std::optional<judged_output>>()] {
    output_->download(copy_->bytes().data(), bytes());
    std::vector<std::size_t> hashes = hashes_of(*copy_);
    if (*last && (*last)->hashes == hashes) return (*last)->seen;
    const reference::comparison seen = compare(*copy_);
    return last->emplace(judged_output{std::move(hashes), {seen.wrong < 0, seen.error}}).seen;
  };
  return {std::move(name), std::move(run), [*this] { poison(); }, check};
}

}  // namespace warpwright::cli::bench
