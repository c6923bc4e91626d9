// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <map>
#include <string>

#include "libop/base/directory.h"
#include "libop/session/ledger.h"
#include "libop/session/manifest.h"
#include "oprofiled/store/image.h"

namespace op {

// As ReadManifest and ReadLedger, but root follows no link that a user has put there.
std::optional<Manifest> ManifestIn(const Directory& meta);
std::optional<Ledger> LedgerIn(const Directory& meta);

// Gives images and guests their names in one session, and records them in its manifest.
class ManifestKeeper {
 public:
  explicit ManifestKeeper(Manifest manifest);

  // The first image of a name keeps it. Later ones with another identity get @2, @3...
  // The entry is valid until the next call.
  const Manifest::Image& Enter(const Image& image);
  const Manifest::Domain& Enter(const Manifest::Domain& domain);
  // What the session calls a guest, or for null the host.
  DomainId IdOf(const DomainPtr& domain);

  // Writes the new snapshots, and the manifest if it has changed. If it throws, the next call
  // tries again.
  void Write(const Directory& meta);

 private:
  const Manifest::Image& EnterAnonymous(const Image& image);
  void KeepSnapshot(const Image& image, Manifest::Image& entry);

  Manifest manifest_;
  bool changed_ = true;
  std::map<std::string, std::size_t> image_indexes_;
  std::map<std::string, ImagePtr> unwritten_snapshots_;
  std::map<std::string, bool> has_snapshot_;
  Manifest::Image anonymous_;
};

}  // namespace op
