file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/tests/(emulator|package|python)/")
set(PLAIT_TEST_FILES "" CACHE STRING "A regular expression for the only test files to build, as in kernels/|ops/")
if(PLAIT_TEST_FILES)
  list(FILTER sources INCLUDE REGEX "/tests/(support/|${PLAIT_TEST_FILES})")
endif()
add_executable(plait_tests ${sources} $<TARGET_OBJECTS:plait_c>)
target_include_directories(plait_tests PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
set_source_files_properties(c/interface_test.cpp PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/apps/c)
target_compile_definitions(plait_tests PRIVATE
  PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PLAIT_COMMAND="$<TARGET_FILE:plait_command>")
add_dependencies(plait_tests plait_command)
target_link_libraries(plait_tests PRIVATE
  plait plait_options plait_dependencies GTest::gmock GTest::gtest_main rapidcheck)
# The time goes into the library, so optimizing the tests would only slow the build.
target_compile_options(plait_tests PRIVATE -O0)
target_precompile_headers(plait_tests PRIVATE <gmock/gmock.h> <gtest/gtest.h>)

# The Python tests compare their own results with these programs'.
foreach(program seeded_model use_checkpoint)
  add_executable(plait_${program} python/${program}.cpp)
  target_link_libraries(plait_${program} PRIVATE plait plait_options)
  target_compile_options(plait_${program} PRIVATE -O0)
endforeach()

add_library(plait_cuda_emulator MODULE emulator/runtime.cpp)
set_target_properties(plait_cuda_emulator PROPERTIES
  CXX_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_include_directories(plait_cuda_emulator PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(plait_cuda_emulator PRIVATE plait_options plait::random123)
target_compile_options(plait_cuda_emulator PRIVATE -O1)

include(${PROJECT_SOURCE_DIR}/cmake/RegisterTests.cmake)
