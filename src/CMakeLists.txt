file(GLOB_RECURSE sources CONFIGURE_DEPENDS plait/*.cpp)
# An instrumented build is quicker if it takes the layers that see no input from an ordinary libplait.a.
if(PLAIT_LOWER_LAYERS)
  list(FILTER sources INCLUDE REGEX "/src/plait/(data|io|corpus|text|train|deploy|pretrained|recipe|tasks)/")
endif()
add_library(plait STATIC ${sources})
add_library(plait::plait ALIAS plait)
target_include_directories(plait PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_features(plait PUBLIC cxx_std_20)
target_link_libraries(plait PRIVATE ${PLAIT_LOWER_LAYERS} plait_options plait_dependencies ${CMAKE_DL_LIBS})
# Reading these takes a third of the time of most files.
target_precompile_headers(plait PRIVATE <fmt/core.h> <algorithm> <array> <cmath> <filesystem> <functional> <memory>
  <mutex> <numeric> <optional> <ranges> <span> <string> <unordered_map> <variant> <vector>)
set_source_files_properties(plait/core/format.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)
# Each kernel is compiled alone, so that no neighbour changes how its loops are inlined.
list(FILTER sources EXCLUDE REGEX /src/plait/kernels/)
plait_unite_folders(plait ${sources})
# Its functions are named after the operations that they write, and would hide those from its neighbours.
set_source_files_properties(plait/deploy/onnx_operations.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# RE2's root also holds a folder "util", which no other file should see.
set_source_files_properties(plait/text/pattern.cpp PROPERTIES COMPILE_OPTIONS -isystem${re2_source})

file(GLOB_RECURSE kernels CONFIGURE_DEPENDS plait/kernels/cpu/*.cpp)
list(APPEND plait_kernel_options $<$<NOT:$<CONFIG:Debug>>:-O3>)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "${plait_kernel_options}" SKIP_PRECOMPILE_HEADERS ON)
# AVX-512, AVX2 and the baseline are enough, and each further target costs build time. Vectors of unknown
# length cannot stand in arrays or formulas.
set(unused_targets HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_ALL_SVE|HWY_RVV)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  string(APPEND unused_targets |HWY_NEON|HWY_NEON_BF16)
endif()
target_compile_definitions(plait PRIVATE "HWY_DISABLED_TARGETS=(${unused_targets})")

# Makes each file a string literal, which `source` includes as NAME.inc.
function(plait_embed source)
  foreach(file IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} text)
    cmake_path(GET file FILENAME name)
    file(CONFIGURE OUTPUT generated/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
  endforeach()
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()

set(recipes ${PROJECT_SOURCE_DIR}/recipes)
plait_embed(plait/recipe/recipe_changes.cpp ${recipes}/default.toml ${recipes}/encoder.toml ${recipes}/student.toml)
file(GLOB assets CONFIGURE_DEPENDS plait/serve/assets/*)
plait_embed(plait/serve/parts/routes.cpp ${assets})
set_source_files_properties(plait/serve/parts/routes.cpp PROPERTIES
  COMPILE_DEFINITIONS PLAIT_VERSION="${PROJECT_VERSION}")
