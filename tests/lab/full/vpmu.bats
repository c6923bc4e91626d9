#!/usr/bin/env bats
# Xen's vPMU. dom0's kernel is patched to believe in counters, which then always look overflowed.

load ../counters

START='opcontrol --start --source=vpmu'

# patch_kernel ADDRESS-OF-check_hw_exists: makes it return true, after the call that ftrace rewrites.
patch_kernel() {
  local offset start
  read -r offset start < <(readelf -lW "$LAB_DIR/vmlinux" | awk '$1 == "LOAD" { print $2, $3; exit }')
  cp -L "$LAB_DIR/vmlinux" "$LAB_DIR/vmlinux-with-pmu"
  printf '\xb8\x01\x00\x00\x00\xc3' |
    dd of="$LAB_DIR/vmlinux-with-pmu" bs=1 seek=$((0x$1 - start + offset + 5)) conv=notrunc status=none
}

setup_file() {
  [[ -z $(lab_obstacle) && -e $BIN/vpmu.so ]] || return 0
  own_lab vpmu
  export LAB_XEN_OPTIONS='vpmu=on dom0_vcpus_pin'
  lab down
  lab up
  WITHOUT_COUNTERS=$(lab run "$START 2>&1 || true")
  patch_kernel "$(lab run "awk '\$3 == \"check_hw_exists\" { print \$1 }' /proc/kallsyms")"
  lab down
  LAB_DOM0='vmlinux-with-pmu nmi_watchdog=0' lab up
  # Once dom0 has had xenoprof's rings, a later refusal goes through giving them back.
  lab run 'opcontrol --start --source=xenoprof --no-vmlinux; opcontrol --shutdown'
  WITH_A_GUEST_OF_SELF=$(lab run "xl create -q -p /dev/null 'name=\"early\"; memory=128; kernel=\"/boot/vmlinux\"'
                                  $START 2>&1 || true; xl destroy early")
  export WITHOUT_COUNTERS WITH_A_GUEST_OF_SELF
  eventually lab run 'echo all >/sys/hypervisor/pmu/pmu_mode'
}

teardown_file() { [[ -z ${LAB_XEN_OPTIONS:-} ]] || lab down; }

setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  [[ -e $BIN/vpmu.so ]] || skip "needs a build with libbpf"
  # Guests that are created in the mode "all" let it change.
  lab run 'echo all >/sys/hypervisor/pmu/pmu_mode'
  A=$(boot_guest a pv 2) B=$(boot_guest b pv 2) PVH=$(boot_guest pvh pvh 1)
  lab run 'echo self >/sys/hypervisor/pmu/pmu_mode; rm -rf /root/.oprofile /var/lib/oprofile'
  # shellcheck disable=SC2034 # for tear_down_lab_test
  FAULTS_BEFORE=$(emulator_faults)
}

teardown() {
  stop_interrupts
  tear_down_lab_test
}

mode() { lab run 'cat /sys/hypervisor/pmu/pmu_mode'; }

@test "each precondition that fails is named, with its remedy" {
  contains "$WITHOUT_COUNTERS" "found no counters in Xen's vPMU"
  contains "$WITH_A_GUEST_OF_SELF" "before any guest is created"
  run -1 lab run "xl vcpu-pin -f 0 1 all; $START"
  lab run 'xl vcpu-pin 0 1 1'
  contains "$output" "vCPU 1 pinned to CPU 1; run xl vcpu-pin"
  equals "$(mode)" self
  run -0 lab run 'opcontrol --check'
  contains "$output" "Source vpmu      no   vpmu's counters give no interrupts"
  contains "$output" "Exact counts     yes"
  interrupt_in_background pmi
  contains "$(lab run 'opcontrol --check')" "Source vpmu      yes"
}

@test "Xen, dom0 with its processes, and two guests get their rows and their symbols" {
  wake a 'taskset 2 dd if=/dev/urandom of=/dev/null bs=4M'
  wake b 'dd if=/dev/zero of=/dev/null bs=4M'
  interrupt_in_background pmi
  run -0 lab run "opcontrol --start --xen=/boot/xen-syms --event=cycles --event=instructions \
                    --passive-domains=a,b; opcontrol --status"
  contains "$output" "Source: vpmu"
  lacks "$output" "raise the count"
  equals "$(mode)" all
  lab run 'split 1'
  stop_interrupts
  eventually sample_until pmi 300 a
  run -0 lab run 'opcontrol --shutdown'
  contains "$output" "covering an estimated"
  equals "$(mode)" self
  quiesce

  report '-l event:cycles'
  contains "$(hottest "domain$A-kernel")" chacha_
  contains "$(hottest "domain$B-kernel")" clear_user
  equals "$(hottest split)" hot
  between "$(samples ' xen-syms +[a-z_]')" 1 1000000000
  between "$(samples ' vmlinux +[a-z_]')" 1 1000000000
  local cycles
  cycles=$(samples " domain$A-")
  report '-l event:instructions'
  between "$(samples " domain$A-")" $((cycles - 10)) $((cycles + 10))
}

@test "the codes, masks and counts are in Xen's memory" {
  lab run "$START --no-vmlinux --event=CPU_CLK_UNHALTED:10000000 --event=RETIRED_INSTRUCTIONS:20000000 \
             --event=DATA_CACHE_REFILLS_FROM_L2_OR_NORTHBRIDGE:30000:0x1e --event=L2_CACHE_MISS:40000:0x3"
  local vcpus context offsets counter setups=()
  vcpus=$(xen_words $(($(xen_domain 0) + 8)) 1)
  context=$(xen_words $(($(xen_words "$vcpus" 1) + $(xen_offset amd_vpmu_dump))) 1)
  offsets=$(xen_words "$context" 1)
  for counter in 0 1 2 3; do
    # A counter counts up to its overflow, in 48 bits. Both rings and the interrupt are on.
    setups+=("$(printf '%#x %d' $(($(xen_words $((context + (offsets >> 32) + 8 * counter)) 1) & 0x13ffff)) \
      $((-$(xen_words $((context + (offsets & 0xffffffff) + 8 * counter)) 1) & 0xffffffffffff)))")
  done
  equals "$(printf '%s\n' "${setups[@]}" | sort)" "0x130076 10000000
0x1300c0 20000000
0x13037e 40000
0x131e42 30000"
}

@test "on AMD a PVH guest's samples are counted as lost and not as Xen's, and it is polled" {
  wake pvh 'dd if=/dev/urandom of=/dev/null bs=4M'
  run -0 lab run "$START --no-vmlinux --passive-domains=pvh"
  contains "$output" "On AMD, vpmu cannot tell which PVH or HVM guest ran"
  lab pmi 400
  await_observations 20 pvh
  quiesce
  between "$(account vpmu host '.lost["guest-not-named"].samples')" 50 1000000
  report '-l event:CPU_CLK_UNHALTED'
  equals "$(samples "svm_stgi_label|domain$PVH-")" 0
  report "-l event:TIMER /domain$PVH-kernel"
  contains "${REPORT%%$'\n'*}" chacha_
}

@test "ocount estimates a PV guest's counts, and measures none for a PVH guest" {
  wake a split
  interrupt_in_background pmi
  local counts
  counts=$(lab run 'ocount --domains=a,pvh --source=vpmu --format=json sleep 5')
  equals "$(jq -c '[.rows[] | [.name, .cycles > 0, .ipc > 0]] | sort' <<<"$counts")" \
    '[["a",true,true],["pvh",false,false]]'
  equals "$(mode)" self
}

@test "a guest that is destroyed mid-run leaves no zombie, and the other goes on" {
  wake a split
  wake b split
  lab run "$START --no-vmlinux --passive-domains=a,b"
  eventually sample_until pmi 20 b
  lab run 'xl destroy b'
  eventually lab run "! xl list | awk '{ print \$2 }' | grep -qx $B"
  lab run 'opcontrol --reset'
  eventually sample_until pmi 20 a
}

@test "after kill -9 the mode is restored, and neither a second profiler nor xenoprof does harm" {
  wake a split
  lab run "$START --no-vmlinux --passive-domains=a"
  run -1 lab run "OPROFILE_ROOT=/tmp/second $START --no-vmlinux"
  contains "$output" "another profiler is using vpmu"
  lab run "$KILL_DAEMON; opcontrol --deinit"
  equals "$(mode)" self
  lab run "$START --passive-domains=a"
  run -1 lab run 'OPROFILE_ROOT=/tmp/second opcontrol --start --source=xenoprof --no-vmlinux'
  contains "$output" "boot Xen without the option vpmu"
  eventually sample_until pmi 20 a
}
