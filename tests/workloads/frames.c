// SPDX-License-Identifier: GPL-2.0-or-later
// Spends a fifth of a second each in a signal handler, in the kernel and at the end of a recursion,
// all below a frame whose stack pointer is realigned.
// usage: frames shallow|deep
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "burn.h"

// Keeps a call from becoming a jump, and an array from being left out.
#define KEEP(memory) __asm__ volatile("" : : "r"(memory) : "memory")
#define APART __attribute__((noipa))

APART BUSY_FUNCTION(in_handler)
APART BUSY_FUNCTION(at_bottom)

APART void on_signal(int number) {
  in_handler(0.2);
  KEEP(number);
}

APART void in_kernel(void) {
  static char block[1 << 20];
  const int random = open("/dev/urandom", O_RDONLY);
  for (const double end = thread_seconds() + 0.2; thread_seconds() < end;) {
    KEEP(read(random, block, sizeof block));
  }
}

APART void descend(int levels) {
  char frame[1000];
  if (levels > 1) {
    descend(levels - 1);
  } else {
    at_bottom(0.2);
  }
  KEEP(frame);
}

APART void realigned(int levels) {
  _Alignas(128) char aligned[128];
  char variable[levels];
  KEEP(aligned);
  raise(SIGUSR1);
  in_kernel();
  descend(levels);
  KEEP(variable);
}

int main(int argc, char** argv) {
  signal(SIGUSR1, on_signal);
  realigned(argc > 1 && strcmp(argv[1], "deep") == 0 ? 40 : 3);
  KEEP(argv);
  return 0;
}
