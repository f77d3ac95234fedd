// The CPU back end's threads, in a process that they share with OpenMP and `fork`.

#include <omp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <thread>
#include <vector>

#include "tests/support/device_test.hpp"

namespace warpwright::testing {
namespace {

constexpr std::int64_t count = 1 << 22;

bool sums_ones(const context& ctx) {
  static constexpr float one = 1;
  return sum<float>(ctx, host_array(&one, layout::strided({count}, {0}))) == count;
}

std::ptrdiff_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

int allowed_cpus() {
  cpu_set_t cpus;
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return CPU_COUNT(&cpus);
}

/// Runs `check` in a forked child, which has one thread to begin with, and ends it if it hangs.
template <class Check>
bool holds_in_child(Check check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(cpu_threads, a_call_follows_the_openmp_limit_in_force_unless_it_names_a_count) {
  const context follows = context::cpu();
  EXPECT_TRUE(holds_in_child([&] {
    omp_set_num_threads(1);
    bool right = follows.threads() == 1 && sums_ones(follows) && threads_in_process() == 1;
    omp_set_num_threads(2);
    right &= sums_ones(follows) && threads_in_process() == std::min(allowed_cpus(), 2);
    return right && sums_ones(context::cpu({.threads = 5})) && threads_in_process() == 5;
  }));
}

TEST(cpu_threads, a_call_inside_a_parallel_region_keeps_to_its_thread) {
  std::atomic<int> right = 0;
#pragma omp parallel num_threads(2)
  right += context::cpu().threads() == 1 && sums_ones(context::cpu()) ? 1 : 0;
  EXPECT_EQ(right, 2);
}

TEST(cpu_threads, a_call_follows_the_affinity_in_force_and_so_do_its_helpers) {
  EXPECT_TRUE(holds_in_child([] {
    const context follows = context::cpu();
    const context three = context::cpu({.threads = 3});
    bool right = sums_ones(three);
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof(one), &one);
    right &= follows.threads() == 1 && sums_ones(three);
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      cpu_set_t its;
      sched_getaffinity(std::stoi(task.path().filename()), sizeof(its), &its);
      right &= CPU_EQUAL(&its, &one);
    }
    return right;
  }));
}

TEST(cpu_threads, scratch_that_was_measured_still_serves_when_the_limit_changes) {
  EXPECT_TRUE(holds_in_child([] {
    std::vector<float> a(300 * 300, 1);
    std::vector<float> c(a.size());
    const auto multiply = [&](const context& ctx) {
      const auto ones = host_array(a.data(), {300, 300});
      gemm(ctx, ones, ones, host_array(c.data(), {300, 300}));
    };
    omp_set_num_threads(1);
    std::vector<std::byte> memory(scratch_bytes(context::cpu(), multiply));
    const context own = context::cpu({.scratch = scratch_buffer{memory.data(), memory.size()}});
    omp_set_num_threads(8);
    multiply(own);
    return c.back() == 300;
  }));
}

TEST(cpu_threads, a_child_can_use_threads_whatever_its_parent_is_doing) {
  const int limit = omp_get_max_threads();
  omp_set_num_threads(3);
  const context three = context::cpu({.threads = 3});
  ASSERT_TRUE(sums_ones(three));
  std::atomic<bool> done = false;
  std::thread busy([&] {
    while (!done) EXPECT_TRUE(sums_ones(context::cpu()));
  });
  for (int i = 0; i < 30; ++i)
    EXPECT_TRUE(holds_in_child([&] { return sums_ones(three) && threads_in_process() == 3; }));
  done = true;
  busy.join();
  EXPECT_EQ(omp_get_max_threads(), 3);
  omp_set_num_threads(limit);
}

TEST(cpu_threads, helpers_end_with_the_thread_that_they_served) {
  EXPECT_TRUE(holds_in_child([] {
    bool right = false;
    std::thread([&] { right = sums_ones(context::cpu({.threads = 4})); }).join();
    // The kernel lists a thread for a moment after it has been joined.
    while (threads_in_process() > 1) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return right;
  }));
}

TEST(cpu_threads, a_call_makes_do_with_the_threads_that_the_address_space_allows) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "AddressSanitizer cannot run with its address space capped";
#endif
  for (const std::size_t spare_megabytes : {4, 41, 200}) {
    EXPECT_TRUE(holds_in_child([&] {
      std::size_t pages = 0;
      std::ifstream("/proc/self/statm") >> pages;
      const rlimit cap{(pages * getpagesize()) + (spare_megabytes << 20), RLIM_INFINITY};
      return setrlimit(RLIMIT_AS, &cap) == 0 && sums_ones(context::cpu({.threads = 1000}));
    })) << spare_megabytes;
  }
}

TEST(cpu_threads, a_reducer_may_call_the_library) {
  struct nesting {
    int identity() const { return 0; }
    int lift(int item) const {
      return item != 0 && sums_ones(context::cpu({.threads = 2})) ? 1 : 0;
    }
    int combine(int a, int b) const { return a + b; }
    int finish(int total) const { return total; }
  };
  std::vector<int> items(200000);
  items.front() = items.back() = 1;
  int total = 0;
  reduce(context::cpu({.threads = 3}), host_array(items), host_array(&total, 1), nesting{});
  EXPECT_EQ(total, 2);
}

}  // namespace
}  // namespace warpwright::testing
