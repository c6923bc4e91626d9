#!/usr/bin/env bats
# Passive guests on real Xen.
# shellcheck disable=SC2154 # bats sets $stderr

load lab

setup() { set_up_lab_test; }
teardown() { tear_down_lab_test; }

ZEROS='dd if=/dev/zero of=/dev/null bs=4M'
RANDOM_BYTES='dd if=/dev/urandom of=/dev/null bs=4M'
# Kernels differ in what they call it.
CLEARING='^(clear_user|__clear_user|rep_stos)'

# Xen's own account of a guest, in milliseconds.
cpu_time() { lab run "xl list $1" | awk 'NR == 2 { print $NF * 1000 }'; }

@test "the hot kernel function of a PV, a PVH and an HVM guest is named, beside dom0's" {
  # Only a guest that boots from the compressed image is moved by KASLR.
  run -1 grep -q 'ffffffff81000000 T _text' "${LAB_DIR:-$BIN/../lab}/share/log/guest-hvm.log"
  wake pv "$RANDOM_BYTES"
  wake pvh "$ZEROS"
  wake hvm "$RANDOM_BYTES"
  run -0 --separate-stderr lab run "opcontrol --start --xen=/boot/xen-syms \
    --passive-domains=$PV,$PVH,$HVM --passive-images=/boot/System.map,/boot/kallsyms,/boot/symbols.elf"
  contains "$stderr" "Xen's own time is not measured"
  await_observations 60 pv pvh hvm
  contains "$(lab run 'opcontrol --status')" "Polling rate: "
  lab run 'opcontrol --stop'
  quiesce

  report -l
  contains "$(hottest "domain$PV-kernel")" chacha_
  [[ $(hottest "domain$PVH-kernel") =~ $CLEARING ]]
  contains "$(hottest "domain$HVM-kernel")" chacha_
  between "$(samples ' vmlinux +xen_')" 1 1000000000
  equals "$(samples kernel-unknown)" 0
  equals "$(lab run "cat $CURRENT/meta/manifest.json" | jq -c '[.domains | sort_by(.name)[] | [.type, .vcpus]]')" \
    '[["hvm",2],["pv",2],["pvh",2]]'
}

@test "samples follow Xen's account of CPU time, so an idle guest has few and a paused one none" {
  wake pv split
  wake pvh
  local before after
  lab run 'opcontrol --start-daemon --no-vmlinux --passive-domains=all'
  lab run 'xl pause pv; opcontrol --start'
  before=$(cpu_time pv)
  lab run 'xl unpause pv'
  await_observations 600 pv
  run -0 --separate-stderr lab run 'xl pause pv; opcontrol --stop'
  after=$(cpu_time pv)
  lab run 'xl unpause pv'
  contains "$stderr" "Passive domain $HVM (hvm) gave no sample: it is paused."

  report ''
  local busy idle accounted
  busy=$(samples "domain$PV-") idle=$(samples "domain$PVH-")
  echo "# busy: $busy samples in $((after - before)) ms; idle: $idle" >&3
  # The bursts of its second, idle vCPU may have been lost.
  accounted=$(lab run "cat $CURRENT/meta/ledger.json" |
    jq ".accounts[] | select(.domain == \"domain$PV\") | .received.samples")
  between "$((100 * accounted / (after - before)))" 95 105
  between "$((100 * busy / accounted))" 85 100
  between "$((100 * $(samples "domain$PV-apps") / busy))" 70 100
  ((idle * 20 < busy))
  equals "$(samples "domain$HVM-")" 0
}

@test "mirage-perf's sequence, on a guest that is paused at first" {
  lab run "opcontrol --reset; opcontrol --shutdown
           opcontrol --start-daemon --event=CPU_CLK_UNHALTED:1000000 --xen=/boot/xen-syms \
             --passive-domains=$PV --passive-images=/boot/symbols.elf --no-vmlinux
           opcontrol --start"
  wake pv "$RANDOM_BYTES"
  await_observations 30 pv
  lab run 'opcontrol --stop'
  contains "$(lab run "opreport -l | grep domain$PV")" chacha_

  # The list lasts for one run of the daemon.
  run -0 lab run 'opcontrol --shutdown; opcontrol --start; opcontrol --status; cat /root/.oprofile/*'
  lacks "$output" Passive
  lacks "$output" symbols.elf
  contains "$output" XENIMAGE=/boot/xen-syms
}

@test "guests and images go by name, and a missing image costs only its own symbols" {
  wake pv "$RANDOM_BYTES"
  wake pvh "$RANDOM_BYTES"
  run -0 lab run 'opcontrol --start-daemon --no-vmlinux --active-domains=0 --domains=pv,pvh \
                    --domain-images=pv=/boot/none,pvh=/boot/kallsyms
                  opcontrol --start'
  contains "$output" "Image /boot/none for passive domain pv not found."
  await_observations 30 pv pvh
  lab run 'opcontrol --stop'
  report -l
  contains "$(hottest "domain$PVH-kernel")" chacha_
  between "$(samples " domain$PV-kernel ")" 30 1000000000
  equals "$(samples "domain$PV-kernel +chacha")" 0
}

@test "oprofiled reads Xenoprof's setup file" {
  wake pvh "$RANDOM_BYTES"
  lab run "echo ' $PVH /boot/System.map ffffffff81000000,ffffffff82000000 /boot/xen' >/tmp/setup
           oprofiled --session-dir=/var/lib/oprofile --events= --no-vmlinux --xen-passive-setup=/tmp/setup
           echo 1 >/dev/oprofile/enable"
  await_observations 30 pvh
  lab run 'opcontrol --stop'
  report -l
  contains "$(hottest "domain$PVH-kernel")" chacha_
}

@test "an unknown domain, or an event that dom0 cannot count, leaves nothing behind" {
  run -1 lab run "opcontrol --start --separate=cpu --passive-domains=$PV,999"
  equals "${#lines[@]}" 1
  contains "$output" "there is no domain \"999\"; the guests are $PV (pv), "
  run -1 lab run "opcontrol --start --event=RETIRED_INSTRUCTIONS:100000 --passive-domains=$PV"
  contains "$output" "cannot sample RETIRED_INSTRUCTIONS: xenoprof's counters give no interrupts"
  run -1 lab run 'ls /root/.oprofile/daemonrc || pidof oprofiled'
}

@test "modules that come and go in dom0 get their own symbols" { check_modules; }
