#!/usr/bin/env bats
# The report tools on real recordings: beside perf, and under the programs that read their output.

load common
load recorder

setup() {
  set_up_recorder
  unset DEBUGINFOD_URLS
}
teardown() {
  tear_down_recorder
  [[ ! -s $BATS_TEST_TMPDIR/node.pid ]] || rm -f "/tmp/perf-$(<"$BATS_TEST_TMPDIR/node.pid").map"
}

needs() { command -v "$1" >/dev/null || skip "needs $1"; }

# 1,000 samples of the 75:25 program, and all else that the machine ran meanwhile.
record_split() {
  opcontrol --event=TIMER --start "$@"
  "$WORKLOADS/split" 1
  opcontrol --shutdown
}

# record_beside_perf COMMAND...: both profilers watch the same run.
record_beside_perf() {
  needs perf
  opcontrol --event=TIMER --separate=lib,kernel --start
  perf record --quiet --no-buildid-cache --event=cpu-clock --freq=1009 -- "$@"
  opcontrol --shutdown
}

# agrees_with_perf DSO-PATTERN SPECIFICATION...: each of perf's five hottest symbols that holds
# 3% has the same share here, within 5 points, and the hottest is among our first three.
agrees_with_perf() {
  perf report --stdio --quiet --no-demangle --field-separator=$'\t' --fields=sample,dso,sym |
    DSO=$1 awk -F'\t' '$2 ~ ENVIRON["DSO"] { sub(/^\[.\] /, "", $3); sub(/ +$/, "", $3); print $1 + 0 "\t" $3 }' |
    sort -rn >perf.txt
  opreport -X --demangle=none "${@:2}" | awk '
    /^<symbol / { split($0, part, "\""); id = part[2]; getline; getline; count[id] += $0 }
    /^<symboldata / { split($0, part, "\""); print count[part[2]] "\t" part[4] }' |
    sort -rn >ours.txt
  awk -F'\t' '
    FNR == 1 { file++ }
    { total[file] += $1; count[file, $2] += $1; name[file, FNR] = $2 }
    END {
      for (rank = 1; rank <= 5; rank++) {
        symbol = name[1, rank]
        if (symbol == "" || symbol ~ /^0x/) continue
        theirs = 100 * count[1, symbol] / total[1]
        ours = 100 * count[2, symbol] / total[2]
        if (theirs < 3) continue
        printf "perf %.1f%%, opreport %.1f%%: %s\n", theirs, ours, symbol
        if (compared++ == 0 && symbol != name[2, 1] && symbol != name[2, 2] && symbol != name[2, 3]) bad = 1
        if (theirs - ours > 5 || ours - theirs > 5) bad = 1
      }
      exit bad || compared < 2
    }' perf.txt ours.txt
}

@test "a program with only .dynsym has the same hottest symbols as in perf" {
  local perl=/usr/bin/perl
  ! readelf -S "$perl" | grep -q '\.symtab' || skip "needs a stripped perl"
  # shellcheck disable=SC2016 # Perl's variables
  record_beside_perf "$perl" -e 'until ((times)[0] > 3) { $x = $x * 3 % 7 + $_ for 1..100000 }'
  agrees_with_perf '^perl' "image:$perl" "lib-image:$perl"
}

@test "Node.js has the same hottest JIT symbols as in perf, and keeps them without its map" {
  needs node
  cat >busy.js <<'EOF'
function hot(n) { let x = 1; for (let i = 0; i < 3 * n; i++) x = (x * 31 + i) | 0; return x; }
function cold(n) { let x = 2; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
require('fs').writeFileSync('node.pid', String(process.pid));
// Rounds vary in length, so that they cannot keep step with either profiler's timer.
while (process.cpuUsage().user < 3e6) {
  const n = (4.5e4 + 9e4 * Math.random()) | 0;
  globalThis.sum = hot(n) + cold(n);
}
EOF
  record_beside_perf node --perf-basic-prof --no-turbo-inlining busy.js
  local node
  node=$(readlink -f "$(command -v node)")
  mv "/tmp/perf-$(<node.pid).map" map
  opreport -l "$node" >without-map.txt
  mv map "/tmp/perf-$(<node.pid).map"
  agrees_with_perf 'JIT|perf-' "image:$node" 'lib-image:anon *'
  contains "$(sed -n 4p without-map.txt)" "*hot $PWD/busy.js:1"
}

@test "a kernel-heavy load has the same hottest symbols as in perf" {
  record_beside_perf sh -c 'ulimit -t 3; dd if=/dev/urandom of=/dev/null bs=256; true'
  agrees_with_perf 'kernel' "image:$(readlink -f "$(command -v dd)")" lib-image:vmlinux
}

@test "Rust's names are demangled" {
  needs rustc
  cat >spin.rs <<'EOF'
#[inline(never)]
fn churn<T: Into<u64>>(seed: T) -> u64 { (0..400_000_000).fold(seed.into(), |x, i| x.wrapping_mul(31) ^ i) }
fn main() { println!("{}", churn(std::env::args().count() as u32)); }
EOF
  rustc -O spin.rs
  opcontrol --no-vmlinux --event=TIMER --start
  ./spin
  opcontrol --stop
  contains "$(opreport -ln spin | head -1)" " spin::churn"
}

@test "op2calltree converts opreport -gdf" {
  needs op2calltree
  record_split --separate=lib,kernel
  opreport -gdf | op2calltree >log
  # It takes the vDSO's name, which has spaces as in OProfile, for another program's.
  equals "$(sed -n 's/^summary: //p' oprof.out.split)" \
    $(($(samples . -m lib "$WORKLOADS/split") - $(samples '[[]vdso[]]' -l "$WORKLOADS/split")))
  equals "$(awk '/^fn=/ { hot = /=hot$/ } hot && /^0x/ { sum += $3 } END { print sum }' oprof.out.split)" \
    "$(samples ' hot$' -l "$WORKLOADS/split")"
}

@test "gprof2dot draws opreport -cgf" {
  # Debian lacks it, and later releases have dropped this format.
  local home=${XDG_CACHE_HOME:-$HOME/.cache}/oprofile-ng/gprof2dot
  if [[ ! -x $home/bin/gprof2dot ]]; then
    needs micromamba
    micromamba create --quiet --yes --prefix "$home" --channel conda-forge gprof2dot=2024.6.6
  fi
  record_split --callgraph=16 --separate=lib,kernel
  opreport -cgf | "$home/bin/gprof2dot" -f oprofile -n 0 -e 0 >all.dot
  grep -qE ':(main|work)" -> .*:hot" ' all.dot  # hot has no frame, so its caller may be skipped
  opreport -cgf "$WORKLOADS/split" | "$home/bin/gprof2dot" -f oprofile >split.dot
  between "$(sed -n 's/.*label="[^"]*hot\\n\([0-9.]*\)%.*/\1/p' split.dot)" 65 85
}

@test "gprof shows the split and the callers from opgprof's file" {
  record_split --no-vmlinux --callgraph=8
  opgprof "$WORKLOADS/split"
  equals "$(gprof -bp "$WORKLOADS/split" | awk '$NF == "hot" { print $3 + 0 }')" \
    "$(samples ' hot$' -l "$WORKLOADS/split")"
  gprof -bq "$WORKLOADS/split" | grep -B1 '^\[.* hot ' | grep -qE ' (main|work) '
}

@test "pt-stalk collects a report" {
  needs pt-stalk
  # It signals any process called oprofiled and purges old sessions, so it must see no others.
  unshare --pid --fork --mount-proc true || skip "needs the right to make namespaces"
  mkdir fake dest
  # It insists on a database, which only has to answer.
  printf '#!/bin/sh\necho 1\n' | tee fake/mysql >fake/mysqladmin
  chmod +x fake/*
  cp "$WORKLOADS/split" fake/mysqld
  PATH=$PWD/fake:$PATH unshare --pid --fork --mount-proc --net sh -c \
    '[ ! -d /var/lib/oprofile ] || mount -t tmpfs none /var/lib/oprofile || exit
     mysqld >mysqld.log 2>&1 &
     pt-stalk --no-stalk --iterations=1 --run-time=2 --sleep=0 --collect-oprofile \
       --dest=dest --pid=pid --disk-bytes-free=1 --disk-pct-free=0' 3>&-
  cat dest/*-output
  equals "$(awk '$1 == "samples" { getline; print $NF; getline; print $NF }' dest/*-opreport | xargs)" \
    "hot cold"
}

@test "an archive gives a user the same reports, with the originals gone" {
  mkdir private
  gcc -O1 -g -fno-omit-frame-pointer -o private/app "$SOURCE_TREE/tests/workloads/split.c"
  objcopy --only-keep-debug private/app private/app.debug
  objcopy --strip-all --add-gnu-debuglink=private/app.debug private/app
  opcontrol --event=TIMER --separate=lib,kernel --callgraph=8 --start
  private/app 0.5
  dd if=/dev/urandom of=/dev/null bs=1M count=50
  opcontrol --shutdown
  local spec=("$PWD/private/app" "$(readlink -f "$(command -v dd)")") options
  for options in -f -lgf -dg -cf; do opreport "$options" "${spec[@]}" >"before$options"; done
  grep -q 'split.c:[0-9]* .* hot$' before-lgf
  grep -q ' /vmlinux .* [a-z_0-9]*$' before-lgf

  (umask 077 && oparchive -o archive "${spec[@]}")
  rm -r private "$SESSION_DIR/samples"
  for options in -f -lgf -dg -cf; do
    as_user env -u OPROFILE_ROOT opreport "$options" archive:archive 2>stderr | diff "before$options" -
    lacks "$(<stderr)" could
  done
}
