# shellcheck shell=bash disable=SC2154 # build.sh sets the rest
# Checks and formats the source.

python_tools=$PLAIT_CACHE/lint/bin

# The project's files that match the patterns, new ones included.
project_files() {
  local file
  git ls-files --cached --others --exclude-standard -- "$@" | while read -r file; do
    [[ ! -f $file ]] || echo "$file"
  done
}

install_linters() {
  install_packages git clang-format-19 clang-tidy-19 shellcheck
  command -v clang-format-19 >/dev/null || die "this needs clang-format-19 and clang-tidy-19, which apt lacks here"
  install_environment lint tools/requirements.txt
}

clang_format() { project_files '*.c' '*.cpp' '*.cu' '*.h' | xargs -d '\n' clang-format-19 "$@"; }

clang_tidy() {
  install_packages "${test_packages[@]}"
  install_environment onednn bench/native/requirements.txt
  install_python_tools
  # A folder of its own, because Clang cannot read GCC's precompiled headers, and each file is checked alone.
  configure build/lint -DPLAIT_BUILD_TESTS=ON -DPLAIT_BUILD_BENCH=ON "$onednn_option" "${python_options[@]}" \
    -DPLAIT_BUILD_FUZZERS=ON -DPLAIT_MPI=ON -DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON -DPLAIT_UNITY_BUILD=OFF
  # One instruction set shows the faults of all. -Werror would raise warnings that .clang-tidy leaves out.
  project_files "${@:-*.cpp}" |
    xargs -d '\n' -n 1 -P "$CMAKE_BUILD_PARALLEL_LEVEL" \
      clang-tidy-19 -p build/lint --quiet --extra-arg=-Wno-error --extra-arg=-DHWY_COMPILE_ONLY_STATIC 2>&1 |
    sed -E '/^[0-9]+ warnings? generated\.$/d'
}

format() {
  install_linters
  clang_format -i
  "$python_tools/ruff" check --quiet --select I --fix
  "$python_tools/ruff" format --quiet
}

# The quick checks come first.
lint() {
  install_linters
  step clang-format
  clang_format --dry-run --Werror
  step Layering
  "$python_tools/python" tools/check_layers.py
  step shellcheck
  project_files run .ci/run '*.sh' | xargs -d '\n' shellcheck --external-sources
  step ruff
  "$python_tools/ruff" check
  "$python_tools/ruff" format --check
  step mypy
  "$python_tools/mypy"
  step clang-tidy
  clang_tidy "$@"
  step "No findings"
}
