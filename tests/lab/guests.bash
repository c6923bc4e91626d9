# shellcheck shell=bash
# For tests that look inside the lab's guests. Load it after lab.bash.
# shellcheck disable=SC2034 # for the tests

ZEROS='dd if=/dev/zero of=/dev/null bs=4M' RANDOM_BYTES='dd if=/dev/urandom of=/dev/null bs=4M'

# dom0's own timer, at its usual rate, would take most of an emulated CPU.
START_GENTLY='opcontrol --start --timer-hz=100 --domain-budget=60'

console_of() { echo "${LAB_DIR:-$BIN/../lab}/share/log/guest-$1.log"; }

newest_kernel() {
  apt-cache search --names-only '^linux-image-[0-9]+\.[0-9]+-amd64$' |
    awk '{ print $1 }' | sort -V | tail -n 1
}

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
