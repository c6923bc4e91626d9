#!/usr/bin/env bats
# oprofile.ko, on Debian's default and newest kernels.

load ../counters

setup() { own_lab module; }
teardown() {
  stop_interrupts
  lab down
}

check_module() {
  export LAB_KERNEL=$1
  lab up
  contains "$(lab run 'opcontrol --init 2>&1')" "oprofile.ko is not installed"
  install_module
  lab run 'opcontrol --init; grep -q "^oprofile " /proc/modules'
  lab run 'opcontrol --deinit; ! grep -q "^oprofile " /proc/modules; dmesg -c >/dev/null'

  # Of twenty cycles, four take the rings too, and two of those end with the daemon's death.
  interrupt_in_background nmi
  lab run "for cycle in 1 2; do
             for plain in 1 2 3 4 5 6 7 8; do modprobe oprofile; rmmod oprofile; done
             opcontrol --start --source=xenoprof --no-vmlinux; opcontrol --deinit
             opcontrol --start; $KILL_DAEMON; until rmmod oprofile 2>/dev/null; do sleep 0.1; done
           done"

  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'opcontrol --reset; opcontrol --start --separate=cpu --callgraph=4
           online=/sys/devices/system/cpu/cpu1/online; echo 0 >$online; echo 1 >$online
           taskset 2 split 3; opcontrol --deinit'
  stop_interrupts
  report '-l cpu:1'
  equals "$(hottest split)" hot
  # A leaf sets up no frame, so Xen finds its caller's caller.
  contains "$(lab run 'opreport -c -m all /bin/split' | grep -B 2 'hot \[self\]')" main
  check_kernel_log "$(lab run dmesg)"

  run -0 lab run 'modprobe oprofile timer=1; opcontrol --start --source=auto --xen=/boot/xen-syms
                  cat /dev/oprofile/cpu_type'
  contains "$output" "the module was loaded with timer=1"
  contains "$output" $'\ntimer'
}

@test "the module on Debian's default kernel" { check_module linux-image-amd64; }

@test "the module on Debian's newest kernel" { check_module "$(newest_kernel)"; }

@test "timer=1 without Xen" {
  LAB_NATIVE=yes lab up
  install_module
  run -0 lab run 'modprobe oprofile timer=1; opcontrol --start --no-vmlinux; split 0.5
                  opcontrol --deinit; opreport; ! grep "^oprofile " /proc/modules'
  contains "$output" "the module was loaded with timer=1"
  contains "$output" split
}

@test "DKMS builds it for both kernels" {
  needs_root
  local trees=(--dkmstree "$BATS_TEST_TMPDIR/dkms" --sourcetree "$BATS_TEST_TMPDIR") kernel headers
  mkdir "$BATS_TEST_TMPDIR/dkms"
  dkms add "${trees[@]}" "$SOURCE_TREE/kernel-module"
  for kernel in linux-image-amd64 "$(newest_kernel)"; do
    LAB_KERNEL=$kernel "$SOURCE_TREE/tests/lab/build-module" "$LAB_DIR/module-$kernel"
    headers=$(echo "$("$SOURCE_TREE/tests/lab/packages" headers "$kernel")"/usr/src/*-amd64)
    dkms build "${trees[@]}" "oprofile-ng/$(opcontrol --version | grep -oE '[0-9]+(\.[0-9]+)+' | tail -n 1)" \
      -k "${headers##*/linux-headers-}" --kernelsourcedir "$headers"
  done
  equals "$(find "$BATS_TEST_TMPDIR/dkms" -path '*/module/oprofile.ko*' | wc -l)" 2
}
