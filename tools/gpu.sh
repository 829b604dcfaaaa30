# shellcheck shell=bash disable=SC2154 # build.sh and dist.sh set the rest
# Builds what a machine with a GPU needs, and runs it there.

gpu_folder=build/gpu

build_for_gpu() {
  command -v nvcc >/dev/null || die "this needs nvcc, or a $gpu_folder that './run gpu build' made from these sources"
  install_packages "${test_packages[@]}"
  build -DPLAIT_BUILD_TESTS=ON
  rm -rf $gpu_folder
  mkdir -p $gpu_folder/{bin,data/slu/snips,python}
  cp build/bin/{plait,plait_tests,libplait_cuda.so} $gpu_folder/bin
  cp -rL build/python/plait $gpu_folder/python
  install_wheel_tools
  # The encoder's peer imports this, which few machines have.
  "$dist_python" -m pip install --quiet --no-deps --no-compile --target $gpu_folder/python \
    "$(grep ^seqeval tests/python/requirements.txt)"
  strip $gpu_folder/bin/* $gpu_folder/python/plait/*.so
  # The benchmarks start programs through GNU time, which the other machine may lack.
  cp "$(type -P time)" $gpu_folder/bin
  cp -r "$PLAIT_DATA/atis" $gpu_folder/data
  cp -r "$PLAIT_DATA/slu/snips/train" $gpu_folder/data/slu/snips
  chmod -R u+w $gpu_folder
  python3 -m bench.gpu_record >$gpu_folder/sources.sha256
}

# Another machine's Python is likely of another version than the one that built build/python.
switch_to_stable_abi() {
  ((${#stable_abi_pythons[@]})) || return 0
  build_wheel $gpu_folder/wheel
  python3 -m zipfile --extract $gpu_folder/wheel/*.whl $gpu_folder/wheel
  rm $gpu_folder/python/plait/*.so
  mv $gpu_folder/{wheel,python}/plait/_core.abi3.so
  ln -s ../../bin/libplait_cuda.so $gpu_folder/python/plait
  rm -r $gpu_folder/wheel
}

gpu() {
  if [[ ${1:-} == build ]]; then
    build_for_gpu
    switch_to_stable_abi
    return
  fi
  python3 -m bench.gpu_record | cmp -s - $gpu_folder/sources.sha256 || build_for_gpu
  local python=python3
  if ! python3 -c 'import sklearn, torch, transformers' 2>/dev/null; then
    install_environment peers tests/python/requirements.txt
    python=$peers_python
  fi
  PLAIT_SOURCE=$PWD PLAIT_BINARIES=$PWD/$gpu_folder/bin PLAIT_DATA=$PWD/$gpu_folder/data PLAIT_PEERS_PYTHON=$python \
    PATH=$PATH:$PWD/$gpu_folder/bin PYTHONPATH=$PWD/$gpu_folder/python python3 -m bench.gpu
}
