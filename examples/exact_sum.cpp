// A sum that ordinary float addition gets wrong, on the GPU if there is one. Plain C++ will do.

#include <cstdio>
#include <vector>

#include <warpwright/warpwright.hpp>

namespace ww = warpwright;

int main() {
  const std::vector<float> values{1e30F, 1.0F, -1e30F};

  const auto ctx = ww::gpus().empty() ? ww::context::cpu() : ww::context::cuda();
  const ww::buffer memory(ctx, values.size() * sizeof(float));
  memory.upload(values.data(), memory.bytes());

  const auto total = ww::sum<float>(ctx, memory.view<float>(std::ssize(values)));
  std::printf("%g\n", total);
  return total == 1.0F ? 0 : 1;
}
