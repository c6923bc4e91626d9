// SPDX-License-Identifier: GPL-2.0-or-later
// The ways in which a process makes attribution hard. Each scene is busy for SECONDS of CPU time in
// each of its places.   usage: scenes SCENE SECONDS [ARGUMENT...]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

BUSY_FUNCTION(in_parent)
BUSY_FUNCTION(in_child)
BUSY_FUNCTION(in_thread)

static double seconds;

static void check(int succeeded, const char* what) {
  if (succeeded) return;
  perror(what);
  exit(1);
}

static void fork_only(char** arguments) {
  (void)arguments;
  if (fork() == 0) {
    in_child(seconds);
    _exit(0);
  }
  wait(NULL);
}

// PROGRAM [ARGUMENT...]
static void then_exec(char** arguments) {
  in_parent(seconds);
  execv(arguments[0], arguments);
  check(0, "execv");
}

// PROGRAM [ARGUMENT...]
static void from_memfd(char** arguments) {
  const int copy = memfd_create("payload", 0);
  check(sendfile(copy, open(arguments[0], O_RDONLY), NULL, 1 << 28) > 0, "sendfile");
  fexecve(copy, arguments, environ);
  check(0, "fexecve");
}

// Waits for a line on stdin, if the test wants to start the profiler first.
static void* busy_thread(void* waits) {
  if (waits != NULL) getchar();
  in_thread(seconds);
  return NULL;
}

// [wait]
static void first_thread_exits(char** arguments) {
  pthread_t thread;
  check(pthread_create(&thread, NULL, busy_thread, arguments[0]) == 0, "pthread_create");
  pthread_exit(NULL);
}

// LIBRARY FUNCTION...; prints where each was loaded, which is the same place.
static void load_in_turn(char** arguments) {
  for (; arguments[0] != NULL; arguments += 2) {
    void* library = dlopen(arguments[0], RTLD_NOW);
    check(library != NULL, arguments[0]);
    void (*function)(double) = (void (*)(double))dlsym(library, arguments[1]);
    printf("%p\n", (void*)function);
    function(seconds);
    dlclose(library);
  }
}

static void call_vdso(char** arguments) {
  (void)arguments;
  struct timespec now;
  while (thread_seconds() < seconds) {
    for (int call = 0; call < 100000; ++call) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  }
}

// Position-independent, and alone in its section so that it can be copied.
__attribute__((section("copied"), noinline)) static void copied_loop(void) { burn(2000000); }
extern char __start_copied[], __stop_copied[];

static void run_copy(void* code) {
  const double end = thread_seconds() + seconds;
  while (thread_seconds() < end) ((void (*)(void))code)();
}

// Two regions in turn, and then the second again after a move, which the kernel does not report.
// Prints the three addresses.
static void run_anonymous(char** arguments) {
  (void)arguments;
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* const area = mmap(NULL, 6 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  copied_loop();
  for (char* code = area; code < area + 4 * page; code += 2 * page) {
    check(mprotect(code, page, PROT_READ | PROT_WRITE) == 0, "mprotect");
    memcpy(code, __start_copied, (size_t)(__stop_copied - __start_copied));
    check(mprotect(code, page, PROT_READ | PROT_EXEC) == 0, "mprotect");
    printf("%p\n", (void*)code);
    run_copy(code);
  }
  void* moved = mremap(area + 2 * page, page, page, MREMAP_MAYMOVE | MREMAP_FIXED, area + 4 * page);
  check(moved != MAP_FAILED, "mremap");
  printf("%p\n", moved);
  run_copy(moved);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*play)(char** arguments);
  } scenes[] = {{"fork", fork_only},         {"exec", then_exec},
                {"memfd", from_memfd},       {"first-thread-exits", first_thread_exits},
                {"dlopen", load_in_turn},    {"vdso", call_vdso},
                {"anonymous", run_anonymous}};
  for (size_t index = 0; argc > 2 && index < sizeof scenes / sizeof *scenes; ++index) {
    if (strcmp(argv[1], scenes[index].name) != 0) continue;
    seconds = strtod(argv[2], NULL);
    scenes[index].play(argv + 3);
    return 0;
  }
  return 2;
}
