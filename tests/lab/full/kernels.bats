#!/usr/bin/env bats
# Debian's kernels with no Xen below them, and so with KASLR, and with CPUs that can be unplugged.

load ../lab

setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  export LAB_DIR=$BIN/../lab-native LAB_NATIVE=yes
}
teardown() { lab down; }

check_kernel() {
  LAB_KERNEL=$1 lab up
  run -1 lab run "grep 'ffffffff81000000 T _text' /proc/kallsyms"
  check_modules

  lab run 'opcontrol --reset; opcontrol --shutdown; opcontrol --start --callgraph=4 --timer-hz=250
           dd if=/dev/urandom of=/dev/null bs=1M count=40
           opcontrol --shutdown; opcontrol --callgraph=0 --timer-hz=1000; cp -r /var/lib/oprofile/samples /share'
  check_no_slide "$(lab run "awk '\$3 == \"_stext\" { print \$1 }' /proc/kallsyms")" "$LAB_DIR/share/samples"
  report '-l -w'
  contains "$(grep -m 1 chacha <<<"$REPORT")" ffffffff81

  # One CPU is absent at the start, and is later unplugged too briefly for a poll to notice.
  # shellcheck disable=SC2016 # for the lab's shell
  lab run 'online=/sys/devices/system/cpu/cpu1/online
           opcontrol --reset; echo 0 >$online; opcontrol --start --separate=cpu; echo 1 >$online
           taskset 2 split 2; opcontrol --save=plugged
           kill -STOP "$(pidof oprofiled)"; echo 0 >$online; echo 1 >$online; kill -CONT "$(pidof oprofiled)"
           taskset 2 split 2; opcontrol --stop'
  local session
  for session in plugged current; do
    report "-l cpu:1 session:$session"
    between "$(samples ' (hot|cold)$')" 1000 2500
  done
}

@test "Debian's default kernel: modules and KASLR, and CPU hot-plug" { check_kernel linux-image-amd64; }

@test "Debian's newest kernel, likewise" { check_kernel "$(newest_kernel)"; }
