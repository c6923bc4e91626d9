#!/usr/bin/env bats
# ocount and operf on Xen's domains.
# shellcheck disable=SC2016 # quoted text is for dom0's shell

load ../lab

# Two guests are enough, and the HVM one is slow to boot.
setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  PV=$(boot_guest pv pv 2)
  PVH=$(boot_guest pvh pvh 2)
  FAULTS_BEFORE=$(emulator_faults)
  lab run 'rm -rf /root/.oprofile /var/lib/oprofile'
}
teardown() {
  [[ -z ${FAULTS_BEFORE:-} ]] || lab run 'for name in 0 pv pvh; do xl vcpu-pin $name all all; done'
  tear_down_lab_test
}

# figure NAME FILTER: from the JSON in $COUNTS.
figure() { jq ".rows[] | select(.name == \"$1\") | $2" <<<"$COUNTS"; }

# own_time GUEST: what its last `split` printed.
own_time() { lab run "tr -d '\r' </share/log/guest-$1.log | grep -E '^[0-9]+[.][0-9]{3}$' | tail -n 1"; }

# check_work GUEST SECONDS
check_work() {
  wake "$1"
  COUNTS=$(lab run "ocount --domains=all --format=json guest run $1 'split $2'; xl pause $1")
  local own
  own=$(own_time "$1")
  echo "# $1: $(figure "$1" .running) s and $(figure "$1" .waiting) s waiting; by its own clock $own s"
  between "$(figure "$1" ".running / $own")" 0.9 1.1
}

@test "running times agree with what two guests measure of their work, 2:1" {
  # Each has a CPU to itself, as a guest takes the time that it is kept waiting for its task's own.
  lab run 'xl vcpu-pin 0 all 0; xl vcpu-pin pv all 1; xl vcpu-pin pvh all 1'
  check_work pv 12
  check_work pvh 6
  between "$(figure Domain-0 '.running / .seconds')" 0.001 1.5
}

@test "two busy guests on one CPU both wait, and one that is alone or paused does not" {
  lab run 'xl vcpu-pin pv all 1; xl vcpu-pin pvh all 1'
  wake pv split
  COUNTS=$(lab run 'ocount --domains=pv,pvh --source=poll --format=json sleep 4')
  echo "$COUNTS"
  between "$(figure pv '.waiting / .seconds')" 0 0.25
  equals "$(figure pvh '[.domain, .vcpus, .running, .waiting] | @csv')" "\"$PVH,2,0,0\""
  wake pvh split
  COUNTS=$(lab run 'ocount --domains=pv,pvh --source=poll --format=json -i 3s:2')
  echo "$COUNTS"
  equals "$(figure pvh .waiting_estimated | xargs)" "true true"
  local share
  for share in $(figure pv '.waiting / .seconds') $(figure pvh '.waiting / .seconds'); do
    between "$share" 0.3 1.2
  done
}

# with_interrupts COMMAND: runs it in dom0 with $UNTIL_DONE as its workload, under overflows.
UNTIL_DONE="sh -c 'touch /share/started; until [ -e /share/done ]; do sleep 1; done'"
with_interrupts() {
  lab run 'rm -f /share/started /share/done'
  lab run "$1 $UNTIL_DONE" >"$BATS_TEST_TMPDIR/out" &
  local job=$!
  lab run 'for try in $(seq 60); do [ -e /share/started ] || sleep 1; done'
  lab nmi 400
  lab run 'touch /share/done'
  wait "$job"
}

@test "the table of four events fills for every domain" {
  wake pv split
  wake pvh split
  local events=(cycles instructions READ_REQUEST_L3_CACHE L3_CACHE_MISSES) guest event
  with_interrupts "ocount --domains=0,pv,pvh --source=xenoprof --format=json -e $(IFS=, && echo "${events[*]}")"
  COUNTS=$(cat "$BATS_TEST_TMPDIR/out")
  echo "$COUNTS"
  equals "$(jq '.rows | length' <<<"$COUNTS")" 3
  for guest in Domain-0 pv pvh; do
    for event in "${events[@]}"; do
      equals "$(figure $guest ".$event > .${event}_error and .${event}_estimated")" true
    done
    # Each interrupt is an overflow of all four, and these two have one period.
    between "$(figure $guest .ipc)" 0.9 1.1
  done
}

@test "operf samples Xen's counters for the length of a command" {
  wake pv split
  with_interrupts 'operf -d /tmp/counted --domains=pv --source=xenoprof -e cycles'
  report '--session-dir=/tmp/counted event:cycles'
  between "$(samples " domain$PV-apps")" 50 1200
}

@test "beside a daemon that holds the counters, both tools say so, and still give what needs none" {
  wake pv 'dd if=/dev/urandom of=/dev/null bs=4M'
  lab run 'opcontrol --start --no-vmlinux --source=xenoprof --event=cycles'
  run -1 lab run 'ocount --domains=all -e instructions true'
  contains "$output" "another profiler is using xenoprof"
  run -1 lab run 'operf -d /tmp/once --domains=pv -e instructions true'
  contains "$output" "another profiler is using xenoprof"

  run -0 lab run 'ocount --domains=pv sleep 1'
  contains "$output" "Only the times are measured"
  [[ $output =~ $PV\ +pv\ +2\ +[0-9.]+\ +~ ]]
  lab run 'cp /root/.oprofile/daemonrc /tmp; operf -d /tmp/once --domains=pv sleep 5
           cmp /root/.oprofile/daemonrc /tmp/daemonrc'
  report '--session-dir=/tmp/once -l'
  contains "$(hottest "domain$PV-kernel")" chacha_
}
