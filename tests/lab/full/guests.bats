#!/usr/bin/env bats
# Slower cases, in the suite's lab.

load ../lab

setup() { set_up_lab_test; }
teardown() { tear_down_lab_test; }

@test "polling finds the 75:25 split of a guest's program" {
  wake pvh split
  lab run 'opcontrol --start --no-vmlinux --passive-domains=pvh --domain-budget=60'
  await_observations 1500 pvh
  lab run 'opcontrol --stop'
  report '--details /domain2-apps'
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

@test "guests that come, go and share an id are kept apart, and leave no zombie" {
  lab run 'opcontrol --start --no-vmlinux --passive-domains=all --passive-images=/boot/kallsyms'
  local name
  for name in first second; do
    boot_guest "$name" pvh 1 domid=40
    wake "$name" 'dd if=/dev/urandom of=/dev/null bs=4M'
    await_observations 50 "$name"
    lab run "xl destroy $name"
    eventually lab run '! xl list | grep -qw 40'
  done
  lab run 'opcontrol --stop'
  report ''
  between "$(samples 'domain40-kernel$')" 50 1000000000
  between "$(samples 'domain40-kernel@2$')" 50 1000000000
}
