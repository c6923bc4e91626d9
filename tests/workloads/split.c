// SPDX-License-Identifier: GPL-2.0-or-later
// Divides its time 75:25 between hot() and cold(), and prints the CPU seconds that it took.
// usage: split [SECONDS]   (for ever if none are given)
#include <stdio.h>
#include <stdlib.h>

#include "burn.h"

#define APART __attribute__((noinline, aligned(64)))

APART void hot(unsigned long steps) { burn(3 * steps); }
APART void cold(unsigned long steps) { burn(steps); }

// Rounds vary in length, so that they cannot keep step with a timer.
APART void work(void) {
  for (unsigned long round = 0; round < 50; ++round) {
    hot(20000 + round * 997);
    cold(20000 + round * 997);
  }
}

int main(int argc, char** argv) {
  const double seconds = argc > 1 ? strtod(argv[1], NULL) : 0;
  while (argc == 1 || thread_seconds() < seconds) work();
  printf("%.3f\n", thread_seconds());
  return 0;
}
