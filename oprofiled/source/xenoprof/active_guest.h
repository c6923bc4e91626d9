// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <functional>
#include <memory>

#include "oprofiled/source/xenoprof/own_rings.h"
#include "oprofiled/xen/invitation.h"
#include "oprofiled/xen/xen_store.h"

namespace op {

// A guest's side of active domains: it does as dom0 orders.
class ActiveGuest {
 public:
  // Told when dom0's period begins and ends. It may throw Error.
  using Switch = std::function<void(bool dom0_samples)>;

  // Announces the guest. `rings` is null if it samples with perf. Throws Error.
  ActiveGuest(std::unique_ptr<XenStore> store, active::Invitation invitation, OwnRings* rings,
              Switch on_switch);
  ActiveGuest(const ActiveGuest&) = delete;
  ActiveGuest& operator=(const ActiveGuest&) = delete;
  ~ActiveGuest();

  // Readable when it is time to call Serve.
  int descriptor() const { return store_->descriptor(); }
  void Serve();
  // Xen lets no domain leave while it samples, so this has dom0 stop for a moment.
  void Leave();

  bool dom0_samples() const { return dom0_samples_; }
  std::string Status() const;

 private:
  void Obey(std::string_view order);
  void SetSampling(bool sampling);
  void GiveRingsBack();

  std::unique_ptr<XenStore> store_;
  active::Invitation invitation_;
  OwnRings* rings_;
  Switch on_switch_;
  std::string last_order_;
  bool dom0_samples_ = false;
  bool has_rings_ = false;
  bool has_joined_ = false;
};

}  // namespace op
