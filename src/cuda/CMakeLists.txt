# The library that plait loads when CUDA is first asked for.

# CMake before 3.25.2 does not know these.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
find_package(CUDAToolkit 12 REQUIRED)

add_library(plait_cuda MODULE runtime.cu)
set_target_properties(plait_cuda PROPERTIES
  CUDA_STANDARD 20 INSTALL_RPATH_USE_LINK_PATH ON CUDA_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
target_include_directories(plait_cuda PRIVATE ${PROJECT_SOURCE_DIR}/src)
# As on the CPU, the source alone fixes each rounding.
target_compile_options(plait_cuda PRIVATE
  --fmad=false --expt-relaxed-constexpr -Xcompiler=-Wall,-Wextra,-Wno-missing-field-initializers
  $<$<BOOL:${PLAIT_WARNINGS_AS_ERRORS}>:--Werror=all-warnings -Xcompiler=-Werror>)
target_link_libraries(plait_cuda PRIVATE CUDA::cublas plait::random123 ${CMAKE_DL_LIBS})
