# Tells ctest what to run.

set(time_limit 1800)
if(PLAIT_SANITIZE)
  set(time_limit 7200)
endif()

function(plait_add_unit_tests name environment)
  add_test(NAME ${name} COMMAND plait_tests ${ARGN})
  set_property(TEST ${name} PROPERTY ENVIRONMENT RC_PARAMS=seed=1 ${environment})
  set_property(TEST ${name} PROPERTY TIMEOUT ${time_limit})
endfunction()

plait_add_unit_tests(unit "" --gtest_filter=-Cuda*)

# Without a GPU the first is skipped. The second runs the same kernels on the host, for all but whole trainings.
plait_add_unit_tests(gpu "" --gtest_filter=Cuda* --gtest_brief=1)
set_property(TEST gpu PROPERTY SKIP_REGULAR_EXPRESSION "cuda is not available")
set(emulator PLAIT_CUDA_LIBRARY=$<TARGET_FILE:plait_cuda_emulator>)
plait_add_unit_tests(emulated-gpu "${emulator};PLAIT_NO_POOL=1" --gtest_filter=Cuda*-*Reaches*:*/4096)
set_property(TEST emulated-gpu PROPERTY FAIL_REGULAR_EXPRESSION "cuda is not available")

# Each SIMD target runs again where the processor has the one above it. The tests that train whole models or
# start the command reach no further kernel, so they run once.
if(EXISTS /proc/cpuinfo)
  file(STRINGS /proc/cpuinfo cpu_flags REGEX "^flags" LIMIT_COUNT 1)
endif()
set(lower_targets avx2 sse2)
set(flags_above avx512vl avx2)
foreach(target flag IN ZIP_LISTS lower_targets flags_above)
  if(cpu_flags MATCHES " ${flag} ")
    plait_add_unit_tests(unit.${target} PLAIT_SIMD=${target} --gtest_filter=-*Atis*:Cuda*:Cli*:DefaultModel*:FurtherTraining*:Resuming*:Serving*:SluTraining*:Streaming*)
  endif()
endforeach()

find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
add_test(NAME tools
  COMMAND Python3::Interpreter -B -m unittest discover -s tests/tools -p *_test.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})

if(PLAIT_BUILD_PYTHON)
  set(PLAIT_TEST_PYTHON ${Python3_EXECUTABLE} CACHE FILEPATH "A Python with tests/python/requirements.txt")
  add_test(NAME python COMMAND ${PLAIT_TEST_PYTHON} -m pytest WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(APPEND plait_python_environment PYTHONPATH=${PROJECT_BINARY_DIR}/python)
  set_property(TEST python PROPERTY ENVIRONMENT ${plait_python_environment})
  # It takes as long as all the others, so it starts first.
  set_tests_properties(python PROPERTIES TIMEOUT ${time_limit} COST 100000)
  add_test(NAME python.emulated-gpu COMMAND ${PLAIT_TEST_PYTHON} -m pytest tests/python/cuda_test.py
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_property(TEST python.emulated-gpu PROPERTY ENVIRONMENT ${plait_python_environment} ${emulator})
endif()
