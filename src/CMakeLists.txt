add_library(warpwright STATIC
  core/buffer.cpp
  core/checks.cpp
  core/context.cpp
  core/cpu/backend.cpp
  core/cpu/parallel.cpp
  core/cpu/team.cpp
  core/cpu/thread_limit.cpp
  core/dtype.cpp
  core/layout.cpp
  core/live_count.cpp
  core/offsets.cpp
  core/places.cpp
  core/scratch.cpp
  core/sequence.cpp
  core/system.cpp
  core/tuning.cpp
  core/tuning_file.cpp
  core/uncovered.cpp
  gemm/arguments.cpp
  gemm/blas.cpp
  gemm/cpu/block.cpp
  gemm/cpu/gemm.cpp
  gemm/gemm.cpp
  reduce/arguments.cpp
  reduce/cpu/exact.cpp
  reduce/cpu/exact_blocks.cpp
  reduce/cpu/extremum.cpp
  reduce/cpu/plain.cpp
  reduce/reduce.cpp
  reduce/sum_state.cpp
  scan/cpu/chunks.cpp
  scan/cpu/scan.cpp
  scan/scan.cpp
  scan/task.cpp
  segmented/cpu/blocks.cpp
  segmented/cpu/column_sums.cpp
  segmented/cpu/reduce.cpp
  segmented/segmented_reduce.cpp
  segmented/slices.cpp
  sort/cpu/filter.cpp
  sort/cpu/places.cpp
  sort/cpu/sort.cpp
  sort/sort.cpp
  tensor_core/arguments.cpp)
add_library(warpwright::warpwright ALIAS warpwright)
warpwright_configure(warpwright)
set_target_properties(warpwright PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(warpwright PUBLIC cxx_std_20)
target_include_directories(warpwright PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE .)
target_link_libraries(warpwright PRIVATE Threads::Threads ${CMAKE_DL_LIBS} hwy::hwy hwy::hwy_contrib
                      nlohmann_json::nlohmann_json)
# A project that includes this one and names no build type still wants it fast.
target_compile_options(warpwright PRIVATE $<$<CONFIG:>:-O3>)

if(WARPWRIGHT_WITH_CUDA)
  target_sources(warpwright PRIVATE
    core/cuda/backend.cpp
    core/cuda/cached_blocks.cpp
    core/cuda/stream_ordered_pool.cpp
    core/cuda/stream_words.cu
    core/cuda/uncovered.cu
    gemm/cuda/f64_mma.cu
    gemm/cuda/fma.cu
    gemm/cuda/gemm.cu
    gemm/cuda/mma.cu
    gemm/cuda/pack.cu
    gemm/cuda/redo.cu
    gemm/cuda/route.cpp
    gemm/cuda/slices.cu
    gemm/cuda/thin.cu
    gemm/cuda/tiny.cu
    gemm/cuda/tuning.cpp
    gemm/cuda/wgmma.cu
    gemm/cuda/wgmma_plan.cu
    reduce/cuda/exact.cu
    reduce/cuda/extremum.cu
    reduce/cuda/plain.cu
    scan/cuda/scan.cu
    segmented/cuda/best_index.cu
    segmented/cuda/best_item.cu
    segmented/cuda/float_sum.cu
    segmented/cuda/moments.cu
    segmented/cuda/redo.cu
    segmented/cuda/wrapping.cu
    sort/cuda/bytes.cu
    sort/cuda/long.cu
    sort/cuda/medium.cu
    sort/cuda/short.cu
    sort/cuda/sort.cu
    tensor_core/cuda/scan.cu
    tensor_core/cuda/sum.cu)
  target_link_libraries(warpwright PRIVATE CUDA::cudart_static)
  if(WARPWRIGHT_WERROR)
    set_property(TARGET warpwright APPEND PROPERTY CUDA_COMPILER_LAUNCHER
                 ${PROJECT_SOURCE_DIR}/scripts/refuse-slow-code)
  endif()
  list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
endif()

set_property(SOURCE core/system.cpp PROPERTY COMPILE_DEFINITIONS
  WARPWRIGHT_VERSION="${PROJECT_VERSION}" WARPWRIGHT_CUDA_ARCHITECTURES="${architectures}")
