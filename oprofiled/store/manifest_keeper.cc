// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/manifest_keeper.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include <fmt/core.h>

#include "libop/base/error.h"
#include "libop/elf/snapshot.h"
#include "libop/format/sample_header.h"
#include "libop/session/side_file.h"

namespace op {
namespace {

std::string Suffix(std::size_t ordinal) { return ordinal == 1 ? "" : fmt::format("@{}", ordinal); }

void WriteSnapshot(const Directory& meta, const std::string& name, const Image& image,
                   FileVersion version) {
  const Directory folder =
      meta.Subdirectory(SessionPaths{}.symbols().filename().string(), Directory::Missing::kCreate);
  const Snapshot& snapshot = *image.snapshot;
  const bool needs_zeros = version == FileVersion::k095 && image.is_kernel;
  const std::string path = (folder.path() / name).string();
  folder.ReplaceFileBy(name, image.snapshot_is_private ? 0600 : 0644, meta, [&](int fd) {
    snapshot.Write([&](std::string_view part) { WriteAll(fd, part, path); },
                   needs_zeros ? Snapshot::Text::kZeros : Snapshot::Text::kEmpty);
    if (needs_zeros &&
        ::ftruncate(fd, static_cast<off_t>(snapshot.file_size() + snapshot.code_size())) != 0) {
      const int cause = errno;
      throw SystemError(cause, "cannot extend " + path);
    }
  });
}

template <typename Contents>
std::optional<Contents> ReadJsonIn(const Directory& meta, const fs::path& name,
                                   Contents (*parse)(std::string_view, const fs::path&)) {
  const std::optional<std::string> text = meta.Read(name.string(), kMaxJsonSize);
  return text ? std::optional(parse(*text, meta.path() / name)) : std::nullopt;
}

}  // namespace

std::optional<Manifest> ManifestIn(const Directory& meta) {
  return ReadJsonIn(meta, SessionPaths{}.manifest().filename(), ParseManifest);
}

std::optional<Ledger> LedgerIn(const Directory& meta) {
  return ReadJsonIn(meta, SessionPaths{}.ledger().filename(), ParseLedger);
}

ManifestKeeper::ManifestKeeper(Manifest manifest) : manifest_(std::move(manifest)) {
  for (std::size_t index = 0; index < manifest_.images.size(); ++index) {
    image_indexes_[manifest_.images[index].name] = index;
  }
}

const Manifest::Image& ManifestKeeper::Enter(const Image& image) {
  if (image.name.kind == ImageName::Kind::kAnonymous) return EnterAnonymous(image);

  const std::string domain = image.domain ? IdOf(image.domain).Label() : "";
  const std::string stem = image.name.name + (image.domain ? Enter(*image.domain).suffix : "");
  for (std::size_t ordinal = 1;; ++ordinal) {
    const std::string name = stem + Suffix(ordinal);
    if (ordinal == 1 && image.name_is_taken && !image_indexes_.contains(name)) continue;
    const auto [index, is_new] = image_indexes_.try_emplace(name, manifest_.images.size());
    if (is_new) {
      manifest_.images.push_back({.name = name,
                                  .path = image.path,
                                  .build_id = image.build_id,
                                  .mtime = image.mtime,
                                  .identity = image.identity,
                                  .domain = domain});
      changed_ = true;
    }
    Manifest::Image& entry = manifest_.images[index->second];
    if (entry.identity == image.identity && entry.domain == domain) {
      if (image.snapshot) KeepSnapshot(image, entry);
      return entry;
    }
  }
}

// A region's name holds its process and its addresses, and needs no entry.
const Manifest::Image& ManifestKeeper::EnterAnonymous(const Image& image) {
  const std::string file = SessionPaths{}.vdso(image.name.start).filename().string();
  if (image.snapshot && !std::exchange(has_snapshot_[file], true)) {
    unwritten_snapshots_[file] = image.shared_from_this();
  }
  anonymous_.name = image.name.name;
  return anonymous_;
}

void ManifestKeeper::KeepSnapshot(const Image& image, Manifest::Image& entry) {
  if (entry.snapshot.empty()) {
    // OProfile's -p finds a {kern} image by its name. Files can share a base name.
    entry.snapshot = image.name.kind == ImageName::Kind::kKernel
                         ? entry.name
                         : fmt::format("{}-{}", &entry - manifest_.images.data(),
                                       fs::path(image.name.name).filename().string());
    changed_ = true;
  }
  if (!std::exchange(has_snapshot_[entry.snapshot], true)) {
    unwritten_snapshots_[entry.snapshot] = image.shared_from_this();
  }
}

const Manifest::Domain& ManifestKeeper::Enter(const Manifest::Domain& domain) {
  std::uint32_t ordinal = 1;
  for (const Manifest::Domain& known : manifest_.domains) {
    if (known.id == domain.id && known.uuid == domain.uuid &&
        known.incarnation == domain.incarnation)
      return known;
    if (known.id == domain.id) ++ordinal;
  }
  manifest_.domains.push_back(domain);
  manifest_.domains.back().suffix = DomainId::Guest(domain.id, ordinal).Suffix();
  changed_ = true;
  return manifest_.domains.back();
}

DomainId ManifestKeeper::IdOf(const DomainPtr& domain) {
  return domain ? Enter(*domain).Id() : kHost;
}

void ManifestKeeper::Write(const Directory& meta) {
  if (std::exchange(changed_, false)) {
    try {
      meta.ReplaceFile(SessionPaths{}.manifest().filename().string(), FormatManifest(manifest_));
    } catch (const Error&) {
      changed_ = true;
      throw;
    }
  }
  while (!unwritten_snapshots_.empty()) {
    const auto& [file, image] = *unwritten_snapshots_.begin();
    WriteSnapshot(meta, file, *image, ParseFileVersion(manifest_.file_version));
    unwritten_snapshots_.erase(unwritten_snapshots_.begin());
  }
}

}  // namespace op
