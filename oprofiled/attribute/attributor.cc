// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/attribute/attributor.h"

#include "libop/format/sample_file.h"

namespace op {
namespace {

bool IsAnonymous(const Image& image) { return image.name.kind == ImageName::Kind::kAnonymous; }

}  // namespace

Attributor::Attributor(AttributionRules rules, KernelMap kernel, XenMap xen, GuestMap guests,
                       ProcessTable processes, Batch& batch)
    : rules_(std::move(rules)),
      kernel_(std::move(kernel)),
      xen_(std::move(xen)),
      host_xen_(xen_.HostRows()),
      host_apps_(NewBucket("domain" + std::to_string(rules_.own_domain) + "-apps")),
      guests_(std::move(guests)),
      processes_(std::move(processes)),
      user_images_(rules_.unwinding != Unwinding::kFramePointers),
      batch_(batch),
      unwinder_(rules_.unwinding, rules_.callgraph_depth),
      shortcuts_(rules_.separate) {
  for (const auto& [name, given] : rules_.image_filter) unmatched_filters_.insert(given);
}

void Attributor::BeginDrain(std::string_view source) {
  source_ = source;
  host_tally_ = nullptr;
  shortcuts_.Forget();
  kernel_.NextDrain();
}

void Attributor::Sweep() {
  for (auto& [id, guest] : guests_.all()) {
    guest.images.Sweep();
    for (const std::string& source : guest.sources) batch_.TallyFor(source, guest.domain);
  }
  processes_.Sweep();
  user_images_.Sweep();
}

void Attributor::ClearStats() {
  DriverStats cleared;
  for (const auto& [number, cpu] : stats_.cpus) cleared.cpus[number] = {};
  stats_ = cleared;
  cpu_stats_.clear();
}

DriverStats::Cpu& Attributor::StatsOf(std::uint32_t cpu) {
  constexpr std::uint32_t kMostCpus = 8192;
  if (cpu < cpu_stats_.size() && cpu_stats_[cpu] != nullptr) return *cpu_stats_[cpu];
  if (cpu >= kMostCpus) return stats_.cpus[cpu];
  if (cpu >= cpu_stats_.size()) cpu_stats_.resize(cpu + 1);
  return *(cpu_stats_[cpu] = &stats_.cpus[cpu]);
}

Batch::Tally& Attributor::TallyFor(std::uint32_t domain) {
  if (domain != kHost) {
    if (const GuestMap::Entry* const guest = guests_.Find(domain)) {
      return batch_.TallyFor(source_, guest->domain);
    }
  }
  if (host_tally_ == nullptr) host_tally_ = &batch_.TallyFor(source_, nullptr);
  return *host_tally_;
}

void Attributor::OnSample(const Sample& sample) {
  if (const Shortcuts::Way* const way = shortcuts_.Find(sample)) {
    host_tally_->account.received += {1, sample.weight};
    StatsOf(sample.cpu).received += sample.weight;
    return batch_.AddTo(*way->bucket, sample.address + way->key_of_address_0, sample.weight,
                        way->task);
  }
  GuestMap::Entry* const guest = sample.domain != kHost ? guests_.Find(sample.domain) : nullptr;
  if (guest != nullptr && guest->ShouldHold(sample)) {
    guest->held.emplace_back(source_, OwnedSample::CopyOf(sample));
  } else {
    Count(sample);
  }
}

void Attributor::Release(GuestMap::Entry& guest) {
  const std::string_view draining = source_;
  for (const auto& [source, sample] : std::exchange(guest.held, {})) {
    source_ = source;
    Count(sample.View());
  }
  source_ = draining;
}

void Attributor::ReleaseHeldSamples() {
  for (auto& [id, guest] : guests_.all()) Release(guest);
}

void Attributor::Count(const Sample& sample) {
  Batch::Series series{.event = sample.event, .tally = &TallyFor(sample.domain)};
  series.tally->account.received += {1, sample.weight};
  StatsOf(sample.cpu).received += sample.weight;
  if (rules_.separate.cpu) series.cpu = sample.cpu;
  const AttributionRules::Modes& modes = rules_.event_modes.at(sample.event);
  if (sample.domain != kUnlistedGuest &&
      !(sample.mode == Mode::kUser ? modes.user : modes.kernel)) {
    series.tally->account.filtered["mode"] += {1, sample.weight};
  } else if (sample.domain == kHost) {
    AddHostSample(sample, series);
  } else {
    AddGuestSample(sample, series);
  }
}

void Attributor::AddGuestSample(const Sample& sample, Batch::Series series) {
  GuestMap::Entry* const guest = guests_.Find(sample.domain);
  if (guest == nullptr) {
    series.tally->account.filtered["unlisted-guest"] += {1, sample.weight};
    return;
  }
  series.tally->account.squared_weights += std::uint64_t{sample.weight} * sample.weight;
  // The mode decides, as a PVH or HVM guest's addresses can be the same as Xen's.
  const auto [location, layer] =
      sample.mode == Mode::kHypervisor ? xen_.Locate(guest->xen, sample.address)
      : sample.address_is_known        ? guest->Locate(sample.mode, sample.address)
                                       : guest->LocateByMode(sample.mode);
  series.application = series.image = location.image;
  series.layer = layer;
  const std::uint32_t task = sample.command.empty()
                                 ? Batch::kUnknownTask
                                 : batch_.Enter({sample.pid, std::string(sample.command)});
  batch_.Add(series, location.offset, sample.weight, {}, task);
  AddToGuestTree(sample, *guest, location, series);
}

// What cannot be told more exactly keeps its `row`, so that the two trees have the same total.
void Attributor::AddToGuestTree(const Sample& sample, GuestMap::Entry& guest, const Location& row,
                                Batch::Series series) {
  const GuestTask* const task = sample.guest_task;
  const Image* const program =
      task && task->executable ? guest.images.Of(*task->executable) : nullptr;
  const auto application_of = [&](const Image& image) {
    const bool by_program =
        image.is_kernel ? rules_.separate.kernel : rules_.separate.library || IsAnonymous(image);
    return by_program && program != nullptr ? program : &image;
  };
  const auto locate = [&](const CallFrame& frame) {
    const Location found = guest.LocateWithin(task, frame);
    return found.image != nullptr && !IsAnonymous(*application_of(*found.image)) ? found
                                                                                 : Location{};
  };
  series.in_guest_tree = true;
  if (rules_.separate.thread) {
    series.tgid = task != nullptr ? task->pid : 0;
    series.tid = task != nullptr ? task->tid : 0;
  }
  Location place;
  if (sample.mode != Mode::kHypervisor && sample.address_is_known) {
    place = locate({sample.address, sample.mode});
  }
  if (place.image == nullptr) place = row;

  stack_.clear();
  if (rules_.callgraph_depth != 0) {
    stack_.push_back(place);
    for (const CallFrame& caller : sample.callers) {
      Location from = locate(caller);
      if (from.image == nullptr && caller.mode == Mode::kKernel) {
        from = guest.Locate(caller.mode, caller.address).location;
        // Without symbols there is no telling a return address from any other word.
        if (!guest.text || (from.image != guest.kernel.get() && !guest.is_linux)) break;
      }
      // Xen's backtraces come with no task, and so stay addresses in the row of all programs.
      if (task == nullptr && caller.mode == Mode::kUser && sample.mode == Mode::kUser) {
        from = guest.Locate(caller.mode, caller.address).location;
      }
      if (from.image == nullptr) break;
      AddArc(series, application_of(*from.image), from, sample.weight);
    }
    if (sample.stack != StackExtent::kUnknown) {
      Ledger::Account& account = series.tally->account;
      const bool is_whole =
          sample.stack == StackExtent::kWhole && stack_.size() == sample.callers.size() + 1;
      (is_whole ? account.whole_stacks : account.cut_stacks) += sample.weight;
    }
  }
  series.application = application_of(*place.image);
  series.image = place.image;
  batch_.Add(series, place.offset, sample.weight, stack_,
             sample.command.empty() ? Batch::kUnknownTask
                                    : batch_.Enter({sample.pid, std::string(sample.command)}));
}

// From `caller` to the last place in `stack_`, which it then extends.
void Attributor::AddArc(Batch::Series series, const Image* application, const Location& caller,
                        std::uint32_t weight) {
  series.application = application;
  series.image = caller.image;
  series.callee = stack_.back().image;
  batch_.Add(series, ArcKey(caller.offset, stack_.back().offset), weight);
  stack_.push_back(caller);
}

void Attributor::AddHostSample(const Sample& sample, Batch::Series series) {
  Process* process = processes_.Find(sample.pid);
  Frame frame = Locate(sample.pid, process, {sample.address, sample.mode});
  if (frame.location.image == nullptr) {
    shortcuts_.Forget();
    process = processes_.Reread(sample.pid, sample.address);
    frame = Locate(sample.pid, process, {sample.address, sample.mode});
  }
  if (frame.location.image == nullptr) {
    series.tally->account.lost["no-mapping"] += {1, sample.weight};
    stats_.lost_no_mapping += sample.weight;
    return;
  }
  if (!IsWanted(frame)) {
    series.tally->account.filtered["image"] += {1, sample.weight};
    return;
  }
  if (rules_.separate.thread && sample.pid != kUnknownTask) {
    // OProfile's reports refuse the whole session for a number that is no pid.
    series.tgid = sample.pid != kNoTask ? sample.pid : 0;
    series.tid = sample.tid != kNoTask ? sample.tid : series.tgid;
  }
  stack_.clear();
  if (rules_.callgraph_depth != 0) {
    stack_.push_back(frame.location);
    AddArcs(sample, process, series);
  }
  series.application = frame.application;
  series.image = frame.location.image;
  // In a module or in Xen, the idle task is doing the work of an interrupt.
  series.layer = sample.pid == 0 && frame.layer == Layer::kKernel && !sample.is_at_work
                     ? Layer::kIdle
                     : frame.layer;
  const std::uint32_t task = HostTaskOf(sample);
  const std::uint64_t key = frame.location.offset;
  Batch::Bucket& bucket = batch_.Add(series, key, sample.weight, stack_, task);
  // Keys that are hidden, as 0, do not follow the address.
  if (rules_.callgraph_depth == 0 && key != 0 && frame.layer != Layer::kHypervisor) {
    shortcuts_.Keep(sample, {&bucket, key - sample.address, task});
  }
}

std::uint32_t Attributor::HostTaskOf(const Sample& sample) {
  if (sample.pid == kUnknownTask || sample.pid == kNoTask) return Batch::kUnknownTask;
  // Processes outside our pid namespace have the idle task's number.
  if (sample.pid == 0) {
    return sample.mode == Mode::kUser ? Batch::kUnknownTask : batch_.Enter({0, "swapper"});
  }
  const Process& process = processes_.Identify(sample.pid);
  Batch::Task task{sample.pid, process.command};
  const std::uint32_t named = process.serves.value_or(0);
  if (const GuestMap::Entry* const guest = guests_.Find(named != 0 ? named : sample.pid)) {
    // A KVM guest's id is the pid of its VMM.
    if (named != 0 || guest->domain->type == "kvm") task.served_guest = guest->domain;
  } else if (!process.executable) {
    // Anyone can start a program with any arguments, so only the kernel may name another guest.
    task.served_id = named;
  }
  return batch_.Enter(std::move(task));
}

// Extends `stack_` by the callers, up to the first that is no code: without frame pointers, what
// the kernel takes for return addresses can be anything.
void Attributor::AddArcs(const Sample& sample, Process* process, const Batch::Series& series) {
  std::span<const CallFrame> callers = sample.callers;
  if (sample.user_state != nullptr && process != nullptr) {
    Ledger::Account& account = series.tally->account;
    (unwinder_.Unwind(sample, *process, user_images_) ? account.whole_stacks
                                                      : account.cut_stacks) += sample.weight;
    callers = unwinder_.callers();
  }
  for (const CallFrame& caller : callers) {
    const Frame frame = Locate(sample.pid, process, caller);
    if (frame.location.image == nullptr) {
      ++stats_.backtrace_lost_no_mapping;
      return;
    }
    AddArc(series, frame.application, frame.location, sample.weight);
  }
}

Attributor::Frame Attributor::Locate(std::uint32_t pid, Process* process, const CallFrame& frame) {
  Frame found;
  bool by_application = false;
  if (frame.mode == Mode::kUser && pid == kUnknownTask) {
    found.location = {host_apps_.get(), frame.address};
  } else if (frame.mode != Mode::kUser) {
    const auto [location, layer] = frame.mode == Mode::kKernel
                                       ? kernel_.Locate(frame.address)
                                       : xen_.Locate(host_xen_, frame.address);
    found = {.location = location, .layer = layer};
    by_application = rules_.separate.kernel;
  } else if (Region* const region = process ? process->space.Find(frame.address) : nullptr) {
    found.location = user_images_.Locate(pid, *process, *region, frame.address);
    const bool anonymous = IsAnonymous(*found.location.image);
    by_application = rules_.separate.library || anonymous;
    if (anonymous && !found.location.image->snapshot) jit_processes_.insert(pid);
  } else {
    return {};
  }
  if (by_application && process != nullptr && process->executable) {
    found.application = user_images_.FileOf(pid, *process->executable);
  }
  if (found.application == nullptr) found.application = found.location.image;
  // A sample path cannot start with an anonymous region.
  return IsAnonymous(*found.application) ? Frame{} : found;
}

bool Attributor::IsWanted(const Frame& frame) {
  if (rules_.image_filter.empty()) return true;
  for (const Image* image : {frame.location.image, frame.application}) {
    for (const std::string* name : {&image->name.name, &image->path}) {
      if (const auto entry = rules_.image_filter.find(*name); entry != rules_.image_filter.end()) {
        if (!unmatched_filters_.empty()) unmatched_filters_.erase(entry->second);
        return true;
      }
    }
  }
  return false;
}

void Attributor::OnLoss(const Loss& loss) {
  Ledger::Account& account = TallyFor(loss.domain).account;
  account.received += loss.amount;
  (loss.is_unwanted ? account.filtered : account.lost)[std::string(loss.cause)] += loss.amount;
  if (loss.is_unwanted) return;
  if (loss.cpu) {
    stats_.cpus[*loss.cpu].received += loss.amount.samples;
    stats_.cpus[*loss.cpu].lost_overflow += loss.amount.samples;
  } else if (loss.amount.observations != 0) {
    stats_.event_lost_overflow += loss.amount.samples;
  }
}

void Attributor::OnIncident(std::string_view what, std::uint32_t domain) {
  ++TallyFor(domain).account.incidents[std::string(what)];
}

void Attributor::OnGap(std::chrono::milliseconds length) {
  TallyFor(kHost).account.incidents["millisecond-not-sampled"] +=
      static_cast<std::uint64_t>(length.count());
}

void Attributor::OnThrottled(std::chrono::milliseconds length) {
  TallyFor(kHost).account.incidents["millisecond-throttled"] +=
      static_cast<std::uint64_t>(length.count());
}

void Attributor::OnProcesses(std::vector<RunningProcess>&& processes) {
  shortcuts_.Forget();
  processes_.OnProcesses(std::move(processes));
}

void Attributor::OnMapping(std::uint32_t pid, MappedCode&& code) {
  shortcuts_.Forget();
  processes_.OnMapping(pid, std::move(code));
}

void Attributor::OnFork(std::uint32_t parent, std::uint32_t child) {
  shortcuts_.Forget();
  processes_.OnFork(parent, child);
}

void Attributor::OnExec(std::uint32_t pid) {
  shortcuts_.Forget();
  processes_.OnExec(pid);
}

void Attributor::OnCommand(std::uint32_t pid, std::string_view command) {
  shortcuts_.Forget();
  processes_.OnCommand(pid, command);
}

void Attributor::OnThreadExit(std::uint32_t pid) { processes_.OnThreadExit(pid); }

void Attributor::OnGuest(const Guest& guest) {
  if (GuestMap::Entry* const earlier = guests_.Find(guest.id)) Release(*earlier);
  GuestMap::Entry& entry = guests_.Add(guest, source_);
  shortcuts_.Forget();
  entry.xen = xen_.GuestRows(entry.domain);
  batch_.TallyFor(source_, entry.domain);
}

void Attributor::OnGuestKernelRead(std::uint32_t domain, const GuestKernelPtr& kernel) {
  GuestMap::Entry* const guest = guests_.Find(domain);
  if (guest == nullptr) return;
  guests_.SetKernel(*guest, kernel);
  if (!guest->awaits_kernel) Release(*guest);
}

void Attributor::OnGuestGone(std::uint32_t domain) {
  if (GuestMap::Entry* const guest = guests_.Find(domain)) Release(*guest);
  shortcuts_.Forget();
  guests_.Remove(domain, source_);
}

}  // namespace op
