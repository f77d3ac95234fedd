// A user's own reduction type. nvcc builds it for GPUs and CPUs; any C++ compiler, for CPUs.

#include <cmath>
#include <cstdio>
#include <vector>

#include <warpwright/warpwright.hpp>
#ifdef __CUDACC__
#include <warpwright/cuda/reduce.cuh>
#endif

namespace ww = warpwright;

struct point {
  float x, y;
};

struct box {
  point low, high;
};

struct bounding_box {
  static constexpr bool commutative = true;

  WARPWRIGHT_HOST_DEVICE box identity() const {
    return {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
  }
  WARPWRIGHT_HOST_DEVICE box lift(point p) const { return {p, p}; }
  WARPWRIGHT_HOST_DEVICE box combine(box a, box b) const {
    return {{fminf(a.low.x, b.low.x), fminf(a.low.y, b.low.y)},
            {fmaxf(a.high.x, b.high.x), fmaxf(a.high.y, b.high.y)}};
  }
  WARPWRIGHT_HOST_DEVICE box finish(box total) const { return total; }
};

int main() {
  const std::vector<point> points{{1, 5}, {-2, 3}, {4, -1}};

  const auto ctx = ww::gpus().empty() ? ww::context::cpu() : ww::context::cuda();
  const ww::buffer input(ctx, points.size() * sizeof(point));
  const ww::buffer output(ctx, sizeof(box));
  input.upload(points.data(), input.bytes());

  ww::reduce(ctx, input.view<point>(std::ssize(points)), output.view<box>(1), bounding_box{});

  box found{};
  output.download(&found, sizeof(found));
  std::printf("(%g, %g) to (%g, %g)\n", found.low.x, found.low.y, found.high.x, found.high.y);
  return found.low.x == -2 && found.low.y == -1 && found.high.x == 4 && found.high.y == 5 ? 0 : 1;
}
