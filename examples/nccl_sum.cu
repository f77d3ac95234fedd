// An exact sum of arrays that lie on every GPU of a machine, merged by NCCL.

#include <nccl.h>

#include <cstdio>
#include <stdexcept>
#include <vector>

#include <warpwright/warpwright.hpp>

namespace ww = warpwright;

namespace {

void check(ncclResult_t status) {
  if (status != ncclSuccess) throw std::runtime_error(ncclGetErrorString(status));
}

}  // namespace

int main() {
  const auto gpus = static_cast<int>(ww::gpus().size());
  if (gpus == 0) return 77;  // Skipped.
  std::vector<ncclComm_t> links(gpus);
  check(ncclCommInitAll(links.data(), gpus, nullptr));

  const std::vector<float> items{1e30F, 1, -1e30F};
  std::vector<ww::buffer> states;
  for (int device = 0; device < gpus; ++device) {
    const auto gpu = ww::context::cuda({.device = device});
    const ww::buffer input(gpu, items.size() * sizeof(float));
    input.upload(items.data(), input.bytes());
    states.emplace_back(gpu, ww::sum_state_words * sizeof(std::int64_t));
    ww::sum_state(gpu, input.view<float>(std::ssize(items)),
                  states.back().view<std::int64_t>(ww::sum_state_words));
  }

  check(ncclGroupStart());
  for (int device = 0; device < gpus; ++device) {
    void* state = states[device].data();
    check(ncclAllReduce(state, state, ww::sum_state_words, ncclInt64, ncclSum, links[device],
                        nullptr));
  }
  check(ncclGroupEnd());

  const auto first = ww::context::cuda({.device = 0});
  const ww::buffer result(first, sizeof(float));
  ww::round_sum(first, states[0].view<std::int64_t>(ww::sum_state_words), result.view<float>(1));
  float total = 0;
  result.download(&total, sizeof(total));
  for (ncclComm_t link : links) check(ncclCommDestroy(link));
  std::printf("%g\n", total);
  return total == static_cast<float>(gpus) ? 0 : 1;
}
