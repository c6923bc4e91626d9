#!/usr/bin/env bats
# Events through the perf source. For hardware events on a machine with no PMU, see tests/arm64.
load common
load recorder
load events

setup() { set_up_events; }
teardown() { tear_down_recorder; }

@test "events: the daemon records two software events at once, as perf stat counts them" {
  needs_perf
  opcontrol --no-vmlinux --separate=kernel --event=page-faults:100 --event=context-switches:1 --start
  perf stat -x, -o perf.csv -e page-faults,context-switches ./faults 300000 1
  opcontrol --stop
  contains "$(opreport 2>&1)" "Counted context-switches events"
  near "$(samples_of_faults event:page-faults)" $(($(perf_total page-faults) / 100)) 5
  near "$(samples_of_faults event:context-switches)" "$(perf_total context-switches)" 5
}

@test "events: the kernel and user fields choose where an event counts" {
  # Filling a fresh buffer faults in the kernel, and touch() in user code.
  operf -e page-faults:1:0:1:0,minor-faults:1:0:0:1 \
    sh -c './faults 1000 1; dd if=/dev/zero of=/dev/null bs=1M count=1'
  equals "$(samples ' touch$' -l event:minor-faults)" 1000
  equals "$(samples vmlinux -l event:minor-faults)" 0
  equals "$(samples ' touch$' -l event:page-faults)" 0
  has_samples 16 vmlinux -l event:page-faults
}

@test "events: one that never counts is named" {
  run -0 operf -e page-faults:1,emulation-faults ./faults 100 1
  contains "$output" "emulation-faults never counted"
  lacks "$output" "page-faults never"

  opcontrol --no-vmlinux --event=TIMER --event=emulation-faults --start
  run -0 opcontrol --stop
  contains "$output" "emulation-faults never counted"
}

@test "events: one that cannot open is named, and nothing is recorded" {
  run -1 prlimit --nofile=12:12 operf -e \
    page-faults,minor-faults,major-faults,cpu-clock,task-clock,cpu-migrations,context-switches touch ran
  [[ $output =~ cannot\ open\ [a-z]+-[a-z]+\ on\ CPU ]]
  contains "$output" "raise the limit on open files"
  [[ ! -e ran && ! -e oprofile_data ]]
}

@test "events: cycles and instructions overflow on this machine's PMU" {
  has_pmu || skip "needs a PMU"
  operf -e cycles:1000003,instructions:1000003 ./split 1.5
  for event in cycles instructions; do
    hot=$(samples ' hot$' -l event:$event)
    cold=$(samples ' cold$' -l event:$event)
    between $((1000 * hot / (hot + cold))) 720 780
  done
}
