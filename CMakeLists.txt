cmake_minimum_required(VERSION 3.25)
project(warpwright VERSION 0.3.0 LANGUAGES CXX
        DESCRIPTION "Exact, reproducible primitives for GPUs and CPUs")

option(WARPWRIGHT_BUILD_CLI "Build the warpwright command" ${PROJECT_IS_TOP_LEVEL})
option(WARPWRIGHT_BUILD_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(WARPWRIGHT_BUILD_PYTHON "Build the Python package, which needs nanobind" OFF)
option(WARPWRIGHT_INSTALL "Install the library and the command" ${PROJECT_IS_TOP_LEVEL})
option(WARPWRIGHT_WERROR "Treat compiler warnings as errors" OFF)
option(WARPWRIGHT_NATIVE "Unless architectures are named, compile for this machine's GPUs or none" OFF)
set(WARPWRIGHT_CUDA AUTO CACHE STRING "Build the GPU back end: ON, OFF, or AUTO if nvcc is found")
set(WARPWRIGHT_PEER_CCCL "" CACHE PATH "The directory that holds the benchmark's cub/; if empty, pip gets it")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_SCAN_FOR_MODULES OFF) # There are none, and clang's scanner is a package of its own.

include(cmake/cuda.cmake)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(src)
if(WARPWRIGHT_BUILD_CLI OR WARPWRIGHT_BUILD_TESTS)
  add_subdirectory(reference)
  add_subdirectory(cli)
endif()
if(WARPWRIGHT_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(WARPWRIGHT_INSTALL)
  include(cmake/install.cmake)
endif()
if(WARPWRIGHT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
