find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_subdirectory(golden)

add_library(warpwright_test_support STATIC
  support/guarded.cpp
  support/main.cpp
  support/products.cpp
  support/reductions.cpp
  support/slicings.cpp
  support/sorts.cpp
  support/strided.cpp)
warpwright_configure(warpwright_test_support)
# The time goes in the library and the reference, so the tests themselves compile for speed of build.
target_compile_options(warpwright_test_support PUBLIC $<$<COMPILE_LANGUAGE:CXX>:-O1>)
target_compile_definitions(warpwright_test_support PUBLIC
                           WARPWRIGHT_TESTS_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(warpwright_test_support PUBLIC
                      warpwright_reference warpwright_golden_cases GTest::gtest rapidcheck hwy::hwy)

add_library(warpwright_sort_tests OBJECT sort/sort_test.cpp)
warpwright_configure(warpwright_sort_tests)
target_link_libraries(warpwright_sort_tests PUBLIC warpwright_test_support)

add_executable(warpwright_tests
  c/api_test.cpp
  cli/harness_test.cpp
  cli/verify_test.cpp
  core/bool_test.cpp
  core/context_test.cpp
  core/reference_test.cpp
  core/scratch_test.cpp
  core/thread_test.cpp
  core/route_test.cpp
  core/tuning_test.cpp
  gemm/argument_test.cpp
  gemm/cpu_test.cpp
  gemm/depth_test.cpp
  gemm/gemm_test.cpp
  gemm/grouped_test.cpp
  gemm/invariance_test.cpp
  gemm/kernel_test.cpp
  gemm/precision_test.cpp
  huge_test.cpp
  indexed/add_test.cpp
  indexed/argument_test.cpp
  indexed/calls.cpp
  indexed/cpu_test.cpp
  indexed/histogram_test.cpp
  indexed/inputs.cpp
  indexed/kernel_test.cpp
  indexed/reduce_test.cpp
  indexed/scratch_test.cpp
  reduce/argument_test.cpp
  reduce/cpu_test.cpp
  reduce/custom_cpp_test.cpp
  reduce/extremum_test.cpp
  reduce/kernel_test.cpp
  reduce/property_test.cpp
  reduce/shape_test.cpp
  reduce/sum_state_test.cpp
  reduce/sum_test.cpp
  scan/rounding_test.cpp
  scan/scan_test.cpp
  scan/tensor_core_test.cpp
  segmented/argument_test.cpp
  segmented/axes_test.cpp
  segmented/kernel_test.cpp
  segmented/partial_test.cpp
  segmented/reduce_test.cpp
  segmented/selection_test.cpp
  select/argument_test.cpp
  select/calls.cpp
  select/cpu_test.cpp
  select/inputs.cpp
  select/property_test.cpp
  select/route_test.cpp
  select/sample_test.cpp
  softmax/softmax_test.cpp
  sort/argument_test.cpp
  sort/cpu_test.cpp
  stored/stored_test.cpp)
warpwright_portable_sources(warpwright_tests reduce/custom_test.cu segmented/custom_test.cu
                            select/custom_test.cu)
if(WARPWRIGHT_WITH_CUDA)
  target_sources(warpwright_tests PRIVATE cuda/block_rank_test.cu cuda/collective_test.cu
                 cuda/driver_context_test.cu cuda/exact_accumulator_test.cu
                 cuda/gemm_stream_test.cu cuda/pool_test.cu
                 cuda/segment_stream_test.cu cuda/sort_stream_test.cu
                 cuda/stream_test.cu cuda/stress_test.cu gemm/gpu_route_test.cpp)
  # Users may include any headers together, so no two may define the same name.
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
       ${PROJECT_SOURCE_DIR}/include/warpwright/*.hpp ${PROJECT_SOURCE_DIR}/include/warpwright/*.cuh)
  list(TRANSFORM headers REPLACE ".+" "#include <\\0>\n")
  list(JOIN headers "" includes)
  file(CONFIGURE OUTPUT all_headers.cu CONTENT "${includes}")
  target_sources(warpwright_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/all_headers.cu)
  add_test(NAME oversized_rank_fails_to_compile
           COMMAND ${CMAKE_CUDA_COMPILER} -ccbin ${CMAKE_CXX_COMPILER} -std=c++20 -arch=sm_80
                   -I${PROJECT_SOURCE_DIR}/include -DDIGIT_BITS=8
                   -c ${CMAKE_CURRENT_SOURCE_DIR}/cuda/oversized_rank.cu)
  set_tests_properties(oversized_rank_fails_to_compile PROPERTIES
                       PASS_REGULAR_EXPRESSION "do not fit in 48 KiB of shared memory")

  # The linker takes these objects in place of the library's.
  add_executable(warpwright_retry_tests sort/reversed/ticket_test.cu
                 ${PROJECT_SOURCE_DIR}/src/sort/cuda/long.cu
                 ${PROJECT_SOURCE_DIR}/src/sort/cuda/medium.cu
                 ${PROJECT_SOURCE_DIR}/src/sort/cuda/sample/sample_sort.cu)
  warpwright_configure(warpwright_retry_tests)
  target_include_directories(warpwright_retry_tests PRIVATE sort/reversed ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(warpwright_retry_tests PRIVATE warpwright_sort_tests)
  gtest_discover_tests(warpwright_retry_tests TEST_FILTER */gpu:gpu_* TEST_PREFIX retry.
                       NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)

  # The same tests of the warp and block pieces, on the lowest layer that AMD GPUs use.
  add_executable(warpwright_portable_tests cuda/block_rank_test.cu cuda/collective_test.cu)
  warpwright_configure(warpwright_portable_tests)
  target_compile_definitions(warpwright_portable_tests PRIVATE WARPWRIGHT_PORTABLE_LANES)
  target_link_libraries(warpwright_portable_tests PRIVATE warpwright_test_support)
  gtest_discover_tests(warpwright_portable_tests TEST_FILTER gpu_* TEST_PREFIX portable.
                       DISCOVERY_MODE PRE_TEST)

  add_executable(warpwright_mock_tests cuda/mock_profiler_test.cpp cuda/mock_runtime_test.cpp)
  warpwright_configure(warpwright_mock_tests)
  target_link_libraries(warpwright_mock_tests PRIVATE warpwright_test_support CUDA::cudart_static)
  target_link_options(warpwright_mock_tests PRIVATE LINKER:--allow-multiple-definition)
  gtest_discover_tests(warpwright_mock_tests DISCOVERY_MODE PRE_TEST)
endif()
warpwright_configure(warpwright_tests)
target_link_libraries(warpwright_tests PRIVATE
                      warpwright_sort_tests warpwright_commands nlohmann_json::nlohmann_json
                      OpenMP::OpenMP_CXX)
target_include_directories(warpwright_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)

gtest_discover_tests(warpwright_tests TEST_FILTER -huge.* NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
gtest_discover_tests(warpwright_tests TEST_FILTER huge.* NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST
                     PROPERTIES LABELS huge RUN_SERIAL ON)

if(WARPWRIGHT_BUILD_PYTHON)
  set(WARPWRIGHT_TEST_PYTHON ${Python_EXECUTABLE} CACHE FILEPATH "The Python of the tests" FORCE)
endif()
function(has_test_modules result python)
  execute_process(COMMAND ${python} -c "import numpy, pytest" RESULT_VARIABLE failed ERROR_QUIET)
  if(failed)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(WARPWRIGHT_TEST_PYTHON python3 VALIDATOR has_test_modules REQUIRED
             DOC "A Python with NumPy and pytest, for the tests of the command")

function(add_pytest name directory)
  add_test(NAME ${name}
           COMMAND ${WARPWRIGHT_TEST_PYTHON} -m pytest -q -rs ${CMAKE_CURRENT_SOURCE_DIR}/${directory})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT
    "WARPWRIGHT=$<TARGET_FILE:warpwright_cli>;PYTHONPATH=${PROJECT_BINARY_DIR}/python;${ARGN}")
endfunction()
add_pytest(command cli)
set(compilers CXX=${CMAKE_CXX_COMPILER} CUDACXX=$<$<BOOL:${WARPWRIGHT_WITH_CUDA}>:${CMAKE_CUDA_COMPILER}>)
set(shared WARPWRIGHT_SHARED=$<$<TARGET_EXISTS:warpwright_shared>:$<TARGET_FILE:warpwright_shared>>)
add_pytest(builds builds ${compilers} ${shared})
if(WARPWRIGHT_BUILD_PYTHON)
  add_pytest(python python)
  add_pytest(manual manual ${compilers} ${shared})
endif()
