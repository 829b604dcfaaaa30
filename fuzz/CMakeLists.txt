file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(plait_fuzz ${sources})
target_compile_definitions(plait_fuzz PRIVATE PLAIT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(plait_fuzz PRIVATE plait plait_options plait::fmt plait_zlib)
# A shared sanitizer would have to be loaded before libFuzzer's own libraries.
target_link_options(plait_fuzz PRIVATE -fsanitize=fuzzer -static-libsan)
