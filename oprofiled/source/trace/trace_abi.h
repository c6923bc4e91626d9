// SPDX-License-Identifier: GPL-2.0-or-later
// Between this folder's BPF programs and the recorder. Times are CLOCK_MONOTONIC's nanoseconds.
#pragma once

#include <linux/types.h>

// NOLINTBEGIN(modernize-avoid-c-arrays): it is C too

enum { kOpWaitFrames = 48, kOpWaitStackSize = 16 << 10, kOpMaxThreads = 1 << 16 };
// Of one vCPU between two readings. Further kinds keep only their reason. Interrupts come at any
// address, so exits with no detail must leave room for those with one.
enum { kOpMaxKindsOfExit = 256, kOpMaxKindsWithNoDetail = 192 };

struct OpWaitRules {
  __u64 period;
  __u64 longest_sleep;  // of which more is idleness, if a signal could end it; 0 for no limit
  __u32 pid_namespace, own_pid;
  __u32 has_chosen, copies_stacks;
};

enum OpChosen { kOpFromExec = 1, kOpFromNow };

enum OpWaitFlags { kOpWaitInProgram = 1, kOpWaitIsEarlier = 2, kOpWaitIsUninterruptible = 4 };

// A wait, or a part of one that goes on. `stack_size` bytes of the program's stack follow.
struct OpWait {
  __u64 began, since, woken, until;
  __u32 pid, tid;
  __u32 blocked, runnable;  // in periods
  __u32 flags, frames;
  __u64 stack_size;
  __u64 registers[21];  // as the kernel has saved the program's
  __u64 kernel[kOpWaitFrames];
};

struct OpWaitControl {
  __u64 stride;  // a short wait is kept that much more seldom, and weighs that much more
  __u64 cgroup;  // its id, or 0
};

struct OpWaitLosses {
  __u64 waits, periods, threads;
};

// Where KVM's tracepoints have their fields.
struct OpKvmFields {
  __u32 reason, address, vcpu;
  __u32 msr, msr_is_write, port, port_is_write, mmio, hypercall, leaf;
  __u32 halt_reason, idle_halt_reason, wants_exits;
};

enum OpVcpuState { kOpInGuest, kOpInExit, kOpPolling, kOpBlocked, kOpRunnable };

enum OpDetail {
  kOpNoDetail,
  kOpMsrRead,
  kOpMsrWrite,
  kOpPortRead,
  kOpPortWrite,
  kOpAddress,
  kOpHypercall,
  kOpLeaf,
  // These are of time that a vCPU was runnable, and not of exits.
  kOpBehindTask,
  kOpBehindGuest,
  kOpBehindIdle,
  kOpBehindQuota,
  kOpBehindOthers,
};

struct OpTallyKey {
  __u32 pid, vcpu, kind, reason;
  __u64 detail, address;
  char command[16];
};

struct OpTally {
  __u64 count, time;
};

struct OpVcpu {
  __u32 pid, vcpu, state, state_on_cpu, cpu, is_throttled, has_exit, is_listed;
  __u64 has_ended, task;
  __u64 round, kinds;  // of exits, that it has added in that round
  __u64 first_seen, since, exit_time;
  __u64 spent[kOpRunnable];  // up to `since`
  struct OpTallyKey exit;
};

struct OpKvmControl {
  __u64 round;  // an odd one uses the second map of tallies
};

// NOLINTEND(modernize-avoid-c-arrays)
