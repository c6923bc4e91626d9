# shellcheck shell=bash
# For tests that run in the lab.

# shellcheck source=../system/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/../system/common.bash"

export PATIENCE=300
# shellcheck disable=SC2034 # for the tests
CURRENT=/var/lib/oprofile/samples/current

lab() { "$SOURCE_TREE/tests/lab/lab" "$@"; }

# Why the lab cannot run here, if it cannot.
lab_obstacle() {
  if [[ $(uname -m) != x86_64 ]]; then
    echo "needs an x86-64 machine"
  elif ! command -v apt-get >/dev/null; then
    echo "needs Debian's packages"
  elif [[ ! -e $BIN/xenctrl.so ]]; then
    echo "needs a build with Xen's libraries"
  fi
}

# Of those that Debian 12 has.
newest_kernel() {
  "$SOURCE_TREE/tests/lab/suite" bookworm apt-cache search --names-only '^linux-image-[0-9]+\.[0-9]+-amd64$' |
    awk '{ print $1 }' | sort -V | tail -n 1
}

# boot_guest NAME TYPE VCPUS: unless it exists. It is left paused, as even an idle guest is a burden
# to an emulator. Prints its id.
boot_guest() {
  lab run "xl domid $1 2>/dev/null || { guest boot $*; xl pause $1; xl domid $1; }"
}

# destroy_guests_but PATTERN: those that a failed test has left would take the memory of the next.
destroy_guests_but() {
  lab run "xl list | awk 'NR > 2 && \$1 !~ /^($1|[(]null[)])\$/ { print \$2 }' |
             while read -r id; do xl destroy \$id; done"
}

# How many guests QEMU's emulation of AMD-V has killed, as it does now and then: by a triple fault,
# or by a second interrupt at the very entry of a handler, where a real CPU takes none.
emulator_faults() {
  lab run '{ xl dmesg | grep "Triple fault" || true
             grep -ls "RIP: 0010:asm_sysvec_[a-z_]*+0x0/" /share/log/guest-*.log; } | wc -l'
}

# Call from teardown(). Only the emulator's faults earn a retry.
retry_if_emulator_faults_exceed() {
  [[ -z ${BATS_TEST_COMPLETED:-}${BATS_TEST_SKIPPED:-} ]] || return 0
  # These tell why a guest has died, if one has.
  lab run 'xl dmesg | tail -n 30; tail -n 40 /share/log/guest-*.log' || return 0
  if (($(emulator_faults) > $1)); then
    echo "# the emulator killed a guest: trying again" >&3
    # shellcheck disable=SC2034 # for bats
    BATS_TEST_RETRIES=2
  fi
}

# Call from setup(). $PV, $PVH and $HVM are the ids of the guests pv, pvh and hvm, of 2 vCPUs each:
# 1, 2 and 3, unless one had to be booted again.
# shellcheck disable=SC2034 # for the tests
set_up_lab_test() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  destroy_guests_but 'pv|pvh|hvm'
  PV=$(boot_guest pv pv 2)
  PVH=$(boot_guest pvh pvh 2)
  HVM=$(boot_guest hvm hvm 2)
  FAULTS_BEFORE=$(emulator_faults)
  lab run 'rm -rf /root/.oprofile /var/lib/oprofile'
}

# wake GUEST [COMMAND]: the command runs in the background.
wake() { lab run "xl unpause $1; guest run $1 '${2:-true} &'"; }

# Ends the daemon and the guests' work, and pauses them again.
quiesce() {
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'opcontrol --shutdown; opcontrol --history=off
           for name in $(xl list | awk "NR > 2 && \$5 !~ /p/ { print \$1 }"); do
             guest run "$name" "killall -q dd split" && xl pause "$name" || true
           done' >/dev/null 2>&1
}

# Call from teardown().
tear_down_lab_test() {
  [[ -n ${FAULTS_BEFORE:-} ]] || return 0
  quiesce
  retry_if_emulator_faults_exceed "$FAULTS_BEFORE"
}

# await_observations COUNT GUEST...
await_observations() {
  local guest
  for guest in "${@:2}"; do
    lab run "until opcontrol --status | awk '/[(]${guest}[)]:/ && \$(NF - 1) >= $1 { ok = 1 }
                                             END { exit !ok }'; do xl domid $guest >/dev/null; sleep 2; done"
  done
}

# check_seconds GUEST VCPUS: no second of its time line holds more than its vCPUs can run, at 1000 Hz.
check_seconds() {
  local busiest
  busiest=$(lab run "opreport --by-domain --interval=1s --format=json domain:$1" |
    jq '[.rows | group_by(.time)[] | map(select(.layer != "backend").samples // 0) | add] | max')
  echo "# the busiest second of $1, with $2 vCPUs: $busiest samples" >&3
  between "$busiest" 1 $((1001 * $2))
}

# The rest read $REPORT, which this sets.  report OPREPORT-ARGUMENTS
report() {
  REPORT=$(lab run "opreport --no-header $1")
  head -n 20 <<<"$REPORT" # shown if the test fails
}

# samples PATTERN
samples() { sum_rows "$1" <<<"$REPORT"; }

# hottest IMAGE: its first symbol.
hottest() { awk -v image="$1" '$(NF - 1) == image { print $NF; exit }' <<<"$REPORT"; }

# Loads two hash modules in turn while sampling, and checks that each gets its own functions.
check_modules() {
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'cd /spare/modules
           for module in af_alg algif_hash; do grep -q "^$module " /proc/modules || insmod $module.ko; done
           opcontrol --start
           for module in md4 rmd160; do
             insmod $module.ko; kernel_hash $module 1.5; opcontrol --dump; rmmod $module
           done
           opcontrol --stop'
  report -l
  contains "$(hottest md4)" md4_
  contains "$(hottest rmd160)" rmd160_
  between "$(samples ' md4 ')" 300 2000
  between "$(samples ' rmd160 ')" 300 2000
}
