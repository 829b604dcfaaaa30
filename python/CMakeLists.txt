find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# STABLE_ABI takes effect only in a wheel that Python 3.12 or later builds.
nanobind_add_module(plait_python STABLE_ABI NOMINSIZE NOSTRIP NB_SUPPRESS_WARNINGS ${sources})
plait_unite_folders(plait_python ${sources})
target_include_directories(plait_python PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(plait_python PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(plait_python PRIVATE plait plait_options plait::fmt)
# The time goes into the library, so optimizing further would only slow the build.
target_compile_options(plait_python PRIVATE -Og)
# Other extensions then share neither nanobind's tables with this one, nor any symbol.
set_source_files_properties(native/module.cpp PROPERTIES COMPILE_DEFINITIONS NB_DOMAIN=plait)
plait_export_only(plait_python ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
plait_use_hosts_runtime(plait_python)
set_target_properties(plait_python PROPERTIES OUTPUT_NAME _core)

if(NOT SKBUILD)
  set(package ${PROJECT_BINARY_DIR}/python/plait)
  set_target_properties(plait_python PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} BUILD_RPATH $ORIGIN/../../bin)
  # Links make the package importable from the build folder, and an edit needs no build.
  file(MAKE_DIRECTORY ${package})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/plait plait/*)
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/plait/${entry} ${package}/${entry} SYMBOLIC)
  endforeach()
endif()
