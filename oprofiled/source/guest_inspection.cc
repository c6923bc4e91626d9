// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/source/guest_inspection.h"

#include <fmt/core.h>

namespace op {
namespace {

constexpr std::chrono::seconds kLongestWaitInGuest(120);

void Report(const Sample& sample, Inspector::Activity activity,
            std::vector<GuestFinding>& findings) {
  OwnedSample seen{sample};
  if (sample.reason != nullptr) seen.reason = *sample.reason;
  seen.sample.pid = activity.task ? activity.task->pid : 0;
  seen.sample.tid = activity.task ? activity.task->tid : 0;
  seen.sample.stack = activity.stack_is_whole ? StackExtent::kWhole : StackExtent::kCut;
  seen.task = std::move(activity.task);
  for (const std::uint64_t caller : activity.callers) {
    const bool in_kernel = seen.callers.size() < activity.kernel_callers;
    seen.callers.push_back({caller, in_kernel ? Mode::kKernel : Mode::kUser});
  }
  findings.emplace_back(std::move(seen));
  struct Trouble {
    bool has_happened;
    Cause cause;
  };
  const Trouble troubles[] = {{activity.stack_is_torn, "stack-torn"},
                              {activity.task_has_left, "task-not-found"},
                              {activity.lacks_stack_pointer, "no-stack-pointer"},
                              {activity.lacks_pages, "no-unwind-rule"}};
  for (const auto& [has_happened, cause] : troubles) {
    if (has_happened) findings.emplace_back(Incident{cause, sample.domain});
  }
}

}  // namespace

GuestInspection::~GuestInspection() {
  for (const Waiting& waiting : waiting_) terms_.waiting_bytes -= waiting.bytes();
}

bool GuestInspection::HasRoomFor(const Waiting& waiting) const {
  return waiting_.size() < kMaxWaiting &&
         terms_.waiting_bytes + waiting.bytes() <= InspectionTerms::kMaxWaitingBytes;
}

void GuestInspection::Hold(Waiting waiting) {
  if (std::exchange(waiting.capture.is_live, false)) inspector_.CopyOuterFrames(waiting.capture);
  terms_.waiting_bytes += waiting.bytes();
  waiting_.push_back(std::move(waiting));
}

void GuestInspection::Add(const Sample& sample, Capture capture, Clock::time_point now,
                          std::vector<GuestFinding>& findings) {
  Waiting waiting{sample, std::move(capture), now};
  Capture& held = waiting.capture;
  if (inspector_.awaits_kernel() && waiting_.size() < kMaxWaiting &&
      (held.is_live ? inspector_.NoteWitness(held)
                    : held.witness.address != 0 || held.kernel_stack != 0)) {
    // Its process is worth more than its callers.
    if (!HasRoomFor(waiting)) held.copies = std::vector<Capture::Copy>();
    return Hold(std::move(waiting));
  }
  if (!Finish(waiting, !HasRoomFor(waiting), now, findings)) Hold(std::move(waiting));
}

void GuestInspection::SampleStuckTasks(DomainId guest, const WaitingEvent& event,
                                       Clock::time_point now, std::vector<GuestFinding>& findings) {
  constexpr std::chrono::milliseconds kInterval(500);
  constexpr std::size_t kMostStacks = 256;
  static const Reason reason{Reason::kBlocked, "uninterruptible", {}, true};
  if (now < last_survey_ + kInterval || inspector_.awaits_kernel()) return;
  // After a pause in the recording, it stands for no more than usual.
  const Clock::duration elapsed = now - std::exchange(last_survey_, now);
  const Clock::duration span = elapsed < 10 * kInterval ? elapsed : kInterval;
  const auto weight = static_cast<std::uint32_t>((span + event.period / 2) / event.period);
  std::vector<Capture> captures = inspector_.CaptureStuckTasks(now);
  if (weight == 0) return;
  if (const std::size_t extra = captures.size() - std::min(captures.size(), kMostStacks)) {
    findings.emplace_back(Loss{"queue-overflow", {extra, extra * weight}, guest});
    captures.resize(kMostStacks);
  }
  for (Capture& capture : captures) {
    const Sample sample{.event = event.index,
                        .weight = weight,
                        .address = capture.vcpu.frame.pc,
                        .mode = Mode::kKernel,
                        .domain = guest,
                        .reason = &reason,
                        .time = now,
                        .span = span};
    // Its stacks are read at once, as they last only until it wakes.
    Report(sample, inspector_.Inspect(capture, now), findings);
  }
}

bool GuestInspection::Finish(Waiting& waiting, bool now_or_never, Clock::time_point now,
                             std::vector<GuestFinding>& findings) {
  Inspector::Activity activity = inspector_.Inspect(waiting.capture, now);
  waiting.file = activity.awaited;
  if (waiting.file && !now_or_never) return false;
  Report(waiting.sample, std::move(activity), findings);
  return true;
}

bool GuestInspection::Release(Patience patience, Clock::time_point now,
                              std::vector<GuestFinding>& findings, Clock::time_point deadline) {
  bool awaits_file = false;
  bool has_time = true;
  inspector_.ForgetPages();
  waiting_.remove_if([&](Waiting& waiting) {
    const bool is_overdue =
        patience == Patience::kNone || now > waiting.since + kLongestWaitInGuest;
    const bool may_be_ready =
        waiting.file ? !waiting.file->is_being_read() : !inspector_.awaits_kernel();
    bool is_done = false;
    if (has_time && (is_overdue || may_be_ready)) {
      is_done = Finish(waiting, is_overdue, now, findings);
      has_time = Clock::now() < deadline;
    }
    if (is_done) terms_.waiting_bytes -= waiting.bytes();
    awaits_file |= !is_done && waiting.file;
    return is_done;
  });
  return awaits_file;
}

std::string DescribeReadings(const FileReadings::Totals& totals) {
  if (totals.parsed + totals.shared + totals.incomplete + totals.failed == 0) return "";
  return fmt::format(
      "Readings of guests' files: {} whole, {} shared, {} with pages missing, {} failed",
      totals.parsed, totals.shared, totals.incomplete, totals.failed);
}

}  // namespace op
