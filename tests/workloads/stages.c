// SPDX-License-Identifier: GPL-2.0-or-later
// Runs four functions in turn by the wall clock, each for a quarter of a cycle, and prints the CPU
// seconds that it took.   usage: stages CYCLE-IN-NANOSECONDS SECONDS
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

static long cycle;

static long stage_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (now.tv_sec * 1000000000L + now.tv_nsec) % cycle * 4 / cycle;
}

#define STAGE(number)                                  \
  __attribute__((noinline)) void stage##number(void) { \
    while (stage_now() == (number)) burn(1000);        \
  }
STAGE(0)
STAGE(1)
STAGE(2)
STAGE(3)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  cycle = strtol(argv[1], NULL, 10);
  while (thread_seconds() < strtod(argv[2], NULL)) {
    for (int round = 0; round < 20; ++round) {
      stage0();
      stage1();
      stage2();
      stage3();
    }
  }
  printf("%.3f\n", thread_seconds());
  return 0;
}
