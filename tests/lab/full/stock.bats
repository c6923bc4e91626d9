#!/usr/bin/env bats
# Debian's own programs in a guest, of whose files the host has none.
# shellcheck disable=SC2016 # quoted text is for the lab's shell

load ../counters

setup() { own_lab stock; }
teardown() {
  [[ -z $(lab_obstacle) ]] || return 0
  [[ ${GUEST:-} != guest ]] || retry_if_emulator_faults_exceed 0
  lab down
}

# bring FILE...: from the lab's folder into the host's /boot.
bring() {
  (cd "$LAB_DIR" && cp "$@" share)
  lab run "cd /share; mv $* /boot"
}

# The rest is about the guest "web", which $GUEST runs commands in.
inside() { lab run "$GUEST run web '$1'"; }
console() { lab run 'cat /share/log/guest-web.log /tmp/web.log 2>/dev/null || true' | tr -d '\r'; }
rows_of() { lab run "opreport --format=json domain:web $1 2>/dev/null" | jq .rows; }

# record SAMPLES OPTIONS: from before its kernel is read, beside its own perf and its own accounts.
record() {
  inside 'stock-work perf; stock-work account'
  lab run "opcontrol --start --no-vmlinux --passive-domains=web --callgraph=64 $2
           until opcontrol --status | awk '/[(]web[)]:/ && \$(NF - 1) >= $1 { ok = 1 } END { exit !ok }'
           do sleep 5; $IS_ALIVE; done"
  inside 'stock-work account'
  lab run 'opcontrol --status; opcontrol --shutdown'
  inside 'stock-work report'
}

check_stacks() {
  local folded command share
  folded=$(lab run 'opreport --format=folded domain:web 2>/dev/null')
  for command in sort python3; do
    share=$(awk -F';' -v command="$command" '$2 == command { n = $NF; sub(/.* /, "", n); all += n
      if (/;__libc_start_main;/) whole += n } END { print int(1000 * whole / all) }' <<<"$folded")
    echo "# $command: $share in 1000 reach __libc_start_main" >&3
    between "$share" 900 1000
  done
  contains "$folded" ';Py_BytesMain;Py_RunMain;'
  contains "$folded" ';_PyEval_EvalFrameDefault;'
}

check_processes() {
  local rows accounts unknown command ours theirs
  # share FILTER: in 1000
  share() { jq "1000 * (map(select($1).samples) | add // 0) / (map(.samples) | add) | floor" <<<"$rows"; }
  rows=$(rows_of --by-process)
  accounts=$(console | awk '$1 == "ACCOUNT" { ticks[$2] = $3 - ticks[$2] }
    END { for (name in ticks) all += ticks[name]; for (name in ticks) print name, int(1000 * ticks[name] / all) }')
  unknown=$(share '.command == "(unknown)"')
  echo "# unknown: $unknown in 1000" >&3
  between "$unknown" 0 49
  for command in sort python3 bursts; do
    ours=$(share ".command == \"$command\"")
    theirs=$(awk -v name="$command" '$1 == name { print $2 }' <<<"$accounts")
    echo "# $command: $ours in 1000, and $theirs by /proc" >&3
    between "$ours" $((theirs - 50)) $((theirs + 50))
  done
  ours=$(share '.command == "python3"') rows=$(rows_of --by-cgroup)
  between "$(share '.cgroup == "/kubepods/pod7"')" $((ours - 10)) $((ours + 10))
}

# Those that are close may change places, so the shares of perf's five must agree.
check_hottest() {
  local ours theirs name share own
  # Both are lines of a share in 1000 and a function.
  in_order() { awk '{ count[$2] += $1; all += $1 } END { for (name in count) print int(1000 * count[name] / all), name }' |
    grep -v '+0x\|\[\|(' | sort -rn; }
  theirs=$(console | awk '$1 == "PERF" { print $2, $3 }' | in_order)
  ours=$(rows_of -l | jq -r '.[] | select(.image == "/usr/bin/python3") | "\(.samples) \(.symbol // "[]")"' | in_order)
  echo "# hottest by perf: $(head -n 5 <<<"$theirs" | xargs)" >&3
  echo "# hottest by ours: $(head -n 5 <<<"$ours" | xargs)" >&3
  equals "$(head -n 5 <<<"$theirs" | wc -l)" 5
  while read -r share name; do
    own=$(head -n 15 <<<"$ours" | awk -v name="$name" '$2 == name { print $1 }')
    between "$own" $((share - 30)) $((share + 30))
  done < <(head -n 5 <<<"$theirs")
}

# Two functions take turns every few microseconds, and each has a caller of its own.
check_no_caller_is_wrong() {
  local folded
  inside 'pairs &'
  lab run "opcontrol --reset; opcontrol --start --passive-domains=web
           until opcontrol --status | awk '/no symbols yet/ { early = 1 } /[(]web[)]:/ { n = \$(NF - 1) }
             END { exit early || n < 500 }'; do sleep 3; $IS_ALIVE; done; opcontrol --shutdown"
  folded=$(lab run 'opreport --format=folded domain:web 2>/dev/null')
  weight() { grep -E "$1" <<<"$folded" | awk '{ sum += $NF } END { print sum + 0 }'; }
  local right wrong
  right=$(weight 'left_caller;left_leaf|right_caller;right_leaf')
  wrong=$(weight 'left_caller;right_leaf|right_caller;left_leaf')
  echo "# of $(weight _leaf) samples, $right have the right caller and $wrong a wrong one" >&3
  between "$right" 400 1000000 # of the 500 or more
  between "$wrong" 0 $((right / 200))
}

check_all() {
  local status=0 check
  for check in check_stacks check_processes check_hottest check_no_caller_is_wrong; do
    (set -e; "$check") &
    wait $! || status=1
  done
  return "$status"
}

check_on_xen() {
  GUEST=guest IS_ALIVE='xl domid web >/dev/null'
  LAB_STOCK=1 lab up
  bring stock.cpio
  lab run "guest boot web $1 1 memory=512 \"ramdisk='/boot/stock.cpio'\""
  inside 'stock-work start'
  record 4000 '--timer-hz=100 --domain-budget=80'
  check_all
}

start_kvm() {
  GUEST=kvm-guest IS_ALIVE='test -e /tmp/web.pid'
  LAB_STOCK=1 LAB_NATIVE=kvm LAB_CPUS=1 LAB_CPU_MODEL=EPYC,+svm,+npt lab up
}

@test "a PV guest's programs have names, whole stacks and their true shares" { check_on_xen pv; }

# With two CPUs, the emulator seldom lets a PVH guest live for this long.
@test "so have a PVH guest's" { LAB_CPUS=1 check_on_xen pvh; }

@test "so have those of a KVM guest that boots from a disk and has dropped its caches" {
  start_kvm
  bring stock.img disk.cpio
  lab run 'kvm-guest boot web vmlinuz -m 512 -initrd /boot/disk.cpio \
             -drive file=/boot/stock.img,format=raw,if=virtio'
  inside 'stock-work start; sync; echo 3 >/proc/sys/vm/drop_caches'
  record 5000 --timer-hz=100
  check_all
}

@test "a q35 guest with unequal NUMA nodes is read, also where it runs in a hot-plugged DIMM" {
  start_kvm
  # The DIMM is a node of its own, to which the cgroup binds the program's memory and page tables.
  lab run 'mkfifo /tmp/monitor.in; : >/tmp/monitor.out
    kvm-guest boot web vmlinuz -machine q35 -m 384,slots=2,maxmem=2G -monitor pipe:/tmp/monitor \
      -object memory-backend-ram,id=small,size=128M -numa node,cpus=0,memdev=small \
      -object memory-backend-ram,id=large,size=256M -numa node,memdev=large -numa node
    opcontrol --start --no-vmlinux --passive-domains=web --callgraph=16 --timer-hz=100
    until opcontrol --status | grep -q "^Each reads"; do kvm-guest run web "ls -R /proc/1 >/dev/null"; done
    printf "%s\n" "object_add memory-backend-ram,id=late,size=128M" \
      "device_add pc-dimm,memdev=late,node=2" >/tmp/monitor.in'
  inside 'node=/sys/devices/system/node/node2; until [ -e $node/memory3? ]; do sleep 1; done'
  inside 'echo online >$(echo $node/memory3?)/state; mount -t cgroup -o cpuset none /sys/fs/cgroup'
  inside 'cd /sys/fs/cgroup; mkdir late; cd late; echo 0 >cpuset.cpus; echo 2 >cpuset.mems'
  inside 'echo 1 >tasks; cp /bin/split-pie /tmp/late; /tmp/late & sleep 3; grep stack /proc/$!/numa_maps'
  [[ $(console | grep ' stack ') =~ \ N2= && ! $(console | grep ' stack ') =~ \ N[01]= ]]
  lab run 'opcontrol --reset; sleep 25; opcontrol --shutdown'
  report '-l domain:web'
  check_split web
  contains "$(lab run 'opreport --format=folded domain:web')" ';__libc_start_main;'
}
