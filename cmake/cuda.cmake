# Sets WARPWRIGHT_WITH_CUDA, and enables the CUDA language if it is true.

set(WARPWRIGHT_WITH_CUDA ${WARPWRIGHT_CUDA})
if(WARPWRIGHT_CUDA STREQUAL "AUTO")
  find_program(WARPWRIGHT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  if(WARPWRIGHT_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
    set(CMAKE_CUDA_COMPILER ${WARPWRIGHT_NVCC} CACHE FILEPATH "The CUDA compiler")
  endif()
  if(CMAKE_CUDA_COMPILER OR DEFINED ENV{CUDACXX})
    set(WARPWRIGHT_WITH_CUDA ON)
  else()
    set(WARPWRIGHT_WITH_CUDA OFF)
    message(STATUS "Warpwright: nvcc was not found, so only the CPU back end is built")
  endif()
endif()

if(WARPWRIGHT_WITH_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90a-real 80-virtual CACHE STRING "GPUs to compile for")
  endif()
  enable_language(CUDA)
  find_package(CUDAToolkit 12.0 REQUIRED)
  if(CMAKE_VERSION VERSION_LESS 3.25.2) # The first to know that nvcc has C++20.
    set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
    set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  endif()
endif()
