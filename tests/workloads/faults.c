// SPDX-License-Identifier: GPL-2.0-or-later
// Takes a known number of page faults in touch(), shared among threads, which sleep once for each
// 100 of them. With a file's name, it first waits for that to exist.
// usage: faults FAULTS THREADS [FILE]
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kPages = 100, kMostThreads = 64 };

static long rounds;
static const char* go;

__attribute__((noinline)) void touch(volatile char* pages, long page_size) {
  for (long page = 0; page < kPages; ++page) pages[page * page_size] = 1;
}

static void* run(void* unused) {
  const long page_size = sysconf(_SC_PAGESIZE);
  const size_t size = (size_t)(kPages * page_size);
  char* const pages = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) abort();
  madvise(pages, size, MADV_NOHUGEPAGE);
  while (go != NULL && access(go, F_OK) != 0) usleep(10000);
  for (long round = 0; round < rounds; ++round) {
    touch(pages, page_size);
    madvise(pages, size, MADV_DONTNEED);
    usleep(20);
  }
  return unused;
}

int main(int argc, char** argv) {
  const long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
  if (count < 1 || count > kMostThreads) return 2;
  rounds = strtol(argv[1], NULL, 10) / kPages / count;
  go = argv[3];
  pthread_t threads[kMostThreads];
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], NULL, run, NULL);
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  return 0;
}
