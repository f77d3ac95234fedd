# Sets WARPWRIGHT_PEER_INCLUDE to the directory of the CUB that the benchmark's peers are built with.
# Toolkits lag behind CUB's releases, so by default the headers come from NVIDIA's Python package.

set(warpwright_cccl_package cuda-cccl==1.2.1)
set(warpwright_least_cub 300600) # That package's CUB_VERSION.
string(CONCAT warpwright_cccl_advice
       "Set WARPWRIGHT_PEER_CCCL to a directory that holds the cub/, cuda/ and thrust/ of CCCL 3.6 or "
       "later, or build the library alone with WARPWRIGHT_BUILD_CLI=OFF and WARPWRIGHT_BUILD_TESTS=OFF.")

# `destination` appears only once it is whole, so an interrupted download is repeated.
function(warpwright_download_cccl destination)
  message(STATUS "Warpwright: downloading ${warpwright_cccl_package} for the benchmark's peers")
  set(staging ${destination}.partial)
  file(REMOVE_RECURSE ${staging})
  # Only the headers are used, so one wheel serves every machine and every version of Python.
  execute_process(
    COMMAND pip3 download ${warpwright_cccl_package} --dest ${staging} --no-deps --only-binary=:all:
            --python-version 3.12 --platform manylinux_2_26_x86_64 --quiet --disable-pip-version-check
    RESULT_VARIABLE failure)
  if(failure)
    message(FATAL_ERROR "The benchmark needs CUB 3.6, and `pip3 download ${warpwright_cccl_package}` "
            "failed (${failure}). ${warpwright_cccl_advice}")
  endif()
  file(GLOB wheel ${staging}/*.whl)
  set(headers cuda/cccl/headers/include)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${staging} PATTERNS ${headers}/*)
  file(RENAME ${staging}/${headers} ${destination})
  file(REMOVE_RECURSE ${staging})
endfunction()

set(cccl "${WARPWRIGHT_PEER_CCCL}")
if(NOT cccl)
  string(REPLACE == - cccl ${warpwright_cccl_package})
  set(cccl ${PROJECT_BINARY_DIR}/${cccl})
  if(NOT EXISTS ${cccl})
    warpwright_download_cccl(${cccl})
  endif()
endif()

set(cub_version "")
if(EXISTS ${cccl}/cub/version.cuh)
  file(STRINGS ${cccl}/cub/version.cuh cub_version REGEX "^#define CUB_VERSION ")
  string(REGEX MATCH "[0-9]+" cub_version "${cub_version}")
endif()
if(NOT cub_version GREATER_EQUAL warpwright_least_cub)
  message(FATAL_ERROR "${cccl} does not hold CUB 3.6 or later. ${warpwright_cccl_advice}")
endif()
set(WARPWRIGHT_PEER_INCLUDE ${cccl} CACHE INTERNAL "The peers' CUB, which scripts/lint reads too")
