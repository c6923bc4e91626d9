#!/usr/bin/env bats
# Input beyond a limit is refused by name, within a cap on memory and on CPU time.

load common
load report

setup() {
  set_up_session
  add_app
  mkdir -p "$SESSION/meta"
}

# capped PART COMMAND...: ends by itself, and says PART.
capped() {
  local status=0
  prlimit --as=$((1 << 30)) --cpu=20 "${@:2}" >/dev/null 2>stderr || status=$?
  between "$status" 0 1
  contains "$(<stderr)" "$1"
}

@test "sample files and side files" {
  truncate -s 1T "$(sample_file "$APP" "$LIB")"
  capped "larger than the limit" opreport
  truncate -s 1T "$SESSION/meta/manifest.json"
  capped "manifest.json is larger than the limit" opreport
  yes '[' | head -c 60M >"$SESSION/meta/manifest.json"
  capped "nested too deeply" opreport
  { echo '[' && yes '{},' | head -c 60M; } >"$SESSION/meta/manifest.json"
  capped "too many values" opreport
  rm "$SESSION/meta/manifest.json"
  local file
  for file in timeline stacks tasks; do
    { echo "oprofile-ng $file 1" && yes '' | head -c 100M; } >"$SESSION/meta/$file"
  done
  capped "lines or fields" opreport --by-domain
  capped "lines or fields" opreport --by-process
  capped "lines or fields" opreport --format=folded
}

@test "a stack a million frames deep is no deeper a recursion" {
  awk -v series="$(tree_name "$APP")/{dep}/$(tree_name "$APP")/$EVENT" -v image="{root}$APP" \
    -v key="$(printf %x "$(offset "$APP" leaf)")" 'BEGIN {
      print "oprofile-ng stacks 1\ni " image "\ns " series
      for (n = 0; n < 1000000; ++n) print "f " n " 1 " key
      print "c 1 1000000 3" }' >"$SESSION/meta/stacks"
  equals "$(prlimit --as=$((1 << 30)) --cpu=20 opreport --format=folded | awk -F';' '/ 3$/ { print NF }')" 1000002
}

@test "programs and their debug files" {
  cp "$APP" huge
  # No sections in the header, and 2^30 in the first section's.
  printf '\0\0' | dd of=huge bs=1 seek=60 conv=notrunc status=none
  printf '\0\0\0\100' | dd of=huge bs=1 seek=$(($(od -An -j40 -N8 -tu8 huge) + 32)) conv=notrunc status=none
  truncate -s 1T huge
  add "$PWD/huge" "$PWD/huge" "4096 1"
  capped "not in a usable binary format" opreport -l
}

@test "settings and symbol lists" {
  needs_root
  export OPROFILE_ROOT=$PWD/root
  yes '' | head -c 100M >list
  capped "lines or fields" opcontrol --xen=list
  truncate -s 1T list
  capped "larger than the limit" opcontrol --xen=list
  mkdir -p root/root/.oprofile
  truncate -s 1T root/root/.oprofile/daemonrc
  capped "larger than the limit" opcontrol --callgraph=1
}
