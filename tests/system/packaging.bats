#!/usr/bin/env bats
# What is installed beside the programs.

load common

PROGRAMS=(ocount op-check-perfevents opannotate oparchive opcontrol operf opgprof ophelp opimport
  opjitconv opreport oprofiled)
[[ ! -e $BIN/opexport ]] || PROGRAMS+=(opexport)

@test "each manual page has exactly its program's options" {
  local program
  for program in "${PROGRAMS[@]}"; do
    diff <("$program" --help 2>&1 | sed -nE 's/^ {2}((-.), | {4})(--[a-z0-9-]+).*/\2 \3/p' | sort) \
      <(sed -n '/^\.SH OPTIONS/,/^\.SH [^O]/{/^\.TP/{n;p}}' "$SOURCE_TREE/docs/man/$program.1" |
        sed -E 's/\\f.|\\//g; s/^((-.), )?(--[a-z0-9-]+).*/\2 \3/' | sort)
  done
}

@test "groff finds no fault in the manual pages" {
  equals "$(groff -man -ww -z "$SOURCE_TREE"/docs/man/* 2>&1)" ""
}

# complete_line LINE
complete_line() {
  # shellcheck source=../../packaging/completion.bash
  source "$SOURCE_TREE/packaging/completion.bash"
  COMP_LINE=$1 COMP_POINT=${#1} _oprofile "${1%% *}"
  echo "${COMPREPLY[*]}"
}

@test "bash completes options, events, domains and fixed values" {
  equals "$(complete_line 'opcontrol --start')" '--start --start-daemon'
  equals "$(complete_line 'opreport --session')" '--session-dir='
  equals "$(complete_line 'opcontrol --event=l3-m')" l3-misses
  equals "$(complete_line 'ocount -e cycles,context-s')" cycles,context-switches
  equals "$(complete_line 'opreport --merge=cpu,tg')" cpu,tgid
  # shellcheck disable=SC2016,SC2317 # a guest's name, which must stay text
  xl() { printf '%s\n' 'Name ID' 'Domain-0 0' 'web 1' 'w$(reboot) 2'; }
  # shellcheck disable=SC2016
  equals "$(complete_line 'operf --domains=w')" 'web w\$\(reboot\)'
}

@test "the packages and the module carry the release's version" {
  local version
  version=$(opcontrol --version | sed -E 's/.*oprofile-ng ([0-9.]+).*/\1/')
  cd "$SOURCE_TREE"
  contains "$(head -n 1 debian/changelog)" "($version)"
  contains "$(grep '^Version:' packaging/oprofile-ng.spec) " " $version "
  contains "$(cat kernel-module/dkms.conf)" "PACKAGE_VERSION=\"$version\""
}

@test "an installation below DESTDIR is removed whole" {
  local root=$BATS_TEST_TMPDIR/root
  make -s -C "$BIN/.." install DESTDIR="$root" >/dev/null
  equals "$(find "$root" -name 'o*.1' | wc -l)" "${#PROGRAMS[@]}"
  contains "$(cat "$(find "$root" -name oprofile.service)")" "/bin/opcontrol --start"
  contains "$(cat "$(find "$root" -name oprofile-history.service)")" "/bin/opcontrol --history=on"
  equals "$(find "$root" -path '*/share/doc/oprofile/op*.xsd' -type f | wc -l)" 2
  # A compiler can be built against what is installed, and run with it.
  local agents
  agents=$(dirname "$(find "$root" -path '*/oprofile/libopagent.so')")
  gcc -xc - -o "$root.client" -include "$(find "$root" -path '*/include/opagent.h')" \
    -L"$agents" -lopagent <<<'int main(void) { return op_major_version() - 1; }'
  LD_LIBRARY_PATH=$agents "$root.client"
  # The programs know where each plug-in is installed.
  local plugin
  for plugin in "$agents"/[!l]*; do contains "$(grep OP_INSTALLED_NAMES "$BIN/../config.h")" "\"${plugin##*/}\"}"; done
  [[ ! -e $BIN/libjvmti_oprofile.so ]] || cmp {"$BIN","$agents"}/libjvmti_oprofile.so
  make -s -C "$BIN/.." uninstall DESTDIR="$root" >/dev/null
  equals "$(find "$root" ! -type d)" ""
}
