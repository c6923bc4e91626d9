// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "libop/format/sample_path.h"
#include "libop/session/manifest.h"

namespace op {

class Snapshot;
class UnwindTable;

using DomainPtr = std::shared_ptr<const Manifest::Domain>;

// Something that samples are counted in. It outlives sessions, each of which gives it a name of its
// own: `name`, with a suffix if another image has that already.
struct Image : std::enable_shared_from_this<Image> {
  bool is_anonymous() const { return name.kind == ImageName::Kind::kAnonymous; }

  ImageName name;
  std::string identity;  // equal for images of one name whose samples may be added up
  bool is_kernel = false;
  bool name_is_taken = false;  // by another file on the host, which old readers would open
  DomainPtr domain;            // null on the host
  std::string path;
  std::string build_id;
  std::uint64_t mtime = 0;
  std::shared_ptr<const Snapshot> snapshot;  // if reports could find no symbols elsewhere
  bool snapshot_is_private = false;
  std::shared_ptr<UnwindTable> unwind_table;  // if callers are found that way
};

using ImagePtr = std::shared_ptr<const Image>;

// A place in an image, as the key of a sample file gives it.
struct Location {
  const Image* image = nullptr;
  std::uint64_t offset = 0;
};

// A location, and the program under which OProfile's sample files put it.
struct Place {
  Location location;
  const Image* application = nullptr;
};

}  // namespace op
