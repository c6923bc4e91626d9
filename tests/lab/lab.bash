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

# Call from setup().
set_up_lab_test() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  lab run 'rm -rf /root/.oprofile /var/lib/oprofile'
}

# boot_guest NAME TYPE VCPUS [XL-SETTING...]: leaves it paused, as even an idle guest is a burden to
# an emulator.
boot_guest() { lab run "guest boot $*; xl pause $1"; }

# wake GUEST [COMMAND]: the command runs in the background.
wake() { lab run "xl unpause $1; guest run $1 '${2:-true} &'"; }

# Ends the daemon and the guests' work, and pauses them again. Call from teardown().
tear_down_lab_test() {
  [[ -z $(lab_obstacle) ]] || return 0
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'opcontrol --shutdown
           for name in $(xl list | awk "NR > 2 && \$5 !~ /p/ { print \$1 }"); do
             guest run "$name" "killall -q dd split"
             xl pause "$name"
           done' >/dev/null 2>&1
}

# await_observations COUNT GUEST...
await_observations() {
  local guest
  for guest in "${@:2}"; do
    lab run "until opcontrol --status | awk '/[(]${guest}[)]:/ && \$(NF - 1) >= $1 { ok = 1 }
                                             END { exit !ok }'; do sleep 2; done"
  done
}

# The rest read $REPORT, which this sets.  report OPREPORT-ARGUMENTS
report() {
  REPORT=$(lab run "opreport --no-header $1")
  head -n 20 <<<"$REPORT" # shown if the test fails
}

# samples PATTERN
samples() {
  PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { total += $1 } END { print total + 0 }' <<<"$REPORT"
}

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
