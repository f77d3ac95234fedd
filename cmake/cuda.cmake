# Sets WARPWRIGHT_WITH_CUDA. If it is true, also enables the CUDA language and sets this directory's
# CMAKE_CUDA_ARCHITECTURES to those that the library compiles for.

set(warpwright_least_cuda 12.8) # The first that compiles for Blackwell.
# Machine code for Ampere, Hopper and Blackwell, and PTX that the driver compiles for any other GPU.
set(warpwright_usual_architectures 80-real 90a-real 100-real 120-real 80-virtual)

# The compute capabilities of this machine's GPUs, as architectures. nvidia-smi comes with the driver.
function(warpwright_native_architectures result)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE listed RESULT_VARIABLE failed ERROR_QUIET)
  set(found)
  if(NOT failed)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${listed}")
    list(TRANSFORM found REPLACE "(.+)\\.(.)" "\\1\\2-real")
  endif()
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Drops the GPUs that are too old for the library, and gives Hopper its own instructions.
function(warpwright_usable_architectures result)
  set(usable)
  foreach(architecture IN LISTS ARGN)
    if(architecture MATCHES "^90(-real)?$")
      list(APPEND usable 90a-real)
      if(NOT CMAKE_MATCH_1)
        list(APPEND usable 90-virtual)
      endif()
    elseif(architecture MATCHES "^([0-9]+)" AND CMAKE_MATCH_1 GREATER_EQUAL 80)
      list(APPEND usable ${architecture})
    endif()
  endforeach()
  list(REMOVE_DUPLICATES usable)
  set(${result} "${usable}" PARENT_SCOPE)
endfunction()

set(WARPWRIGHT_WITH_CUDA OFF)
if(NOT WARPWRIGHT_CUDA)
  return()
endif()

set(architectures "${CMAKE_CUDA_ARCHITECTURES}")
if(NOT architectures)
  set(architectures "$ENV{CUDAARCHS}")
endif()
if(architectures STREQUAL "native" OR (NOT architectures AND WARPWRIGHT_NATIVE))
  warpwright_native_architectures(architectures)
  warpwright_usable_architectures(architectures ${architectures})
  if(NOT architectures AND WARPWRIGHT_CUDA STREQUAL "AUTO")
    message(STATUS "Warpwright: this machine has no usable GPU, so only the CPU back end is built")
    return()
  endif()
endif()
warpwright_usable_architectures(architectures ${architectures})
if(NOT architectures)
  set(architectures ${warpwright_usual_architectures})
endif()

if(CMAKE_CUDA_COMPILER)
  set(nvcc ${CMAKE_CUDA_COMPILER})
elseif(DEFINED ENV{CUDACXX})
  separate_arguments(nvcc UNIX_COMMAND "$ENV{CUDACXX}")
else()
  find_program(WARPWRIGHT_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  if(NOT WARPWRIGHT_NVCC AND WARPWRIGHT_CUDA STREQUAL "AUTO")
    message(STATUS "Warpwright: nvcc was not found, so only the CPU back end is built")
    return()
  endif()
  set(nvcc ${WARPWRIGHT_NVCC})
endif()

# This comes before CMake tries the compiler, which an older one may fail for another reason.
execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE nvcc_version ERROR_QUIET)
if(nvcc_version MATCHES "release ([0-9]+\\.[0-9]+)"
   AND CMAKE_MATCH_1 VERSION_LESS warpwright_least_cuda)
  message(FATAL_ERROR "Warpwright needs CUDA ${warpwright_least_cuda} or later, and ${nvcc} is "
          "${CMAKE_MATCH_1}. Name a newer nvcc with CUDACXX, or set WARPWRIGHT_CUDA=OFF to build the "
          "CPU back end alone.")
endif()

# A GPU that this nvcc does not know can still run PTX.
execute_process(COMMAND ${nvcc} --list-gpu-code OUTPUT_VARIABLE known_code ERROR_QUIET)
foreach(architecture IN LISTS architectures)
  if(known_code AND architecture MATCHES "^([0-9]+)-real$")
    if(NOT known_code MATCHES "sm_${CMAKE_MATCH_1}(\n|$)")
      list(TRANSFORM architectures REPLACE "^${architecture}$" 80-virtual)
    endif()
  endif()
endforeach()
list(REMOVE_DUPLICATES architectures)

set(WARPWRIGHT_WITH_CUDA ON)
set(CMAKE_CUDA_ARCHITECTURES ${architectures}) # Not cached, so a parent project keeps its own.
if(WARPWRIGHT_NVCC AND NOT CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${WARPWRIGHT_NVCC} CACHE FILEPATH "The CUDA compiler")
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
message(STATUS "Warpwright: compiling for CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")
include(${CMAKE_CURRENT_LIST_DIR}/cuda20.cmake)
