#!/usr/bin/env bats
# Names and lines of programs that a linker or another tool has changed.

load common
load report

setup() { set_up_session; }

# As sstrip does, to a 64-bit file.
drop_section_headers() {
  dd if=/dev/zero of="$1" bs=1 seek=40 count=8 conv=notrunc status=none
  dd if=/dev/zero of="$1" bs=1 seek=60 count=4 conv=notrunc status=none
}

# The static function follows an exported one that never runs.
build_library() {
  cat >lib.c <<'END'
volatile unsigned sink;
void before(void) { sink++; }
static __attribute__((noinline)) void hidden(void) { sink = 0x314b524d; }
void entry(void) { hidden(); sink = 0x324b524d; }
END
  gcc -O1 -fno-toplevel-reorder -shared -fPIC -o lib.so lib.c "$@"
  add_marks lib.so 1 2
}
names() { rows -l "$@" | cut -d' ' -f1,3- | xargs; }

# Deletes the program afterwards, so that only the session's copy of its symbols is left.
record_and_delete() {
  needs_root
  rm -rf oprofile_data
  OPROFILE_ROOT=$PWD operf -e TIMER "$@"
  rm "$1"
}

write_go() {
  export GOCACHE=$BATS_RUN_TMPDIR/go-cache GOPATH=$PWD/go GOFLAGS=
  cat >app.go <<'END'
package main

var sink uint32

func inner() { sink ^= 0x314b524d }
func middle() { inner() }

//go:noinline
func outer() {
	for i := 0; i < 100000000; i++ {
		middle()
	}
	sink += 0x324b524d
}
func main() { outer() }
END
}

@test "a Go program has names, lines and inlined functions, stripped or not, however it was linked" {
  write_go
  local flags
  for flags in "" "-s -w" "-s -w -linkmode=external" headless; do
    echo "$flags"
    if [[ $flags == headless ]]; then
      drop_section_headers app
    else
      go build -ldflags="$flags" -o app app.go
    fi
    add_marks app 1 2
    equals "$(rows -lg)" "3 100.000 app.go:9 main.outer"
    equals "$(rows -dg | awk 'NR > 1 { print $2, $4 }' | xargs)" "1 app.go:5 2 app.go:13"
    contains "$(rows --format=folded -g)" ";main.outer;main.middle;main.inner 1"
  done
}

@test "the recorder keeps the names of a stripped Go program, and of one with no section headers" {
  write_go
  go build -ldflags='-s -w' -o app app.go
  record_and_delete ./app
  contains "$(rows -l)" main.outer

  echo 'volatile int sink; int main(void) { for (int i = 0; i < 200000000; i++) sink++; return 0; }' >app.c
  gcc -O1 -rdynamic -o app app.c
  drop_section_headers app
  record_and_delete ./app
  contains "$(rows --format=folded)" ";main "
}

@test "with no section headers, names come from the dynamic segment or the debug file" {
  local style
  for style in gnu sysv; do
    build_library -g -Wl,--hash-style=$style
    objcopy --only-keep-debug lib.so kept.debug
    drop_section_headers lib.so
    equals "$(names)$(warnings)" "2 entry 1 $PWD/lib.so"
  done
  [[ $(names --split-stripped) == "2 entry 1 lib.so+0x"* ]]
  contains "$(opannotate -a 2>&1)" "objdump needs the section headers"
  mv kept.debug lib.so.debug
  equals "$(names -g)" "2 lib.c:4 entry 1 lib.c:3 hidden"
}

@test "code with no symbol goes to the one before it only in OProfile's reports, which say so" {
  build_library
  strip -x lib.so
  equals "$(names)" "2 entry 1 before"
  contains "$(warnings)" "1 samples in $PWD/lib.so are in code that has no symbol"
  contains "$(opannotate -a 2>&1 >/dev/null)" "such as before"

  [[ $(names --split-stripped) == "2 entry 1 lib.so+0x"* ]]
  equals "$(warnings)" ""
  equals "$(names --inlines)" "2 entry 1 $PWD/lib.so"
  equals "$(rows --format=folded | cut -d';' -f3 | xargs)" "$PWD/lib.so 1 entry 2"
  contains "$(rows -l --format=csv)" ,entry,
  lacks "$(rows -l --format=csv)" ,before,
}

@test "a symbol with no size ends where the next function begins" {
  cat >lib.c <<'END'
volatile unsigned sink;
__asm__(".text\n.globl label\nlabel: .ascii \"MRK2\"");
static __attribute__((used)) void hidden(void) { sink = 0x314b524d; }
END
  gcc -O1 -fno-toplevel-reorder -shared -fPIC -o lib.so lib.c
  strip -x lib.so
  add_marks lib.so 1 2
  equals "$(rows --format=folded | cut -d';' -f3 | xargs)" "$PWD/lib.so 1 label 2"
}

@test "what a partial .symtab lacks comes from .dynsym, MiniDebugInfo or the debug information" {
  build_library
  objcopy --only-keep-debug lib.so mini
  objcopy --strip-all --keep-symbol=hidden mini
  xz mini
  objcopy --strip-all --keep-symbol=before --add-section .gnu_debugdata=mini.xz lib.so
  equals "$(names)$(warnings)" "2 entry 1 hidden"

  build_library -g -Wl,--discard-all
  lacks "$(nm lib.so)" hidden
  equals "$(names)$(warnings)" "2 entry 1 hidden"
}

@test "lines are those of the code that ran, whatever the linker says of the code that it dropped" {
  cat >app.c <<'END'
volatile unsigned sink;
static inline __attribute__((always_inline)) void dead_inner(void) { sink++; }
#define TEN(s) s s s s s s s s s s
void dead(void) { TEN(TEN(TEN(dead_inner(); sink--;))) }
__attribute__((noinline)) void live(void) {
  sink = 0x314b524d;
  sink = 0x324b524d;
}
int main(void) { live(); return 0; }
END
  local version linker tombstone="-fuse-ld=lld -Wl,-z,dead-reloc-in-nonalloc=.debug_*"
  set -f
  for version in 4 5; do
    gcc -O2 -gdwarf-$version -fPIE -ffunction-sections -c app.c
    for linker in -fuse-ld={bfd,gold,lld} "$tombstone="{0,0xffffffffffffffff,0xfffffffffffffffe}; do
      echo "$version $linker"
      # shellcheck disable=SC2086 # several words
      gcc -pie -Wl,--gc-sections $linker -o app app.o
      objcopy -R .debug_aranges app
      add_marks app 1 2
      equals "$(rows -dg --inlines | awk '{ print $2, $NF }' | xargs)" "3 live 1 app.c:6 2 app.c:7"
    done
  done
}

@test "the lines of two functions that the linker folded into one are not mixed" {
  cat >app.c <<'END'
volatile unsigned sink;
void one(void) { sink = 0x314b524d; sink = 0x324b524d; }
void other(void) {
  sink = 0x314b524d;
  sink = 0x324b524d;
}
int main(void) { one(); other(); return 0; }
END
  local linker
  for linker in gold lld; do
    gcc -O1 -fno-inline -g -ffunction-sections -fuse-ld=$linker -Wl,--icf=all -o app app.c
    equals "$(mark app 1 | wc -l)" 1
    add_marks app 1 2
    equals "$(rows -dg | awk 'NR > 1 { print $NF }' | xargs)" "app.c:2 app.c:2"
  done
}

@test "a debug file or a program that is cut short or damaged is named in a warning" {
  build_library -g
  cp lib.so whole.so
  objcopy --only-keep-debug lib.so whole.debug
  strip lib.so
  local size
  for size in 0 40 2000 -100; do
    head -c $size whole.debug >lib.so.debug
    equals "$(names)" "2 entry 1 $PWD/lib.so"
    contains "$(warnings)" "$PWD/lib.so.debug is damaged"
  done

  local section
  for section in .strtab .debug_info .debug_line; do
    cp whole.debug lib.so.debug
    read -r at size < <(readelf -SW whole.debug 2>/dev/null | sed 's/.*\]//' |
      awk -v name=$section '$1 == name { print $4, $5 }')
    dd if=/dev/zero of=lib.so.debug bs=1 seek=$((0x$at)) count=$((0x$size)) conv=notrunc status=none
    rows -lg >/dev/null
    contains "$(warnings)" "$PWD/lib.so.debug is damaged"
  done

  rm lib.so.debug
  head -c -100 whole.so >lib.so
  equals "$(names)" "2 entry 1 $PWD/lib.so"
  contains "$(warnings)" "$PWD/lib.so is damaged, so names may be missing: it was cut short"
}

# overstate_names FILE: the size of its .strtab becomes 257 MiB.
overstate_names() {
  local headers index
  headers=$(readelf -h "$1" | awk '/Start of section headers/ { print $5 }')
  index=$(readelf -SW "$1" | sed -nE 's/^ *\[ *([0-9]+)\] \.strtab .*/\1/p')
  printf '\0\0\x10\x10' | dd of="$1" bs=1 seek=$((headers + 64 * index + 32)) conv=notrunc status=none
  truncate -s 258M "$1"
}

@test "a program with more symbols than the recorder copies is asked for by the report" {
  gcc -O1 -o app "$SOURCE_TREE/tests/workloads/split.c"
  overstate_names app
  mkdir kept && cp app kept
  record_and_delete ./app 0.3
  lacks "$(names)" " hot"
  contains "$(warnings)" "$PWD/app could not be found"
  contains "$(warnings)" "--image-path"
  contains "$(names --image-path=kept)" " hot"
}

@test "the limit on symbols holds for the debug file, and one that fits stands in for the program's" {
  needs_root
  unshare --mount true || skip "needs the right to make namespaces"
  local debug=debug/.build-id/ab/12345678.debug
  mkdir -p "${debug%/*}" /usr/lib/debug
  gcc -O1 -Wl,--build-id=0xab12345678 -o whole "$SOURCE_TREE/tests/workloads/split.c"
  objcopy --only-keep-debug whole $debug
  record_with_debug_file() {
    rm -rf oprofile_data
    OPROFILE_ROOT=$PWD unshare --mount sh -c 'mount --bind debug /usr/lib/debug && operf -e TIMER ./app 0.3'
    rm app
  }

  cp whole app
  overstate_names app
  record_with_debug_file
  contains "$(names)" " hot"

  strip -o app whole
  overstate_names $debug
  record_with_debug_file
  lacks "$(names)" " hot"
  contains "$(warnings)" "$PWD/app could not be found"
}

@test "the recorder's copy of the symbols stands in for a damaged program, and gives the PLT to no function" {
  build_library
  echo 'void entry(void); int main(void) { for (volatile int i = 0; i < 100000000; i++) if (i % 4 == 0) entry(); }' >app.c
  gcc -O1 -o app app.c "$PWD/lib.so"
  cp app whole
  record_and_delete ./app
  head -c -100 whole >app
  contains "$(rows --format=folded)" ";main "
  contains "$(warnings)" "$PWD/app is damaged"
  # It is just before the PLT, and has no size in the program.
  local size
  size=$(readelf -sW "$SESSION"/meta/symbols/* | awk '$NF == "_init" { print $3; exit }')
  between "$size" 1 64
}
