#!/usr/bin/env bats
# Why a guest is slow: the states of its vCPUs, its exits, and its tasks that are stuck.
# shellcheck disable=SC2016 # quoted text is for the lab's shell

load ../counters

setup() { own_lab states; }
teardown() {
  [[ -z $(lab_obstacle) ]] || return 0
  [[ ${GUEST:-} != guest ]] || retry_if_emulator_faults_exceed 0
  lab down
}

START='opcontrol --start --no-vmlinux --timer-hz=50 --passive-domains=all'

rows_of() { lab run "opreport --format=json $1" | jq .rows; }

# record SECONDS EVENTS ACCOUNT: sets $BEFORE and $AFTER to "SECONDS-SINCE-1970 UPTIME WHAT-THE-ACCOUNT-PRINTS".
record() {
  local times
  times=$(lab run "now() { echo ACCOUNT \$(date +%s) \$(cut -d' ' -f1 /proc/uptime) \$($3); }
    opcontrol --reset; $START $2; sleep 5; opcontrol --reset; now; sleep $1; now; opcontrol --stop; opcontrol --shutdown")
  read -ra BEFORE < <(sed -n 's/^ACCOUNT //p' <<<"$times" | head -n 1)
  read -ra AFTER < <(sed -n 's/^ACCOUNT //p' <<<"$times" | tail -n 1)
}

# The account has the seconds that web and db have been runnable.
check_states() {
  local rows place=2 pair own stretch="--since=@$((BEFORE[0] + 1)) --until=@$((AFTER[0] - 1))"
  local wall=$((AFTER[0] - BEFORE[0] - 2))
  rows=$(rows_of "--by-state $stretch")
  lab run "opreport --by-state -t 0.5 $stretch" | sed 's/^/# /' >&3
  # total FIELD FILTER
  total() { jq "map(select(.name == \"${pair%:*}\" and $2).$1) | add // 0" <<<"$rows"; }
  for pair in web:db db:web; do
    own=$(jq -n "100 * (${AFTER[place]} - ${BEFORE[place]}) / (${AFTER[1]} - ${BEFORE[1]})")
    echo "# ${pair%:*}: $(total seconds true) s in $wall, and runnable for $own% by the hypervisor" >&3
    between "$(total percent '.state == "runnable"')" "$(jq -n "$own - 5")" "$(jq -n "$own + 5")"
    between "$(total percent ".state == \"runnable\" and .cause == \"${pair#*:}\"")" 35 60
    between "$(jq -n "$(total seconds true) / $wall")" 0.98 1.02
    place=3
  done
}

# check_held_by CAUSE: the busy guest may have a quarter of a CPU.
check_held_by() {
  lab run 'opreport --by-state -t 0.5' | sed 's/^/# /' >&3
  between "$(rows_of --by-state | jq "map(select(.state == \"runnable\" and .cause == \"$1\").percent) | add")" 60 80
}

# check_exits REASON: sets $EXITS to the count of the first row.
check_exits() {
  local first
  lab run 'opreport --by-exit -t 0.5' | sed 's/^/# /' >&3
  first=$(rows_of '--by-exit domain:web' | jq '.[0]')
  equals "$(jq -r '"\(.reason), \(.detail), \(.function)"' <<<"$first")" "$1, read port 0x3e8, read_port"
  between "$(jq .seconds <<<"$first")" 0.001 1000
  EXITS=$(jq .count <<<"$first")
}

@test "on KVM, states add up and name the neighbour, exits are exact, and a stuck task has its stack" {
  LAB_NATIVE=kvm LAB_CPUS=1 LAB_CPU_MODEL=EPYC,+svm,+npt lab up
  lab run 'truncate -s 64M /tmp/disk; kvm-guest boot db vmlinux; kill -STOP $(cat /tmp/db.pid)
           kvm-guest boot web vmlinux -drive file=/tmp/disk,format=raw,if=virtio,throttling.iops-total=2
           kvm-guest run web "split &"; kill -CONT $(cat /tmp/db.pid); kvm-guest run db "split &"'
  record 30 --event=vcpu-states 'for name in web db; do
    awk "\$1 > ran { ran = \$1; waited = \$2 } END { print waited / 1e9 }" /proc/$(cat /tmp/$name.pid)/task/*/schedstat; done'
  check_states

  lab run "kill \$(cat /tmp/db.pid); mkdir /tmp/groups; mount -t cgroup2 none /tmp/groups; cd /tmp/groups
           echo +cpu >cgroup.subtree_control; mkdir web; echo 25000 100000 >web/cpu.max; cat /tmp/web.pid >web/cgroup.procs
           $START; sleep 3; opcontrol --reset; sleep 8; opcontrol --shutdown; echo max >web/cpu.max"
  check_held_by '(quota)'

  lab run "kvm-guest run web 'killall split; read_port 200000 &'"
  lab run "opcontrol --reset; $START --event=exits; sleep 10; kvm-guest run web 'killall read_port'; opcontrol --reset
           kvm-guest run web 'read_port 20000'; opcontrol --shutdown"
  check_exits io
  between "$EXITS" 20000 20000

  lab run "kvm-guest run web 'for name in \$(cat /modules/order); do insmod /modules/\$name.ko; done'
           kvm-guest run web 'dd if=/dev/vda of=/dev/null bs=4k iflag=direct &'
           opcontrol --reset; $START --event=off-cpu --callgraph=32; sleep 20; opcontrol --shutdown"
  local folded
  folded=$(lab run 'opreport --format=folded domain:web event:off-cpu')
  echo "# $(sort -k2 -rn <<<"$folded" | head -n 1)" >&3
  between "$(awk '/^web;dd;.*;vfs_read;.*io_schedule.*uninterruptible/ { n += $NF } END { print n }' <<<"$folded")" 8000 22000
}

@test "on Xen, states add up and name the neighbour, exits are exact, and the buffers are given back" {
  GUEST=guest
  lab up
  lab run 'guest boot web pvh 1 cpus=\"1\"; xl pause web; guest boot db pv 1 cpus=\"1\"; xl unpause web
           xl vcpu-pin 0 all 0; guest run web "split &"; guest run db "split &"'
  # Busy guests are runnable whenever they do not run.
  record 30 '--event=vcpu-states --domain-hz=2' 'for name in web db; do
    xl list $name | awk -v now=$(cut -d" " -f1 /proc/uptime) "NR == 2 { print now - \$NF }"; done'
  check_states

  lab run "xl destroy db; guest run web 'killall split; read_port 200000 &'
           opcontrol --reset; $START --event=exits; sleep 10
           while opcontrol --status | grep -q 'no symbols yet'; do sleep 2; done
           guest run web 'killall -q read_port'; opcontrol --reset; guest run web 'read_port 20000'; opcontrol --shutdown"
  check_exits io
  between "$EXITS" 19600 20000

  # A tapdisk is known by what its toolstack writes, so any process can stand in for one.
  lab run "yes >/dev/null & xenstore-write backend/vbd3/\$(xl domid web)/768/kthread-pid \$!
           opcontrol --reset; $START --event=TIMER --domain-hz=2
           for try in 1 2 3 4 5 6; do sleep 3; opreport --by-process | grep ' yes .* web' && break; done
           opcontrol --reset; sleep 4; opcontrol --shutdown; kill \$!"
  equals "$(rows_of --by-process | jq -r '.[] | select(.command == "yes").serves')" web

  lab run "guest run web 'split &'; xl sched-credit2 -d web -c 25; $START --event=vcpu-states; opcontrol --reset
           sleep 8; opcontrol --shutdown; xl sched-credit2 -d web -c 0"
  check_held_by '(cap)'

  # xentrace can have the buffers after us, and keeps them beside us.
  lab run "/usr/lib/xen-*/bin/xentrace -D -s 200 -e 0x21000 /tmp/trace >/dev/null 2>&1 & sleep 3"
  run -0 lab run "opcontrol --reset; $START --event=vcpu-states; sleep 5; opcontrol --shutdown
                  size=\$(wc -c </tmp/trace); sleep 3; [ \$(wc -c </tmp/trace) -gt \$size ]; killall xentrace"
  contains "$output" "The states of vCPUs are estimates: another program, such as xentrace"
  between "$(rows_of --by-state | jq 'map(select(.state == "running").percent) | add')" 50 100
}
