// SPDX-License-Identifier: GPL-2.0-or-later
#include <algorithm>

#include "libop/base/paths.h"
#include "opreport/profile/session_rows.h"

namespace op::report {
namespace {

// Lays one session's recorded stacks over the counts of its selected files.
class SessionStacks {
 public:
  SessionStacks(Selection& selection, const Session& session, RowSet& set)
      : selection_(selection),
        session_(session),
        set_(set),
        table_(session.ReadStacks()),
        as_caller_(table_.frames().size() + 1) {}

  void Add() {
    std::map<std::string_view, Unclaimed> files;
    for (const SelectedFile& file : selection_.files()) {
      if (file.session == &session_) files[file.entry->file] = AllOf(file);
    }
    for (const auto& [key, count] : table_.counts()) {
      const StackSeries series = ParseStackSeries(table_.series()[key.first - 1]);
      if (const auto file = files.find(series.file); file != files.end())
        Claim(file->second, series.command, table_.frames()[key.second - 1], count);
    }
    for (auto& [name, unclaimed] : files) {
      for (const auto& [key, count] : unclaimed.samples)
        Claim(unclaimed, "", {.offset = key}, count);
    }
  }

 private:
  struct Unclaimed {
    const SelectedFile* file = nullptr;
    Row row;  // what its samples have in common
    std::uint32_t image = 0;
    std::map<std::uint64_t, std::uint64_t> samples;  // by key
  };

  Unclaimed AllOf(const SelectedFile& file) {
    Unclaimed all{&file,
                  {.domain = set_.IdOf(file.image->domain),
                   .measure = set_.NumberOf(MeasureOf(file)),
                   .layer = LayerOf(file)},
                  AddImage(*file.image, {file.contents.header.is_kernel, file.path().image.start})};
    if (file.path().tgid) all.row.task.pid = *file.path().tgid;
    if (file.is_dependent()) all.row.task.command = BaseName(file.application->name);
    for (const SampleNode& node : file.contents.nodes) all.samples[node.key] += node.count;
    return all;
  }

  // A live session's stacks can be ahead of the sample files that were read.
  void Claim(Unclaimed& unclaimed, std::string_view command, const Frame& frame,
             std::uint64_t count) {
    std::uint64_t& left = unclaimed.samples[frame.offset];
    count = std::min(count, left);
    if (count == 0) return;
    left -= count;
    Row& row = set_.rows.emplace_back(unclaimed.row);
    if (!command.empty()) row.task.command = command;
    row.stack =
        AddFrame({CallerFrame(frame.caller, *unclaimed.file), unclaimed.image, frame.offset});
    row.weight = count;
  }

  std::uint32_t CallerFrame(std::uint32_t number, const SelectedFile& file) {
    std::vector<std::uint32_t> unknown;
    for (; number != 0 && as_caller_[number] == 0; number = table_.frames()[number - 1].caller)
      unknown.push_back(number);
    std::uint32_t caller = as_caller_[number];
    for (auto next = unknown.rbegin(); next != unknown.rend(); ++next) {
      const Frame& frame = table_.frames()[*next - 1];
      // The call is the instruction before the return address, which may be another function's.
      if (const std::optional<std::uint32_t> image = CallersImage(frame.image, file)) {
        caller = AddFrame({caller, *image, frame.offset - (frame.offset != 0 ? 1 : 0)});
      }
      as_caller_[*next] = caller;
    }
    return caller;
  }

  // Nothing if its name is damaged.
  std::optional<std::uint32_t> CallersImage(std::uint32_t number, const SelectedFile& file) {
    const auto [entry, is_new] = images_.try_emplace(number);
    if (!is_new) return entry->second;
    try {
      const ImageName name = ParseImageName(table_.images()[number - 1]);
      return entry->second = AddImage(selection_.ImageOf(session_, file.path().application, name),
                                      {IsKernel(name), name.start});
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // For a file, only a header tells. Each caller has one, with its arcs.
  bool IsKernel(const ImageName& name) const {
    if (name.kind != ImageName::Kind::kFile) return name.kind == ImageName::Kind::kKernel;
    const auto is_its = [&](const Session::Entry& entry) { return entry.path.image == name; };
    const auto entry = std::ranges::find_if(session_.entries(), is_its);
    return entry != session_.entries().end() &&
           ReadSampleFile(session_.paths().root / entry->file).header.is_kernel;
  }

  std::uint32_t AddImage(const Image& image, const KeyOrigin& origin) {
    set_.images.push_back({&image, origin});
    return static_cast<std::uint32_t>(set_.images.size() - 1);
  }

  std::uint32_t AddFrame(const Frame& frame) {
    set_.frames.push_back(frame);
    return static_cast<std::uint32_t>(set_.frames.size() - 1);
  }

  Selection& selection_;
  const Session& session_;
  RowSet& set_;
  const StackTable table_;
  // The set's numbers, by the table's.
  std::vector<std::uint32_t> as_caller_;
  std::map<std::uint32_t, std::optional<std::uint32_t>> images_;
};

}  // namespace

RowSet RowsByStack(Selection& selection) {
  RowSet set(selection);
  for (const Session& session : selection.sessions()) SessionStacks(selection, session, set).Add();
  return set;
}

}  // namespace op::report
