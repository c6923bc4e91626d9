#!/usr/bin/env bats
# A host with more busy vCPUs than CPUs.
# shellcheck disable=SC2016 # for dom0's shell

load ../lab

setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  boot_guest pv pv 2
  boot_guest second pv 2
  lab run 'rm -rf /root/.oprofile /var/lib/oprofile'
}
teardown() { [[ -n $(lab_obstacle) ]] || { lab run 'xl destroy second; xl unpause pv' && quiesce; }; }

@test "every domain, dom0 too, gets the time that Xen has accounted to it" {
  local guest accounts rows
  for guest in pv second; do lab run "xl unpause $guest; guest run $guest 'split & split &'; xl pause $guest"; done
  # Xen's totals are read from within the stretch, as near to its ends as can be.
  accounts=$(lab run 'opcontrol --start --no-vmlinux --passive-domains=pv,second >&2
    ocount --domains=0,pv,second --source=poll --format=json -f /tmp/accounts sh -c "
      opcontrol --reset; xl unpause pv; xl unpause second; split 3; sleep 120; xl pause pv; xl pause second
      opcontrol --stop" >&2
    cat /tmp/accounts')
  rows=$(lab run 'opreport --by-domain --format=json')
  local name xen ours
  for name in Domain-0 pv second; do
    xen=$(jq ".rows[] | select(.name == \"$name\").running" <<<"$accounts")
    ours=$(jq "[.rows[] | select(.name == \"$name\" and .layer != \"idle\").estimated_seconds] | add" <<<"$rows")
    echo "# $name: $ours s, and by Xen's account $xen s" >&3
    between "$(jq -n "$ours / $xen")" 0.95 1.05
  done
  between "$(jq '[.rows[] | select(.layer != "idle").estimated_seconds] | add' <<<"$rows")" 1 \
    "$(jq '2 * .rows[0].seconds' <<<"$accounts")"
  contains "$(lab run 'opreport 2>&1')" "samples of pv (poll source) rest on"
}

let_polling_settle() { lab run 'sleep 20; while opcontrol --status | grep -q "being read"; do sleep 5; done; sleep 10'; }

# observations_in SECONDS: prints how many more each of the two guests has after that time.
observations_in() {
  local count='opcontrol --status | awk "/^Passive domain.* observations$/ { print \$(NF - 1) }"'
  lab run "$count; sleep $1; $count" | xargs | awk '{ print $3 - $1, $4 - $2 }'
}

@test "polling does not collapse with four busy vCPUs, observes them alike, and keeps its budget" {
  local alone first second status
  lab run "xl unpause pv; guest run pv 'split &'; opcontrol --start --no-vmlinux --passive-domains=pv,second"
  let_polling_settle
  read -r alone _ < <(observations_in 30)
  lab run 'opcontrol --status' | grep -E '^(Polling rate|Each)' | sed 's/^/# /' >&3
  lab run "guest run pv 'split &'; xl unpause second; guest run second 'split & split &'"
  let_polling_settle
  read -r first second < <(observations_in 30)
  status=$(lab run 'opcontrol --status')
  echo "# in 30 s, $alone observations of one vCPU, and $first and $second of two guests with two" >&3
  grep -E '^(Polling rate|Rate of|Each)' <<<"$status" | sed 's/^/# /' >&3
  # It falls short of the same total, as docs/performance.md says.
  between $((first + second)) $((alone * 2 / 5)) 1000000
  between $((100 * first / second)) 67 150
  between "$(sed -nE 's/.*taking ([0-9]+)% of one CPU.*/\1/p' <<<"$status")" 1 35
  equals "$(grep -c '^Rate of domain .* Hz$' <<<"$status")" 2
}
