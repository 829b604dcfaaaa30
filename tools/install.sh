# shellcheck shell=bash
# Installs what ./run needs, and only what is missing.

step() { printf '\n== %s\n' "$*" >&2; }

die() {
  printf 'run: %s\n' "$*" >&2
  exit 1
}

apt_as_root() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@"
}

update_apt_once() {
  [[ -z ${apt_is_updated:-} ]] || return 0
  # One broken third-party source must not keep us from the others.
  apt_as_root update || true
  apt_is_updated=1
}

is_installed() { [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]; }
is_offered() { [[ $(LC_ALL=C apt-cache policy "$1") == *Candidate:\ [0-9]* ]]; }

offered_among() {
  local package
  for package; do ! is_offered "$package" || echo "$package"; done
}

# Leaves out what this release does not offer, since CMake fetches a library that it cannot find.
install_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  ((${#missing[@]})) || return 0
  [[ -n $(apt-get indextargets) ]] || update_apt_once
  mapfile -t missing < <(offered_among "${missing[@]}")
  ((${#missing[@]})) || return 0
  step "Installing ${missing[*]}"
  update_apt_once
  apt_as_root install -y --no-install-recommends "${missing[@]}"
}

# Prints the address of the machine's own Debian mirror, or nothing.
debian_mirror() {
  [[ -n $(apt-get indextargets) ]] || update_apt_once >&2
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Makes the current folder a private one for apt, so that the machine's sources and lists stay as they are, and sets
# apt_options to use it. Takes deb or deb-src, a mirror, a release, then more options.
prepare_private_apt() {
  mkdir -p lists/partial cache parts
  echo "$1 [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $2 $3 main" >sources.list
  apt_options=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/parts"
    -o "Dir::State::Lists=$PWD/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$PWD/cache"
    -o Dir::Cache::pkgcache=pkgcache.bin -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 "${@:4}")
  apt-get -qq "${apt_options[@]}" update
}

# Downloads the upstream archive of a Debian release's source package to a file.
download_debian_source() {
  local package=$1 release=$2 destination=$3 mirror folder
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "apt knows no Debian mirror. Put the source archive of $package at $destination."
  folder=$(mktemp -d)
  mkdir -p "$(dirname "$destination")"
  (
    cd "$folder" || exit
    prepare_private_apt deb-src "$mirror" "$release"
    apt-get -qq "${apt_options[@]}" source --download-only --tar-only "$package"
  )
  mv "$folder/$package"_*.orig.tar.* "$destination"
  rm -r "$folder"
}

# Makes $PLAIT_CACHE/NAME hold the files of some packages and of those that they name as dependencies, and installs
# nothing. Takes the name, a Debian architecture, then the packages.
unpack_packages() {
  local destination=$PLAIT_CACHE/$1 architecture=$2 release mirror folder
  shift 2
  release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
  cmp -s "$destination/packages" <<<"$release $*" && return
  mirror=$(debian_mirror)
  [[ -n $mirror ]] || die "this needs Debian, and apt knows no Debian mirror"
  step "Unpacking $* in $destination"
  folder=$(mktemp -d)
  rm -rf "$destination"
  mkdir -p "$destination"
  (
    cd "$folder" || exit
    prepare_private_apt deb "$mirror" "$release" -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    LC_ALL=C apt-cache "${apt_options[@]}" depends --important "$@" | sed -En 's/^ +Depends: ([^<])/\1/p' |
      xargs apt-get -qq "${apt_options[@]}" download "$@"
    for package in *.deb; do dpkg-deb --extract "$package" "$destination"; done
  )
  rm -r "$folder"
  echo "$release $*" >"$destination/packages"
}

install_highway() {
  cmake -P cmake/HighwayArchive.cmake 2>/dev/null && return
  step "GitHub is out of reach: taking Highway from Debian's source package"
  download_debian_source highway trixie "$PLAIT_CACHE/highway-1.2.0.tar.gz"
}

# Debian leaves out RE2's three generated tables, so they are made again.
install_re2() {
  cmake -P cmake/Re2Archive.cmake 2>/dev/null && return
  step "GitHub is out of reach: taking RE2 from Debian's source package"
  install_packages python3 perl unicode-data xz-utils
  local folder
  folder=$(mktemp -d)
  download_debian_source re2 bookworm "$folder/source.tar.xz"
  tar -xf "$folder/source.tar.xz" -C "$folder"
  (
    cd "$folder/re2-2022-06-01/re2" || exit
    sed -i 's|^_UNICODE_DIR = .*|_UNICODE_DIR = "/usr/share/unicode"|' unicode.py
    python3 -B make_unicode_casefold.py >unicode_casefold.cc
    python3 -B make_unicode_groups.py >unicode_groups.cc
    perl make_perl_groups.pl >perl_groups.cc
  )
  tar -czf "$folder/whole.tar.gz" -C "$folder" re2-2022-06-01
  mv "$folder/whole.tar.gz" "$PLAIT_CACHE/re2-2022-06-01-debian.tar.gz"
  rm -r "$folder"
}

# Makes $PLAIT_CACHE/NAME a virtual environment that holds the packages of a requirements file, beside those of
# any other file that was installed there. A third argument names the Python to make it from.
install_environment() {
  local folder=$PLAIT_CACHE/$1 requirements=$2
  local installed=$folder/${requirements//\//-}
  cmp -s "$requirements" "$installed" && [[ -x $folder/bin/python ]] && return
  install_packages python3 python3-venv
  step "Installing $requirements in $folder"
  [[ -x $folder/bin/pip && -x $folder/bin/python ]] || "${3:-python3}" -m venv --clear "$folder"
  # Python compiles the few modules that are imported, and pip would take a minute over all of PyTorch's.
  "$folder/bin/pip" install --quiet --no-compile --requirement "$requirements"
  cp "$requirements" "$installed"
}
