# shellcheck shell=bash
# Loaded by every test of whole programs.

bats_require_minimum_version 1.5.0

SOURCE_TREE=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
BIN=$SOURCE_TREE/build/bin
PATH=$BIN:$PATH
export LC_ALL=C

fail() {
  printf '%s\n' "$@" >&2
  return 1
}

# contains TEXT PART
contains() { [[ $1 == *"$2"* ]] || fail "expected to find: $2" "in: $1"; }

# lacks TEXT PART
lacks() { [[ $1 != *"$2"* ]] || fail "expected not to find: $2" "in: $1"; }

# equals ACTUAL EXPECTED
equals() { [[ $1 == "$2" ]] || fail "expected: $2" "actual:   $1"; }

# between VALUE LOW HIGH, for decimal numbers
between() {
  awk -v v="$1" -v low="$2" -v high="$3" 'BEGIN { exit !(v != "" && v + 0 >= low && v + 0 <= high) }' ||
    fail "expected '$1' to be between $2 and $3"
}

# eventually COMMAND...: waits until it succeeds, for at most PATIENCE seconds.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-60}))
  until "$@"; do
    ((SECONDS < deadline)) || fail "gave up waiting for: $*" || return
    sleep 0.1
  done
}

needs_root() { ((EUID == 0)) || skip "needs root"; }

# The kernel says so, and not the programs under test.
has_pmu() { [[ -e /sys/bus/event_source/devices/cpu ]] || compgen -G '/sys/bus/event_source/devices/*/cpus' >/dev/null; }

# sum_rows PATTERN: the total of the first column of a report's rows that match. The row of a
# dependent image, which starts with a tab, is part of the row above and never counts beside it.
sum_rows() {
  PATTERN=$1 awk '!/^\t/ { counted = 0 }
    $0 ~ ENVIRON["PATTERN"] && !counted { total += $1; counted = !/^\t/ } END { print total + 0 }'
}

# check_no_slide KERNEL-START PATH...: no file there that all may read holds, as text or as a word,
# an address in the first megabytes of that kernel.
check_no_slide() {
  # shellcheck disable=SC2016 # for Perl
  equals "$(find "${@:2}" -type f -perm -004 -exec perl -0777 -ne '
    BEGIN { $text = substr(shift, 0, 11); $word = quotemeta(substr(pack("Q", hex($text . "00000")), 3)) }
    print "$ARGV\n" if /$text/i || /$word/' "$1" {} +)" ""
}
