#!/usr/bin/env bats
# Other releases of Linux in guests, and of Xen.
# shellcheck disable=SC2016 # for dom0's shell

load ../counters
load ../guests

setup() { own_lab releases; }
teardown() {
  retry_if_emulator_faults_exceed 0
  lab down
}

# check_guest_of SUITE TYPE: its kernel gets its symbols, its processes and its stacks.
check_guest_of() {
  cp "$("$SOURCE_TREE/tests/lab/packages" kernel "$1/linux-image-amd64")/vmlinux" "$LAB_DIR/share/kernel"
  lab run 'mv /share/kernel /boot'
  boot_guest "$1" "$2" 1 "kernel=\\'/boot/kernel\\'"
  lab run "rm /boot/kernel; opcontrol --reset; $START_GENTLY --no-vmlinux --passive-domains=$1 --callgraph=16"
  sample_alone 150 "$1" "split-pie & $ZEROS"
  run -0 lab run 'opcontrol --shutdown'
  lacks "$output" "Passive domain"
  check_symbols "$1"
  report "-l domain:$1 --domain-roots=$1=/guest-root"
  equals "$(hottest split-pie)" hot
  report "--by-process domain:$1"
  local command
  for command in split-pie dd; do
    between "$(awk -v name="$command" '$4 == name { print $6 }' <<<"$REPORT")" 20 1000000000
  done
  check_path_of_read "$1" read_zero
  lab run "xl destroy $1"
}

@test "guests with Linux 5.10, 6.12 and 7 get their symbols, processes and stacks" {
  lab up
  # As PVH, 5.10 soon dies of an interrupt that the emulator delivers twice, profiled or not.
  check_guest_of bullseye pv
  check_guest_of trixie pvh
  check_guest_of sid pvh
}

@test "Xen 4.20, which has no xenoprof: the main job runs, and --check names all that is missing" {
  LAB_XEN=trixie LAB_XEN_OPTIONS='watchdog dom0_max_vcpus=1' lab up
  contains "$(lab run 'xl info xen_version')" 4.20
  run -0 lab run 'opcontrol --check'
  echo "$output"
  contains "$output" "PMU              no"
  contains "$output" "Source xenoprof  no   this Xen has no xenoprof"
  contains "$output" "and  xenoprof would end Xen's watchdog"
  contains "$output" "Source vpmu      no   Xen's vPMU is off"
  contains "$output" "and  Xen's watchdog keeps its vPMU off"
  contains "$output" "and  vpmu needs a vCPU of dom0 for each of the 2 CPUs"

  boot_guest web pv 1
  lab run "$START_GENTLY --xen=/boot/xen-syms --passive-domains=all"
  sample_alone 2000 web split-pie
  lab run 'opcontrol --shutdown'
  check_share web
}

@test "Xen's watchdog is not ended unasked" {
  LAB_XEN_OPTIONS=watchdog lab up
  run -0 lab run 'opcontrol --start --xen=/boot/xen-syms --no-vmlinux; opcontrol --shutdown; opcontrol --check'
  contains "$output" "Using the timer in place of CPU_CLK_UNHALTED: xenoprof would end Xen's watchdog"
  # Xen notes when the counters are reserved, which is what ends it.
  equals "$(xen_words "$(xen_symbol cpu_msrs)" 1) $(xen_words "$(xen_symbol counter_config)" 1)" \
    "0x0000000000000000 0x0000000000000000"
  run -0 lab run 'opcontrol --start --source=xenoprof --event=CPU_CLK_UNHALTED:50000'
  contains "$output" "xenoprof ends Xen's watchdog"
  contains "$output" "is raised from 50000 to 100000"
  equals "$(($(xen_words "$(xen_symbol counter_config)" 1)))" 100000
}
