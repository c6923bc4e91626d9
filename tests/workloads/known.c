// SPDX-License-Identifier: GPL-2.0-or-later
// Work whose events are known, for checking real counters.
// usage: known instructions|hits|misses MILLIONS
//   instructions  that many, in spin()
//   hits          that many loads in chase(), which miss L2 and hit L3
//   misses        the same, but they miss L3 too
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct line {
  struct line* next;
  char rest[64 - sizeof(struct line*)];
};

__attribute__((noinline)) void spin(unsigned long instructions) {
  unsigned long rounds = instructions / 2;
#if defined(__x86_64__)
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(rounds) : : "cc");
#elif defined(__aarch64__)
  __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(rounds) : : "cc");
#else
#error "spin() is not written for this machine"
#endif
}

__attribute__((noinline)) void chase(struct line* line, unsigned long loads) {
  while (loads-- != 0) line = *(struct line* volatile*)&line->next;
}

// One cycle through all lines in random order, which no prefetcher can follow.
static struct line* shuffled(size_t bytes) {
  const size_t count = bytes / sizeof(struct line);
  struct line* const lines = aligned_alloc(sizeof(struct line), count * sizeof(struct line));
  if (lines == NULL) abort();
  for (size_t i = 0; i < count; ++i) lines[i].next = &lines[i];
  for (size_t i = count - 1; i > 0; --i) {
    struct line* const other = &lines[(size_t)random() % i];
    struct line* const next = other->next;
    other->next = lines[i].next;
    lines[i].next = next;
  }
  return lines;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const unsigned long count = strtoul(argv[2], NULL, 10) * 1000000;
  const long l2 = sysconf(_SC_LEVEL2_CACHE_SIZE);
  const long l3 = sysconf(_SC_LEVEL3_CACHE_SIZE);
  if (strcmp(argv[1], "instructions") == 0) {
    spin(count);
  } else if (l2 > 0 && l3 > 0) {
    chase(shuffled((size_t)(strcmp(argv[1], "hits") == 0 ? 5 * l2 : 8 * l3)), count);
  } else {
    fputs("the sizes of the caches are unknown\n", stderr);
    return 1;
  }
  return 0;
}
