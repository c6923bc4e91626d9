#!/usr/bin/env bats
# opcontrol's actions, messages, settings and refusals.
# shellcheck disable=SC2154 # bats sets $stderr

load common
load recorder

setup() { set_up_recorder; }
teardown() { tear_down_recorder; }

# refused PART ARGUMENT...: one line on stderr, status 1, the same settings, and no daemon.
refused() {
  local before
  before=$(cat "$DAEMONRC" 2>&1 || true)
  run -1 --separate-stderr opcontrol "${@:2}"
  contains "$stderr" "$1"
  equals "${#stderr_lines[@]}" 1
  equals "$output" ""
  equals "$(cat "$DAEMONRC" 2>&1)" "$before"
  [[ ! -e $OPROFILE_ROOT/run/oprofile/control ]]
}

@test "a life cycle prints what OProfile printed" {
  run -0 --separate-stderr opcontrol --start-daemon --no-vmlinux --event=TIMER
  [[ ${lines[0]} == "ATTENTION: "* ]]
  equals "${output#*$'\n'}" "Using 2.6+ OProfile kernel interface.
Using log file $SESSION_DIR/samples/oprofiled.log
Daemon started."
  local pid
  pid=$(daemon_pid)
  equals "$(cat "/proc/$pid/comm")" oprofiled
  equals "$(opcontrol --status | head -n 1)" "Daemon paused: pid $pid"
  equals "$(opcontrol -s | tail -n +2)" "Profiler running."
  equals "$(opcontrol --status | head -n 1)" "Daemon running: pid $pid"
  equals "$(opcontrol -d)" ""
  equals "$(opcontrol --reset)" "Signalling daemon... done"
  equals "$(opcontrol -t)" "Stopping profiling."
  equals "$(opcontrol -t)" ""
  opcontrol -s
  equals "$(opcontrol -h)" $'Stopping profiling.\nKilling daemon.'
  [[ ! -e $SESSION_DIR/lock && ! -s /proc/$pid/cmdline ]]
  run cat "$SESSION_DIR/samples/oprofiled.log"
  [[ ${lines[0]} == "oprofiled started "* && ${lines[-1]} == "oprofiled stopped "* ]]
  equals "${lines[1]}" "kernel pointer size: 8"
}

@test "settings add up, persist, and are shown as OProfile showed them" {
  opcontrol --setup --no-vmlinux --separate=library,kernel, -c 12
  opcontrol -i /bin/a,./b --buffer-size 65536 --buffer-watershed=0x100 --cpu-buffer-size=4096
  opcontrol --event=page-faults:1000:0:0:1 -e TIMER
  equals "$(opcontrol --status)" "Daemon not running
Session-dir: $SESSION_DIR
Event 0: page-faults:1000:0:0:1
Event 1: TIMER:0:0:1:1
Separate options: library kernel
vmlinux file: none
Image filter: /bin/a,$PWD/b
Call-graph depth: 12
Buffer size: 65536
CPU buffer watershed: 256
CPU buffer size: 4096"
  opcontrol --image all --event default -p thread --buffer-size=0 --buffer-watershed=0
  run opcontrol --status
  contains "$output" $'Separate options:  thread\nvmlinux file: none\nImage filter: none'
  lacks "$output" page-faults
  lacks "$output" "Buffer size"
}

@test "changes made while the daemon runs add up, and wait for the next one" {
  opcontrol --start --no-vmlinux
  contains "$(opcontrol --separate=cpu)" "The profiling daemon is currently active"
  opcontrol --callgraph=3 --session-dir=elsewhere
  contains "$(opcontrol --status)" "Separate options: none"
  opcontrol --shutdown
  run opcontrol --status
  contains "$output" "Session-dir: $PWD/elsewhere"
  contains "$output" "Separate options:  cpu"
  contains "$output" "Call-graph depth: 3"
  [[ ! -e ${DAEMONRC}_new ]]
}

@test "--verbose shows the settings, and has the daemon log its ledger" {
  run -0 opcontrol --start --no-vmlinux -V --buffer-size=9000
  contains "$output" $'BUF_SIZE 9000\nBUF_WATERSHED default value'
  contains "$output" "executing oprofiled --session-dir=$SESSION_DIR"
  eventually grep -q '^Nr. samples received' "$SESSION_DIR/samples/oprofiled.log"
}

@test "teardown is harmless when nothing runs" {
  local action
  for action in --reset --deinit --init --reset --deinit --deinit; do
    run -0 opcontrol "$action"
    equals "$output" ""
  done
  for action in --stop --shutdown; do
    run -0 --separate-stderr opcontrol "$action"
    equals "$output/$stderr" "/Daemon not running"
  done
  run -0 opcontrol --save=nothing
  contains "$output" "nothing to save"
  run -1 opcontrol --dump
  contains "$output" "is the oprofile daemon running?"
}

@test "help goes to stderr, and bash can run opcontrol with no other program on the PATH" {
  run -0 --separate-stderr opcontrol
  contains "$stderr" "--passive-domains"
  equals "$output" ""
  run -0 --separate-stderr opcontrol '-?'
  contains "$stderr" "--start-daemon"
  contains "$(opcontrol -v)" "opcontrol: oprofile 0.9.9"
  PATH=/nowhere /bin/bash "$BIN/opcontrol" --start
  PATH=/nowhere /bin/bash "$BIN/opcontrol" --dump
}

@test "bad input gets one line, and changes nothing" {
  opcontrol --no-vmlinux --separate=lib
  refused 'Unknown option "--strat". See opcontrol --help' --strat
  refused 'Unknown option "start"' start
  refused "NO_SUCH_EVENT" --start --separate=cpu --event=NO_SUCH_EVENT:6000
  refused "invalid --separate= argument: process" --separate=process
  refused "Argument for --callgraph, deep, is not a valid number" -c deep
  refused "from 1 to 100000" --timer-hz=0
  refused "No value given for option --vmlinux" --vmlinux=
  refused "The specified vmlinux file \"/no/vmlinux\" doesn't exist" --start --vmlinux=/no/vmlinux
  refused 'The specified XenImage file "/no/xen" does not exist' --xen=/no/xen
  refused "does not seem to be valid" --xen=/etc/passwd
  refused "is not valid argument" '--image=a;reboot'
  refused 'Option "--stop" not valid with other options' --dump --stop
  refused 'Option "--setup" not valid with "--reset"' --reset --no-vmlinux
  refused "No options specified for --setup" --setup
  refused "Option --verbose may only be used with" --dump --verbose
  refused "cannot change directory" --save=../x
  refused "can only be used with option \"--start-daemon\" or \"--start\"." --domains=1
  refused "can only be used with option \"-start-daemon\"." --start --active-domains=0
  refused "# of passive domains and # of passive images doesn't match." \
    --start --passive-domains=1,2 --domains-images=/boot/a
  refused "domain 0 cannot be a passive domain" --start --passive-domains=0
  refused "domain" --start --separate=cpu --passive-domains=no-such-guest
  refused "cannot open /etc/passwd" --start --session-dir=/etc/passwd/samples
}

@test "daemonrc is data, and a damaged one does not prevent a shutdown" {
  opcontrol --start --no-vmlinux
  # shellcheck disable=SC2016 # it must reach the file unexpanded
  echo 'VMLINUX=$(touch ran)' >>"$DAEMONRC"
  run -0 opcontrol --shutdown
  contains "$output" "Killing daemon."
  refused "daemonrc is damaged at line" --start
  refused "remove it to start from the defaults" --status
  [[ ! -e ran ]]
}

@test "a daemonrc that OProfile wrote works, and keeps the keys that mean nothing here" {
  mkdir -p "${DAEMONRC%/*}"
  printf '%s\n' "SESSION_DIR=$PWD/old" CHOSEN_EVENTS_0=CPU_CLK_UNHALTED:1000000:0:1:1 NR_CHOSEN=1 \
    SEPARATE_LIB=1 SEPARATE_KERNEL=0 SEPARATE_THREAD=0 SEPARATE_CPU=0 VMLINUX=none IMAGE_FILTER= \
    NOTE_SIZE=0 CALLGRAPH=0 XENIMAGE=none >"$DAEMONRC"
  opcontrol --start --callgraph=2
  [[ -e old/lock ]]
  grep -qx NOTE_SIZE=0 "$DAEMONRC"
  grep -qx CHOSEN_EVENTS_0=CPU_CLK_UNHALTED:1000000:0:1:1 "$DAEMONRC"
}

@test "with no PMU, cycles become the timer and other hardware events are refused" {
  ! has_pmu || skip "needs a machine with no PMU"
  refused "PMU" --start --event=LLC_MISSES:6000:0x41
  run -0 --separate-stderr opcontrol --start --no-vmlinux --event=CPU_CLK_UNHALTED:100000
  contains "$stderr" "Using the timer in place of CPU_CLK_UNHALTED"
  "$WORKLOADS/split" 0.2
  opcontrol --stop
  run -0 opreport event:CPU_CLK_UNHALTED
  contains "$output" "Profiling through timer interrupt"
  contains "$output" split
  lacks "$output" "Counted CPU_CLK_UNHALTED"
}

@test "users may ask for the status and a dump, and read what root recorded" {
  umask 077
  opcontrol --callgraph=5
  chmod 700 "$OPROFILE_ROOT/root"
  contains "$(as_user opcontrol --status)" "Call-graph depth: 5"
  opcontrol --start --event=TIMER
  "$WORKLOADS/split" 0.2
  contains "$(as_user opcontrol --status)" "Daemon running: pid $(daemon_pid)"
  as_user opcontrol --dump
  as_user opreport -l | grep -q vmlinux
  contains "$(as_user opreport)" split
  run -1 as_user opcontrol --shutdown
  contains "$output" "run all else as root"
  run -1 as_user oprofiled --session-dir=/tmp
  contains "$output" "only root"
  contains "$(opcontrol --status)" "Daemon running"
}

@test "a second daemon is refused, and the first carries on" {
  opcontrol --start --no-vmlinux
  local pid
  pid=$(daemon_pid)
  run -1 oprofiled --session-dir="$PWD/other" --no-vmlinux
  equals "$output" "oprofiled error: oprofiled is already running; end it with opcontrol --shutdown"
  [[ ! -e other ]]
  run -1 env OPROFILE_ROOT="$PWD/second" opcontrol --start --session-dir="$SESSION_DIR"
  contains "$output" "another profiler is recording into"
  equals "$(opcontrol --start | tail -n +2)" "Profiler running."
  equals "$(daemon_pid)" "$pid"
}

@test "a stale lock never gets another process signalled" {
  opcontrol --no-vmlinux
  in_background sleep 600
  mkdir -p "$SESSION_DIR"
  printf %s $! >"$SESSION_DIR/lock"
  run -0 opcontrol --shutdown
  equals "$output" "Detected stale lock file. Removing."
  kill -0 $!
}

@test "/dev/oprofile exists from --init to --deinit" {
  local fs=$OPROFILE_ROOT/dev/oprofile
  opcontrol --init
  equals "$(cat "$fs/enable" "$fs/pointer_size" "$fs/stats/cpu0/sample_lost_overflow")" $'0\n8\n0'
  if has_pmu; then
    contains "$(cat "$fs/cpu_type")" /
  else
    cmp "$fs/cpu_type" <(printf timer)
  fi
  [[ -e $fs/0/unit_mask ]]
  opcontrol --deinit
  [[ ! -e $fs ]]
}

@test "--check says what works and how to enable the rest, and changes nothing" {
  run -0 opcontrol --check
  contains "$output" "Source perf      yes"
  equals "$(grep -cE '^.{17}(yes  .|no   .*; .)' <<<"$output")" "${#lines[@]}"
  equals "$(find "$OPROFILE_ROOT" -name oprofile -o -name .oprofile 2>/dev/null)" ""
}
