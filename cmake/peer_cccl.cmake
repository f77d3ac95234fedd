# Sets WARPWRIGHT_PEER_INCLUDE to the directory of the CUB that the benchmark's peers are built with,
# and has_current_cub to whether it has the calls of all of them.
# Toolkits lag behind CUB's releases, so by default the headers come from NVIDIA's Python package.

set(warpwright_cccl_package cuda-cccl==1.2.1)
set(warpwright_current_cub 300600) # That package's CUB_VERSION.

# `destination` appears only once it is whole, so an interrupted download is repeated.
function(warpwright_download_cccl destination)
  message(STATUS "Warpwright: downloading ${warpwright_cccl_package} for the benchmark's peers")
  set(staging ${destination}.partial)
  file(REMOVE_RECURSE ${staging})
  # Only the headers are used, so one wheel serves every machine and every version of Python.
  execute_process(
    COMMAND pip3 download ${warpwright_cccl_package} --dest ${staging} --no-deps --only-binary=:all:
            --python-version 3.12 --platform manylinux_2_26_x86_64 --quiet --retries 1
            --disable-pip-version-check
    RESULT_VARIABLE failure)
  if(failure)
    return()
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

find_file(cub_header cub/version.cuh NO_CACHE NO_DEFAULT_PATH
          PATHS ${cccl} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES . cccl REQUIRED)
file(STRINGS ${cub_header} cub_version REGEX "^#define CUB_VERSION ")
string(REGEX MATCH "[0-9]+" cub_version "${cub_version}")
cmake_path(APPEND cub_header .. .. OUTPUT_VARIABLE cccl)
cmake_path(NORMAL_PATH cccl)
set(WARPWRIGHT_PEER_INCLUDE ${cccl} CACHE INTERNAL "The peers' CUB, which scripts/lint reads too")

set(has_current_cub ON)
if(cub_version LESS warpwright_current_cub)
  set(has_current_cub OFF)
  message(WARNING "The CUB in ${cccl} is older than 3.6, so some of the benchmark's rows will have no "
          "peer. Let `pip3 download ${warpwright_cccl_package}` succeed, or set WARPWRIGHT_PEER_CCCL "
          "to a directory that holds the cub/, cuda/ and thrust/ of a later CCCL.")
endif()
