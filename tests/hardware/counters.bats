#!/usr/bin/env bats
# Real counters, on work whose events are known. Run by scripts/hardware-check.

load ../system/common
load ../system/recorder

setup() {
  set_up_recorder
  compile known known.c
  has_pmu || is_dom0 || skip "needs a PMU"
}
teardown() { tear_down_recorder; }

is_dom0() { opcontrol --check | grep -q '^Xen .* dom0$'; }

needs_event() { ophelp --check-events "$1" &>/dev/null || skip "this CPU has no $1"; }

# figure WHAT VALUE LOW HIGH
figure() {
  echo "# $1: $2, expected from $3 to $4" >&3
  between "${@:2}"
}

# millions_counted EVENT WORK MILLIONS: beyond what setting the work up takes.
millions_counted() {
  local millions
  for millions in 0 "$3"; do
    ocount -b -f counts -e "$1" taskset -c 0 "$WORKLOADS/known" "$2" "$millions"
    awk -F, '$2 != "" { print $2 }' counts
  done | awk 'NR == 1 { before = $1 } END { print ($1 - before) / 1e6 }'
}

@test "ocount counts a known number of instructions" {
  ! is_dom0 || skip "dom0 cannot count for one program"
  figure "millions of instructions" "$(millions_counted instructions instructions 2000)" 1990 2060
}

@test "ocount tells loads that hit L3 from those that miss it" {
  ! is_dom0 || skip "dom0 cannot count for one program"
  needs_event l3-hits
  figure "millions of hits, in the cache" "$(millions_counted l3-hits hits 50)" 30 55
  figure "millions of misses, in the cache" "$(millions_counted l3-misses hits 50)" -1 10
  figure "millions of misses, beyond it" "$(millions_counted l3-misses misses 20)" 14 23
}

# millions_sampled SOURCE EVENT COUNT FUNCTION WORK MILLIONS
millions_sampled() {
  {
    opcontrol --reset
    opcontrol --start --no-vmlinux --source="$1" --event="$2:$3"
    taskset -c 0 "$WORKLOADS/known" "${@:5}"
    opcontrol --shutdown
    check_ledger
  } >&2
  # Without the module, xenoprof has one row for all programs.
  echo $(($(samples " $4\$|domain0-apps" -l) * $3 / 1000000))
}

check_sampling() {
  opcontrol --check | grep -q "^Source $1  *yes" || skip "the source $1 is not available: see above"
  figure "$1: millions of instructions" \
    "$(millions_sampled "$1" instructions 100000000 spin instructions 40000)" 38000 42000
  needs_event l3-misses
  figure "$1: millions of misses" "$(millions_sampled "$1" l3-misses 100000 chase misses 100)" 70 125
}

@test "samples times their count give the known events, through perf" {
  ! is_dom0 || skip "in dom0 the counters are Xen's"
  check_sampling perf
}

@test "the same through xenoprof" { check_sampling xenoprof; }

@test "the same through vpmu" { check_sampling vpmu; }

@test "a busy guest gets cycles, instructions and symbols" {
  [[ -n ${BUSY_GUEST:-} ]] || skip "needs the name of a busy Linux guest"
  opcontrol --start --event=cycles --event=instructions --passive-domains="$BUSY_GUEST"
  sleep 10
  opcontrol --shutdown
  opreport --by-domain --format=csv domain:"$BUSY_GUEST" >table
  cut -d, -f3- table | sed 's/^/# /' >&3
  for event in cycles instructions; do
    between "$(awk -F, -v event=$event '$4 == event { n += $5 } END { print n }' table)" 100 1000000000
  done
  between "$(opreport -l --format=json domain:"$BUSY_GUEST" | jq '[.rows[] | select(.symbol)] | length')" 1 1000000
}
