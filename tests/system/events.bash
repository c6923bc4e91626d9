# shellcheck shell=bash
# For the tests of operf, ocount and events. Load recorder.bash first.

set_up_events() {
  set_up_recorder
  compile faults faults.c -pthread
  ln -s "$WORKLOADS"/{faults,split} .
}

needs_perf() { perf stat -e page-faults true 2>/dev/null || skip "needs perf"; }

needs_perf_for_users() {
  (($(cat /proc/sys/kernel/perf_event_paranoid) == 2)) || skip "needs kernel.perf_event_paranoid=2"
  as_user true
  install "$BIN"/{operf,ocount} "$BATS_RUN_TMPDIR/for-users/bin"
}

# perf_total EVENT: from the file perf.csv, which perf stat -x, wrote.
perf_total() { awk -F, -v event="$1" '$3 == event { print $1 }' perf.csv; }

# near VALUE EXPECTED PERCENT
near() {
  echo "$1 against $2"
  # shellcheck disable=SC2046 # two bounds
  between "$1" $(awk -v x="$2" -v p="$3" 'BEGIN { printf "%f %f", x * (1 - p / 100), x * (1 + p / 100) }')
}

# has_threads PID COUNT
has_threads() { (($(find "/proc/$1/task" -mindepth 1 -maxdepth 1 | wc -l) == $2)); }

# samples_of_faults [OPREPORT-ARGUMENT...]: that program's, with its libraries and the kernel.
samples_of_faults() { samples '^ +[0-9]+ +[0-9.]+ faults$' "$@"; }
