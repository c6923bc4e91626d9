# shellcheck shell=bash
# What samples of guests cost the recorder.
# The hypervisors are the lab's, so the times are an emulator's.
# shellcheck disable=SC2016 # quoted text is for the lab's shell

lab() { "$TOP/tests/lab/lab" "$@"; }

# cost_of_sample DEPTH: prints "PAGES MICROSECONDS".
cost_of_sample() {
  lab run "opcontrol --start --no-vmlinux --passive-domains=web --timer-hz=100 --domain-budget=80 --callgraph=$1
           until opcontrol --status | awk '/[(]web[)]:/ && \$(NF - 1) >= 1000 { ok = 1 } END { exit !ok }'
           do sleep 5; done
           opcontrol --status; opcontrol --shutdown; opcontrol --reset" 2>errors |
    awk '/^Each reads/ { pages = $3 } /^Each .*takes/ { sub(/.*takes /, ""); time = $1 } END { print pages, time }'
}

# bench_guest HYPERVISOR TOOL BOOT-ARGUMENTS
bench_guest() {
  local ours theirs
  LAB_STOCK=1 lab up
  cp "$LAB_DIR/stock.cpio" "$LAB_DIR/share"
  lab run "mv /share/stock.cpio /boot; $2 boot web $3; $2 run web 'stock-work start'" >/dev/null
  read -ra ours < <(cost_of_sample 64)
  read -ra theirs < <(cost_of_sample 0)
  lab down
  row "$1, whole stacks beside none: pages for a sample" "${ours[0]}" "${theirs[0]}"
  row "$1, whole stacks beside none: microseconds" "${ours[1]}" "${theirs[1]}"
}

# With whole stacks, beside no callers.
bench_guests() {
  export LAB_DIR=$TOP/build/lab-bench
  bench_guest Xen guest "pvh 1 memory=512 \"ramdisk='/boot/stock.cpio'\""
  LAB_NATIVE=kvm LAB_CPUS=1 LAB_CPU_MODEL=EPYC,+svm,+npt \
    bench_guest KVM kvm-guest 'vmlinux -m 512 -initrd /boot/stock.cpio'
}

# Four busy vCPUs on the lab's two CPUs, beside one.
bench_crowd() {
  export LAB_DIR=$TOP/build/lab-bench
  local alone first second
  lab up
  lab run "guest boot pv pv 2; guest boot second pv 2; xl pause second; guest run pv 'split &'
           opcontrol --start --no-vmlinux --passive-domains=pv,second" >/dev/null 2>errors
  let_polling_settle
  read -r alone _ < <(observations_in 30)
  lab run "guest run pv 'split &'; xl unpause second; guest run second 'split & split &'"
  let_polling_settle
  read -r first second < <(observations_in 30)
  lab down
  row "Observations in 30 s of four busy vCPUs, beside one" $((first + second)) "$alone"
}
