#!/usr/bin/env bats
# The calls that real programs make, in their order, each named for its program.

load common
load recorder

setup() {
  set_up_recorder
  PROGRAM=$WORKLOADS/split
  VMLINUX=$PWD/vmlinuz
  gzip </bin/sh >"$VMLINUX"
  mkdir modules
}
teardown() { tear_down_recorder; }

# oc 'ARGUMENTS'...: one call of opcontrol for each, all of which must succeed.
oc() {
  local call arguments
  for call in "$@"; do
    read -ra arguments <<<"$call"
    opcontrol "${arguments[@]}"
  done
}

work() { "$PROGRAM" 0.15 >/dev/null; }

# names_hot COMMAND...
names_hot() {
  run -0 --separate-stderr "$@"
  grep -qE '^[0-9]+ .* hot$' <<<"$output" || fail "no row for hot in: $output"
}

@test "Percona's pt-stalk" {
  oc --init '--start --no-vmlinux'
  work
  oc --stop --dump
  kill "$(daemon_pid)"
  oc --save=pt_collect_2026_01_01
  names_hot opreport --demangle=smart --symbols --merge tgid session:pt_collect_2026_01_01 "$PROGRAM"
}

@test "gprof2dot, and CASA's regression runner" {
  oc --callgraph=16 --start
  work
  oc --stop --dump
  names_hot opreport -cgf
  names_hot opreport -clf image-exclude:/no-vmlinux "$PROGRAM"
}

@test "autotest" {
  oc "--setup --vmlinux=$VMLINUX --event=default" --shutdown --reset --start
  dd if=/dev/urandom of=/dev/null bs=1M count=50
  oc --stop --dump
  contains "$(opreport -l "$VMLINUX" -p modules)" chacha
  contains "$(opreport --long-filenames)" vmlinux
  oc --shutdown
}

@test "libhugetlbfs" {
  local call
  for call in --reset --stop --reset --deinit; do bash "$BIN/opcontrol" "$call"; done
  bash "$BIN/opcontrol" --setup --event=CPU_CLK_UNHALTED:1000000 --vmlinux="$VMLINUX"
  bash "$BIN/opcontrol" --start
  equals "$(opcontrol --list-events)" "$(ophelp)"
  [[ -s $OPROFILE_ROOT/dev/oprofile/cpu_type ]]
  work
  oc --dump
  has_samples 50 split
}

@test "mmtests" {
  oc --stop --deinit '--start --no-vmlinux'
  work
  bash "$BIN/opcontrol" --dump
  names_hot opreport -p modules -l
  oc --stop --deinit
}

@test "Eclipse Linux Tools" {
  oc --init "--setup --separate=library,kernel, --no-vmlinux --image=$PROGRAM --callgraph=0 \
             --event=CPU_CLK_UNHALTED:1000000:0:1:1" --start-daemon --start
  work
  oc --dump
  [[ -s $SESSION_DIR/lock && -s $SESSION_DIR/complete_dump && -s $SESSION_DIR/samples/oprofiled.log ]]
  oc --stop --shutdown
  contains "$(opreport -Xdg event:CPU_CLK_UNHALTED)" 'name="hot"'
  oc --reset --deinit
}

@test "MariaDB's sysbench runner" {
  oc '--setup --no-vmlinux --separate=lib,kernel,thread' --start-daemon --start
  work
  oc --dump --stop
  names_hot as_user opreport --demangle=smart --threshold 0.5 --symbols --long-filenames \
    --merge tgid "$PROGRAM"
  oc --deinit --reset
  run -1 opreport
}

@test "dbt2" {
  oc "--vmlinux=$VMLINUX -c 100" '--start-daemon -e CYCLES:1500000:0:1:1' --start --reset
  work
  oc --dump --stop --shutdown
  opreport -l -c -p modules -o report
  names_hot cat report
}

@test "wrstat" {
  oc --reset --deinit --separate=cpu --event=CPU_CLK_UNHALTED:1000000 \
    "--start --no-vmlinux --session-dir=$PWD/results/"
  work
  oc --stop --dump --shutdown
  names_hot opreport --session-dir="$PWD/results/" -l
}

@test "Pyston" {
  oc "--image $PROGRAM" --reset --start
  work
  oc --stop --dump '--image all --event default --cpu-buffer-size=0 --buffer-size=0 --buffer-watershed=0' \
    --deinit --init
  names_hot opreport -l -t 0.2 -a "$PROGRAM"
  contains "$(opcontrol --status)" "Image filter: none"
  [[ ! -e oprofile_data ]]
}

@test "lana's optop" {
  mkdir -p a/b
  cd a/b
  oc --reset --shutdown --init '--setup --vmlinux=../../vmlinuz --separate=cpu' --status
  cd /
  oc --start
  for _ in 1 2 3; do
    work
    oc --dump
    names_hot opreport -l -p "$WORKLOADS"
    oc --reset
  done
}

@test "Squey's benchmark" {
  cp "$PROGRAM" nred
  oc --start
  for _ in 1 2 3 4 5; do
    oc --reset
    ./nred 0.1
    oc --dump
    has_samples 50 nred ./nred
  done
}

@test "etorrent and combinatorrent" {
  { has_pmu && grep -q GenuineIntel /proc/cpuinfo; } || skip "needs an Intel PMU"
  oc "--setup --vmlinux=$VMLINUX" --init \
    '--event=CPU_CLK_UNHALTED:100000:0x00:0:1 --event=L2_LINES_IN:2000:0:0:1' --reset \
    '--start --separate=thread,library'
  work
  oc --dump --shutdown
  names_hot opreport -l --merge=tgid
}

@test "etorrent's sequence, with cycles alone" {
  oc "--setup --vmlinux=$VMLINUX" --init --event=CPU_CLK_UNHALTED:1000000:0x00:0:1 --reset \
    '--start --separate=thread,library'
  work
  oc --dump --shutdown
  names_hot opreport -l --merge=tgid
  lacks "$output" vmlinux
}

@test "liquid-dsp and http_cache" {
  oc '--setup --no-vmlinux' --reset --start
  work
  oc --shutdown
  names_hot opreport -l
  oc --reset '--start --no-vmlinux'
  work
  oc --dump --shutdown
  cd "$WORKLOADS"
  names_hot opreport -l ./split
  contains "$(opreport -d)" hot
}

@test "a script that neither dumps nor stops" {
  oc --deinit '--no-vmlinux --separate=kernel' --init --reset --start
  work
  eventually has_samples 50 ' hot$' -l "$PROGRAM"
}

@test "B2G" {
  local range
  range=$(awk '$3 == "_stext" { a = $1 } $3 == "_etext" { print "0x" a ",0x" $1 }' /proc/kallsyms)
  # Android's opcontrol needed a bare --setup, which OProfile's own has always refused.
  run -1 opcontrol --setup
  oc "--vmlinux=$VMLINUX" "--kernel-range=$range" --event=CPU_CYCLES --start
  work
  oc --stop
  names_hot opreport -l
  run -1 grep -r "${range%,*}" "$OPROFILE_ROOT/run" "$SESSION_DIR" "/proc/$(daemon_pid)/cmdline"
}

@test "a MySQL harness, and a triage script" {
  oc '--no-vmlinux --callgraph=7' "-i $PROGRAM" --start
  equals "$(as_user opcontrol --status | sed -n 's/.*depth: //p')" 7
  opcontrol --status | grep 'Daemon running'
  work
  oc --dump
  names_hot opreport --merge=tgid --callgraph -l
}
