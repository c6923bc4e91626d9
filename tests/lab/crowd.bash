# shellcheck shell=bash
# Polling of the lab's guests pv and second, for the tests and the benchmark of a crowded host.

let_polling_settle() { lab run 'sleep 20; while opcontrol --status | grep -q "being read"; do sleep 5; done; sleep 10'; }

# observations_in SECONDS: prints how many more each of the two guests has after that time.
observations_in() {
  # shellcheck disable=SC2016 # for dom0's shell
  local count='opcontrol --status | awk "/^Passive domain.* observations$/ { print \$(NF - 1) }"'
  lab run "$count; sleep $1; $count" | xargs | awk '{ print $3 - $1, $4 - $2 }'
}
