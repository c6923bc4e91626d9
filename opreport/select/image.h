// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "libop/format/sample_path.h"
#include "opreport/select/locator.h"
#include "opreport/select/session_set.h"

namespace op::report {

// A program, a library, a kernel, or a stretch of anonymous memory that a session names.
struct Image {
  // As reports give it: "/bin/ls", "/no-vmlinux", "anon (tgid:7 range:0x1000-0x2000)", or the path
  // of a JIT object.
  std::string name;
  ImageName recorded;  // for a JIT object, one of the regions that it covers
  const Session* session = nullptr;
  const Locator* locator = nullptr;  // for its files
  Domain domain;                     // whose code it is
  const Manifest::Image* record = nullptr;
  bool is_jit_object = false;
  Locator::Result file;            // by name alone; a record may point elsewhere
  std::string target;              // that file with links resolved, or `name`
  std::set<std::uint64_t> mtimes;  // from the headers of its selected sample files

  // What the symbol reports put in their two columns. A link keeps its own name in the first, so
  // that Xen guests with one kernel stay apart.
  const std::string& application_label() const {
    return record == nullptr && !file.path.empty() ? file.path : name;
  }
  const std::string& image_label() const { return record == nullptr ? target : name; }
};

// An order that does not depend on where images lie in memory.
struct ImagesByName {
  bool operator()(const Image* a, const Image* b) const;
};

// Keeps one Image for each name, build ID and owner of a session, so that images can be compared by
// address.
class ImageTable {
 public:
  using Map = std::map<std::tuple<std::string, std::string, Domain>, Image>;

  explicit ImageTable(const SessionSet& sessions) : sessions_(sessions) {}

  Image& Add(const Session& session, const ImageName& application, const ImageName& image);
  const Map& all() const { return images_; }

 private:
  const SessionSet& sessions_;
  Map images_;
};

}  // namespace op::report
