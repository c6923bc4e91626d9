#!/usr/bin/env bats
# The output that OProfile itself gave for a corpus of its sessions, if there is one beside the tree.

load ../system/common

CORPUS=$SOURCE_TREE/../shared/compat

# Cases that record a fault of OProfile. tests/system holds the right output for each.
FIXED=(
  quirk-plt-samples            # samples in the PLT were missing from --symbols
  quirk-xenoprof-archive-links # an archive lost the links to the guests' kernels
  quirk-xenoprof-spec-link     # one guest's link selected every guest with that kernel
  quirk-xml-same-name          # two static functions shared a symbol ID
)

@test "the corpus passes, but for the faults that were fixed" {
  [[ -x $CORPUS/run ]] || skip "needs the corpus in ../shared/compat"
  run "$CORPUS/run" "$BIN"
  [[ ${lines[-1]} =~ ^[1-9][0-9]*\ passed,\ [0-9]+\ failed$ ]] || fail "$output"
  [[ $(sed -n 's/^FAIL //p' <<<"$output" | sort | xargs) == "${FIXED[*]}" ]] || fail "$output"
  echo "# ${lines[-1]%%,*}; the other ${#FIXED[@]} record faults that are fixed" >&3
}
