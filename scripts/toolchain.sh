# shellcheck shell=bash
# Sourced by ./dev. Each require_* function uses the tool on PATH if it is new enough. Otherwise it
# installs one from conda-forge under build/toolchain, as Debian 12's are too old.

readonly TOOLCHAIN=$PWD/build/toolchain
PATH=$TOOLCHAIN/bin:$PATH

AS_ROOT=()
((EUID == 0)) || AS_ROOT=(sudo)

# install_packages DEBIAN_PACKAGE...
install_packages() {
  local missing=() package
  command -v dpkg-query >/dev/null || return 0
  for package in "$@"; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  "${AS_ROOT[@]}" apt-get update -qq
  "${AS_ROOT[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# has_version MINIMUM COMMAND... succeeds if the first version that COMMAND prints is at least MINIMUM.
has_version() {
  local minimum=$1 output
  output=$("${@:2}" 2>/dev/null) && [[ $output =~ [0-9]+(\.[0-9]+)+ ]] &&
    printf '%s\n' "$minimum" "${BASH_REMATCH[0]}" | sort --check=quiet --version-sort
}

# link_commands ENVIRONMENT COMMAND... puts an environment's commands on PATH.
link_commands() {
  local name
  mkdir -p "$TOOLCHAIN/bin"
  for name in "${@:2}"; do
    ln -sf "$TOOLCHAIN/$1/bin/$name" "$TOOLCHAIN/bin/$name"
  done
  hash -r
}

require_micromamba() {
  command -v micromamba >/dev/null && return
  install_packages python3-venv ca-certificates
  python3 -m venv "$TOOLCHAIN/bootstrap"
  "$TOOLCHAIN/bootstrap/bin/pip" install -q --disable-pip-version-check py-rattler==0.30.2
  "$TOOLCHAIN/bootstrap/bin/python" scripts/install_micromamba.py "$TOOLCHAIN/micromamba"
  link_commands micromamba micromamba
}

# create_environment ENVIRONMENT CONDA_SPEC...
create_environment() {
  [[ -f $TOOLCHAIN/$1/.complete ]] && return
  require_micromamba
  echo "Installing ${*:2} under build/toolchain" >&2
  rm -rf "${TOOLCHAIN:?}/$1"
  micromamba create -qy -p "$TOOLCHAIN/$1" --override-channels -c conda-forge "${@:2}" >/dev/null
  touch "$TOOLCHAIN/$1/.complete"
}

require_gcc() {
  has_version 16 "${CC:-cc}" -dumpfullversion && return
  local machine name
  machine=$(uname -m)
  create_environment gcc {gcc,gxx}"_impl_linux-${machine/x86_64/64}=16"
  # The specs add a run path into the environment, which must not end up in a package.
  rm -f "$TOOLCHAIN"/gcc/lib/gcc/*/*/specs
  mkdir -p "$TOOLCHAIN/bin"
  for name in cc gcc c++ g++; do
    # conda-forge's GCC defaults to a C library of its own. These options select Debian's.
    printf '#!/usr/bin/env bash\nexec %q --sysroot=/ -B%q "$@"\n' \
      "$TOOLCHAIN/gcc/bin/$machine-conda-linux-gnu-$name" "/usr/lib/$machine-linux-gnu" \
      >"$TOOLCHAIN/bin/$name"
    chmod +x "$TOOLCHAIN/bin/$name"
  done
  hash -r
}

require_cmake() {
  has_version 4.4 cmake --version && return
  create_environment cmake 'cmake>=4.4'
  link_commands cmake cmake cpack ctest
}

require_node() {
  has_version 26 node --version && return
  create_environment node26 nodejs=26
  link_commands node26 node npm npx
}

# Sets NODES to the other supported Node, for which the package also has a prebuilt binding.
require_other_nodes() {
  [[ -v NODES ]] && return
  create_environment node24 nodejs=24
  export NODES=$TOOLCHAIN/node24/bin/node
}

require_python() {
  has_version 3.15 python3 --version && return
  create_environment python python=3.15
  link_commands python python3
}

require_java() {
  has_version 25 javac --version && return
  create_environment java openjdk=25
  link_commands java java javac jar jcmd jfr
}

require_maven() {
  command -v mvn >/dev/null && return
  create_environment maven maven openjdk=25
  link_commands maven mvn
}

require_go() {
  has_version 1.27 go version && return
  create_environment go go-nocgo
  link_commands go go gofmt
  export GOTOOLCHAIN=go1.27.5+auto # Go fetches this release if conda-forge's is older
}

require_rust() {
  has_version 1.100 rustc --version && return
  create_environment rust rust
  link_commands rust rustc cargo cargo-clippy cargo-fmt clippy-driver rustfmt
}
