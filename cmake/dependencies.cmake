# What the library itself needs: the system's packages, or else pinned releases.

include(FetchContent)
find_package(Threads REQUIRED)

find_package(hwy 1.0.3 CONFIG QUIET)
if(NOT TARGET hwy::hwy)
  set(HWY_ENABLE_CONTRIB ON CACHE BOOL "")
  set(HWY_ENABLE_EXAMPLES OFF CACHE BOOL "")
  set(HWY_ENABLE_INSTALL OFF CACHE BOOL "")
  set(HWY_ENABLE_TESTS OFF CACHE BOOL "")
  set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
  FetchContent_Declare(highway GIT_REPOSITORY https://github.com/google/highway.git GIT_TAG 1.0.7
                       GIT_SHALLOW ON SYSTEM)
  FetchContent_MakeAvailable(highway)
  if(NOT TARGET hwy::hwy)
    add_library(hwy::hwy ALIAS hwy)
    add_library(hwy::hwy_contrib ALIAS hwy_contrib)
  endif()
endif()

find_package(nlohmann_json 3.11 CONFIG QUIET)
if(NOT TARGET nlohmann_json::nlohmann_json)
  FetchContent_Declare(json GIT_REPOSITORY https://github.com/nlohmann/json.git GIT_TAG v3.11.3
                       GIT_SHALLOW ON SYSTEM)
  FetchContent_MakeAvailable(json)
endif()
