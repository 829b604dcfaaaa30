# shellcheck shell=bash disable=SC2154 # build.sh sets the rest
# Runs the kernel tests and a short training on emulated processors, and compares their answers with this machine's.

# Two processors of one instruction set run side by side. Both run the tests of what differs between them, and each
# runs half of the others.
extension_test_files=(tests/kernels/{int8,processor}_test.cpp tests/io/checksum_test.cpp)
first_test_files=(tests/kernels/{gemm,narrow}_test.cpp tests/ops/{edge_cases,fused,lstm}_test.cpp)
second_test_files=(tests/ops/{conformance,crf,extremes,losses,random,singular_points,sparse}_test.cpp
  tests/optim/{optimizer,thin_product}_test.cpp)
kernel_test_files=("${extension_test_files[@]}" "${first_test_files[@]}" "${second_test_files[@]}")
# Large shapes, and transforms of operations that the other tests run.
slow_kernel_tests='*ChangeNoBit*:*ChangesNoBit*:*LargeSums*:*AnActivatedRow*:*SparseCases*'
slow_kernel_tests+=':*Vmap*:*Conformance.SecondDerivative*:*Conformance.Compile*'
# Only a hang takes this long.
emulator_seconds=1800

# Prints a GoogleTest filter for the tests that the files define, on the CPU.
filter_for() {
  sed -En 's/^(TEST|RC_GTEST)[A-Z_]*\((\w+),.*/\2.*:Cpu\/\2.*/p' "$@" | sort -u | paste -sd:
}

# Fills a new folder with the files that each processor needs, and this machine's models and answers.
prepare_exercise() {
  rm -rf "$1"
  mkdir -p "$1/models"
  cp tests/processors/{answer.sh,questions.txt,recipe.toml,train.yml} "$1"
  cp -r tests/tasks/model-v5-encoder "$1/models/encoder"
  step "Training and answering on this machine"
  env -C "$1" sh answer.sh host "$PWD/build/bin/plait" >"$1/host.log" 2>&1 || die "$(cat "$1/host.log")"
}

# Prints the environment of one emulated run. Takes the instruction set, and whether it has dot products.
emulated_settings() {
  local files=("${extension_test_files[@]}" "${first_test_files[@]}")
  [[ $2 == yes ]] || files=("${extension_test_files[@]}" "${second_test_files[@]}")
  printf '%s\n' "PLAIT_SIMD=$1" "PLAIT_TEST_DOT_PRODUCTS=$2" "RC_PARAMS=seed=1 max_success=20" \
    GTEST_COLOR=no "GTEST_FILTER=$(filter_for "${files[@]}")-$slow_kernel_tests"
}

# Takes the folder, a function that runs a processor there, a processor with dot products, then one without.
run_processors() {
  local folder=$1 run=$2 processor log failed=()
  step "Emulating $3 and $4"
  "$run" "$folder" "$3" yes >"$folder/$3.log" 2>&1 &
  "$run" "$folder" "$4" no >"$folder/$4.log" 2>&1 &
  wait
  for processor in "$3" "$4"; do
    log=$folder/$processor.log
    # The answers are written only once the tests have passed.
    if [[ -e $folder/$processor/finished ]] && grep -aq '^\[  PASSED  \] [1-9]' "$log"; then
      echo "$processor: $(grep -ao '[0-9]* tests from .* total)' "$log" | tail -n 1)"
      python3 tests/processors/compare.py "$folder"/{host,"$processor"}/answers || failed+=("$processor")
    else
      echo "$processor did not finish. The end of $log, without the tests that passed:"
      awk '/^\[ RUN / { test = $0; next } /^\[(       OK |-+)\]|^\r?$/ { test = ""; next }
        { if (test) print test; test = ""; print } END { print test }' "$log" | tail -n 100
      failed+=("$processor")
    fi
  done
  ((${#failed[@]} == 0)) || die "failed on ${failed[*]}; the logs and answers are in $folder"
}

run_in_qemu() {
  local settings qemu=(qemu-aarch64 -cpu "$2" -L /usr/aarch64-linux-gnu) programs=$PWD/build/arm/bin
  mapfile -t settings < <(emulated_settings neon "$3")
  local limited=(env -C "$1" "${settings[@]}" timeout --foreground --verbose "$emulator_seconds")
  "${limited[@]}" "${qemu[@]}" "$programs/plait_tests"
  "${limited[@]}" sh answer.sh "$2" "${qemu[@]}" "$programs/plait"
  touch "$1/$2/finished"
}

configure_for_arm() {
  local package libraries=() files=("${kernel_test_files[@]#tests/}" ops/conformance_table.cpp)
  install_packages g++-aarch64-linux-gnu
  for package in "${build_packages[@]}" "${test_packages[@]}"; do
    [[ $package != *-dev || $package == *mpi* ]] || libraries+=("$package")
  done
  unpack_packages arm64 arm64 "${libraries[@]}"
  # With no build type only the kernels are optimized, as they are in a release. That saves time.
  configure build/arm --toolchain cmake/Aarch64Toolchain.cmake "-DCMAKE_SYSROOT=$PLAIT_CACHE/arm64" \
    -DCMAKE_BUILD_TYPE=None -DPLAIT_INSTALL=OFF -DPLAIT_BUILD_TESTS=ON \
    "-DPLAIT_TEST_FILES=$(IFS='|' && echo "${files[*]}")"
}

emulate_arm() {
  install_packages python3 qemu-user
  build_command
  configure_for_arm
  step "Building for Arm"
  cmake --build build/arm --target plait_tests
  prepare_exercise build/emulate/arm
  run_processors build/emulate/arm run_in_qemu neoverse-n1 cortex-a72
}

# Makes a CD image that boots Linux, with the exercise, the programs and their libraries in its RAM disk.
# Takes the exercise's folder, a folder to work in, and whether the processor has dot products.
make_boot_image() {
  local guest=$PLAIT_CACHE/bochs-guest root=$2/root disc=$2/disc
  mkdir -p "$root"/{bin,dev,proc,sys,tmp,work/bin} "$disc"
  cp -r "$1"/{answer.sh,questions.txt,recipe.toml,train.yml,models} "$root/work"
  emulated_settings avx512 "$3" | sed "s/.*/export '&'/" >"$root/work/settings"
  cp tests/processors/bochs_init.sh "$root/init"
  find "$guest" -path '*/bin/busybox' -exec cp {} "$root/bin" \;
  cp build/bin/{plait,plait_tests} "$root/work/bin"
  strip "$root"/work/bin/*
  ldd build/bin/{plait,plait_tests} | grep -o '\s/\S*' | sort -u | xargs cp --parents -t "$root"
  (cd "$root" && find . | cpio --quiet -o -H newc) >"$disc/initrd"

  cp "$guest"/boot/vmlinuz-* "$disc/linux"
  cp "$guest"/usr/lib/{ISOLINUX/isolinux.bin,syslinux/modules/bios/ldlinux.c32} "$disc"
  # Linux finds Bochs's forms of these features faulty, and with `pku` it would turn all of AVX off.
  # A restart, also after a panic, is a triple fault, which ends Bochs.
  echo "default linux initrd=initrd console=ttyS0,115200 quiet reboot=t panic=-1 mitigations=off cryptomgr.notests" \
    "noxsaves clearcpuid=pku,fsrm,sha_ni,xsavec,tsc_deadline_timer" >"$disc/isolinux.cfg"
  genisoimage -quiet -o "$2/boot.iso" -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table "$disc"
  rm -r "$root" "$disc"
}

run_in_bochs() {
  local folder=$1/$2
  make_boot_image "$1" "$folder" "$3"
  cp tests/processors/bochsrc "$folder"
  cd "$folder" || return
  # Debian's Bochs starts in its debugger, and its status is 1 however it ends.
  echo continue >commands
  TERM=vt100 timeout --foreground --verbose --signal=KILL "$emulator_seconds" \
    bochs -f bochsrc -rc commands "cpu: model=$2" </dev/null >bochs.out || true
  tr -d '\r' <console || tail bochs.log
  tar -xzf answers.tar.gz
  touch finished
}

emulate_avx512() {
  [[ $(uname -m) == x86_64 ]] || die "this runs the machine's own build, so it needs x86-64"
  install_packages "${build_packages[@]}" "${test_packages[@]}" bochs bochs-term bochsbios vgabios cpio genisoimage
  unpack_packages bochs-guest amd64 linux-image-cloud-amd64 busybox-static isolinux syslinux-common
  configure build -DPLAIT_BUILD_TESTS=ON
  step Building
  cmake --build build --target plait_tests
  prepare_exercise build/emulate/avx512
  run_processors build/emulate/avx512 run_in_bochs corei7_icelake_u corei7_skylake_x
}

emulate() {
  case ${1:-} in
    arm | avx512) "emulate_$1" ;;
    *) die "expected avx512 or arm, got '${1:-}'" ;;
  esac
  step "The emulated processors agree with this one"
}
