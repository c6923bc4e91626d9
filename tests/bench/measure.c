// SPDX-License-Identifier: GPL-2.0-or-later
// Runs a command, and writes "SECONDS CPU-SECONDS MEGABYTES" to a file: its time, and the CPU time
// and peak memory of it and its children.
// usage: measure FILE COMMAND...
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double seconds(struct timeval time) {
  return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const double start = now();
  const pid_t child = fork();
  if (child == 0) {
    execvp(argv[2], argv + 2);
    _exit(127);
  }
  int status = 0;
  struct rusage usage;
  if (wait4(child, &status, 0, &usage) < 0) return 2;
  const double time = now() - start;
  FILE* const file = fopen(argv[1], "w");
  if (file == NULL) return 2;
  fprintf(file, "%.4f %.4f %.1f\n", time, seconds(usage.ru_utime) + seconds(usage.ru_stime),
          (double)usage.ru_maxrss / 1024);
  return fclose(file) != 0 || status != 0;
}
