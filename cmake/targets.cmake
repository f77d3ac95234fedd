# The settings that all of the project's own targets share.
function(warpwright_configure target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20 CXX_EXTENSIONS OFF CUDA_STANDARD 20 CUDA_EXTENSIONS OFF)
  target_compile_definitions(${target} PRIVATE
    WARPWRIGHT_WITH_CUDA=$<BOOL:${WARPWRIGHT_WITH_CUDA}>
    # SSE4 is on every CPU that SSSE3 would serve. The vector code keeps arrays of vectors, which SVE
    # cannot have, and every CPU with SVE has NEON.
    "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
  # Exact sums rely on every float operation rounding just as it is written. Items are
  # read and written as their bits, whatever their type.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-fno-fast-math;-ffp-contract=off;-fno-strict-aliasing;-fopenmp-simd>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra;-Xfatbin=-compress-all>")
  # clang reports a deprecated call inside libstdc++ 12's own stable_sort.
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANG_AND_ID:CXX,Clang>:-Wno-deprecated-declarations>)
  set_target_properties(${target} PROPERTIES COMPILE_WARNING_AS_ERROR ${WARPWRIGHT_WERROR})
endfunction()

# For .cu files that also hold CPU code: a build without CUDA compiles them as C++.
function(warpwright_portable_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  if(NOT WARPWRIGHT_WITH_CUDA)
    set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
  endif()
endfunction()
