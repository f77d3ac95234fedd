add_library(warpwright STATIC
  c/call.cpp
  c/orders.cpp
  c/sums.cpp
  c/system.cpp
  core/buffer.cpp
  core/checks.cpp
  core/context.cpp
  core/cpu/backend.cpp
  core/cpu/in_order.cpp
  core/cpu/parallel.cpp
  core/cpu/team.cpp
  core/cpu/thread_limit.cpp
  core/dtype.cpp
  core/indices.cpp
  core/layout.cpp
  core/live_count.cpp
  core/offsets.cpp
  core/places.cpp
  core/row_units.cpp
  core/scratch.cpp
  core/sequence.cpp
  core/system.cpp
  core/trace.cpp
  core/tuning.cpp
  core/tuning_file.cpp
  core/uncovered.cpp
  gemm/arguments.cpp
  gemm/blas.cpp
  gemm/cpu/block.cpp
  gemm/cpu/copy.cpp
  gemm/cpu/gemm.cpp
  gemm/cpu/micro_kernels.cpp
  gemm/cpu/route.cpp
  gemm/gemm.cpp
  reduce/arguments.cpp
  reduce/cpu/batch.cpp
  reduce/cpu/exact.cpp
  reduce/cpu/exact_blocks.cpp
  reduce/cpu/extrema.cpp
  reduce/cpu/levels.cpp
  reduce/cpu/products.cpp
  reduce/cpu/reduce.cpp
  reduce/cpu/results.cpp
  reduce/cpu/rounding.cpp
  reduce/cpu/selected.cpp
  reduce/cpu/slices.cpp
  reduce/cpu/squares.cpp
  reduce/cpu/sums.cpp
  reduce/cpu/wrapping.cpp
  reduce/fill.cpp
  reduce/grouped.cpp
  reduce/indexed/arguments.cpp
  reduce/indexed/cpu/estimating_fold.cpp
  reduce/indexed/cpu/groups.cpp
  reduce/indexed/cpu/integer_folds.cpp
  reduce/indexed/cpu/partition.cpp
  reduce/indexed/cpu/plan.cpp
  reduce/indexed/cpu/reader.cpp
  reduce/indexed/cpu/route.cpp
  reduce/indexed/cpu/table.cpp
  reduce/indexed/sorted.cpp
  reduce/inputs.cpp
  reduce/segmented/cpu/blocks.cpp
  reduce/segmented/slices.cpp
  reduce/slicing.cpp
  reduce/states.cpp
  reduce/tensor_core/arguments.cpp
  reduce/whole/cpu/plain.cpp
  reduce/whole/reduce.cpp
  reduce/whole/route.cpp
  scan/cpu/block_scanner.cpp
  scan/cpu/blocks.cpp
  scan/cpu/float_sums.cpp
  scan/cpu/panel.cpp
  scan/cpu/passes.cpp
  scan/cpu/reducers.cpp
  scan/scan.cpp
  scan/task.cpp
  select/checks.cpp
  select/compaction.cpp
  select/cpu/compaction.cpp
  select/cpu/loops.cpp
  select/cpu/quantile.cpp
  select/cpu/reader.cpp
  select/cpu/sample.cpp
  select/cpu/search.cpp
  select/cpu/sharing.cpp
  select/cpu/tally.cpp
  select/cpu/topk.cpp
  select/ranks.cpp
  select/sample.cpp
  select/search.cpp
  select/unique.cpp
  softmax/cpu/panel.cpp
  softmax/cpu/steps.cpp
  softmax/softmax.cpp
  sort/cpu/copy.cpp
  sort/cpu/filter.cpp
  sort/cpu/network.cpp
  sort/cpu/places.cpp
  sort/cpu/presorted.cpp
  sort/cpu/sort.cpp
  sort/sort.cpp)
add_library(warpwright::warpwright ALIAS warpwright)
warpwright_configure(warpwright)
set_target_properties(warpwright PROPERTIES POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden CUDA_VISIBILITY_PRESET hidden)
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
    gemm/cuda/direct.cu
    gemm/cuda/gemm.cu
    gemm/cuda/pack.cu
    gemm/cuda/panels.cpp
    gemm/cuda/route.cpp
    gemm/cuda/sm80/fma.cu
    gemm/cuda/sm80/mma.cu
    gemm/cuda/sm90/f64_mma.cu
    gemm/cuda/sm90/thin.cu
    gemm/cuda/sm90/dot.cu
    gemm/cuda/sm90/wgmma.cu
    gemm/cuda/sm90/wgmma_plan.cu
    gemm/cuda/split_k.cu
    gemm/cuda/strided/plan.cpp
    gemm/cuda/strided/shapes.cpp
    gemm/cuda/strided/strided.cu
    gemm/cuda/tuning.cpp
    reduce/cuda/exact_slices.cu
    reduce/cuda/extrema.cu
    reduce/cuda/float_sums.cu
    reduce/cuda/integer_sums.cu
    reduce/cuda/moments.cu
    reduce/cuda/plan.cpp
    reduce/cuda/route.cu
    reduce/cuda/stage_plan.cpp
    reduce/indexed/cuda/f32_sums.cu
    reduce/indexed/cuda/f64_sums.cu
    reduce/indexed/cuda/integer_sums.cu
    reduce/indexed/cuda/plan.cpp
    reduce/indexed/cuda/route.cu
    reduce/indexed/cuda/steps.cu
    reduce/indexed/cuda/words.cu
    reduce/tensor_core/cuda/scan.cu
    reduce/tensor_core/cuda/sum.cu
    reduce/whole/cuda/exact.cu
    reduce/whole/cuda/extremum.cu
    reduce/whole/cuda/plain.cu
    scan/cuda/float_sums.cu
    scan/cuda/reducers.cu
    select/cuda/compaction.cu
    select/cuda/quantile.cu
    select/cuda/sample.cu
    select/cuda/search.cu
    select/cuda/topk.cu
    softmax/cuda/softmax.cu
    sort/cuda/bytes.cu
    sort/cuda/copy.cu
    sort/cuda/long.cu
    sort/cuda/medium.cu
    sort/cuda/route.cpp
    sort/cuda/sample/sample_sort.cu
    sort/cuda/sample/shape.cpp
    sort/cuda/short.cu
    sort/cuda/sort.cu)
  # The CPU fuses no product that the source does not, and both must give the same bits.
  set_property(SOURCE reduce/indexed/cuda/steps.cu select/cuda/quantile.cu softmax/cuda/softmax.cu
               PROPERTY COMPILE_OPTIONS --fmad=false)
  target_link_libraries(warpwright PRIVATE CUDA::cudart_static)
  if(WARPWRIGHT_WERROR)
    set_property(TARGET warpwright APPEND PROPERTY CUDA_COMPILER_LAUNCHER
                 ${PROJECT_SOURCE_DIR}/scripts/refuse-slow-code)
  endif()
  list(JOIN CMAKE_CUDA_ARCHITECTURES ", " architectures)
endif()

set_property(SOURCE core/system.cpp PROPERTY COMPILE_DEFINITIONS
  WARPWRIGHT_VERSION="${PROJECT_VERSION}" WARPWRIGHT_CUDA_ARCHITECTURES="${architectures}")
