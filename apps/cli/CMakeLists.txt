add_executable(plait_command arguments.cpp main.cpp)
set_target_properties(plait_command PROPERTIES OUTPUT_NAME plait EXPORT_NAME command)
plait_find_modules(plait_command ${CMAKE_INSTALL_BINDIR})
target_compile_definitions(plait_command PRIVATE PLAIT_VERSION="${PROJECT_VERSION}")
target_link_libraries(plait_command PRIVATE plait plait_options CLI11::CLI11)
# Arguments are parsed once, so optimizing CLI11 further would only slow the build. But not -O0: the linker
# would give the whole library this file's slow copies of the standard templates.
set_source_files_properties(arguments.cpp PROPERTIES COMPILE_OPTIONS -O1)
