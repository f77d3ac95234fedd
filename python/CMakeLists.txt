find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
             OPTIONAL_COMPONENTS ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(warpwright_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
                    bindings/array.cpp bindings/compaction.cpp bindings/indexed.cpp
                    bindings/module.cpp bindings/plain_arguments.cpp bindings/plain_call.cpp
                    bindings/plain_entry.cpp bindings/plain_library.cpp bindings/product.cpp
                    bindings/ranks.cpp bindings/reduction.cpp bindings/rows.cpp
                    bindings/settings.cpp bindings/step.cpp bindings/xla.cpp)
warpwright_configure(warpwright_python)
target_link_libraries(warpwright_python PRIVATE warpwright)
# Calls under jax.jit need the headers of XLA's foreign function interface, which jaxlib carries.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import jaxlib; print(jaxlib.__path__[0])"
                OUTPUT_VARIABLE jaxlib OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(jaxlib)
  target_include_directories(warpwright_python SYSTEM PRIVATE ${jaxlib}/include)
endif()
# PyTorch and the others bring CUDA runtimes of their own, so ours stays hidden.
target_link_options(warpwright_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(warpwright_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY warpwright INSTALL_RPATH $ORIGIN/lib)

if(SKBUILD)
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/include DESTINATION warpwright)
  # The wheel takes Highway along, under names of its own. With the system's names, the loader would
  # hand these copies to any later module that needs another version.
  find_program(WARPWRIGHT_PATCHELF patchelf REQUIRED)
  install(TARGETS warpwright_python LIBRARY DESTINATION warpwright)
  install(CODE "set(patchelf ${WARPWRIGHT_PATCHELF})")
  install(CODE [[
    file(GET_RUNTIME_DEPENDENCIES MODULES $<TARGET_FILE:warpwright_python>
         RESOLVED_DEPENDENCIES_VAR libraries PRE_INCLUDE_REGEXES "^libhwy" PRE_EXCLUDE_REGEXES .)
    set(package ${CMAKE_INSTALL_PREFIX}/warpwright)
    set(linked ${package}/$<TARGET_FILE_NAME:warpwright_python>)
    set(renamings)
    foreach(library IN LISTS libraries)
      cmake_path(GET library FILENAME name)
      string(REPLACE libhwy libwarpwright_hwy own_name ${name})
      file(REAL_PATH ${library} contents)
      file(INSTALL ${contents} DESTINATION ${package}/lib RENAME ${own_name})
      execute_process(COMMAND ${patchelf} --set-soname ${own_name} ${package}/lib/${own_name}
                      COMMAND_ERROR_IS_FATAL ANY)
      execute_process(COMMAND ${patchelf} --set-rpath $ORIGIN ${package}/lib/${own_name}
                      COMMAND_ERROR_IS_FATAL ANY)
      list(APPEND linked ${package}/lib/${own_name})
      list(APPEND renamings --replace-needed ${name} ${own_name})
    endforeach()
    if(renamings)
      execute_process(COMMAND ${patchelf} ${renamings} ${linked} COMMAND_ERROR_IS_FATAL ANY)
    endif()
  ]])
else()
  # With these links, the build directory's python/ is the whole package.
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
       warpwright/*.py warpwright/*.pyi)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source}
         SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/warpwright/include
       SYMBOLIC)
endif()
