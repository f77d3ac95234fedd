#include "tests/support/guarded.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace warpwright::testing {
namespace {

constexpr std::size_t guard_bytes = 256;
constexpr std::byte guard{0x7f};

}  // namespace

guarded::guarded(const context& ctx, std::span<const std::byte> contents, std::size_t offset)
    : kind_(ctx.kind()),
      begin_(guard_bytes + offset),
      initial_(contents.begin(), contents.end()),
      memory_(ctx, begin_ + contents.size() + guard_bytes) {
  std::vector<std::byte> all(memory_.bytes(), guard);
  std::ranges::copy(contents, all.data() + begin_);
  memory_.upload(all.data(), all.size());
}

guarded::guarded(const context& ctx, std::size_t bytes, std::size_t offset)
    : guarded(ctx, std::vector<std::byte>(bytes, guard), offset) {}

std::vector<std::byte> guarded::contents() const {
  std::vector<std::byte> all(memory_.bytes());
  memory_.download(all.data(), all.size());
  const std::span<const std::byte> whole = all;
  EXPECT_EQ(std::ranges::count(whole.first(begin_), guard), begin_) << "a write before the array";
  EXPECT_EQ(std::ranges::count(whole.last(guard_bytes), guard), guard_bytes)
      << "a write after the array";
  const auto inside = whole.subspan(begin_, initial_.size());
  return {inside.begin(), inside.end()};
}

bool guarded::unchanged() const { return contents() == initial_; }

}  // namespace warpwright::testing
