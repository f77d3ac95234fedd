# Each example checks its own answer, and the manual quotes them.
foreach(source exact_sum.cpp bounding_box.cu)
  cmake_path(GET source STEM example)
  add_executable(${example})
  warpwright_portable_sources(${example} ${source})
  warpwright_configure(${example})
  target_link_libraries(${example} PRIVATE warpwright::warpwright)
  add_test(NAME example.${example} COMMAND ${example})
endforeach()
