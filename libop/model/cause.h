// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace op {

// What a cause does to a profile.
enum class Effect : std::uint8_t {
  kFiltered,    // samples are left out, as the user has asked
  kLost,        // samples are lost, and counted
  kGap,         // samples may be missing, in an unknown number
  kLessDetail,  // every sample is there, but something about them is not
  kNone,
};

struct CauseInfo {
  std::string_view name;  // in ledgers and in reports
  Effect effect;
  std::string_view words;  // what it means; a warning of less detail prints them
  std::string_view remedy;
};

// clang-format off
inline constexpr CauseInfo kCauses[] = {
  {"image", Effect::kFiltered, "--image does not name their image"},
  {"mode", Effect::kFiltered, "the event leaves out their mode"},
  {"other-exit", Effect::kFiltered, "the host was handling another exit of the guest"},
  {"stolen-time", Effect::kFiltered, "dom0 was waiting for a CPU"},
  {"unlisted-guest", Effect::kFiltered, "their guest was not asked for"},
  {"unused-counter", Effect::kFiltered, "Xen reported a counter that is not in use"},

  {"buffer-overflow", Effect::kLost, "a buffer was full"},
  {"guest-not-named", Effect::kLost, "on AMD, vpmu names only PV guests"},
  {"no-mapping", Effect::kLost, "no code was known at their address"},
  {"queue-overflow", Effect::kLost, "the recorder fell behind", "record at a lower rate, or to a faster disk"},
  {"ran-between-polls", Effect::kLost, "the guest ran, but no poll found it running"},
  {"registers-unreadable", Effect::kLost, "Xen would not show a vCPU's registers"},
  {"write-failed", Effect::kLost, "the session could not be written", "see the recorder's log for the reason"},

  {"cgroup-replaced", Effect::kGap, "the cgroup was made anew"},
  {"cpu-hotplug", Effect::kGap, "a CPU came online"},
  {"cpu-not-sampled", Effect::kGap, "a CPU could not be sampled"},
  {"damaged-buffer", Effect::kGap, "a buffer of perf's or Xen's was damaged"},
  {"dom0-unpinned", Effect::kGap, "a vCPU of dom0 left its CPU", "pin dom0's vCPU N to CPU N"},
  {"domains-not-listed", Effect::kGap, "Xen would not list its domains"},
  {"exit-records-lost", Effect::kGap, "records of KVM's exits were lost"},
  {"file-set-aside", Effect::kGap, "a damaged sample file was moved to meta/set-aside"},
  {"guest-not-sampled", Effect::kGap, "the source could not take the guest"},
  {"millisecond-not-sampled", Effect::kGap, "the source was stopped"},
  {"millisecond-throttled", Effect::kGap, "the kernel had paused an event"},
  {"multiplexed", Effect::kGap, "an event took turns on a counter", "record fewer events at once"},
  {"out-of-room", Effect::kGap, "a table in the kernel was full"},
  {"privileged-program-not-measured", Effect::kGap, "a set-user-ID program ran", "profile the whole system as root"},
  {"source-failed", Effect::kGap, "the source broke off"},
  {"switched-to-kvm-exit", Effect::kGap, "perf gave no samples of guests", "start with --source=kvm-exit"},
  {"throttled", Effect::kGap, "the kernel paused an event", "record at a lower rate"},
  {"trace-records-lost", Effect::kGap, "Xen's trace buffers were full"},
  {"xenoprof-failed", Effect::kGap, "Xen's counters could not be started again"},
  {"xenoprof-rearmed", Effect::kGap, "a guest came or went"},

  {"arcs-not-written", Effect::kLessDetail, "some lack arcs in the call graph, which could not be written"},
  {"file-not-read", Effect::kLessDetail, "some may lack their names, as a file system did not answer in time"},
  {"jit-names-not-read", Effect::kLessDetail, "some may lack their names, as JIT compilers gave more than the recorder may read"},
  {"guest-tree-not-written", Effect::kLessDetail, "some lack their program and callers, which could not be written"},
  {"process-records-lost", Effect::kLessDetail, "some may name the wrong program, as records about processes were lost", "record with larger buffers"},
  {"rows-not-written", Effect::kLessDetail, "some lack their time, process and callers, which could not be written"},
  {"stack-not-copied", Effect::kLessDetail, "some waits lack their callers in the program, whose stack could not be copied"},
  {"stack-not-kept", Effect::kLessDetail, "some lack their callers, as the table of stacks was full", "use --rotate, or a lower --callgraph"},
  {"symbols-not-kept", Effect::kLessDetail, "some may lack their names, as there was no room for the symbols", "give the history a larger --history-size"},
  {"task-not-found", Effect::kLessDetail, "some lack their process"},

  {"mode-corrected", Effect::kNone, "KVM's word on the mode contradicted the address"},
  {"no-stack-pointer", Effect::kNone, "Intel's processor keeps a guest's stack pointer to itself"},
  {"no-unwind-rule", Effect::kNone, "a stack ends where its file's pages were not in the guest's memory"},
  {"stack-torn", Effect::kNone, "a stack changed while it was read, and counts as cut short"},
};
// clang-format on

// Null for a cause that this release does not know. What follows a space, such as the event in
// "throttled cycles", is no part of the name.
constexpr const CauseInfo* FindCause(std::string_view name) {
  for (const CauseInfo& cause : kCauses) {
    if (cause.name == name.substr(0, name.find(' '))) return &cause;
  }
  return nullptr;
}

// A row of that table. A name that is not in it does not compile.
class Cause {
 public:
  // NOLINTNEXTLINE(google-explicit-constructor): the name is how code says which it means.
  consteval Cause(const char* name) : info_(FindCause(name)), effect_(info_->effect) {}

  explicit Cause(const CauseInfo& row) : info_(&row), effect_(row.effect) {}

  std::string_view name() const { return info_->name; }
  // As a ledger lists it.
  std::string NameFor(std::string_view event) const {
    return std::string(name()).append(event.empty() ? "" : " ").append(event);
  }
  Effect effect() const { return effect_; }
  bool operator==(const Cause&) const = default;

 private:
  const CauseInfo* info_;
  Effect effect_;
};

}  // namespace op
