// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/guest_kernels.h"

#include <algorithm>

#include "libop/base/installation.h"
#include "libop/base/priority.h"
#include "oprofiled/guest/module_list.h"
#include "oprofiled/guest/reader_process.h"

namespace op {
namespace {

using namespace std::chrono_literals;

constexpr auto kLookInterval = 5s;  // for a reboot or a kexec, which keep the guest's id
constexpr auto kRetryInterval = 100ms;
constexpr auto kModuleCheckInterval = 1s;
constexpr auto kPatience = 1s;  // before "not Linux": one look can meet a dying process
constexpr auto kBootPatience = 60s;
constexpr auto kFirstRetryDelay = 2s;
constexpr auto kLastRetryDelay = 600s;
constexpr auto kFinishPatience = 60s;

struct Sighting {
  PagingRoot root;
  std::optional<std::uint64_t> start;
  const char* problem = "";
};

Sighting LookForLinux(const GuestMemory& memory, std::uint64_t address) {
  bool tried = false;
  bool could_read = false;
  const FrameReader read = [&](std::uint64_t frame, GuestPage& page) {
    tried = true;
    const bool done = memory.read(frame, page);
    could_read |= done;
    return done;
  };
  const std::optional<KernelContext> context =
      memory.context ? memory.context() : FindKernelContext(read, address);
  // Without registers the root is the kernel's own, and has no twin.
  const std::optional<PagingRoot> root = !context ? std::nullopt
                                         : memory.context
                                             ? ReadKernelRoot(read, *context)
                                             : ReadRoot(read, context->cr3, context->five_levels);
  if (context && root) {
    if (const auto start = FindLinuxStart(read, *root, *context)) return {*root, start};
  }
  if (memory.context && !context) return {.problem = "its registers cannot be read"};
  // A 64-bit guest's programs can run at such addresses too, so without registers they prove
  // nothing.
  if (memory.context && address >> 32 == 0 &&
      (could_read || !tried || (context && context->cr3 == 0))) {
    return {.problem = "it is not 64-bit Linux: it runs at 32-bit addresses"};
  }
  if (tried && !could_read) return {.problem = "its memory cannot be read"};
  // Without registers, a miss may also be down to the layout of its memory, or to encryption.
  if (!memory.context) return {.problem = "no x86-64 Linux kernel was found in its memory"};
  return {.problem = "it is not 64-bit Linux: no kernel is mapped where that would be"};
}

bool HasModules(const GuestKernel& kernel, const std::vector<LoadedModule>& loaded) {
  return kernel.modules && std::ranges::equal(*kernel.modules, loaded, {}, &GuestModule::loaded);
}

}  // namespace

GuestKernels::GuestKernels(Options options) : options_(std::move(options)) {
  if (options_.program.empty()) options_.program = InstalledPlugin(kReaderProgram).string();
}

GuestKernels::~GuestKernels() {
  while (!guests_.empty()) Remove(guests_.begin()->first);
}

void GuestKernels::Add(std::uint32_t domain, GuestMemory memory) {
  Remove(domain);
  auto guest = std::make_shared<Watched>();
  if (!memory.read_many) memory.read_many = OneByOne(memory.read);
  guest->memory = std::move(memory);
  const std::lock_guard lock(mutex_);
  guests_[domain] = std::move(guest);
}

void GuestKernels::Remove(std::uint32_t domain) {
  std::unique_lock lock(mutex_);
  const auto node = guests_.extract(domain);
  lock.unlock();
  if (!node) return;
  Watched& guest = *node.mapped();
  guest.removal.request_stop();
  const std::lock_guard no_reading(guest.reading);
  guest.memory = {};
}

void GuestKernels::OnSample(std::uint32_t domain, std::uint64_t address, Clock::time_point now) {
  const auto found = guests_.find(domain);
  if (found == guests_.end()) return;
  const WatchedPtr& guest = found->second;
  if (now >= guest->next_look) {
    Look(guest, address, now);
  } else if (address >= kLinuxImageArea.end && now >= guest->next_module_check) {
    guest->next_module_check = now + kModuleCheckInterval;
    const std::lock_guard lock(mutex_);
    if (guest->kernel && guest->kernel->module_layout) Enqueue(guest);
  }
}

void GuestKernels::Look(const WatchedPtr& guest, std::uint64_t address, Clock::time_point now) {
  const Clock::duration age = now - guest->first_sample.value_or(now);
  guest->first_sample = now - age;
  const Sighting sighting = LookForLinux(guest->memory, address);

  const std::lock_guard lock(mutex_);
  guest->may_be_booting = guest->memory.is_booting && age < kBootPatience;
  const bool is_early = guest->may_be_booting || age < kPatience;
  const bool is_known = guest->kernel && guest->kernel->start;
  const bool has_symbols = is_known && guest->kernel->symbols;
  const bool is_settled = sighting.start ? has_symbols || !is_early : !is_known && !is_early;
  guest->next_look = now + (is_settled ? Clock::duration(kLookInterval) : kRetryInterval);
  if (!sighting.start) {
    // What was known stays: this vCPU may be in the firmware, or on tables that were just freed.
    if (is_known) return;
    guest->withheld_problem = sighting.problem;
    if (!is_early) Fail(*guest, std::nullopt, sighting.problem);
    return;
  }
  guest->request = {
      .root = sighting.root, .start = *sighting.start, .with_rules = options_.with_rules};
  if (!is_known || guest->kernel->start != sighting.start) {
    guest->withheld_problem.clear();
    guest->next_reading = {};
    guest->retry_delay = {};
    Publish(*guest, {.start = sighting.start, .is_being_read = true});
  }
  if (now >= guest->next_reading) Enqueue(guest);
}

void GuestKernels::Enqueue(const WatchedPtr& guest) {
  if (std::exchange(guest->is_queued, true)) return;
  queue_.push_back(guest);
  if (!worker_.joinable()) worker_ = std::jthread(std::bind_front(&GuestKernels::Work, this));
  changed_.notify_all();
}

void GuestKernels::Publish(Watched& guest, GuestKernel kernel) {
  guest.kernel = std::make_shared<const GuestKernel>(std::move(kernel));
  guest.is_news = true;
}

void GuestKernels::Fail(Watched& guest, std::optional<std::uint64_t> start, std::string problem) {
  guest.withheld_problem.clear();
  if (guest.kernel && guest.kernel->problem == problem) return;
  Publish(guest, {.start = start, .problem = std::move(problem)});
}

void GuestKernels::Work(const std::stop_token& stop) {
  DropRaisedPriority();  // a guest decides how much work there is
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !queue_.empty(); }) && !stop.stop_requested()) {
    const WatchedPtr guest = queue_.front();
    const ReaderRequest request = guest->request;
    const GuestKernelPtr known = guest->kernel;
    lock.unlock();
    std::optional<GuestKernel> kernel = Read(*guest, request, *known);
    lock.lock();
    queue_.pop_front();
    guest->is_queued = false;
    if (guest->request.start != request.start) {
      Enqueue(guest);
    } else if (kernel) {
      Conclude(*guest, std::move(*kernel));
    }
    changed_.notify_all();
  }
}

// Nothing if `known` still holds.
std::optional<GuestKernel> GuestKernels::Read(Watched& guest, ReaderRequest request,
                                              const GuestKernel& known) const {
  const std::stop_token removal = guest.removal.get_token();
  if (removal.stop_requested()) return std::nullopt;
  const FramesReader read_many = [&](std::span<const std::uint64_t> frames,
                                     std::span<GuestPage> pages) {
    const std::lock_guard lock(guest.reading);
    if (!removal.stop_requested()) guest.memory.read_many(frames, pages);
  };
  const FrameReader read = [&](std::uint64_t frame, GuestPage& page) {
    const std::lock_guard lock(guest.reading);
    return !removal.stop_requested() && guest.memory.read(frame, page);
  };
  if (known.symbols) {
    VirtualMemory memory(read, request.root);
    KernelMark::Bytes mark;
    if (!memory.Read(known.mark.address, mark)) return std::nullopt;  // it is on its way out
    if (mark == known.mark.bytes) {
      if (!known.module_layout || HasModules(known, ListModules(memory, *known.module_layout))) {
        return std::nullopt;
      }
      request.only_modules = *known.module_layout;
    }
  }
  GuestKernel kernel = RunReader(options_.program, request, read_many, removal);
  if (request.only_modules.head == 0) return kernel;
  GuestKernel updated = known;
  updated.modules = kernel.modules;
  return updated;
}

void GuestKernels::Conclude(Watched& guest, GuestKernel kernel) {
  kernel.start = guest.request.start;
  if (!kernel.symbols) {
    guest.retry_delay =
        std::clamp<Clock::duration>(2 * guest.retry_delay, kFirstRetryDelay, kLastRetryDelay);
    guest.next_reading = Clock::now() + guest.retry_delay;
    if (kernel.problem.empty()) kernel.problem = "its reader found no symbols";
    if (guest.may_be_booting && guest.kernel->is_being_read) {
      guest.withheld_problem = kernel.problem;
    } else {
      Fail(guest, kernel.start, kernel.problem);
    }
    return;
  }
  // Many guests run one kernel, whose tables take 10 MiB.
  for (const auto& [id, other] : guests_) {
    const GuestKernel* const twin = other->kernel.get();
    if (twin != nullptr && twin->symbols && twin->mark.bytes == kernel.mark.bytes &&
        twin->symbols->text == kernel.symbols->text &&
        twin->symbols->symbols == kernel.symbols->symbols) {
      kernel.symbols = twin->symbols;
      if (twin->rules && kernel.rules && *twin->rules == *kernel.rules) kernel.rules = twin->rules;
      break;
    }
  }
  guest.withheld_problem.clear();
  Publish(guest, std::move(kernel));
}

void GuestKernels::Finish() {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kFinishPatience, [&] { return queue_.empty(); });
  for (const auto& [id, guest] : guests_) {
    if (guest->withheld_problem.empty()) continue;
    Fail(*guest, guest->kernel ? guest->kernel->start : std::nullopt, guest->withheld_problem);
  }
}

GuestKernels::News GuestKernels::TakeNews() {
  News news;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, guest] : guests_) {
    if (std::exchange(guest->is_news, false)) news.emplace_back(id, guest->kernel);
  }
  return news;
}

}  // namespace op
