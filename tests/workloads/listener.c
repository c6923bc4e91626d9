// SPDX-License-Identifier: GPL-2.0-or-later
// Listens to its own mappings as `perf record` does, without asking for build IDs, and maps its own
// program. Prints how many records it got, and how many of those claim to hold a build ID.
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { kPage = 4096, kHasBuildId = 1 << 14 };

int main(void) {
  struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE,
                                       .size = sizeof attributes,
                                       .config = PERF_COUNT_SW_DUMMY,
                                       .exclude_kernel = 1,
                                       .mmap = 1,
                                       .mmap2 = 1};
  const int event = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, -1, 0);
  char* const ring = mmap(NULL, (size_t)3 * kPage, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
  const int program = open("/proc/self/exe", O_RDONLY);
  if (ring == MAP_FAILED ||
      mmap(NULL, kPage, PROT_READ | PROT_EXEC, MAP_PRIVATE, program, 0) == MAP_FAILED) {
    perror("listener");
    return 1;
  }
  int records = 0;
  int marked = 0;
  const unsigned long long end = ((struct perf_event_mmap_page*)ring)->data_head;
  for (unsigned long long at = 0; at < end; ++records) {
    const struct perf_event_header* const header = (void*)(ring + kPage + at);
    marked += (header->misc & kHasBuildId) != 0;
    at += header->size;
  }
  printf("%d %d\n", records, marked);
  return 0;
}
