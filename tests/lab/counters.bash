# shellcheck shell=bash
# For tests of Xen's counters and of the module. The emulator has no counters, but Xen takes an
# injected interrupt for an overflow of all that are in use, and on AMD xenoprof of all four.

# shellcheck source=lab.bash
source "$(dirname "${BASH_SOURCE[0]}")/lab.bash"

# shellcheck disable=SC2016,SC2034 # for dom0's shell, in the tests
KILL_DAEMON='kill -9 "$(cat /var/lib/oprofile/lock)"'

# own_lab NAME: for a file whose tests boot a lab of their own.
own_lab() {
  [[ -z $(lab_obstacle) ]] || skip "$(lab_obstacle)"
  export LAB_DIR=$BIN/../lab-$1
}

# interrupt_in_background nmi|pmi, until stop_interrupts.
interrupt_in_background() {
  "$SOURCE_TREE/tests/lab/lab" "$1" 1000000 3>&- >/dev/null 2>&1 &
  INTERRUPTER=$!
}

stop_interrupts() {
  [[ -n ${INTERRUPTER:-} ]] || return 0
  kill "$INTERRUPTER" || true
  wait "$INTERRUPTER" || true
  INTERRUPTER=
}

# sample_until nmi|pmi COUNT GUEST
sample_until() {
  lab "$1" 150
  (($(lab run 'opcontrol --status' | awk "/[(]$3[)]: .* samples/ { print \$(NF - 1) }") >= $2))
}

# account SOURCE DOMAIN JQ-FILTER
account() {
  lab run "cat $CURRENT/meta/ledger.json" |
    jq ".accounts[] | select(.source == \"$1\" and .domain == \"$2\") | $3"
}

# The hot function of `split` has 75% of its samples in $REPORT, within 5 points.
check_split() {
  local hot cold
  hot=$(samples ' hot$') cold=$(samples ' cold$')
  echo "# $1: $hot hot and $cold cold samples" >&3
  between $((hot + cold)) 700 1000000000
  between $((1000 * hot / (hot + cold))) 700 800
}

xen_symbol() { nm "${LAB_DIR:-$BIN/../lab}/xen-syms" | awk -v name="$1" '$3 == name { print "0x" $1 }'; }

# xen_offset FUNCTION: of the first pointer that it reads from its argument. Debian's xen-syms has
# no types.
xen_offset() {
  objdump --disassemble="$1" "${LAB_DIR:-$BIN/../lab}/xen-syms" |
    sed -nE 's/.*mov +(0x[0-9a-f]+)\(%rdi\),%r.*/\1/p' | head -n 1
}

# xen_words ADDRESS COUNT: from the hypervisor's memory, which no PVH or HVM guest may be hiding.
xen_words() { lab monitor "x /$2gx $(printf %#x "$1")" | sed 's/^.*: //' | xargs; }

# xen_domain ID: the address of its struct domain.
xen_domain() { xen_words $(($(xen_symbol domain_hash) + 8 * $1)) 1; }

# ring_totals ID: "LOGGED LOST" over all of that domain's xenoprof rings, since it was created.
ring_totals() {
  local stride state rings sizes vcpu xen kernel user missed logged=0 lost=0
  state=$(xen_words $(($(xen_domain "$1") + $(xen_offset is_active))) 1)
  if ((state != 0)); then
    read -r rings sizes stride < <(xen_words "$state" 3)
    for ((vcpu = 0; vcpu < sizes >> 32; ++vcpu)); do
      read -r xen kernel user missed < <(xen_words $((rings + vcpu * (stride & 0xffffffff) + 16)) 4)
      logged=$((logged + xen + kernel + user)) lost=$((lost + missed))
    done
  fi
  echo "$logged $lost"
}

# Builds the module for the lab's kernel, and installs it in dom0 where modprobe finds it.
install_module() {
  "$SOURCE_TREE/tests/lab/build-module" "$LAB_DIR/module-${LAB_KERNEL:-linux-image-amd64}"
  strip -g -o "$LAB_DIR/share/oprofile.ko" "$LAB_DIR/module-${LAB_KERNEL:-linux-image-amd64}/oprofile.ko"
  # shellcheck disable=SC2016 # for dom0's shell
  lab run 'modules=/lib/modules/$(uname -r); mkdir -p $modules; cp /share/oprofile.ko $modules; depmod'
}

# Loading an unsigned module from outside the tree is all that the kernel may remark on.
check_kernel_log() {
  local remarks
  remarks=$(grep -E '[Oo][Pp]rofile|WARNING|BUG|Call Trace|Oops|genirq' <<<"$1" |
    grep -vE 'taints kernel|tainting kernel' || true)
  equals "$remarks" ""
}
