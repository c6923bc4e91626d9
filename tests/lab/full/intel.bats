#!/usr/bin/env bats
# Xenoprof on an Intel model, for which the emulator runs only PV guests.

load ../counters

setup() { own_lab intel; }
teardown() {
  stop_interrupts
  lab down
}

@test "the NUMA scheduler's sequence, on an Intel CPU" {
  LAB_CPU_MODEL=core2duo lab up
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'opcontrol --start; opcontrol --shutdown
           cp /var/lib/oprofile/samples/current/meta/symbols/vmlinux /boot/symbols.elf
           for name in a b c; do guest boot $name pv 1; done
           for name in a b c; do guest run $name "dd if=/dev/urandom of=/dev/null bs=4M &"; done'
  interrupt_in_background nmi
  local image=/boot/symbols.elf
  lab run "opcontrol --start-daemon --event=LLC_MISSES:6000:0x41:1:1 --event=LLC_REFS:6000:0x4f:1:1 \
             --xen=/boot/xen-syms --vmlinux=$image --active-domains=0 --session-dir=/root/op_samples/ \
             --passive-domains=1,2,3 --passive-images=$image,$image,$image
           opcontrol --start; sleep 20; opcontrol --stop"
  REPORT=$(lab run 'opreport --session-dir=/root/op_samples/')
  echo "$REPORT"
  contains "$REPORT" "Counted LLC_MISSES"
  # Each interrupt counts for both events.
  local domain
  for domain in 1 2 3; do
    between "$(awk "/domain$domain-[a-z]+/ { misses += \$1; references += \$3 }
                    END { print (references > 100 ? misses / references : 0) }" <<<"$REPORT")" 0.99 1.01
  done
}
