// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <utility>

#include "oprofiled/guest/guest.h"
#include "oprofiled/guest/guest_kernels.h"

namespace op {

// The guests that a source follows, whatever their hypervisor. It has their kernels read, and
// tells a listener of each change. `Member` is what the source itself keeps of a guest.
template <typename Member>
class Roster {
 public:
  explicit Roster(GuestKernels::Options options = {}) : kernels_(std::move(options)) {}

  template <typename... Arguments>
  Member& Admit(const Guest& guest, GuestListener& listener, Arguments&&... arguments) {
    Member& member =
        members_.try_emplace(guest.id, std::forward<Arguments>(arguments)...).first->second;
    listener.OnGuest(guest);
    return member;
  }
  void Dismiss(std::uint32_t id, GuestListener& listener) {
    if (members_.erase(id) == 0) return;
    kernels_.Remove(id);
    listener.OnGuestGone(DomainId::Guest(id));
  }

  Member* Find(std::uint32_t id) {
    const auto found = members_.find(id);
    return found != members_.end() ? &found->second : nullptr;
  }
  std::map<std::uint32_t, Member>& all() { return members_; }
  const std::map<std::uint32_t, Member>& all() const { return members_; }

  // Its kernel is read when it has given a sample.
  void UseMemory(std::uint32_t id, GuestMemory memory) { kernels_.Add(id, std::move(memory)); }
  void OnSample(std::uint32_t id, std::uint64_t address) { kernels_.OnSample(id, address); }
  // To be called before each round of samples.
  void PassOnKernels(GuestListener& listener) {
    for (const auto& [id, kernel] : kernels_.TakeNews()) {
      if constexpr (requires(Member & member) { member.UseKernel(nullptr); })
        members_.at(id).UseKernel(kernel);
      listener.OnGuestKernelRead(DomainId::Guest(id), kernel);
    }
  }
  void AwaitKernels() { kernels_.Finish(); }

 private:
  GuestKernels kernels_;
  std::map<std::uint32_t, Member> members_;
};

}  // namespace op
