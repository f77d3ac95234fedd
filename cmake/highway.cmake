# Provides hwy::hwy and hwy::hwy_contrib: the system's, or else a pinned release.

find_package(hwy 1.0.3 CONFIG QUIET)
if(NOT TARGET hwy::hwy)
  include(FetchContent)
  set(HWY_ENABLE_CONTRIB ON CACHE BOOL "")
  set(HWY_ENABLE_EXAMPLES OFF CACHE BOOL "")
  set(HWY_ENABLE_INSTALL OFF CACHE BOOL "")
  set(HWY_ENABLE_TESTS OFF CACHE BOOL "")
  FetchContent_Declare(highway GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.0.7
                       GIT_SHALLOW ON SYSTEM)
  FetchContent_MakeAvailable(highway)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
    add_library(hwy::hwy_contrib ALIAS hwy_contrib)
  endif()
endif()
