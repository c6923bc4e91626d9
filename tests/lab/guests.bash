# shellcheck shell=bash
# For tests that look inside the lab's guests. Load it after lab.bash.
# shellcheck disable=SC2034 # for the tests

ZEROS='dd if=/dev/zero of=/dev/null bs=4M' RANDOM_BYTES='dd if=/dev/urandom of=/dev/null bs=4M'

# dom0's own timer, at its usual rate, would take most of an emulated CPU.
START_GENTLY='opcontrol --start --timer-hz=100 --domain-budget=60'

console_of() { echo "${LAB_DIR:-$BIN/../lab}/share/log/guest-$1.log"; }

# sample_alone COUNT GUEST COMMAND: until there are that many more observations than when its kernel
# had been read. The emulator crawls with several busy guests, so this one is paused again.
sample_alone() {
  lab run "count() { opcontrol --status | awk '/[(]$2[)] has no symbols yet/ { reading = 1 }
                       /[(]$2[)]:/ { n = \$(NF - 1) } END { print reading ? 0 : n + 0 }'; }
           xl unpause $2; guest run $2 '$3 &'
           until first=\$(count); [ \$first -gt 0 ]; do xl domid $2 >/dev/null; sleep 2; done
           until [ \$(count) -ge \$((first + $1)) ]; do xl domid $2 >/dev/null; sleep 2; done
           guest run $2 'killall -q dd split split-pie kernel_hash'; xl pause $2"
}

# boot_unikernel NAME TYPE BITS: leaves it paused, and its image in dom0's /tmp.
boot_unikernel() {
  gcc "-m$3" -O0 -static -nostdlib -fno-pie -no-pie -fno-stack-protector \
    -Wl,-e,entry,-Ttext-segment=0x100000 \
    -o "${LAB_DIR:-$BIN/../lab}/share/$1" "$SOURCE_TREE/tests/workloads/unikernel.c"
  lab run "mv /share/$1 /tmp
           echo \"name='$1'; type='$2'; memory=32; kernel='/tmp/$1'\" >/tmp/$1.cfg
           xl create -q -p /tmp/$1.cfg"
}

# calls FUNCTION...: in $REPORT, from opreport -c, each has the next among its callees.
calls() {
  while (($# > 1)); do
    awk -v caller="$1" -v callee="$2" '/^-/ { own = "" } /^[0-9]/ { own = $NF }
      /^ / && own == caller && $NF == callee { found = 1 } END { exit !found }' <<<"$REPORT" ||
      fail "no arc from $1 to $2" "in: $REPORT" || return
    shift
  done
}

# check_path_of_read GUEST FUNCTION
check_path_of_read() {
  report "-c domain:$1"
  calls entry_SYSCALL_64_after_hwframe do_syscall_64 ksys_read vfs_read "$2"
}

# check_symbols GUEST: the session's snapshot against the guest's own /proc/kallsyms.
check_symbols() {
  local id start snapshot=${LAB_DIR:-$BIN/../lab}/share/snapshot
  id=$(lab run "xl domid $1")
  lab run "cp $CURRENT/meta/symbols/domain$id-kernel /share/snapshot
           xl unpause $1; guest run $1 kallsyms_digest; xl pause $1"
  start=$(awk '/ _text/ { print $1; exit }' "$(console_of "$1")")
  echo "# $1: $(nm "$snapshot" | wc -l) symbols, from $start" >&3
  equals "$(tr -d '\r' <"$(console_of "$1")" | awk '$2 == "-" { digest = $1 } END { print digest }')" \
    "$(nm -p "$snapshot" | bash -c "while read -r address _ name; do
         printf '%x %s\n' \$((0x\$address - 0xffffffff81000000 + 0x$start)) \$name; done" |
      md5sum | cut -c1-32)"
}

# check_share GUEST: its hot function has 75% of its samples, within 5 points.
check_share() {
  local share
  report "-l domain:$1 --domain-roots=$1=/guest-root"
  share=$((1000 * $(samples ' hot$') / $(samples ' (hot|cold)$')))
  echo "# $1: hot has $share in 1000" >&3
  between "$share" 700 800
}
