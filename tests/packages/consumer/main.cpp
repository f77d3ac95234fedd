#include <array>
#include <cstdio>

#include <warpwright/warpwright.hpp>

namespace ww = warpwright;

int main() {
  std::array items{1e30F, 1.0F, -1e30F};
  const auto ctx = ww::gpus().empty() ? ww::context::cpu() : ww::context::cuda();
  const ww::buffer memory(ctx, sizeof(items));
  memory.upload(items.data(), sizeof(items));
  ww::sort(ctx, memory.view<float>(3), memory.view<float>(3));
  memory.download(items.data(), sizeof(items));
  std::printf("built for GPUs: '%s'\n", ww::this_build().cuda_architectures.c_str());
  return ww::sum<float>(ctx, memory.view<float>(3)) == 1 && items[0] < 0 ? 0 : 1;
}
