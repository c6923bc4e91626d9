#!/usr/bin/env bats
load common

@test "ophelp: Skylake takes cycles, instructions and both L3 events, in either spelling" {
  run -0 ophelp --cpu-type=i386/skylake --check-events CPU_CLK_UNHALTED:100000 INST_RETIRED:100000 \
    LLC_MISSES:6000:0x41:1:1 LLC_REFS:6000:0x4f:1:1
  equals "$output" "0 1 2 3 "
  run -0 ophelp --cpu-type=i386/skylake --check-events cycles instructions l3-hits l3-misses
  equals "$output" "0 1 2 3 "
}

@test "ophelp: answers the questions that scripts ask" {
  equals "$(ophelp -c 40 -r)" "Core 2"
  equals "$(ophelp -c i386/core_2 -d)" CPU_CLK_UNHALTED:100000:0:1:1
  equals "$(ophelp -c i386/p4 -d)" GLOBAL_POWER_EVENTS:100000:1:1:1
  equals "$(ophelp -c x86-64/family10 L3_CACHE_MISSES)" 1249
  equals "$(ophelp -c i386/core_2 -u L2_LINES_IN:2000)" 112
  equals "$(ophelp -c i386/skylake -u rs_events:2000003)" empty_cycles
  equals "$(ophelp -c i386/skylake -E rs_events:2000003:empty_end)" 29622528
  equals "$(ophelp -c i386/skylake -i -E rs_events:empty_cycles)" 1
  equals "$(ophelp -c i386/ivybridge -E arith:2000000:fpu_div)" 21233664
  equals "$(ophelp -c i386/core_2 -e CPU_CLK_UNHALTED:6000 MEM_LOAD_RETIRED:500)" "1 0 "
}

@test "ophelp: a count too low for call graphs is a notice on stderr" {
  run -0 --separate-stderr ophelp -c i386/core_2 --callgraph=4 -e CPU_CLK_UNHALTED:6000
  equals "$output" "0 "
  contains "${stderr:?}" "from 6000 to 90000"
}

@test "ophelp: the listing keeps the layout that scripts search" {
  run -0 ophelp -c i386/core_2
  equals "${lines[0]}" 'oprofile: available events for CPU type "Core 2"'
  contains "$output" $'\nMEM_LOAD_RETIRED: (counter: 0)\n\t'
  contains "$output" $'\nCPU_CLK_UNHALTED: (counter: 0, 1)\n\t'
  contains "$output" $'(min count: 6000)\n\tUnit masks (default 0x0)\n\t----------\n\t0x00: '
  equals "$(grep -c '(min count: [0-9]*)$' <<<"$output")" 125
  contains "$(ophelp -c i386/skylake)" $'\t0x04: (name=l3_hit) '
  contains "$(ophelp -c generic)" $'\nCPU_CYCLES: (counter: all)'
}

@test "ophelp: with no PMU it says so as OProfile did, and names the software events on stderr" {
  run -0 --separate-stderr ophelp -c timer
  equals "$output" "Using timer interrupt."
  contains "$stderr" page-faults
  run -0 ophelp -c timer -e page-faults:10 cycles
  run -1 ophelp -c timer -e LLC_MISSES:6000
  contains "$output" "no PMU"
}

@test "ophelp: the XML is well formed, and a table's text stays text" {
  command -v xmllint >/dev/null || skip "needs xmllint"
  for type in timer generic i386/skylake_server x86-64/family15h x86-64/zen3; do
    ophelp -c $type -X | xmllint --noout -
  done
  query='string(//event[@event_name="mem_load_retired"]//unit_mask[@name="l3_miss"]/@mask)'
  equals "$(ophelp -c i386/skylake -X | xmllint --xpath "$query" -)" 32

  mkdir -p "$BATS_TEST_TMPDIR/i386/atom"
  printf 'event:0x1 um:z name:A : <a href="x">&\001\n' >"$BATS_TEST_TMPDIR/i386/atom/events"
  printf 'name:z type:mandatory default:0x0\n\t0x0 None\n' >"$BATS_TEST_TMPDIR/i386/atom/unit_masks"
  equals "$(OPROFILE_EVENTS_DIR=$BATS_TEST_TMPDIR ophelp -c i386/atom -X |
    xmllint --xpath 'string(//event/@desc)' -)" '<a href="x">&?'
}

@test "ophelp: bad input gets one line on stderr and status 1" {
  while IFS='|' read -r arguments text; do
    # shellcheck disable=SC2086 # several words
    run -1 --separate-stderr ophelp $arguments
    equals "$output" ""
    contains "$stderr" "$text"
    lacks "$stderr" $'\n'
  done <<'END'
-c i386/skylake LLC_MISES|the nearest is LLC_MISSES
-c i386/skylake -e|No events given
-c i386/skylake -u cycles instructions|More than one event
-c i386/core_2 -e cycles instructions LLC_REFS|Not enough hardware counters
-c 999|cpu_type '999' is not valid
--callgraph=deep|not a depth
END
}
