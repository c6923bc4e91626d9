#!/usr/bin/env bats
# Slower cases, in the suite's lab.

load ../lab

setup() { set_up_lab_test; }
teardown() { tear_down_lab_test; }

is_gone() { ! lab run "xl list $1" &>/dev/null; }

@test "polling finds the 75:25 split of a guest's program" {
  wake pvh split
  lab run 'opcontrol --start --no-vmlinux --passive-domains=pvh --domain-budget=60'
  await_observations 1500 pvh
  lab run 'opcontrol --stop'
  report "--details /domain$PVH-apps"
  local name start size address count share
  local -A total=([hot]=0 [cold]=0)
  while read -r start size _ name; do
    while read -r address count _; do
      if ((16#$address - 16#$start >= 0 && 16#$address - 16#$start < 16#$size)); then
        total[$name]=$((total[$name] + count))
      fi
    done < <(grep '^  ' <<<"$REPORT")
  done < <(nm -S "${LAB_DIR:-$BIN/../lab}/split" | grep -E ' (hot|cold)$')
  share=$((100 * total[hot] / (total[hot] + total[cold])))
  echo "# hot: $share%" >&3
  between "$share" 68 82
}

@test "guests that come and go are picked up, and leave no zombie" {
  lab run 'opcontrol --start --no-vmlinux --passive-domains=all --passive-images=/boot/kallsyms'
  local type id ids=()
  for type in pv pvh; do
    id=$(boot_guest visitor "$type" 1)
    ids+=("$id")
    lab run 'xl destroy visitor'
    eventually is_gone "$id"
  done
  lab run 'opcontrol --stop'
  report ''
  for id in "${ids[@]}"; do between "$(samples "domain$id-kernel\$")" 500 1000000000; done
}

@test "a guest that is destroyed under xenoprof leaves no zombie, and sampling goes on" {
  local id
  id=$(boot_guest doomed pv 1)
  lab run 'opcontrol --start --source=xenoprof --no-vmlinux --passive-domains=pv,doomed'
  lab run 'xl destroy doomed'
  eventually is_gone "$id"
  wake pv split
  lab nmi 300
  lab run 'opcontrol --stop'
  report ''
  between "$(samples "domain$PV-apps")" 50 300
  contains "$(lab run "cat $CURRENT/meta/ledger.json")" xenoprof-rearmed
}
