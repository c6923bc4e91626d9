#!/usr/bin/env bats
# Slower cases, in the suite's lab.
# shellcheck disable=SC2016 # for the lab's shells

load ../lab
load ../guests

setup() { set_up_lab_test; }
teardown() { tear_down_lab_test; }

is_gone() { ! lab run "xl list $1" &>/dev/null; }

@test "the decoded symbols are each guest's kallsyms, a module has its own, and a PIE shows 75:25" {
  lab run 'xl unpause hvm; guest run hvm "for m in \$(cat /modules/order); do insmod /modules/\$m.ko; done"
           xl pause hvm'
  lab run "$START_GENTLY --no-vmlinux --passive-domains=all --callgraph=16"
  sample_alone 1 pv split
  sample_alone 2000 pvh split-pie
  sample_alone 60 hvm 'kernel_hash md4 1000'
  lab run 'opcontrol --shutdown'
  local guest
  for guest in pv pvh hvm; do check_symbols "$guest"; done

  check_share pvh
  report '-l domain:hvm'
  contains "$(hottest md4)" md4_
  report '-c domain:hvm'
  calls md4_update md4_transform
}

@test "Debian's newest kernel: an image with 5-level paging, and guests with page-table isolation" {
  local native=$BIN/../lab-native guest
  LAB_DIR=$native LAB_NATIVE=yes LAB_CPUS=1 LAB_CPU_MODEL=qemu64,+la57 LAB_KERNEL=$(newest_kernel) lab up
  LAB_DIR=$native lab run 'cp /proc/kallsyms /tmp; cp /tmp/kallsyms /share/memory.kallsyms'
  LAB_DIR=$native lab monitor stop
  LAB_DIR=$native lab monitor "pmemsave 0 $((3072 << 20)) \"$native/share/memory\""
  LAB_DIR=$native lab down
  OP_TEST_MEMORY_IMAGE=$native/share/memory run "$BIN/unit_test" --gtest_filter='RealImage.*'
  rm "$native/share/memory"
  contains "$output" '[  PASSED  ] 1 test.'

  cp -L "$native/vmlinux" "${LAB_DIR:-$BIN/../lab}/share/newest"
  lab run 'mv /share/newest /boot'
  # The usual mitigations=off would overrule pti=on.
  local options='console=hvc0 quiet panic=-1 pti=on spectre_v2=off cryptomgr.notests no_timer_check'
  for guest in pv pvh; do
    boot_guest "new$guest" "$guest" 1 "kernel=\\'/boot/newest\\'" "\"cmdline='$options'\""
  done
  lab run "rm /boot/newest; $START_GENTLY --no-vmlinux --passive-domains=newpv,newpvh --callgraph=16"
  for guest in newpv newpvh; do sample_alone 100 "$guest" "split-pie & $ZEROS"; done
  lab run 'opcontrol --stop; xl unpause newpvh; guest run newpvh "dmesg | grep isolation"; xl pause newpvh'
  contains "$(<"$(console_of newpvh)")" 'page tables isolation: enabled'
  for guest in newpv newpvh; do
    report "-l domain:$guest --domain-roots=$guest=/guest-root"
    equals "$(hottest split-pie)" hot
    check_path_of_read "$guest" read_zero
    check_symbols "$guest"
    lab run "xl destroy $guest"
  done
}

@test "a guest is followed through its boot, hot-plug, save, restore, reboot and end, with no zombie" {
  lab run "$START_GENTLY --no-vmlinux --passive-domains=all,-pv"
  local first second
  first=$(boot_guest visitor pv 1 maxvcpus=2)
  lab run 'xl unpause visitor; xl vcpu-set visitor 2
           guest run visitor "until echo 1 >/sys/devices/system/cpu/cpu1/online; do sleep 1; done"
           guest run visitor "taskset 2 split-pie 2"; xl vcpu-set visitor 1
           xl save -D visitor /tmp/saved
           rm -f /run/xen/domid-history; xl restore /tmp/saved; rm /tmp/saved'
  equals "$(lab run 'xl domid visitor')" "$first"
  sample_alone 60 visitor split
  lab run 'xl unpause visitor
           echo "reboot -f" >"$(xenstore-read "/local/domain/$(xl domid visitor)/console/tty")"'
  eventually is_gone "$first"
  # xl would ask for the restored id again, and refuse it as recently used.
  second=$(boot_guest visitor pv 1)
  sample_alone 20 visitor split
  lab run 'xl destroy visitor'
  eventually is_gone "$second"
  lab run 'opcontrol --stop'

  equals "$(lab run "cat $CURRENT/meta/manifest.json" |
    jq -r '[.domains[] | select(.name | test("^(visitor|pv)$")) | "\(.id)\(.suffix)"] | join(" ")')" \
    "$first $first@2 $second"
  report "session:$CURRENT/meta/guests/domain$first"
  between "$(samples ' split-pie$')" 50 300
  equals "$(samples ' split$')" 0
  report "session:$CURRENT/meta/guests/domain$first@2"
  between "$(samples ' split$')" 50 1000000000
  equals "$(samples ' split-pie$')" 0
}

@test "a guest that is destroyed under xenoprof leaves no zombie, and sampling goes on" {
  local id
  id=$(boot_guest doomed pv 1)
  lab run 'opcontrol --start --source=xenoprof --no-vmlinux --passive-domains=pv,doomed'
  lab run 'xl destroy doomed'
  eventually is_gone "$id"
  wake pv split
  lab nmi 300
  lab run 'opcontrol --stop'
  report ''
  between "$(samples "domain$PV-apps")" 50 300
  contains "$(lab run "cat $CURRENT/meta/ledger.json")" xenoprof-rearmed
}
