# What `cmake --install` writes: the command, the C++ and C libraries, and the files by which others find them.

include(CMakePackageConfigHelpers)

# The installed plait::plait is the same objects as a shared library, with its dependencies sealed inside.
add_library(plait_shared SHARED $<TARGET_OBJECTS:plait>)
set_target_properties(plait_shared PROPERTIES OUTPUT_NAME plait EXPORT_NAME plait
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(plait_shared INTERFACE cxx_std_20)
target_link_libraries(plait_shared PRIVATE plait_dependencies ${CMAKE_DL_LIBS})
plait_seal(plait_shared ${PROJECT_SOURCE_DIR}/src/exports.map)

install(TARGETS plait_command plait_shared plait_c EXPORT plait INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(module IN LISTS plait_modules)
  install(TARGETS ${module} LIBRARY DESTINATION ${plait_module_folder})
endforeach()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS src/private_headers.txt)
file(STRINGS src/private_headers.txt private_headers REGEX "^plait/")
list(JOIN private_headers "|" private_headers)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src src/plait/*.h)
list(FILTER headers EXCLUDE REGEX "^(${private_headers})")
file(STRINGS src/private_headers.txt excepted_headers REGEX "^!plait/")
list(TRANSFORM excepted_headers REPLACE "^!" "")
foreach(header IN LISTS headers excepted_headers)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES src/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/${folder})
endforeach()
install(FILES apps/c/plait.h TYPE INCLUDE)
install(FILES LICENSE THIRD_PARTY_LICENSES TYPE DOC)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/plait)
install(EXPORT plait NAMESPACE plait:: FILE plait-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(plait-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/plait-config.cmake ${PROJECT_BINARY_DIR}/plait-config-version.cmake DESTINATION ${package_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE headers_from_libraries)
configure_file(apps/c/plait_c.pc.in plait_c.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/plait_c.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
