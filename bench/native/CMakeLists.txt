find_package(OpenMP REQUIRED)
find_package(dnnl 3 CONFIG REQUIRED)

function(plait_add_benchmark name)
  add_executable(bench_${name} ${name}.cpp)
  target_include_directories(bench_${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(bench_${name} PRIVATE plait plait_options plait_dependencies ${ARGN})
endfunction()

plait_add_benchmark(fma_peak)
plait_add_benchmark(lone_request)
plait_add_benchmark(stream)
plait_add_benchmark(subwords)
plait_add_benchmark(matmul DNNL::dnnl OpenMP::OpenMP_CXX)
