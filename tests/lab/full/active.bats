#!/usr/bin/env bats
# Active domains: a PV guest on xenoprof and a PVH guest on perf, each with its own oprofiled.

load ../counters

DAEMON='opcontrol --start-daemon --source=xenoprof --event=CPU_CLK_UNHALTED:1000000 --xen=/boot/xen-syms'
GUEST=(2 "\"ramdisk='/boot/active.cpio'; memory=384\"")

setup_file() {
  [[ -z $(lab_obstacle) ]] || return 0
  own_lab active
  lab down
  lab up
  install_module
  lab run 'cd /; { cat boot/guest.cpio; find oprofile lib lib64 modules | cpio -o -H newc; } >boot/active.cpio'
}

teardown_file() { [[ -n $(lab_obstacle) ]] || lab down; }

# in_guest NAME COMMAND: passes on its output, and whether it worked.
in_guest() {
  local log=$LAB_DIR/share/log/guest-$1.log start text
  start=$(stat -c %s "$log")
  lab run "guest run $1 'PATH=/bin:/oprofile/bin; (set -e; $2) >/tmp/out 2>&1; echo STATUS-\$? >>/tmp/out; cat /tmp/out'"
  text=$(tail -c +$((start + 1)) "$log" | tr -d '\r')
  echo "${text%%STATUS-*}"
  [[ $text == *STATUS-0* ]]
}

setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  PV=$(boot_guest pv pv "${GUEST[@]}")
  boot_guest pvh pvh "${GUEST[@]}"
  # shellcheck disable=SC2034 # for tear_down_lab_test
  FAULTS_BEFORE=$(emulator_faults)
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'for guest in pv pvh; do xl unpause $guest 2>/dev/null || true; done'
  local clean='opcontrol --deinit; rm -rf /root/.oprofile /var/lib/oprofile'
  lab run "$clean"
  in_guest pv "$clean"
  in_guest pvh "$clean"
}

teardown() {
  stop_interrupts
  tear_down_lab_test
}

# sample_split COUNT: interrupts the program that often in the PV guest.
sample_split() {
  lab run "guest run pv 'split &'"
  lab nmi "$1"
  lab run "guest run pv 'killall split'"
}

dom0_samples() { [[ $(in_guest pv 'opcontrol --status') == *"dom0 is sampling"* ]]; }

# How many samples of it that guest has stored.
stored() {
  REPORT=$(in_guest pv 'opcontrol --dump; opreport --no-header || true')
  samples ' split$'
}

sample_split_until() { sample_split 800 && (($(stored) >= $1)); }

@test "a step out of order names the one that is missing" {
  run -1 in_guest pv 'opcontrol --start --source=xenoprof'
  contains "$output" "first run opcontrol --start-daemon in dom0"
  run -1 lab run "$DAEMON --active-domains=pv --passive-domains=$PV"
  contains "$output" "both active and passive"
  lab run "$DAEMON --active-domains=0,pv"
  run -1 lab run 'opcontrol --start'
  contains "$output" "active domain $PV (pv) has not joined; first run opcontrol --start in it"
  contains "$(lab run 'opcontrol --status')" "Daemon paused"
}

@test "dom0, a PV and a PVH guest each see their own program, in the period that dom0 chose" {
  lab run "$DAEMON --active-domains=pv,pvh"
  contains "$(in_guest pv 'opcontrol --start')" "Joining xenoprof"
  in_guest pvh 'opcontrol --start'
  # Another program runs before and after.
  local outside='dd if=/dev/zero of=/dev/null bs=1 count=20000' guest
  interrupt_in_background nmi
  for guest in pv pvh; do in_guest $guest "$outside"; done
  stop_interrupts
  lab run 'opcontrol --start'
  eventually sample_split_until 1200
  in_guest pvh 'split 2'
  lab run 'split >/dev/null 2>&1 &'
  lab nmi 2500
  lab run 'opcontrol --stop; killall split'

  for guest in pv pvh; do
    in_guest $guest "$outside"
    REPORT=$(in_guest $guest 'opreport --no-header -l')
    check_split "$guest"
    between "$(samples 'read_zero|write_null')" 0 0
  done
  REPORT=$(in_guest pv 'opreport --sample-stats')
  printf '# %s\n' "${REPORT//$'\n'/$'\n# '}" >&3
  lacks "$REPORT" overflow
  contains "$(in_guest pv opreport)" "Counted CPU_CLK_UNHALTED"
  contains "$(in_guest pvh opreport)" TIMER
  contains "$(in_guest pv "cat $CURRENT/meta/manifest.json")" '"name": "pv"'
  report -l
  check_split dom0
  lab run 'opcontrol --shutdown'
  for guest in pv pvh; do in_guest $guest 'opcontrol --shutdown'; done
}

@test "guests may start their daemon first and stop before dom0, and come back after kill -9" {
  lab run "$DAEMON --active-domains=pv,pvh"
  in_guest pv 'opcontrol --start-daemon --no-vmlinux'
  in_guest pvh 'opcontrol --start-daemon --no-vmlinux'
  lab run 'opcontrol --start'
  sample_split 100
  in_guest pv 'opcontrol --start'
  equals "$(stored)" 0
  sample_split 200
  between "$(stored)" 50 500
  in_guest pvh 'opcontrol --shutdown'

  in_guest pv "$KILL_DAEMON; sleep 1; rmmod oprofile; opcontrol --reset; opcontrol --start"
  eventually dom0_samples
  sample_split 200
  between "$(stored)" 50 500
  in_guest pv 'opcontrol --stop; opcontrol --shutdown'
  run -0 lab run 'opcontrol --shutdown'
  contains "$output" "(pv) left before dom0 stopped"
}

@test "without the module, a guest joins through privcmd if that lets it, and else uses perf" {
  lab run "$DAEMON --active-domains=pv"
  in_guest pv 'mv /lib/modules /lib/hidden; insmod /modules/xen-privcmd.ko'
  run -0 in_guest pv 'opcontrol --start --no-vmlinux; opcontrol --shutdown'
  contains "$output" "Using perf: this guest cannot join xenoprof"
  in_guest pv 'rmmod xen-privcmd; insmod /modules/xen-privcmd.ko unrestricted=1'
  in_guest pv 'opcontrol --reset; opcontrol --start; mv /lib/hidden /lib/modules'
  lab run 'opcontrol --start'
  sample_split 200
  lab run 'opcontrol --shutdown'
  # shellcheck disable=SC2034 # for samples
  REPORT=$(in_guest pv 'opreport --no-header')
  between "$(samples " domain$PV-apps")" 50 1000
}

@test "after dom0's kill -9 and an active guest's destruction, Xen profiles again, with no zombie" {
  lab run "$DAEMON --active-domains=pv"
  in_guest pv 'opcontrol --start --no-vmlinux'
  lab run "opcontrol --start; $KILL_DAEMON; sleep 1; $DAEMON --active-domains=pv; opcontrol --start"
  sample_split 200
  between "$(stored)" 50 500
  check_kernel_log "$(in_guest pv dmesg)"
  lab run 'xl destroy pv'
  eventually lab run "! xl list | awk '{ print \$2 }' | grep -qx $PV"
  lab run 'opcontrol --reset; split 2 &'
  lab nmi 300
  lab run 'opcontrol --shutdown'
  report -l
  between "$(samples ' hot$')" 20 1000
}
