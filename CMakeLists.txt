cmake_minimum_required(VERSION 3.25)
project(warpwright VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Exact, reproducible primitives for GPUs and CPUs")

option(WARPWRIGHT_BUILD_CLI "Build the warpwright command" ${PROJECT_IS_TOP_LEVEL})
option(WARPWRIGHT_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(WARPWRIGHT_WERROR "Treat compiler warnings as errors" OFF)
set(WARPWRIGHT_CUDA AUTO CACHE STRING "Build the GPU back end: ON, OFF, or AUTO if nvcc is found")
set(WARPWRIGHT_PEER_CCCL "" CACHE PATH "The directory that holds a newer cub/ for the benchmark")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

include(cmake/cuda.cmake)
include(cmake/highway.cmake)
include(cmake/targets.cmake)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_subdirectory(src)
if(WARPWRIGHT_BUILD_CLI OR WARPWRIGHT_BUILD_TESTS)
  add_subdirectory(reference)
  add_subdirectory(cli)
endif()
if(WARPWRIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
