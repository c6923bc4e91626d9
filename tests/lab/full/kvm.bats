#!/usr/bin/env bats
# A KVM host on the emulator's AMD-V, with one CPU and two guests. "moved" has KASLR, and "plain"
# has none. Each runs another function of its kernel.
# shellcheck disable=SC2016 # quoted text is for the lab's shell

load ../lab

# keep_hashing GUEST ALGORITHM: md5 is in the kernel, and md4 is a module.
keep_hashing() {
  lab run "kvm-guest run $1 'for name in \$(cat /modules/order); do insmod /modules/\$name.ko; done'
           kvm-guest run $1 'kernel_hash $2 100000 &'"
}

setup_file() {
  [[ -z $(lab_obstacle) ]] || return 0
  export LAB_DIR=$BIN/../lab-kvm LAB_NATIVE=kvm LAB_CPUS=1 LAB_CPU_MODEL=EPYC,+svm,+npt
  lab up
  MOVED=$(lab run 'kvm-guest boot moved vmlinuz')
  keep_hashing moved md5
  lab run "kill -STOP $MOVED"
  PLAIN=$(lab run 'kvm-guest boot plain vmlinux')
  lab run "kvm-guest run plain 'dd if=/dev/zero of=/dev/null bs=4M &'; kill -STOP $PLAIN"
  export MOVED PLAIN
}
teardown_file() { [[ -n $(lab_obstacle) ]] || lab down; }

setup() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  lab run 'rm -rf /root/.oprofile /var/lib/oprofile'
}
teardown() {
  [[ -z ${MOVED:-} ]] || lab run "kill -STOP $MOVED $PLAIN; opcontrol --shutdown" >/dev/null 2>&1
}

START='opcontrol --start --no-vmlinux --timer-hz=250'

check_hot_functions() {
  equals "$(hottest "domain$MOVED-kernel")" md5_transform
  [[ $(hottest "domain$PLAIN-kernel") == *@(clear_user|stos|read_zero)* ]]
  equals "$(samples " domain$MOVED-kernel +(.*clear_user|read_zero)")" 0
  equals "$(samples " domain$PLAIN-kernel +md5_")" 0
}

# check_route SOURCE: a guest's samples never exceed the time that the scheduler gave it, as they
# would if every timer's exit counted. The rest is the host's, whose exits are slow on an emulator.
check_route() {
  lab run "$START --source=$1 --passive-domains=moved,$PLAIN"
  contains "$(lab run 'opcontrol --status')" "Source: $2"
  local counts guest running
  counts=$(lab run "ocount --domains=all --format=json sh -c 'kill -CONT $MOVED $PLAIN
    until [ \$(opcontrol --status | grep -cE \"[)]: ([4-9][0-9]{2}|[0-9]{4,}) samples\") = 2 ]; do sleep 2; done
    kill -STOP $MOVED $PLAIN'")
  lab run 'opcontrol --stop'
  report -l
  check_hot_functions
  local layers
  layers=$(lab run 'opreport --by-domain --format=json')
  for guest in "$MOVED" "$PLAIN"; do
    running=$(jq ".rows[] | select(.domain == $guest) | .running * 250 | floor" <<<"$counts")
    echo "# domain $guest: $(samples " domain$guest-") samples in $running periods"
    between "$(samples " domain$guest-")" $((running / 2)) $((running * 11 / 10))
    equals "$(jq "[.rows[] | select(.domain == $guest and .layer != \"backend\").samples] | add" <<<"$layers")" \
      "$(samples " domain$guest-")"
    between "$(jq ".rows[] | select(.domain == $guest and .layer == \"backend\").samples" <<<"$layers")" 1 "$running"
  done
}

@test "perf's guest samples name each guest's hot kernel function, with no image" {
  check_route auto perf
}

@test "so do the exits for the host's timer" { check_route kvm-exit kvm-exit; }

@test "operf works beside the daemon, slides a given image, and leaves out an unlisted guest" {
  lab run "cp /proc/kallsyms /tmp/kallsyms; $START --passive-domains=plain; kill -CONT $MOVED $PLAIN
           operf -d /tmp/once --timer-hz=250 --domains=moved --domain-images=/tmp/kallsyms sleep 4
           kill -STOP $MOVED $PLAIN; opcontrol --stop"
  report '--session-dir=/tmp/once -l'
  equals "$(hottest "domain$MOVED-kernel")" md5_transform
  equals "$(samples " domain$PLAIN-")" 0
  report ''
  between "$(samples " domain$PLAIN-kernel")" 50 1000000
  equals "$(samples " domain$MOVED-")" 0
}

@test "ocount keeps two guests apart, exactly, and shows that they wait for the one CPU" {
  local counts
  # figure NAME FILTER
  figure() { jq ".rows[] | select(.name == \"$1\") | $2" <<<"$counts"; }
  counts=$(lab run "kill -CONT $MOVED; ocount --domains=all -e task-clock --format=json sleep 3")
  between "$(figure moved '.running / .seconds')" 0.8 1.02
  between "$(figure moved '.["task-clock"] / 1e9 / .running')" 0.9 1.1
  equals "$(figure moved '[.domain, .vcpus, .waiting_estimated, .["task-clock_estimated"]] | @csv')" \
    "\"$MOVED,1,false,false\""
  equals "$(figure plain '.running + .waiting + .["task-clock"]')" 0

  counts=$(lab run "kill -CONT $PLAIN; ocount --domains=all --format=json sleep 3")
  local guest
  for guest in moved plain; do
    between "$(figure $guest '.waiting / .seconds')" 0.3 0.7
    between "$(figure $guest '(.running + .waiting) / .seconds')" 0.9 1.1
  done
}

@test "both routes agree on a guest's kernel, which is found even if the guest keeps to user mode" {
  lab run "kill -CONT $PLAIN; kvm-guest run plain 'killall dd; split &'"
  local source shares=()
  for source in perf kvm-exit; do
    lab run "opcontrol --reset; $START --source=$source --passive-domains=plain
             until opcontrol --status | grep -qE '[)]: [0-9]{4,} samples'; do sleep 2; done"
    run -0 lab run 'opcontrol --shutdown'
    lacks "$output" "gets no kernel symbols"
    lab run "test -e $CURRENT/meta/symbols/domain$PLAIN-kernel"
    report ''
    equals "$(samples "domain$PLAIN-modules")" 0
    shares+=($((1000 * $(samples "domain$PLAIN-kernel") / $(samples "domain$PLAIN-"))))
  done
  echo "# the kernel's share in 1000, by perf and by exits: ${shares[*]}" >&3
  between "${shares[0]}" $((shares[1] - 40)) $((shares[1] + 40))
  lab run "kvm-guest run plain 'killall split; dd if=/dev/zero of=/dev/null bs=4M &'"
}

@test "a guest that comes and goes gets its rows, and symbols for a module above 4 GiB" {
  lab run "$START --passive-domains=all,-plain"
  local late
  # A kernel takes a module's pages from its highest memory. Little of the rest is ever touched.
  late=$(lab run 'echo 1 >/proc/sys/vm/overcommit_memory
                  kvm-guest boot late vmlinux -machine q35 -m 2816')
  keep_hashing late md4
  late_is_named() {
    lab run 'sleep 2; opcontrol --dump'
    report '-l domain:late'
    (($(samples " md4 +md4_") > 50))
  }
  eventually late_is_named
  lab run "kill -KILL $late; while opcontrol --status | grep -q '(late)'; do sleep 1; done"
  run -0 lab run 'opcontrol --stop'
  contains "$output" "(moved) gave no sample: it was idle or paused"
  lacks "$output" "(plain)"
}
