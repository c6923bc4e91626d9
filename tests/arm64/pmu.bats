#!/usr/bin/env bats
# Hardware events through a real PMU driver: Debian's arm64 kernel, on QEMU's emulated counters.
# The first run downloads packages and cross-builds the project, in $ARM64_WORK or build/arm64.
load ../system/common

WORK=${ARM64_WORK:-$SOURCE_TREE/build/arm64}

# copy_libraries FILE ROOT: those that FILE needs, and so on.
copy_libraries() {
  local name
  for name in $(readelf -d "$1" 2>/dev/null | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
    [[ ! -e $2/lib/$name ]] || continue
    cp -L "$(find "$WORK"/sysroot{,/usr}/lib/aarch64-linux-gnu -name "$name" | head -1)" "$2/lib"
    copy_libraries "$2/lib/$name" "$2"
  done
}

make_initramfs() {
  local root=$BATS_FILE_TMPDIR/root file
  mkdir -p "$root"/{bin,lib,etc,proc,sys,dev,run,root,var/lib}
  mkdir -m 1777 "$root/tmp"
  cp -r "$WORK/installed/usr" "$BATS_TEST_DIRNAME/init" "$root"
  cp "$WORK/sysroot/bin/busybox" "$root/bin"
  cp -L "$WORK/sysroot/lib/ld-linux-aarch64.so.1" "$root/lib"
  ln -s busybox "$root/bin/sh"
  echo nobody:x:65534:65534::/tmp:/bin/sh >"$root/etc/passwd"
  for file in split faults; do
    clang --target=aarch64-linux-gnu --sysroot="$WORK/sysroot" -fuse-ld=lld -O1 -pthread \
      -o "$root/$file" "$SOURCE_TREE/tests/workloads/$file.c"
  done
  for file in "$root"/usr/bin/* "$root"/usr/libexec/oprofile/*; do copy_libraries "$file" "$root"; done
  chmod -R a+rX "$root"
  (cd "$root" && find . | cpio --quiet -o -H newc -R 0:0) >"$BATS_FILE_TMPDIR/initramfs"
}

setup_file() {
  "$SOURCE_TREE/scripts/install-deps" arm64
  "$BATS_TEST_DIRNAME/cross-build" "$WORK"
  make_initramfs
  # With -icount, QEMU counts instructions too, and its clock ignores the load on this machine.
  timeout 1200 qemu-system-aarch64 -machine virt -cpu cortex-a57,pmu=on -smp 1 -m 1024 \
    -icount shift=2,sleep=off -nodefaults -nic none -display none -no-reboot \
    -serial "file:$WORK/console.log" -kernel "$WORK/kernel" -initrd "$BATS_FILE_TMPDIR/initramfs" \
    -append "console=ttyAMA0 quiet loglevel=1 cryptomgr.notests panic=-1" </dev/null
  grep -q '^== end' "$WORK/console.log"
}

section() {
  tr -d '\r' <"$WORK/console.log" | awk -v name="$1" '/^== / { on = $2 == name; next } on'
}

# step NAME: puts its output in $text, and checks that it succeeded.
step() {
  text=$(section "$1")
  echo "$text"
  equals "$(section "$1.status")" 0
}

# column SYMBOL N: the count in a report's Nth column.
column() { awk -v symbol="$1" -v n="$2" '$NF == symbol { sum += $(2 * n - 1) } END { print sum + 0 }' <<<"$text"; }

# check_split N
check_split() {
  local hot cold
  hot=$(column hot "$1") cold=$(column cold "$1")
  between $((1000 * hot / (hot + cold))) 720 780
}

@test "arm64: the kernel has a PMU driver, and the processor is supported" {
  step machine
  contains "$text" aarch64
  contains "$text" armv8_
  contains "$text" CPU_CYCLES:100000:0:1:1
}

@test "arm64: the daemon samples the cycle counter, and finds the 75:25 split" {
  step daemon
  contains "$text" "Counted CPU_CLK_UNHALTED events"
  check_split 1
  # The emulated clock runs at 1 GHz, so a second has 2000 samples.
  expected=$(awk '$1 == "seconds" { print int($2 * 2000) }' <<<"$text")
  between $((100 * ($(column hot 1) + $(column cold 1)) / expected)) 95 105
}

@test "arm64: cycles and instructions at once agree with their exact counts" {
  step two-events
  n=0
  while read -r _ event _; do
    n=$((n + 1))
    check_split $n
    total=$(awk -F, -v event="$event" '$1 == event { print $2 }' <<<"$text")
    period=$(sed -n "s/^Counted $event .* count //p" <<<"$text")
    between $((100 * period * ($(column hot $n) + $(column cold $n)) / total)) 95 105
  done < <(grep '^Counted' <<<"$text")
  equals $n 2
}

@test "arm64: a counter can be confined to user code or to the kernel" {
  step user-only
  between "$(column hot 1)" 100 1e6
  lacks "$text" vmlinux
  step kernel-only
  between "$(column clear_page 1)" 1 1e6
  equals "$(column hot 1)" 0
}

@test "arm64: a user samples the cycle counter" {
  step unprivileged
  contains "$text" "Only user code is measured"
  check_split 1
}

@test "arm64: events that take turns are named, and ocount scales them" {
  step multiplexed
  # Ten events share seven counters.
  between "$(sed -n 's/^cycles:900010:0:1:1 was multiplexed: it had a counter for \([0-9.]*\)%.*/\1/p' <<<"$text")" 68 72
  contains "$text" "multiplexed cycles"
  step scaled
  contains "$text" "Event counts (scaled)"
  cycles=$(awk '$1 == "cycles" && $2 ~ /^[0-9]/ { gsub(",", ""); print $2 }' <<<"$text")
  nanoseconds=$(awk '$1 == "task-clock" { gsub(",", ""); print $2 }' <<<"$text")
  between $((100 * cycles / nanoseconds)) 95 105
}

@test "arm64: the daemon shares the counters with another user, and says when they run short" {
  step beside
  lacks "${text%%crowded*}" multiplexed
  contains "${text#*crowded}" "instructions:900006:0:1:1 was multiplexed"
}

@test "arm64: an event that never counts is named" {
  step silent
  contains "$text" "r03 never counted"
  lacks "$text" "cycles never"
}

@test "arm64: an event that cannot open is named, and leaves no daemon" {
  step refused
  contains "$text" "cannot open cache-misses on CPU 0"
  contains "$text" $'status 1\nno daemon'
}

@test "arm64: an event that is throttled is named" {
  step throttled
  contains "$text" "cycles was throttled"
  contains "$text" "throttled cycles"
  lacks "$text" "instructions was throttled"
}
