# shellcheck shell=bash
# Sourced by tools/demo, tools/test and tools/bench: finds or installs what weft needs, and builds.
#
# The system's compiler and libraries are used if they are all there and new enough. Otherwise the
# libraries come from conda-forge into .deps/, and GCC too if the compiler is too old. A step is
# marked done only once it has succeeded, so an interrupted one starts afresh.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
deps=$root/.deps
conda_prefix=$deps/conda
conda_packages=('onednn=3.*=omp*' libhwloc yaml jansson cmocka meson ninja pkg-config
  protobuf-c libpng zlib libjpeg-turbo libexif libmicrohttpd patchelf)
using_conda=false

print_message() { echo "$*" >&2; }

# run_quietly COMMAND...: shows the command's output only if it fails.
run_quietly() {
  local output
  output=$("$@" 2>&1) && return
  print_message "$output"
  print_message "Failed: $*"
  return 1
}

# is_marked FILE TEXT: whether a step was finished with the settings that TEXT names.
is_marked() { [[ -f $1 && $(<"$1") == "$2" ]]; }

# run_locked COMMAND...: keeps two of these scripts from setting up at once.
run_locked() {
  mkdir -p "$deps"
  {
    if command -v flock >/dev/null; then flock 9; fi
    "$@" 9>&-
  } 9>"$deps/lock"
}

# can_compile [FLAG...]: whether the C program on standard input builds with OpenMP.
can_compile() {
  # shellcheck disable=SC2086  # each of these variables may hold several words
  ${CC:-cc} ${CPPFLAGS:-} ${CFLAGS:-} -fopenmp -x c - -o "$deps/probe" ${LDFLAGS:-} "$@" \
    2>/dev/null && rm "$deps/probe"
}

has_compiler() {
  can_compile <<'END'
#include <omp.h>
#if __GNUC__ < 16 && __clang_major__ < 22
#error too old
#endif
int main(void) { return omp_get_max_threads(); }
END
}

has_system_packages() {
  has_compiler && command -v ninja >/dev/null && command -v protoc-gen-c >/dev/null &&
    printf '1.4\n%s\n' "$(meson --version 2>/dev/null)" | sort --version-sort --check=quiet &&
    pkg-config --exists 'hwloc >= 2.5' 'jansson >= 2.11' yaml-0.1 cmocka libprotobuf-c libpng \
      libjpeg libexif 2>/dev/null &&
    can_compile -ldnnl <<'END'
#include <oneapi/dnnl/dnnl.h>
_Static_assert(DNNL_VERSION_MAJOR == 3 && DNNL_VERSION_MINOR >= 4, "");
_Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP, "");
int main(void) { return !dnnl_version(); }
END
}

explain_packages() {
  cat >&2 <<'END'
weft needs GCC 16 or Clang 22 with OpenMP, meson 1.4, ninja, pkg-config, oneDNN 3.4 or a later 3.x
(built for OpenMP), hwloc 2.5, libyaml, Jansson 2.11 and cmocka; its runner also needs protobuf-c,
libpng, libjpeg and libexif. Either put micromamba, mamba or conda on PATH and run this again, or
install them. For all but the compiler, on Debian 13 (Debian 12's oneDNN is too old):

  sudo apt-get install libc6-dev meson ninja-build pkg-config libdnnl-dev libhwloc-dev \
    libyaml-dev libjansson-dev libcmocka-dev libprotobuf-c-dev protobuf-c-compiler libpng-dev \
    libjpeg-dev libexif-dev
END
}

# Meson keeps reading this file, so a build needs no environment; the rpath does that for binaries.
write_meson_settings() {
  local prefix=${conda_prefix//\'/\\\'} linking=''
  # Conda's linker can't find what a system library, such as MPI's, depends on.
  if [[ -x $conda_prefix/bin/gcc ]]; then linking=", '-Wl,--allow-shlib-undefined'"; fi
  cat >"$conda_prefix/meson.ini" <<END
[constants]
prefix = '$prefix'

[built-in options]
c_args = ['-isystem', prefix / 'include']
c_link_args = ['-L' + prefix / 'lib', '-Wl,-rpath,' + prefix / 'lib'$linking]
pkg_config_path = [prefix / 'lib/pkgconfig']

[binaries]
# Conda's wrapper around pkg-config fails in a path with spaces.
pkg-config = [prefix / 'bin/pkg-config.bin', '--define-prefix']
END
  if [[ -x $conda_prefix/bin/gcc ]]; then
    echo "c = [prefix / 'bin/gcc']" >>"$conda_prefix/meson.ini"
  fi
}

install_conda_packages() {
  local installer
  installer=$(command -v micromamba || command -v mamba || command -v conda) || {
    explain_packages
    return 1
  }
  print_message "Installing from conda-forge into .deps/: ${conda_packages[*]}"
  rm -rf "$conda_prefix" "$root/build"
  run_quietly "$installer" create --yes --prefix "$conda_prefix" --override-channels \
    --channel conda-forge "${conda_packages[@]}"
  # These entries ask for others that are not installed, and only serve static linking.
  sed -i '/^Requires.private:/d' "$conda_prefix"/lib/pkgconfig/{hwloc,libmicrohttpd}.pc
  # These give gcc the paths that meson will, but unquoted, which fails if they have spaces.
  rm -f "$conda_prefix"/lib/gcc/*/*/{,conda.}specs
  write_meson_settings
}

find_or_install_packages() {
  has_compiler || conda_packages+=('gcc>=16' binutils)
  local mark=$conda_prefix/installed settings="$conda_prefix ${conda_packages[*]}"
  if ! is_marked "$mark" "$settings"; then
    if has_system_packages; then return; fi
    install_conda_packages
    echo "$settings" >"$mark"
  fi
  using_conda=true
}

# build_tool meson|ninja ARGUMENT...: runs the one that `set_up` chose.
build_tool() {
  if ! $using_conda; then
    "$@"
  elif [[ $1 == meson ]]; then # a script's first line cannot name a Python in a path with spaces
    PATH=$conda_prefix/bin:$PATH python -m mesonbuild.mesonmain "${@:2}"
  else
    PATH=$conda_prefix/bin:$PATH "$@"
  fi
}

# configure DIRECTORY [MESON OPTION...]: leaves alone a directory that is already configured.
configure() {
  local directory=$1 options=("${@:2}")
  if [[ -f $directory/build.ninja ]]; then return; fi
  if $using_conda; then options+=(--native-file "$conda_prefix/meson.ini"); fi
  rm -rf "$directory"
  run_quietly build_tool meson setup "$directory" "$root" "${options[@]}"
}

set_up() {
  run_locked find_or_install_packages
  run_locked configure "$root/build"
}

# build TARGET: sets up, then builds in build/.
build() {
  set_up
  if [[ ! -x $root/build/weft ]]; then print_message "Building weft"; fi
  run_locked run_quietly build_tool ninja -C "$root/build" "$1"
}
