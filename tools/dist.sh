# shellcheck shell=bash disable=SC2154 # build.sh sets the rest
# Makes what users install, and tries it as they would.

# The Pythons on the PATH and under pyenv that the stable ABI's wheel serves: one of each version, oldest first.
list_stable_abi_pythons() {
  local python
  for python in python3 python3.{12..20} "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/python3; do
    "$python" tools/stable_abi_python.py 2>/dev/null || true
  done | sort -unk1,1 | cut -d' ' -f2-
}

# Sets stable_abi_pythons, and dist_python to the one that builds the wheel. Without any, that is the usual one.
install_wheel_tools() {
  local name=wheel
  mapfile -t stable_abi_pythons < <(list_stable_abi_pythons)
  if ((${#stable_abi_pythons[@]})); then
    install_environment $name python/requirements.txt "${stable_abi_pythons[0]}"
  else
    name=build
    step "No Python from 3.12 on was found, so the wheel will serve only $(python3 --version)"
    install_python_tools
  fi
  install_environment $name tests/package/requirements.txt
  dist_python=$PLAIT_CACHE/$name/bin/python
}

# Builds as pip would, from an empty CMake cache, but among the objects in build/, so that at most the bindings
# compile again. That takes a lasting nanobind, and so no isolation, and the same names for the compilers.
build_wheel() (
  CXX=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' build/CMakeCache.txt)
  CC=$(sed -n 's/^CMAKE_C_COMPILER:[A-Z]*=//p' build/CMakeCache.txt)
  export CC CXX
  mv build/CMakeCache.txt build/CMakeCache.kept
  trap 'mv build/CMakeCache.kept build/CMakeCache.txt && touch build/CMakeCache.txt' EXIT
  "$dist_python" -m build --wheel --no-isolation -Cbuild-dir=build --outdir "$1"
)

dist() {
  install_packages gcc binutils git pkg-config
  build
  install_wheel_tools
  rm -rf dist build/staged
  cmake --install build --prefix build/staged/prefix --strip >/dev/null

  step "Making the wheel and the source distribution"
  build_wheel build/staged
  # CI has no time to do that.
  [[ -z ${CI:-} || build/src/libplait.a -ot build/staged/prefix ]] || die "the wheel compiled the library again"
  # Gives the oldest manylinux tag that the binaries allow. With no patcher it can bundle no system library.
  "$dist_python" -m auditwheel repair --patcher none --wheel-dir dist build/staged/*.whl
  "$dist_python" -m build --sdist --no-isolation --outdir dist

  step "Trying them, and the CMake package"
  local newer_pythons=("${stable_abi_pythons[@]:1}")
  "$dist_python" -m pytest tests/package "${newer_pythons[@]/#/--python=}" "$@"
  du -h dist/*
}
