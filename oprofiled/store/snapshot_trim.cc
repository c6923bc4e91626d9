// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/store/snapshot_trim.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <map>
#include <set>

#include "libop/elf/snapshot.h"
#include "libop/format/sample_file.h"
#include "libop/format/sample_path.h"
#include "oprofiled/store/manifest_keeper.h"

namespace op {
namespace {

using Missing = Directory::Missing;
using KeysByKernel = std::map<std::string, std::set<std::uint64_t>>;

std::optional<struct stat> EntryIn(const Directory& folder, const std::string& name) {
  struct stat status {};
  if (::fstatat(folder.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  return status;
}

void NoteKeys(const SamplePath& path, const Directory& folder, const std::string& name,
              KeysByKernel& keys) {
  const auto keys_of = [&](const ImageName& image) {
    const auto found = image.kind == ImageName::Kind::kKernel ? keys.find(image.name) : keys.end();
    return found != keys.end() ? &found->second : nullptr;
  };
  std::set<std::uint64_t>* const own = keys_of(path.image);
  std::set<std::uint64_t>* const callees = path.callee ? keys_of(*path.callee) : nullptr;
  if (own == nullptr && callees == nullptr) return;
  for (const SampleFile file = ParseSampleFile(AsBytes(folder.Read(name).value_or("")));
       const SampleNode& node : file.nodes) {
    if (callees != nullptr) callees->insert(node.key & 0xffffffff);
    // A call lies just before its return address.
    if (own != nullptr && path.callee) own->insert({node.key >> 32, (node.key >> 32) - 1});
    if (own != nullptr && !path.callee) own->insert(node.key);
  }
}

void GatherKeys(const Directory& folder, const std::string& name, const std::string& path,
                KeysByKernel& keys) {
  const std::optional<struct stat> entry = EntryIn(folder, name);
  if (!entry || name.ends_with(".jo")) return;
  if (!S_ISDIR(entry->st_mode)) return NoteKeys(ParseSamplePath(path), folder, name, keys);
  if (path.size() > PATH_MAX) throw Error("its folders are nested too deeply");
  const Directory child = folder.Subdirectory(name, Missing::kFail);
  for (const std::string& next : child.List())
    GatherKeys(child, next, (path + '/').append(next), keys);
}

void TrimSnapshot(const Directory& meta, const std::string& name,
                  const std::set<std::uint64_t>& keys) {
  const Directory folder =
      meta.Subdirectory(SessionPaths{}.symbols().filename().string(), Missing::kFail);
  const std::optional<ElfFile> elf = ElfFile::Open(folder.OpenFile(name, O_RDONLY));
  const std::optional<ElfFile::Code> text = elf ? elf->TextSection() : std::nullopt;
  if (!text) return;
  std::vector<CodeSymbol> symbols = elf->CodeSymbols();
  std::ranges::stable_sort(symbols, {}, &CodeSymbol::address);
  Snapshot trimmed(*text);
  for (const CodeSymbol& symbol : symbols) {
    const auto next = std::ranges::upper_bound(symbols, symbol.address, {}, &CodeSymbol::address);
    const std::uint64_t size =
        (next != symbols.end() ? next->address : text->addresses.end) - symbol.address;
    const std::uint64_t start = symbol.address - text->addresses.start;
    if (const auto key = keys.lower_bound(start); key != keys.end() && *key - start < size) {
      trimmed.Add(symbol.address, symbol.size != 0 ? symbol.size : size, symbol.name,
                  symbol.global);
    }
  }
  folder.ReplaceFile(name, trimmed.Contents(), 0644, meta);
}

void TrimTree(const Directory& tree, const Directory& meta) {
  constexpr off_t kWorthTrimming = 256 << 10;
  const std::optional<Manifest> manifest = ManifestIn(meta);
  // Its readers take a symbol to run to the next, whatever its size.
  if (!manifest || ParseFileVersion(manifest->file_version) == FileVersion::k095) return;
  KeysByKernel keys;
  for (const Manifest::Image& image : manifest->images) {
    const auto file = image.snapshot == image.name
                          ? EntryIn(tree, (SessionPaths{}.symbols() / image.name).string())
                          : std::nullopt;
    if (file && file->st_size > kWorthTrimming && (file->st_mode & S_IROTH) != 0) keys[image.name];
  }
  if (keys.empty()) return;
  for (const char* const top : {"{root}", "{kern}"}) GatherKeys(tree, top, top, keys);
  for (const auto& [name, used] : keys) TrimSnapshot(meta, name, used);
}

}  // namespace

void TrimSnapshots(const Directory& session) {
  const std::string meta = SessionPaths{}.meta().string();
  TrimTree(session, session.Subdirectory(meta, Missing::kFail));
  if (!session.Has(SessionPaths{}.guests().string())) return;
  const Directory guests = session.Subdirectory(SessionPaths{}.guests().string(), Missing::kFail);
  for (const std::string& label : guests.List()) {
    const Directory guest = guests.Subdirectory(label, Missing::kFail);
    TrimTree(guest, guest.Subdirectory(meta, Missing::kFail));
  }
}

}  // namespace op
