#!/usr/bin/env bats
# Intel's VT-x, on Bochs's Skylake.

load ../counters

setup() { own_lab vtx; }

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
