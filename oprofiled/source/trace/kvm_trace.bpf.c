// SPDX-License-Identifier: GPL-2.0-or-later
// Adds up where the time of KVM's vCPUs goes: in the guest, in each kind of exit, blocked, or
// runnable behind whoever has the CPU.
#include "oprofiled/source/trace/kernel_types.h"
#include "oprofiled/source/trace/trace_abi.h"

enum { kMaxWaiting = 32, kMaxTallies = 1 << 16 };

// The threads of the vCPUs that wait for one CPU. The scheduler's lock for that CPU guards it.
struct Queue {
  __u32 threads[kMaxWaiting];
  __u32 count;
};

const volatile struct OpKvmFields fields;

OP_MAP(vcpus, BPF_MAP_TYPE_HASH, kOpMaxThreads, __u32, struct OpVcpu);
OP_MAP(queues, BPF_MAP_TYPE_ARRAY, 1, __u32, struct Queue);
// The recorder empties one while the other is in use.
OP_MAP(first, BPF_MAP_TYPE_HASH, kMaxTallies, struct OpTallyKey, struct OpTally);
OP_MAP(second, BPF_MAP_TYPE_HASH, kMaxTallies, struct OpTallyKey, struct OpTally);
OP_MAP(control, BPF_MAP_TYPE_ARRAY, 1, __u32, struct OpKvmControl);
OP_MAP(losses, BPF_MAP_TYPE_ARRAY, 1, __u32, __u64);

// A key is only ever one vCPU's, so nothing else adds to its tally meanwhile.
// Returns 1 if it was there, 2 if it is new, and 0 if there is no room.
static __always_inline int AddIn(void* map, const struct OpTallyKey* key, __u64 time) {
  struct OpTally* const tally = bpf_map_lookup_elem(map, key);
  const struct OpTally fresh = {1, time};
  if (!tally) return bpf_map_update_elem(map, key, &fresh, BPF_NOEXIST) == 0 ? 2 : 0;
  ++tally->count;
  tally->time += time;
  return 1;
}

// Returns whether the key is new.
__noinline int Add(const struct OpTallyKey* key, __u64 time) {
  const struct OpKvmControl* const asked = OnlyEntryOf(&control);
  __u64* const lost = OnlyEntryOf(&losses);
  if (!key || !asked || !lost) return 0;
  const struct OpTallyKey own = *key;  // Linux 6.1 takes no argument for a key
  const int outcome =
      asked->round % 2 != 0 ? AddIn(&second, &own, time) : AddIn(&first, &own, time);
  if (outcome == 0) ++*lost;
  return outcome == 2;
}

// A guest chooses its addresses and ports, and must not use up the others' room.
static __always_inline void AddExit(struct OpVcpu* vcpu) {
  const struct OpKvmControl* const asked = OnlyEntryOf(&control);
  if (!asked) return;
  if (vcpu->round != asked->round) vcpu->kinds = 0;
  vcpu->round = asked->round;
  const struct OpTallyKey key = vcpu->exit;
  const __u64 most = key.kind == kOpNoDetail ? kOpMaxKindsWithNoDetail : kOpMaxKindsOfExit;
  if (vcpu->kinds >= most && !(asked->round % 2 != 0 ? bpf_map_lookup_elem(&second, &key)
                                                     : bpf_map_lookup_elem(&first, &key))) {
    vcpu->exit.kind = kOpNoDetail;
    vcpu->exit.detail = vcpu->exit.address = 0;
  }
  vcpu->kinds += (__u32)Add(&vcpu->exit, vcpu->exit_time);
}

static __always_inline void Enter(struct OpVcpu* vcpu, __u32 state, __u64 now) {
  const __u64 old = Opaque(vcpu->state), time = now > vcpu->since ? now - vcpu->since : 0;
  if (old == kOpInExit || old == kOpPolling) vcpu->exit_time += time;
  if (old < kOpRunnable) vcpu->spent[old] += time;
  vcpu->since = now;
  vcpu->state = state;
}

static __always_inline __u64 FieldOf(const void* record, __u32 offset, __u32 size) {
  __u64 value = 0;
  bpf_probe_read_kernel(&value, size, (const char*)record + offset);
  return value;
}

static __always_inline struct OpVcpu* OwnVcpu(void) {
  const __u32 thread = (__u32)bpf_get_current_pid_tgid();
  return bpf_map_lookup_elem(&vcpus, &thread);
}

// Programs on these tracepoints return 1, so that other listeners still get the record.
SEC("tracepoint")
int on_entry(void* record) {
  const __u64 now = bpf_ktime_get_ns(), task = bpf_get_current_pid_tgid();
  struct OpVcpu* const vcpu = OwnVcpu();
  if (!vcpu) {
    const __u32 thread = (__u32)task;
    const struct OpVcpu fresh = {.pid = (__u32)(task >> 32),
                                 .vcpu = (__u32)FieldOf(record, fields.vcpu, 4),
                                 .first_seen = now,
                                 .since = now};
    bpf_map_update_elem(&vcpus, &thread, &fresh, BPF_NOEXIST);
    return 1;
  }
  Enter(vcpu, kOpInGuest, now);
  if (vcpu->has_exit && fields.wants_exits) AddExit(vcpu);
  vcpu->has_exit = 0;
  return 1;
}

SEC("tracepoint")
int on_exit(void* record) {
  struct OpVcpu* const vcpu = OwnVcpu();
  if (!vcpu) return 1;
  const __u32 reason = (__u32)FieldOf(record, fields.reason, 4);
  const int is_halt = reason == fields.halt_reason || reason == fields.idle_halt_reason;
  Enter(vcpu, is_halt ? kOpPolling : kOpInExit, bpf_ktime_get_ns());
  vcpu->exit = (struct OpTallyKey){.pid = vcpu->pid,
                                   .vcpu = vcpu->vcpu,
                                   .reason = reason,
                                   .address = FieldOf(record, fields.address, 8)};
  vcpu->exit_time = 0;
  vcpu->has_exit = 1;
  return 1;
}

static __always_inline int Explain(__u32 kind, __u64 detail) {
  struct OpVcpu* const vcpu = OwnVcpu();
  if (vcpu && vcpu->exit.kind == kOpNoDetail) {
    vcpu->exit.kind = kind;
    vcpu->exit.detail = detail;
  }
  return 1;
}

SEC("tracepoint")
int on_msr(void* record) {
  return Explain(FieldOf(record, fields.msr_is_write, 4) ? kOpMsrWrite : kOpMsrRead,
                 FieldOf(record, fields.msr, 4));
}

SEC("tracepoint")
int on_pio(void* record) {
  return Explain(FieldOf(record, fields.port_is_write, 4) ? kOpPortWrite : kOpPortRead,
                 FieldOf(record, fields.port, 4));
}

SEC("tracepoint")
int on_mmio(void* record) { return Explain(kOpAddress, FieldOf(record, fields.mmio, 8)); }

SEC("tracepoint")
int on_hypercall(void* record) {
  return Explain(kOpHypercall, FieldOf(record, fields.hypercall, 8));
}

SEC("tracepoint")
int on_cpuid(void* record) { return Explain(kOpLeaf, FieldOf(record, fields.leaf, 4)); }

static __always_inline __u32 IsThrottled(const struct task_struct* task) {
  if (!bpf_core_field_exists(((struct cfs_rq*)0)->throttle_count)) return 0;
  return BPF_CORE_READ(task, se.cfs_rq, throttle_count) != 0;
}

static __always_inline void Enqueue(struct OpVcpu* vcpu, __u32 thread, __u32 cpu) {
  struct Queue* const queue = bpf_map_lookup_elem(&queues, &cpu);
  vcpu->cpu = cpu;
  vcpu->is_listed = 0;
  if (!queue) return;
  const __u64 count = Opaque(queue->count);
  if (count >= kMaxWaiting) return;
  queue->threads[count] = thread;
  queue->count = (__u32)count + 1;
  vcpu->is_listed = 1;
}

// Charges a vCPU's wait so far to `ran`, which names who has had its CPU. Returns whether it is
// still among those that wait for `cpu`.
__noinline int Charge(__u32 thread, __u32 cpu, const struct OpTallyKey* ran, __u64 now) {
  struct OpVcpu* const vcpu = bpf_map_lookup_elem(&vcpus, &thread);
  if (!ran || !vcpu || vcpu->state != kOpRunnable || vcpu->cpu != cpu || now <= vcpu->since)
    return 0;
  struct OpTallyKey key = {.kind = vcpu->is_throttled ? kOpBehindQuota : kOpBehindOthers};
  if (vcpu->is_listed && !vcpu->is_throttled) key = *ran;
  key.pid = vcpu->pid;
  key.vcpu = vcpu->vcpu;
  Add(&key, now - vcpu->since);
  vcpu->since = now;
  vcpu->is_throttled = IsThrottled((void*)vcpu->task);
  return 1;
}

SEC("tp_btf/sched_switch")
int on_switch(const __u64* arguments) {
  const struct task_struct *const left = (void*)arguments[1], *const next = (void*)arguments[2];
  const __u32 cpu = bpf_get_smp_processor_id(), leaving = (__u32)left->pid,
              coming = (__u32)next->pid;
  struct Queue* const queue = bpf_map_lookup_elem(&queues, &cpu);
  struct OpVcpu* const old = bpf_map_lookup_elem(&vcpus, &leaving);
  struct OpVcpu* const fresh = bpf_map_lookup_elem(&vcpus, &coming);
  if (!queue || (!old && Opaque(queue->count) == 0 && !fresh)) return 0;

  const __u64 now = bpf_ktime_get_ns();
  struct OpTallyKey ran = {.kind = old            ? kOpBehindGuest
                                   : leaving == 0 ? kOpBehindIdle
                                                  : kOpBehindTask};
  if (old) ran.detail = old->pid;
  if (ran.kind == kOpBehindTask) BPF_CORE_READ_STR_INTO(&ran.command, left, group_leader, comm);
  if (fresh) {
    Charge(coming, fresh->cpu, &ran, now);
    Enter(fresh, fresh->state_on_cpu, now);
  }
  const __u32 count = queue->count;
  queue->count = 0;
  for (__u64 at = 0; at < kMaxWaiting && at < count; ++at) {
    const __u32 thread = queue->threads[at];
    const __u32 stays = (__u32)Charge(thread, cpu, &ran, now) & 1;
    queue->threads[Opaque(queue->count) % kMaxWaiting] = thread;
    queue->count += stays;
  }
  if (!old) return 0;

  const __u32 state = (_Bool)arguments[0] ? 0 : left->__state;
  old->state_on_cpu = old->state;
  old->task = (__u64)left;
  old->has_ended = (state & kDead) != 0;
  Enter(old, state == 0 ? kOpRunnable : kOpBlocked, now);
  old->is_throttled = IsThrottled(left);
  if (state == 0) Enqueue(old, leaving, cpu);
  return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(const __u64* arguments) {
  const struct task_struct* const task = (void*)arguments[0];
  const __u32 thread = (__u32)task->pid;
  struct OpVcpu* const vcpu = bpf_map_lookup_elem(&vcpus, &thread);
  if (!vcpu || vcpu->state != kOpBlocked || vcpu->has_ended) return 0;
  Enter(vcpu, kOpRunnable, bpf_ktime_get_ns());
  vcpu->is_throttled = IsThrottled(task);
  Enqueue(vcpu, thread, (__u32)task->wake_cpu);
  return 0;
}

// It is not listed for its new CPU, whose lock is not held here.
SEC("tp_btf/sched_migrate_task")
int on_migration(const __u64* arguments) {
  const __u32 thread = (__u32)((struct task_struct*)arguments[0])->pid;
  struct OpVcpu* const vcpu = bpf_map_lookup_elem(&vcpus, &thread);
  if (!vcpu || vcpu->state != kOpRunnable) return 0;
  vcpu->cpu = (__u32)arguments[1];
  vcpu->is_listed = 0;
  return 0;
}

char program_license[] SEC("license") = "GPL";
