#!/usr/bin/env bats
# opreport --by-domain on real guests.
# shellcheck disable=SC2016 # quoted text is for dom0's shell

load ../counters

setup() { set_up_lab_test; }
teardown() {
  [[ -z ${FAULTS_BEFORE:-} ]] || lab run 'for name in 0 pv pvh; do xl vcpu-pin $name all all; done'
  tear_down_lab_test
  [[ -z ${HAS_MODULE:-} ]] || lab run 'opcontrol --deinit; rm -r /lib/modules'
}

# table OPREPORT-ARGUMENTS: sets $TABLE.
table() {
  TABLE=$(lab run "opreport --by-domain --format=json $1")
}

# total NAME FIELD [JQ-CONDITION]
total() {
  jq "[.rows[] | select(.name == \"$1\" and .layer != \"idle\" and (${3:-true})).$2] | add" <<<"$TABLE"
}

# own_seconds GUEST: what its last `split` has printed.
own_seconds() { lab run "tr -d '\r' </share/log/guest-$1.log | grep -E '^[0-9]+\.[0-9]+\$' | tail -n 1"; }

within_a_tenth() { between "$1" "$(jq -n "$2 * 0.9")" "$(jq -n "$2 * 1.1")"; }

@test "two guests' times agree with their own, and --interval shows the one that starts later" {
  # Each has a CPU to itself, as a guest's kernel charges the time that it waits to the running task.
  lab run 'xl vcpu-pin 0 all 0; xl vcpu-pin pv all 1; xl vcpu-pin pvh all 1
           opcontrol --start --no-vmlinux --passive-domains=pv,pvh
           xl unpause pv; guest run pv "split 16"; xl pause pv
           date +%s >/tmp/halfway
           xl unpause pvh; guest run pvh "split 8"; xl pause pvh
           opcontrol --stop'
  table ''
  local guest halfway
  for guest in pv pvh; do
    echo "# $guest: $(total $guest estimated_seconds) s, by itself $(own_seconds $guest) s" >&3
    within_a_tenth "$(total $guest estimated_seconds)" "$(own_seconds $guest)"
  done
  equals "$(total pv samples '.layer == "hypervisor"')" null

  halfway=$(lab run 'cat /tmp/halfway')
  table --interval=2s
  equals "$(total pvh samples ".time + .seconds < $halfway")" 0
  within_a_tenth "$(total pvh estimated_seconds ".time + .seconds >= $halfway")" "$(own_seconds pvh)"
  equals "$(total pv samples ".time > $halfway + 2")" 0
}

has_samples() {
  lab nmi 200
  lab run 'opcontrol --dump'
  table ''
  (($(total "$1" samples "$2") >= $3))
}

@test "four events fill the table for every domain" {
  wake pv split
  wake pvh 'dd if=/dev/urandom of=/dev/null bs=4M'
  local events=(CPU_CLK_UNHALTED:1000000 RETIRED_INSTRUCTIONS:500000 DATA_CACHE_ACCESSES:200000 DATA_CACHE_MISSES:50000)
  lab run "opcontrol --start --source=xenoprof --no-vmlinux --passive-domains=pv,pvh ${events[*]/#/--event=}"
  local name event samples
  for name in Domain-0 pv pvh; do eventually has_samples $name '.event == "DATA_CACHE_MISSES"' 20; done
  quiesce
  table ''
  for name in Domain-0 pv pvh; do
    for event in "${events[@]}"; do
      samples=$(total $name samples ".event == \"${event%:*}\"")
      between "$samples" 20 1000000
      equals "$(total $name estimated_events ".event == \"${event%:*}\"")" $((samples * ${event#*:}))
      between "$(total $name samples ".event == \"${event%:*}\" and .layer == \"hypervisor\"")" 0 "$samples"
    done
  done
}

# A vif between dom0 and the guest pv. With a thread of its own, netback's receiving can be told
# from other interrupt work.
connect_pv() {
  lab run 'grep -q ^xen_netback /proc/modules || insmod /spare/modules/xen-netback.ko
           ln -sf /bin/xenstore-read /tmp/xenstore-write # one program has all these names
           printf "#!/bin/sh\n/tmp/xenstore-write \$XENBUS_PATH/hotplug-status connected\n" >/tmp/vif
           chmod +x /tmp/vif
           xl unpause pv
           guest run pv "insmod /modules/xen-netfront.ko"
           xl network-attach pv script=/tmp/vif
           guest run pv "until ip link set eth0 up; do sleep 1; done; ip addr add 10.0.0.2/24 dev eth0"
           vif=vif$(xl domid pv).0
           ip addr add 10.0.0.1/24 dev $vif
           ip link set $vif address fe:00:00:00:00:01 up
           guest run pv "until ping -c 1 10.0.0.1; do sleep 1; done"
           echo 1 >/sys/class/net/$vif/threaded'
}

@test "the cost of a guest's traffic is split among the guest, its backend and Xen" {
  # The module names the task of each of dom0's samples.
  LAB_DIR=${LAB_DIR:-$BIN/../lab} install_module
  HAS_MODULE=yes
  connect_pv
  lab run 'nc -l -p 5001 -e dd of=/dev/null bs=64k </dev/null >/dev/null 2>&1 &
           guest run pv "nc 10.0.0.1 5001 </dev/zero &"
           opcontrol --init
           opcontrol --start --source=xenoprof --event=CPU_CLK_UNHALTED:1000000 --passive-domains=pv'
  local layer
  for layer in kernel hypervisor backend; do eventually has_samples pv ".layer == \"$layer\"" 50; done
  lab run 'opcontrol --stop; guest run pv "killall nc"; xl network-detach pv 0'
  table ''
  REPORT=$(lab run 'opreport --by-process --format=json')
  equals "$(jq '[.rows[] | select(.serves == "pv").samples] | add' <<<"$REPORT")" \
    "$(total pv samples '.layer == "backend"')"
  contains "$(jq '.rows[] | select(.serves == "pv").command' <<<"$REPORT")" "napi/vif$PV.0"
}
