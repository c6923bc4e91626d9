// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/resolve/module_map.h"

#include <algorithm>

#include <fmt/core.h>

#include "libop/base/text.h"
#include "libop/elf/snapshot.h"
#include "libop/elf/symbol_list.h"

namespace op {
namespace {

// kallsyms gives no sizes, so the last function is allowed to run to the end of the next page.
constexpr std::uint64_t kPage = 4096;

}  // namespace

std::string ReadBuildIdNote(const fs::path& path) {
  return BuildIdInNotes(AsBytes(TryReadFile(path).value_or("")));
}

Location ModuleMap::Locate(std::uint64_t address) {
  if (!std::exchange(list_is_fresh_, true)) ReadList();
  auto found = modules_.upper_bound(address);
  if (found == modules_.begin()) return {};
  auto& [base, module] = *--found;
  if (address - base >= module.size) return {};
  if (!module.image) ReadSymbols();
  return address - base < module.code_size ? Location{module.image.get(), address - base}
                                           : Location{};
}

// NAME SIZE USERS DEPENDENCIES STATE ADDRESS. A module that has gone stays known until another
// takes its place, for the samples that are still on their way.
void ModuleMap::ReadList() {
  std::string list = TryReadFile(root_ / "proc/modules").value_or("");
  if (list == list_) return;
  list_ = std::move(list);

  std::map<std::uint64_t, Module> loaded;
  for (const std::string_view line : SplitLines(list_)) {
    const std::vector<std::string_view> words = SplitWords(line);
    if (words.size() < 6) continue;
    const std::uint64_t base = ParseNumber(words[5], 16).value_or(0);
    if (base == 0) continue;
    Module module{std::string(words[0]), ParseNumber(words[1]).value_or(0)};
    module.build_id =
        ReadBuildIdNote(root_ / "sys/module" / module.name / "notes/.note.gnu.build-id");
    const auto known = modules_.find(base);
    const bool same = known != modules_.end() && known->second.name == module.name &&
                      known->second.size == module.size &&
                      known->second.build_id == module.build_id;
    loaded[base] = same ? known->second : std::move(module);
  }
  std::erase_if(modules_, [&](const auto& old) {
    const auto after = loaded.lower_bound(old.first + std::max(old.second.code_size, kPage));
    if (after == loaded.begin()) return false;
    const auto& [base, module] = *std::prev(after);
    return base + module.size > old.first;
  });
  loaded.merge(modules_);
  modules_ = std::move(loaded);
}

// Reading kallsyms takes a tenth of a second, so one reading serves every module that is known.
void ModuleMap::ReadSymbols() {
  SymbolList list;
  try {
    list = ParseSymbolList(ReadFile(root_ / "proc/kallsyms"));
  } catch (const Error&) {
    list = {};  // the modules still get their samples, and reports look for their files
  }
  for (auto& [base, module] : modules_) {
    if (module.image) continue;
    std::vector<CodeSymbol> symbols;
    std::uint64_t last = 0;
    for (CodeSymbol& symbol : list.modules[module.name]) {
      if (symbol.address - base >= module.size) continue;
      symbols.push_back(symbol);
      last = std::max(last, symbols.back().address -= base);
    }
    module.code_size =
        symbols.empty() ? module.size : std::min(module.size, (last / kPage + 2) * kPage);

    auto image = std::make_shared<Image>();
    image->name = ImageName::Of(SafeImageName(module.name));
    image->is_kernel = true;
    image->build_id = module.build_id;
    image->identity =
        module.build_id.empty() ? fmt::format("{} bytes", module.size) : module.build_id;
    if (!symbols.empty()) {
      image->snapshot =
          std::make_shared<const Snapshot>(ElfFile::Code{{0, module.code_size}}, symbols);
    }
    module.image = std::move(image);
  }
}

}  // namespace op
