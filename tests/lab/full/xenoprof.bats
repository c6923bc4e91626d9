#!/usr/bin/env bats
# Xenoprof, checked against the hypervisor's own memory.

load ../counters
load ../guests

setup() { set_up_lab_test; }
teardown() {
  stop_interrupts
  tear_down_lab_test
}

FOUR_EVENTS='--event=CPU_CLK_UNHALTED:1000000 --event=RETIRED_INSTRUCTIONS:500000:0:0:1
             --event=DATA_CACHE_REFILLS_FROM_L2_OR_NORTHBRIDGE:30000:0x1e --event=L3_CACHE_MISSES:40000:0xf7'
START="opcontrol --start --source=xenoprof --no-vmlinux ${FOUR_EVENTS//$'\n'/}"

@test "the codes, masks and counts are in Xen's memory" {
  lab run "$START"
  local counters
  # count, enabled, event, ring 0, outer rings, unit mask
  counters=$(xen_words "$(xen_symbol counter_config)" 24 | xargs -n 6 printf '%d %d %#x %d %d %#x\n' | sort)
  equals "$counters" "1000000 1 0x76 1 1 0
30000 1 0x42 1 1 0x1e
40000 1 0x4e1 1 1 0xf7
500000 1 0xc0 0 1 0"
}

@test "stored and lost add up to the rings' own totals, with dom0 idle and with the daemon stopped" {
  local -A logged lost
  local domain now_logged now_lost
  for domain in 0 "$PV" "$PVH"; do
    read -r "logged[$domain]" "lost[$domain]" < <(ring_totals "$domain")
  done
  wake pv 'split & split'
  wake pvh split
  lab run "${START/500000:0:0:1/500000} --passive-domains=pv,pvh"
  # More than the rings hold.
  lab nmi 3000
  lab run 'opcontrol --dump'
  between "$(account xenoprof "domain$PV" .stored.samples)" 8200 1000000
  equals "$(account xenoprof "domain$PV" '.lost | length')" 0

  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'xl pause pvh; kill -STOP "$(pidof oprofiled)"'
  lab nmi 1500
  # shellcheck disable=SC2016
  lab run 'kill -CONT "$(pidof oprofiled)"; xl unpause pvh'
  quiesce
  between "$(account xenoprof "domain$PV" '.lost["buffer-overflow"].samples')" 1 1000000
  for domain in 0 "$PV" "$PVH"; do
    read -r now_logged now_lost < <(ring_totals "$domain")
    now_logged=$((now_logged - logged[$domain])) now_lost=$((now_lost - lost[$domain]))
    echo "# domain $domain: $now_logged logged and $now_lost lost" >&3
    ((domain == 0)) && domain=host || domain=domain$domain
    equals "$(account xenoprof "$domain" '"\(.stored.samples) \([.lost[].samples] | add // 0)"')" \
      "\"$now_logged $now_lost\""
  done
}

@test "a PV guest's programs get their callers" {
  wake pv split
  lab run "opcontrol --start --source=xenoprof --no-vmlinux --callgraph=4 --passive-domains=pv"
  eventually sample_until nmi 200 pv
  quiesce
  # The guest's programs are one image, in which the key is the address.
  local main after
  read -r main after < <(nm -n "${LAB_DIR:-$BIN/../lab}/split" | grep -A 1 ' main$' | cut -c 9-16 | xargs)
  # The key of an arc has its caller in the upper half.
  run -0 lab run "find $CURRENT/ -type f -path '*-apps/{cg}/*' -exec od -An -v -tx4 -w8 {} +"
  between "$(awk -v main="$main" -v after="$after" '"" $2 > main && "" $2 < after' <<<"$output" | wc -l)" 1 1000
  contains "$(lab run 'opreport --format=folded domain:pv')" "/domain$PV-apps;/domain$PV-apps"
  equals "$(account xenoprof "domain$PV" '.lost | length')" 0
}

@test "mirage-perf's sequence finds xenoprof by itself" {
  interrupt_in_background nmi
  lab run "opcontrol --reset; opcontrol --shutdown
           opcontrol --start-daemon --event=CPU_CLK_UNHALTED:1000000 --xen=/boot/xen-syms \
             --passive-domains=$PV --passive-images=/boot/symbols.elf --no-vmlinux
           opcontrol --start"
  stop_interrupts
  contains "$(lab run 'opcontrol --status')" "Source: xenoprof"
  wake pv 'dd if=/dev/urandom of=/dev/null bs=4M'
  eventually sample_until nmi 300 pv
  lab run 'opcontrol --stop'
  contains "$(lab run "opreport -l event:CPU_CLK_UNHALTED | grep domain$PV")" chacha_
  contains "$(lab run "opreport -l | grep domain$PV")" chacha_
}

@test "a guest that is created mid-run is sampled beside the other, and the gap is in the ledger" {
  wake pv 'split & dd if=/dev/zero of=/dev/null bs=4M'
  lab run "opcontrol --start --source=xenoprof --no-vmlinux --event=cycles --passive-domains=all,-pvh,-hvm"
  local late
  late=$(boot_guest late pv 2)
  wake late 'dd if=/dev/urandom of=/dev/null bs=4M'
  both_are_named() {
    sample_until nmi 100 late && report '-l event:cycles' &&
      [[ $(hottest "domain$late-kernel") == *chacha_* ]] &&
      [[ $(hottest "domain$PV-kernel") == *@(clear_user|stos|read_zero)* ]]
  }
  eventually both_are_named
  lab run 'opcontrol --stop; xl destroy late'
  between "$(account xenoprof host '.incidents["millisecond-not-sampled"]')" 1 60000
}

@test "a guest that is destroyed mid-run leaves no zombie, and Xen goes on" {
  local doomed
  doomed=$(boot_guest doomed pv 1)
  wake pv split
  lab run "$START --passive-domains=pv,doomed; xl destroy doomed"
  eventually lab run "! xl list | awk '{ print \$2 }' | grep -qx $doomed"
  eventually sample_until nmi 100 pv
  lab run "opcontrol --shutdown; $START --passive-domains=pv"
  eventually sample_until nmi 100 pv
  equals "$(account xenoprof host '.incidents["xenoprof-rearmed"]')" 1
}

@test "of 27 passive guests, the last two are named as not sampled, and the 25th is sampled" {
  local number
  for number in {1..27}; do boot_unikernel "uni$number" pv 64; done
  run -0 lab run "$START --passive-domains=$(seq -s, -f uni%g 27) 2>&1; xl unpause uni25; xl unpause uni26"
  equals "$(grep -o '(uni[0-9]*) is not sampled' <<<"$output" | cut -d' ' -f1 | xargs)" "(uni26) (uni27)"
  eventually sample_until nmi 20 uni25
  run -0 lab run "opcontrol --shutdown 2>&1; for name in $(seq -s' ' -f uni%g 27); do xl destroy \$name; done"
  contains "$output" "(uni26) gave no sample: xenoprof takes only 25 guests"
  equals "$(lab run 'opreport --by-domain --format=json' |
    jq -r '[.rows[] | select(.samples > 0).name | select(startswith("uni"))] | unique | join(" ")')" uni25
}
