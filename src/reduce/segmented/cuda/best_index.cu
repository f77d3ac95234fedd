#include "reduce/segmented/cuda/launch.cuh"

namespace warpwright::detail::segmented::gpu {

template void reduce_segments<reducer_kind::best_index>(const segmented_call&);

}  // namespace warpwright::detail::segmented::gpu
