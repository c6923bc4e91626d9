#!/usr/bin/env bats
# Intel's VT-x, on Bochs's Skylake.

load ../counters

setup() { own_lab vtx; }

# check_exits BOOT-COMMAND TOOL PAUSE TIMER-HZ
check_exits() {
  cat >"$BATS_TEST_TMPDIR/job" <<JOB
$1
opcontrol --start --no-vmlinux --passive-domains=web --event=exits --timer-hz=$4
$2 run web 'split-pie & read_port 2000'
until opcontrol --status | grep -q '^Each reads\|^Readings'; do sleep $3; done
while opcontrol --status | grep -q 'no symbols yet'; do sleep $3; done
$2 run web 'killall split-pie'
opcontrol --reset
$2 run web 'read_port 20000'
opcontrol --shutdown
opreport --by-exit --format=csv --no-header domain:web | sed 's/^/EXIT,/'
JOB
  run -0 "$SOURCE_TREE/tests/lab/bochs" "$LAB_DIR" "$BATS_TEST_TMPDIR/job"
  echo "$output"
  local first
  first=$(grep -m 1 ^EXIT, <<<"$output")
  echo "# $first" >&3
  equals "$(cut -d, -f4,5,9 <<<"$first")" "IO_INSTRUCTION,read port 0x3e8,read_port"
  between "$(cut -d, -f6 <<<"$first")" 19600 20000
}

@test "a PVH guest on VT-x shows 75:25, and --check offers no counters that Xen has not found" {
  cat >"$BATS_TEST_TMPDIR/job" <<'JOB'
opcontrol --check
guest boot web pvh 1
guest run web 'split-pie &'
opcontrol --start --xen=/boot/xen-syms --passive-domains=all --timer-hz=100 --domain-budget=60
observed() {
  opcontrol --status | awk '/has no symbols yet/ { reading = 1 } /[(]web[)]:/ { n = $(NF - 1) }
                            END { print reading ? 0 : n + 0 }'
}
until [ "$(observed)" -gt 0 ]; do sleep 2; done
opcontrol --reset
until [ "$(observed)" -ge 2000 ]; do sleep 2; done
opcontrol --shutdown
xl destroy web
xl dmesg | grep 'VMX enabled'
opreport -l domain:web --domain-roots=web=/guest-root
JOB
  run -0 "$SOURCE_TREE/tests/lab/bochs" "$LAB_DIR" "$BATS_TEST_TMPDIR/job"
  echo "$output"
  contains "$output" "HVM: VMX enabled"
  contains "$output" "PMU              no"
  contains "$output" "Source xenoprof  no   Xen has found no counters"
  lacks "$output" "vpmu=on"
  # shellcheck disable=SC2034 # for samples
  REPORT=$output
  check_split web
}

# Linux takes the emulator for a processor of 3.5 GHz, so one of its seconds takes minutes.
@test "a KVM guest on VT-x has the right processes and kernel stacks, and no made-up callers" {
  cat >"$BATS_TEST_TMPDIR/job" <<'JOB'
opcontrol --check
kvm-guest boot web vmlinux
kvm-guest run web 'split-pie & dd if=/dev/urandom of=/dev/null bs=1M &'
opcontrol --start --no-vmlinux --passive-domains=web --timer-hz=4000 --callgraph=32
until opcontrol --status | grep -q '^Readings'; do sleep 0.05; done
opcontrol --reset
until opcontrol --status | grep -qE '[)]: ([4-9]|[0-9]{2,})[0-9]{3} samples'; do sleep 0.1; done
opcontrol --status
opcontrol --shutdown
kill "$(cat /tmp/web.pid)"
grep '^kvm_intel' /proc/modules
opreport --sample-stats domain:web
opreport --format=folded domain:web
JOB
  LAB_NATIVE=kvm run -0 "$SOURCE_TREE/tests/lab/bochs" "$LAB_DIR" "$BATS_TEST_TMPDIR/job"
  echo "$output"
  contains "$output" "kvm_intel "
  weight() { grep -E "^[^; ]*web[^;]*;$1" <<<"$output" | awk '{ sum += $NF } END { print sum + 0 }'; }
  local all in_dd whole
  all=$(weight '') in_dd=$(weight 'dd;')
  whole=$(weight 'dd;.*do_syscall_64;ksys_read;vfs_read;get_random_bytes_user')
  echo "# of $all samples, dd has $in_dd, and $whole of those have their path in the kernel" >&3
  between "$all" 1000 1000000
  between "$in_dd" $((all * 45 / 100)) $((all * 55 / 100))
  between "$(weight 'split-pie;')" $((all * 45 / 100)) $((all * 55 / 100))
  between "$whole" $((in_dd * 8 / 10)) "$in_dd"
  equals "$(weight 'dd;(.*;)?(hot|cold) ') $(weight 'split-pie;.*(vfs_read|get_random_bytes_user)')" "0 0"
  # A stack of the generator is either that path, or has no callers at all.
  equals "$(weight 'dd;.*;chacha_permute ')" \
    "$(weight 'dd;.*;vfs_read;get_random_bytes_user;.*chacha_block_generic;chacha_permute ')"
  equals "$(weight 'split-pie;.*;(hot|cold) ')" 0
  between "$(weight 'split-pie;hot ')" $((all * 33 / 100)) $((all * 42 / 100))
  contains "$output" no-stack-pointer
}

@test "a Xen guest's exits on VT-x have their reason, port and function" {
  check_exits 'guest boot web pvh 1' guest 2 100
}

@test "so have a KVM guest's exits" {
  LAB_NATIVE=kvm check_exits 'kvm-guest boot web vmlinux' kvm-guest 0.05 4000
}
