#!/usr/bin/env bash
# Checks that the libraries export only `weft_` symbols, and that each header compiles alone as C++.
#
# usage: interface.sh SHARED_LIBRARY STATIC_LIBRARY HEADER...
set -euo pipefail

names=$(nm --defined-only --just-symbols --dynamic "$1" && nm --defined-only --just-symbols -g "$2")
[[ $(grep -c '^weft_session_run$' <<<"$names") == 2 ]]
# A name with a dot is compiler-generated or an archive member, and can't collide with a C symbol.
if grep -v -e '^weft_' -e '\.' -e '^$' <<<"$names"; then
  echo "The symbols above are exported without the weft_ prefix." >&2
  exit 1
fi

if ! command -v "${CXX:=c++}" >/dev/null; then exit 77; fi # meson's exit code for a skipped test
for header in "${@:3}"; do
  echo "#include \"$header\"" |
    "$CXX" -std=c++11 -Wall -Wextra -Wpedantic -Werror -fsyntax-only -x c++ -
done
