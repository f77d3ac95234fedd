// One CUDA graph for every frame of a renderer: scan the visible flags, compact, and sort by depth.
// Only the GPU ever knows how many splats are visible, and the sort pays for that many.

#include <cstdio>
#include <memory>
#include <stdexcept>

#include <warpwright/warpwright.hpp>

namespace ww = warpwright;

namespace {

constexpr int splats = 1 << 20;
constexpr int threads = 256;

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

__host__ __device__ float depth_of(int id) { return static_cast<float>(id * 769 % splats); }

__global__ void cull(const float* far_plane, int* visible) {
  const int id = (blockIdx.x * threads) + threadIdx.x;
  visible[id] = depth_of(id) < *far_plane ? 1 : 0;
}

__global__ void compact(const int* visible, const int* ends, float* depths, int* ids) {
  const int id = (blockIdx.x * threads) + threadIdx.x;
  if (visible[id] == 0) return;
  depths[ends[id] - 1] = depth_of(id);
  ids[ends[id] - 1] = id;
}

}  // namespace

int main() {
  if (ww::gpus().empty()) return 77;  // Skipped.
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  const std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> owner(stream, cudaStreamDestroy);
  const auto gpu = ww::context::cuda(stream);
  const auto room = [&] { return ww::buffer(gpu, splats * sizeof(int)); };
  const ww::buffer memory[] = {room(), room(), room(), room(), room()};
  const auto visible = memory[0].view<int>(splats);
  const auto ends = memory[1].view<int>(splats);
  const auto depths = memory[2].view<float>(splats);
  const auto ids = memory[3].view<int>(splats);
  const ww::buffer& camera = memory[4];

  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  cull<<<splats / threads, threads, 0, stream>>>(camera.view<float>(1).data, visible.data);
  check(cudaGetLastError());
  ww::scan(gpu, visible, ends);
  compact<<<splats / threads, threads, 0, stream>>>(visible.data, ends.data, depths.data, ids.data);
  check(cudaGetLastError());
  const auto count = ww::device_array(ends.data + splats - 1, 1);
  ww::sort_pairs(gpu, depths, ids, depths, ids, {.descending = true, .count = count});
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t frame = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  check(cudaGraphInstantiate(&frame, graph));

  bool right = true;
  for (const float far_plane : {100.0F, 900000.0F, 20000.0F}) {
    camera.upload(&far_plane, sizeof(far_plane));
    check(cudaGraphLaunch(frame, stream));
    int farthest = 0;
    memory[3].download(&farthest, sizeof(farthest));
    std::printf("draw splat %d first\n", farthest);
    right &= depth_of(farthest) == far_plane - 1;
  }
  check(cudaGraphExecDestroy(frame));
  check(cudaGraphDestroy(graph));
  return right ? 0 : 1;
}
