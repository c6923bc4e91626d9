#!/usr/bin/env bats
# A host with more busy vCPUs than CPUs.

load ../lab
load ../crowd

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

@test "polling observes four busy vCPUs alike, states each guest's rate, and keeps its budget" {
  local guest first second
  for guest in pv second; do wake "$guest" 'split & split'; done
  lab run 'opcontrol --start --no-vmlinux --passive-domains=pv,second'
  let_polling_settle
  read -r first second < <(observations_in 30)
  between $((100 * first / second)) 67 150
  equals "$(lab run 'opcontrol --status' | grep -c '^Rate of domain .* Hz$')" 2
  # The budget holds on average, and a status tells of only two seconds.
  between "$(lab run 'for _ in 1 2 3 4 5 6 7 8; do opcontrol --status; sleep 2; done' |
    sed -nE 's/.*taking ([0-9]+)% of one CPU.*/\1/p' | jq -s 'add / length')" 1 35
}
