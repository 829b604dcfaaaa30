# shellcheck shell=bash disable=SC2154 # build.sh sets the rest
# Builds with Clang's sanitizers, and runs the tests and the fuzzers under them.

all_fuzzers=(ctf text table json yaml gzip records raw pattern matrix vectors subwords encoder_config model checkpoint)
# The tests that start threads of their own, or compare thread counts. ThreadSanitizer does not work across fork.
threaded_tests='*Thread*:Bulk.*:Serving.*:Streaming*:WindowedMinibatches.*-*Fork*:*Atis*:Cuda*'

# Takes the build folder, the sanitizers, then options for CMake.
configure_sanitized() {
  install_packages clang-19 libclang-rt-19-dev llvm-19
  command -v clang++-19 >/dev/null || die "this needs clang-19, which apt lacks here"
  # Clang warns of GCC 12's own headers.
  CMAKE_ARGS="${CMAKE_ARGS:-} -DPLAIT_WARNINGS_AS_ERRORS=OFF" \
    configure "$1" -DCMAKE_CXX_COMPILER=clang++-19 -DPLAIT_SANITIZE="$2" -DPLAIT_INSTALL=OFF "${@:3}"
  export UBSAN_OPTIONS=print_stacktrace=1
}

# One build serves the tests and the fuzzers. Takes a target, then options for CMake.
build_for_address() {
  install_packages "${test_packages[@]}"
  configure_sanitized build/address address,undefined -DPLAIT_BUILD_TESTS=ON -DPLAIT_BUILD_FUZZERS=ON "${@:2}"
  step "Building with AddressSanitizer and UndefinedBehaviorSanitizer"
  cmake --build build/address --target "$1"
}

# Takes the build folder, a fuzzer's name, then options for libFuzzer. Its corpus, its log and what it finds stay
# in the build folder. Saving a model syncs it, so scratch files go to memory.
run_fuzzer() {
  local folder=$1/fuzzing/$2 sizes=(-max_len=2048)
  # Few folders still load after several changes at once.
  [[ $2 != subwords ]] || sizes=(-max_len=4096)  # BPE needs a piece for each byte
  [[ -d fuzz/seeds/$2 ]] || sizes=(-max_len=32768 -mutate_depth=2)
  mkdir -p "$folder/corpus"
  if PLAIT_NO_POOL=1 TMPDIR=/dev/shm "$1/bin/plait_fuzz" --fuzzer="$2" --seeds="$folder/corpus" "$folder/corpus" \
    -artifact_prefix="$folder/" "${sizes[@]}" -malloc_limit_mb=256 -timeout=60 -print_funcs=0 \
    "${@:3}" 2>"$folder/log"; then
    echo "$2: no finding. $(tail -n 1 "$folder/log")"
  else
    grep -av '^#[0-9]\|^Base64\|^0x' "$folder/log" | tail -n 80 | cut -c -240 >&2
    echo "$2: FAILED. See $folder/log" >&2
    return 1
  fi
}
export -f run_fuzzer

# One on each core. Takes the build folder and the options as above, and the names on its input.
run_fuzzers() {
  step Fuzzing
  xargs -P "$CMAKE_BUILD_PARALLEL_LEVEL" -I NAME bash -c 'run_fuzzer "$@"' run_fuzzer "$1" NAME "${@:2}"
}

fuzz() {
  local seconds=60 name
  if [[ ${1:-} =~ ^[1-9][0-9]*$ ]]; then
    seconds=$1
    shift
  fi
  (($#)) || set -- "${all_fuzzers[@]}"
  for name; do
    [[ " ${all_fuzzers[*]} " == *" $name "* ]] || die "there is no fuzzer '$name'; choose from ${all_fuzzers[*]}"
  done
  build_for_address plait_fuzz
  printf '%s\n' "$@" | run_fuzzers build/address -max_total_time="$seconds"
}

# Instruments only the layers that see input, and takes the others from the ordinary build.
sanitize_quickly() {
  build_command
  configure_sanitized build/quick address,undefined -DCMAKE_BUILD_TYPE=Debug -DPLAIT_BUILD_FUZZERS=ON \
    -DPLAIT_LOWER_LAYERS="$PWD/build/src/libplait.a"
  step "Building the readers with AddressSanitizer and UndefinedBehaviorSanitizer"
  cmake --build build/quick --target plait_fuzz
  rm -rf build/quick/fuzzing
  # The same inputs each time: the values that the code compares include addresses, so they guide nothing here.
  printf '%s\n' "${all_fuzzers[@]}" | run_fuzzers build/quick -seed=1 -runs=200 -reload=0 -use_cmp=0 -use_memmem=0
}

sanitize() {
  # One test asks for more memory than there is.
  local options=allocator_may_return_null=1:halt_on_error=1
  case ${1:-address} in
    address)
      install_python_tools
      install_environment peers tests/python/requirements.txt
      build_for_address all "${python_options[@]}" "-DPLAIT_TEST_PYTHON=$peers_python" -DPLAIT_MPI=ON
      step Testing
      ASAN_OPTIONS=$options PLAIT_NO_POOL=1 ctest --test-dir build/address --output-on-failure --no-tests=error "${@:2}"
      ;;
    thread)
      install_packages "${test_packages[@]}"
      configure_sanitized build/thread thread -DPLAIT_BUILD_TESTS=ON
      step "Building with ThreadSanitizer"
      cmake --build build/thread --target plait_tests
      step Testing
      TSAN_OPTIONS=$options RC_PARAMS=seed=1 build/thread/bin/plait_tests --gtest_filter="$threaded_tests" "${@:2}"
      ;;
    quick) sanitize_quickly ;;
    *) die "expected address, thread or quick, got '$1'" ;;
  esac
}
