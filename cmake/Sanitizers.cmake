# Instruments all that the build compiles, as PLAIT_SANITIZE and PLAIT_BUILD_FUZZERS ask.

if(PLAIT_SANITIZE)
  # The library's assertions see an index that is past a vector's end but within its memory.
  add_compile_options(-fsanitize=${PLAIT_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
    -g1 -fno-omit-frame-pointer $<$<NOT:$<CONFIG:Debug>>:-O1>)
  add_link_options(-fsanitize=${PLAIT_SANITIZE})
endif()

# Python has no sanitizer of its own, so it loads the one that all else here then shares.
if(PLAIT_SANITIZE MATCHES address AND PLAIT_BUILD_PYTHON AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  cmake_path(GET runtime PARENT_PATH runtime_folder)
  add_link_options(-shared-libsan LINKER:-rpath,${runtime_folder})
  # The interpreter leaks by design, and the sanitizer's dlopen does not search its caller's run path.
  set(plait_python_environment LD_PRELOAD=${runtime}:libstdc++.so.6 LSAN_OPTIONS=detect_leaks=0
    LD_LIBRARY_PATH=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()

# The tests count allocations with an operator new of their own. Here ThreadSanitizer's takes its place.
if(PLAIT_SANITIZE STREQUAL thread AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_link_options(LINKER:--allow-multiple-definition)
endif()

if(PLAIT_SANITIZE AND PLAIT_BUILD_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
  # Counting the branches of the arithmetic would slow it tenfold, and tell a fuzzer nothing.
  set(plait_kernel_options -fno-sanitize=fuzzer-no-link)
endif()
