# shellcheck shell=bash
# Configures and builds the project, and runs what was built.

export CMAKE_GENERATOR=${CMAKE_GENERATOR:-Ninja}
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
# Lets checkouts in different folders share compiled files.
export CCACHE_BASEDIR=$PWD

build_packages=(g++ cmake ninja-build ca-certificates libboost-dev libfmt-dev libcli11-dev libtomlplusplus-dev
  nlohmann-json3-dev libfast-float-dev libutf8proc-dev librandom123-dev libprotozero-dev libyaml-dev zlib1g-dev)
mpi_packages=(libopenmpi-dev openmpi-bin)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev python3 strace time curl chromium chromium-driver
  "${mpi_packages[@]}")
onednn_option=-Ddnnl_DIR=$PLAIT_CACHE/onednn/lib/cmake/dnnl
python_options=(-DPLAIT_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$PLAIT_CACHE/build/bin/python")
# PyTorch takes gigabytes, so the tests and the benchmarks share one copy.
peers_python=$PLAIT_CACHE/peers/bin/python

install_python_tools() {
  install_packages python3 python3-dev
  install_environment build python/requirements.txt
}

# Takes the build folder, then options for CMake.
configure() {
  local user_options
  read -ra user_options <<<"${CMAKE_ARGS:-}"
  install_packages "${build_packages[@]}"
  install_highway
  install_re2
  cmake -S . -B "$1" --log-level=WARNING -DPLAIT_BUILD_TESTS=OFF -DPLAIT_BUILD_BENCH=OFF \
    -DPLAIT_BUILD_PYTHON=OFF -DPLAIT_CUDA=OFF -DPLAIT_MPI=OFF "${@:2}" "${user_options[@]}" >/dev/null
}

build_command() {
  configure build "$@"
  step Building
  cmake --build build
}

build() {
  local cuda=OFF mpi=OFF
  ! command -v nvcc >/dev/null || cuda=ON
  ! mpicxx -E -x c++ -include mpi.h /dev/null >/dev/null 2>&1 || mpi=ON
  install_python_tools
  build_command "${python_options[@]}" -DPLAIT_CUDA=$cuda -DPLAIT_MPI=$mpi "$@"
}

write_stubs() {
  build
  PYTHONPATH=build/python "$PLAIT_CACHE/build/bin/python" tools/describe_package.py
}

run_tests() {
  install_packages "${build_packages[@]}" "${test_packages[@]}"
  install_environment peers tests/python/requirements.txt
  build -DPLAIT_BUILD_TESTS=ON "-DPLAIT_TEST_PYTHON=$peers_python"
  step Testing
  ctest --test-dir build --parallel "$CMAKE_BUILD_PARALLEL_LEVEL" --output-on-failure --no-tests=error "$@"

  # ctest counts a GoogleTest or pytest run with skips as a plain pass.
  local skipped
  skipped=$(sed -En 's/^\[  SKIPPED \] ([^ ]+\.[^ ,]+).*/  \1/p; s/^SKIPPED \[[0-9]+\] /  /p' \
    build/Testing/Temporary/LastTest.log | sed '/Cuda\|cuda_test/d' | sort -u)
  if [[ -n $skipped ]]; then
    printf '\nSKIPPED, so not checked:\n%s\n' "$skipped"
    echo "Tests on public data look for it in $PLAIT_DATA. Set PLAIT_DATA to name another folder."
  fi
}

run_benchmarks() {
  install_packages python3 time
  if [[ " $* " != *\ --help\ * ]]; then
    install_packages wrk "${mpi_packages[@]}"
    install_environment peers bench/peers/requirements.txt
    install_environment onednn bench/native/requirements.txt
    build -DPLAIT_BUILD_BENCH=ON "$onednn_option"
  fi
  PLAIT_PEERS_PYTHON=$peers_python PYTHONPATH=$PWD/build/python python3 -m bench "$@"
}
