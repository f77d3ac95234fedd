# A program outside the project, which g++ alone compiles.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(WARPWRIGHT_URL)
  include(FetchContent)
  FetchContent_Declare(warpwright GIT_REPOSITORY ${WARPWRIGHT_URL} GIT_TAG ${WARPWRIGHT_TAG})
  FetchContent_MakeAvailable(warpwright)
else()
  find_package(warpwright REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE warpwright::warpwright)
