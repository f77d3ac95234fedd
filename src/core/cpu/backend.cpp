#include <sys/mman.h>

#include "core/backend.hpp"

#include <cstddef>
#include <cstring>
#include <limits>
#include <new>

#include <warpwright/detail/core/scratch.hpp>

#include "core/cpu/thread_limit.hpp"
#include "core/text.hpp"

namespace warpwright::detail {
namespace {

/// More than any call has tasks for, so a larger count is taken for a mistake.
constexpr int max_threads = 1024;
constexpr std::align_val_t alignment{allocation_alignment};

void* allocate_for(std::string_view operation, std::size_t bytes) {
  // Aligned `new` rounds the size up, which wraps round for the very largest.
  const bool possible = bytes <= std::numeric_limits<std::ptrdiff_t>::max();
  void* data = possible ? ::operator new(bytes, alignment, std::nothrow) : nullptr;
  if (data == nullptr) throw memory_error(operation, text("out of memory for ", bytes, " bytes"));
  return data;
}

class cpu_backend final : public backend {
 public:
  void* allocate(std::size_t bytes) override { return allocate_for("buffer", bytes); }
  void release(void* data) noexcept override { ::operator delete(data, alignment); }

  std::shared_ptr<void> borrow(std::string_view operation, std::size_t bytes) override {
    void* block = allocate_for(operation, bytes);
    // Large scratch is fresh from the system, and its page faults would cost a sort a fifth of its
    // time.
    constexpr std::size_t huge_page = std::size_t{2} << 20;
    void* pages = block;
    if (std::align(huge_page, huge_page, pages, bytes) != nullptr)
      madvise(pages, bytes - (bytes % huge_page), MADV_HUGEPAGE);
    return {block, [this](void* data) { release(data); }};
  }
  void* stream_zeros(std::size_t /*bytes*/) override { return nullptr; }
  void fill_zeros(void* data, std::size_t bytes) override { std::memset(data, 0, bytes); }

  void copy(void* destination, const void* source, std::size_t bytes) override {
    if (bytes > 0) std::memmove(destination, source, bytes);
  }
  void synchronize() override {}
  unsigned long long* fault_word() override { return nullptr; }
  void report_fault(std::string_view /*operation*/) override {}
  bool capturing() override { return false; }
  bool reaches(const void* /*data*/) override { return true; }
};

}  // namespace

void open_cpu(context_state& state, const cpu_options& options) {
  const int threads = options.threads;
  if (threads < 0 || threads > max_threads) {
    throw argument_error("context",
                         text("threads is ", threads, "; it must be 0 to ", max_threads));
  }
  state.place.follows_limit = threads == 0;
  // Fix the thread count now, because a call's scratch depends on it and the caller's buffer cannot
  // grow.
  state.place.threads = threads == 0 && options.scratch ? current_thread_limit().threads : threads;
  state.backend = std::make_shared<cpu_backend>();
}

}  // namespace warpwright::detail
