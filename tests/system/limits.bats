#!/usr/bin/env bats
# Input beyond a limit is refused by name, within a cap on memory and on CPU time.

load common
load report

setup() {
  set_up_session
  add_app
  mkdir -p "$SESSION/meta"
  export OPROFILE_ROOT=$PWD/root
}

# [MIB=N] capped PART COMMAND...: ends by itself, and says PART.
capped() {
  local status=0
  timeout 120 prlimit --as=$((${MIB:-1024} << 20)) --cpu=20 "${@:2}" >/dev/null 2>stderr || status=$?
  between "$status" 0 1
  contains "$(<stderr)" "$1"
}

@test "sample files and side files" {
  truncate -s 1T "$(sample_file "$APP" "$LIB")"
  capped "larger than the limit" opreport
  truncate -s $((64 << 20 | 1)) "$SESSION/meta/ledger.json"
  capped "ledger.json is larger than the limit" opreport --sample-stats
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

@test "compressed debug sections, in either form" {
  local form start
  for form in zlib zlib-gnu; do
    gcc -g -gz=$form -shared -o $form.so "$SOURCES/mix.c"
    add "$PWD/$form.so" "$PWD/$form.so" "$(offset $form.so mix) 1"
    start=$(objdump -h $form.so | awk '$2 ~ /debug_info$/ { print $6 }')
    # In both headers, this byte adds at least 2^40 to the size.
    printf '\1' | dd of=$form.so bs=1 seek=$((16#$start + (${#form} == 4 ? 13 : 6))) conv=notrunc status=none
    capped "debug_info of $PWD/$form.so is left out" opreport -lg "$PWD/$form.so"
  done
}

@test "source files" {
  cp "$SOURCES/mix.c" .
  gcc -g -shared -o mix.so mix.c
  add "$PWD/mix.so" "$PWD/mix.so" "$(offset mix.so mix) 1"
  truncate -s $((256 << 20 | 1)) mix.c
  capped "mix.c is larger than the limit" opannotate -s
  lacks "$(<stderr)" --base-dirs
  yes '' | head -n $((1 << 23 | 1)) >mix.c
  capped "mix.c has more than the limit of 8388608 lines" opannotate -s
}

# numbers NUMBER...: packed, as Protocol Buffers has them.
numbers() { perl -e 'for (@ARGV) { for (; $_ > 127; $_ >>= 7) { print chr($_ & 127 | 128) } print chr }' "$@"; }

# field NUMBER <BYTES
field() {
  local bytes
  bytes=$(mktemp -p .)
  cat >"$bytes"
  numbers $(($1 << 3 | 2)) "$(stat -c %s "$bytes")"
  cat "$bytes"
}

# add_block SECONDS: a block that begins in 1970, with the file "table" for its rows.
add_block() {
  zstd -qf table
  { numbers 0 0 0 0 "$(stat -c %s table.zst)" | field 1 && numbers 0 "$1" 1 0 | field 2 &&
    numbers 0 "$1" | field 3; } >header
  zstd -qf header
  mkdir -p "$SESSION/meta/rows"
  { printf '\x50\x2a\x4d\x18\x0c\0\0\0oprows\2\0' && numbers "$(stat -c %s header.zst)" 0 0 0 &&
    cat header.zst table.zst; } >"$SESSION/meta/rows/00000001.rows"
}

@test "blocks of rows, and intervals" {
  numbers 0 | field 12 >table
  add_block 1000001
  capped "over 1000000 intervals; give a longer --interval" opreport --by-domain --interval=1s
  # A sound table, made too large by a field that readers skip.
  numbers $((99 << 3 | 2)) $((256 << 20)) >>table
  truncate -s +256M table
  add_block 1
  capped "it has no valid size" opreport --by-process
  repeat() { head -c "$2" /dev/zero | tr '\0' "$1"; }
  # One place in one image, which calls itself until the stack has that many frames.
  add_stack_of() {
    {
      { numbers 1 0 0 0 | field 1 && printf '{kern}/a' | field 2; } | field 2
      numbers 0 0 | field 5 && numbers 1 | field 10 && numbers 0 | field 11
      { repeat '\2' "$1" && numbers 0; } | field 12
      { numbers 0 0 && repeat '\1' $(($1 - 2)); } | field 13
      numbers 2 0 | field 14
    } >table
    add_block 1
  }
  add_stack_of $((1 << 24 | 1))
  MIB=400 capped "it has too many entries" opreport --by-process
  add_stack_of $((1 << 24))
  run -1 prlimit --as=$((400 << 20)) opreport --by-process
  contains "$output" "there is not enough memory; allow it more"
}

@test "metrics have 512 domains, and the others still count" {
  [[ -e $BIN/opexport ]] || skip "needs a build with opexport"
  seq 514 | sed 's/.*/guest & g& pvh\nsamples 1 0 & kernel -/' | replay-samples many poll TIMER
  timeout 120 prlimit --as=$((1 << 30)) opexport --metrics --session-dir=many >metrics
  equals "$(grep -c ^oprofile_cpu metrics)" 513
  contains "$(<metrics)" '{domain="(others)",layer="kernel"} 0.002'
}

@test "numbers in options, and events" {
  capped "from 1 to 100000" operf --timer-hz=100001 true
  capped "from 1 to 10000" operf --domain-hz=10001 true
  capped "from 1 to 100" operf --domain-budget=101 true
  capped "25 events are too many; give at most 24" operf -e "$(seq -s, -f page-faults:%g 101 125)" true
  capped "25 events are too many; give at most 24" ocount -e "$(seq -s, -f r%g 25)" true
  capped "not a number below 2^32" operf -e page-faults:4294967296 true
  capped "no interval of whole seconds" opreport --by-domain --interval=1500ms
  capped "too long for --interval; give at most 49710d" opreport --by-domain --interval=99999d
  capped "0 to 100" opreport --threshold=101
  mkdir -p tables/i386/skylake
  truncate -s $((4 << 20 | 1)) tables/i386/skylake/{events,unit_masks}
  OPROFILE_EVENTS_DIR=tables capped "larger than the limit" ophelp --cpu-type=i386/skylake
}

@test "settings and symbol lists" {
  needs_root
  yes '' | head -c 100M >list
  capped "lines or fields" opcontrol --xen=list
  truncate -s 1T list
  capped "larger than the limit" opcontrol --xen=list
  mkdir -p root/root/.oprofile
  truncate -s 1T root/root/.oprofile/daemonrc
  capped "larger than the limit" opcontrol --callgraph=1
  echo NR_CHOSEN=1025 >root/root/.oprofile/daemonrc
  capped "NR_CHOSEN, 1025, is not a valid number. Correct it" opcontrol --callgraph=1
  # This file also keeps a history from starting if one of the sizes is let through.
  truncate -s $((1 << 20 | 1)) root/root/.oprofile/historyrc
  capped "historyrc is larger than the limit" opcontrol --history=on
  capped "from 1M to 4095G" opcontrol --history=on --history-size=1023K
  capped "from 1M to 4095G" opcontrol --history=on --history-size=4096G
}
