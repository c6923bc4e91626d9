#!/usr/bin/env bats
# Time off a CPU, and tracepoints.
# shellcheck disable=SC2154 # bats sets $stderr

load common
load recorder

setup() {
  set_up_recorder
  [[ -e $BIN/trace.so && -e /sys/kernel/btf/vmlinux ]] || skip "needs a build with BPF, and a kernel with BTF"
  compile waits waits.c -O2 -fomit-frame-pointer -fno-ipa-icf
}
teardown() {
  tear_down_recorder
}

# seconds PATTERN [SPECIFICATION]: of the recorded stacks that match.
seconds() {
  opreport --format=folded "${@:2}" 2>stderr |
    PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { n += $NF } END { print n / 1000 }'
}

is_asleep() { [[ $(<"/proc/$1/wchan") == *sleep* ]]; }

@test "few long and many short waits get their true times, with whole stacks and no frame pointers" {
  local long short
  operf -g -e off-cpu "$WORKLOADS/waits" 40 >true-times
  read -r long short <true-times
  local in_long in_short
  in_long=$(seconds ';__libc_start_main.*;main;few_long;.*nanosleep')
  in_short=$(seconds ';__libc_start_main.*;main;many_short;.*nanosleep')
  echo "# few_long: $in_long s of $long, many_short: $in_short s of $short" >&3
  between "$(jq -n "$in_long / $long")" 0.97 1.03
  between "$(jq -n "100 * $in_long / ($in_long + $in_short)")" 72 78
  lacks "$(<stderr)" "rest on"
  between "$(seconds ';\[blocked\];\[asleep\] ')" "$in_long" 1000
}

@test "with the timer it gives the wall clock, and two programs on one CPU are runnable for half of it" {
  local start=$EPOCHREALTIME
  operf -g -e TIMER,off-cpu taskset -c 0 sh -c 'timeout 2 yes >/dev/null & timeout 2 yes >/dev/null; wait; true'
  between "$(seconds '^[^;]*;yes;')" 3.7 "$(jq -n "2 * ($EPOCHREALTIME - $start)")"
  between "$(seconds '^[^;]*;yes;.*\[runnable\] ')" 1.8 3.5
  between "$(opreport --by-state --format=json | jq '.rows[] | select(.state == "runnable").seconds')" 1.8 4
}

@test "a wait that began before the recording and goes on has its stack, in each second that it covers" {
  in_background "$WORKLOADS/waits"
  WAITER=$!
  eventually is_asleep "$WAITER"
  run -124 timeout -s INT 4 operf -g -e off-cpu -p "$WAITER"
  between "$(seconds ';__libc_start_main.*;main;few_long;')" 2.5 4
  local seconds
  seconds=$(opreport --by-state --interval=1s --format=json | jq -c '[.rows[].state_seconds]')
  between "$(jq max <<<"$seconds")" 0.99 1.01
  between "$(jq length <<<"$seconds")" 3 5
}

@test "more threads than the kernel has copies for get their stacks too" {
  operf -g -e off-cpu python3 -c 'import threading, time
threading.stack_size(1 << 18)
for _ in range(3000): threading.Thread(target=time.sleep, args=(6,)).start()'
  between "$(seconds '_PyEval_EvalFrameDefault;')" 13000 19000
}

@test "it follows a cgroup that is made anew, and --image chooses by the program" {
  local hierarchy
  hierarchy=$(awk '$3 == "cgroup" && $4 ~ /perf_event/ { exit } $3 == "cgroup2" { new = $2 } END { if ($3 != "cgroup") print new }' /proc/mounts)
  [[ -n $hierarchy ]] && mkdir "$hierarchy/oprofile-test-$$" || skip "needs cgroups of its own"
  local group=$hierarchy/oprofile-test-$$
  opcontrol --start --no-vmlinux --event=off-cpu --cgroup="$group" --image="$(command -v sleep)"
  rmdir "$group"
  mkdir "$group"
  has_noticed() { opcontrol --dump && grep -q cgroup-replaced "$CURRENT/meta/ledger.json"; }
  eventually has_noticed
  sleep 0.5
  # shellcheck disable=SC2016 # for the inner shell
  sh -c 'echo $$ >"$1/cgroup.procs"; sleep 1; true' - "$group"
  opcontrol --shutdown
  rmdir "$group"
  between "$(all_samples)" 950 1200
}

@test "in a profile of the whole machine, threads that only idle are left out" {
  in_background "$WORKLOADS/waits"
  WAITER=$!
  eventually is_asleep "$WAITER"
  opcontrol --start --no-vmlinux --event=off-cpu --callgraph=32
  sleep 1
  opcontrol --shutdown
  local rows
  rows=$(opreport --by-process --format=json | jq .rows)
  equals "$(jq "map(select(.pid == $WAITER))" <<<"$rows")" "[]"
  between "$(jq 'map(select(.command == "sleep").samples) | max' <<<"$rows")" 990 1500
  between "$(jq 'map(select(.command | startswith("kworker")).samples) | add // 0' <<<"$rows")" 0 900
  contains "$(opreport --by-domain)" " s "
}

@test "a tracepoint is an event, in operf and in opcontrol's saved settings" {
  operf -e syscalls:sys_enter_clock_nanosleep "$WORKLOADS/waits" 2
  equals "$(opreport --format=json | jq -c '[.rows[0].event, (.rows | map(.samples) | add)]')" \
    '["syscalls-sys_enter_clock_nanosleep",802]'
  opcontrol --no-vmlinux --event=sched:sched_process_exec:2
  opcontrol --start
  for _ in {1..20}; do /bin/true; done
  opcontrol --shutdown
  between "$(opreport --format=json | jq '.rows | map(.samples) | add')" 9 1000
  run -1 operf -e sched:no_such_thing true
  contains "$output" "no tracepoint sched:no_such_thing"
}

@test "what cannot be traced or reported is refused, with the remedy" {
  run -1 operf -e exits true
  contains "$output" "--domains=all"
  run -1 ocount -e off-cpu true
  contains "$output" "can only be recorded"
  operf -e TIMER "$WORKLOADS/split" 0.1
  run -1 opreport --by-state
  contains "$output" "--event=vcpu-states"
  run -1 opreport --by-exit
  contains "$output" "--event=exits"
}
