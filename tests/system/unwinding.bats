#!/usr/bin/env bats
# Right and whole stacks, wherever a program keeps its unwind tables, and where it has none.

load common
load recorder

setup() {
  set_up_recorder
  [[ $(uname -m) == x86_64 ]] || skip "needs x86-64"
  SOURCES=$SOURCE_TREE/tests/workloads
}
teardown() { tear_down_recorder; }

# record [OPERF-OPTION...] COMMAND...: leaves its stacks in the file "stacks".
record() {
  operf -g -e TIMER "$@" 2>log || fail "$(<log)"
  opreport --format=folded >stacks 2>log || fail "$(<log)"
}

count() { PATTERN=$1 awk '$0 ~ ENVIRON["PATTERN"] { n += $NF } END { print n + 0 }' stacks; }

# most_of PATTERN RIGHT: there are stacks that match the first, and nine in ten match the second.
most_of() {
  local all right
  all=$(count "$1") right=$(count "$2")
  ((all >= 10 && 10 * right >= 9 * all)) || fail "$right of $all match $2:" "$(<stacks)"
}

has_chain() { most_of ';leaf[ ;]' ';main;outer;middle;leaf[ ;]'; }
are_whole() { between "$(ledger '.accounts[0] | 100 * .whole_stacks / .stored.samples' oprofile_data/samples/current)" 90 100; }

# Old versions of strip cannot do this.
drop_section_headers() {
  head -c 8 /dev/zero | dd of="$1" bs=1 seek=40 conv=notrunc status=none
  head -c 4 /dev/zero | dd of="$1" bs=1 seek=60 conv=notrunc status=none
}

@test ".debug_frame is read, compressed or not, and beside .eh_frame" {
  gcc -O2 -g -c -DPART=1 -o outer.o "$SOURCES/chain.c"
  gcc -O2 -g -c -DPART=2 -fno-asynchronous-unwind-tables -o inner.o "$SOURCES/chain.c"
  gcc -o plain outer.o inner.o
  local form
  for form in none zlib zlib-gnu zstd; do
    objcopy --compress-debug-sections=$form plain $form
    record ./$form
    has_chain
    are_whole
  done
}

@test ".debug_frame is found in the debug file that belongs to a program, and in no other" {
  local id
  for id in sha1 none; do
    gcc -O2 -g -fno-asynchronous-unwind-tables -Wl,--build-id=$id -o app "$SOURCES/chain.c"
    mkdir -p .debug
    objcopy --only-keep-debug --compress-debug-sections app .debug/app.debug
    objcopy --strip-debug --add-gnu-debuglink=.debug/app.debug app
    record ./app
    has_chain
  done
  echo >>.debug/app.debug
  record ./app
  equals "$(count ';outer;middle;leaf')" 0
}

@test ".debug_frame is found by build ID" {
  unshare --mount true || skip "needs the right to make namespaces"
  gcc -O2 -g -fno-asynchronous-unwind-tables -Wl,--build-id=0xab12345678 -o app "$SOURCES/chain.c"
  mkdir -p debug/.build-id/ab /usr/lib/debug
  objcopy --only-keep-debug app debug/.build-id/ab/12345678.debug
  strip --strip-debug app
  unshare --mount sh -c 'mount --bind debug /usr/lib/debug && operf -g -e TIMER ./app'
  opreport --format=folded >stacks
  has_chain
}

@test "a program that BOLT has partly moved has whole stacks, also once it is deleted" {
  local bolt
  bolt=$(compgen -c llvm-bolt | grep -m1 -E '^llvm-bolt(-[0-9]+)?$') || skip "needs BOLT"
  gcc -O2 -no-pie -Wl,-q -o before "$SOURCES/chain.c"
  "$bolt" before -o app --funcs=leaf,outer &>log
  record ./app
  has_chain
  record bash -c 'exec 5<app; rm app; exec /proc/self/fd/5'
  has_chain
}

@test "segments of code may lie apart, and a file needs no section headers" {
  gcc -O2 -ffunction-sections -c "$SOURCES/chain.c"
  objcopy --rename-section .text.middle=.far chain.o
  gcc -no-pie -Wl,--section-start=.far=0x10000000 -o apart chain.o
  record ./apart
  has_chain
  gcc -O2 -rdynamic -o headless "$SOURCES/chain.c"
  drop_section_headers headless
  record ./headless
  are_whole
  has_chain
}

@test "a program with no tables at all is unwound by its instructions" {
  gcc -O2 -DPLAIN_RETURN -fno-asynchronous-unwind-tables -o app "$SOURCES/chain.c"
  record ./app
  has_chain
}

make_library() {
  compile loader loader.c -O2
  gcc -O2 -DLIBRARY -fPIC -shared -nostdlib -fno-stack-protector -Wl,-Bsymbolic -o chain.so "$SOURCES/chain.c"
  OUTER=$(nm chain.so | awk '$3 == "outer" { print $1 }')
}

@test "a library has its names and stacks in whatever way it got into memory" {
  make_library
  local how
  for how in memfd moved refilled refiled read deleted; do
    record "$WORKLOADS/loader" $how chain.so 0 "$OUTER"
    most_of . ';main;outer;middle;leaf[ ;]'
  done
}

@test "a library is found within an archive, also if that begins with another" {
  make_library
  local first
  for first in /dev/zero "$WORKLOADS/loader"; do
    head -c 100000 "$first" >archive
    dd if=chain.so of=archive bs=4096 seek=32 status=none
    record "$WORKLOADS/loader" mapped archive $((32 * 4096)) "$OUTER"
    has_chain
    contains "$(opreport -l 2>&1)" 'archive!0x20000'
  done
}

@test "text that was moved before the recording began is known, and other code in its place is not" {
  make_library
  mkfifo go
  AWAIT=go in_background "$WORKLOADS/loader" refilled chain.so 0 "$OUTER"
  local loader=$!
  eventually grep -q ' r-xp 00000000 00:00 0 *$' "/proc/$loader/maps"
  in_background operf -g -e TIMER --pid "$loader" 2>log
  local operf=$!
  eventually grep -q started log
  : >go
  wait "$loader"
  kill -INT "$operf" 2>/dev/null || true
  wait "$operf"
  opreport --format=folded >stacks
  has_chain

  record "$WORKLOADS/loader" replaced chain.so 0 "$OUTER"
  most_of . ';anon'
}

@test "code that any linker has made has its caller" {
  gcc -O2 -fno-builtin -c "$SOURCES/linked.c"
  local how
  for how in bfd gold lld bfd\ -Wl,-z,ibtplt lld\ -Wl,-z,retpolineplt; do
    # shellcheck disable=SC2086 # several words
    gcc -fuse-ld=$how -o app linked.o
    record ./app
    most_of . ';main(;caller|;clock_gettime| )'
    between "$(count ';main;caller;')" 20 10000
  done
  # Each call then goes through the PLT's first entry.
  gcc -fuse-ld=lld -Wl,-z,lazy -o app linked.o
  record env LD_BIND_NOT=1 ./app
  are_whole
}

@test "a JIT's code has its true caller with no frame pointer, and before and after it has one" {
  local pointers stub
  for pointers in omit no-omit; do
    gcc -O2 -f$pointers-frame-pointer -o app "$SOURCES/stubs.c"
    record ./app >path
    rm "$(<path)"
    for stub in bare stale saving; do most_of ";$stub;" ";main;enter;$stub;work"; done
    most_of ';brief[ ;]' ';main;enter;brief[ ;]'
    equals "$(count ';innocent;stale')" 0
  done
}

@test "trampolines and interrupted instructions are not named after the function before them" {
  gcc -O2 -static -fno-toplevel-reorder -o app "$SOURCES/trampolines.c"
  record ./app
  most_of ';on_trap;' ';main;trap;__restore_rt;on_trap;'
  most_of ';on_user_signal;' ';main;.*;restore;on_user_signal;'
  most_of ';in_context;' '^host;app;__start_context;in_context;'
  most_of ';in_coroutine;' '^host;app;finish;in_coroutine;'
  most_of ';at_the_end;' ';main;last_call;at_the_end;'
  are_whole
}

@test "Go has its true callers and whole stacks, stripped or with C" {
  command -v go >/dev/null || skip "needs Go"
  export GOCACHE=$PWD/cache GOPATH=$PWD/go GOFLAGS=
  cp "$SOURCES"/callers*.go .
  CGO_ENABLED=0 go build -ldflags='-s -w' -o stripped callers.go
  CGO_ENABLED=1 go build -o with-c callers.go callers_cgo.go
  local app
  for app in stripped with-c; do
    record ./$app
    most_of 'main.frameless' ';runtime.goexit[^;]*;runtime.main;.*;main.middle;main.frameless'
    most_of 'main.brief' ';main.repeat;main.hurry;main.brief'
    equals "$(count 'main.schedule;runtime.systemstack')" 0
    are_whole
  done
  most_of ';in_c' ';main.toC;main._Cfunc_in_c[^;]*;runtime.cgocall;runtime.asmcgocall'
}

@test "Go keeps the caller of a switch of stacks that has another switch below it" {
  command -v go >/dev/null || skip "needs Go"
  GOCACHE=$PWD/cache GOPATH=$PWD/go GOFLAGS='' go build -o app "$SOURCES/switches.go"
  record --timer-hz=4000 ./app
  most_of 'TheWorldWithSema;.*nanotime1' ';runtime.st(op|art)TheWorld;runtime.systemstack.*nanotime1'
  equals "$(count 'main.main;runtime.systemstack')" 0
  are_whole
}
