#!/usr/bin/env bats
# What earlier releases stored and printed, if there is a record of it beside the tree.

load ../system/common

RELEASED=$SOURCE_TREE/../shared/released

@test "every release's sessions, reports and options still work" {
  [[ -x $RELEASED/run ]] || skip "needs the record in ../shared/released"
  needs_root
  run "$RELEASED/run" "$BIN"
  [[ $status == 0 && ${lines[-1]} =~ ^[1-9][0-9]*\ passed,\ 0\ failed$ ]] || fail "$output"
}
