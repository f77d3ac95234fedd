#include "segmented/cuda/launch.cuh"

namespace warpwright::detail::gpu {

template void reduce_segments<reducer_kind::float_sum>(const segmented_call&);

}  // namespace warpwright::detail::gpu
