// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <stdint.h>
#include <time.h>

// A loop whose time is proportional to its length, wherever it is inlined.
static inline __attribute__((always_inline)) void burn(unsigned long steps) {
  uint32_t state = 1;
  // Else the compiler fits each loop to its caller, and on Bochs every instruction takes as long.
  __asm__ volatile("" : "+r"(steps));
  while (steps-- != 0) {
    state = state * state + 7;
    __asm__ volatile("" : "+r"(state));
  }
}

static inline double thread_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Defines a function that keeps a CPU busy for `seconds` of CPU time.
#define BUSY_FUNCTION(name)                             \
  __attribute__((noinline)) void name(double seconds) { \
    const double end = thread_seconds() + seconds;      \
    while (thread_seconds() < end) burn(2000000);       \
  }
