// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/profile/stack_profile.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "opreport/select/paths.h"

namespace op::report {
namespace {

constexpr std::uint32_t kNoCaller = StackProfile::kNoCaller;

template <typename Item>
std::uint32_t NextNumber(const std::vector<Item>& items) {
  return static_cast<std::uint32_t>(items.size());
}

// Gives each function, frame, context and stack its one entry.
class StackInterner {
 public:
  StackInterner(const Selection& selection, Symbolizer& symbolizer) : symbolizer_(symbolizer) {
    const std::set<SampledEvent> events = EventsOf(selection);
    profile_.events.assign(events.begin(), events.end());
  }

  std::uint32_t FrameAt(std::uint32_t caller, const Image& image, const KeyOrigin& origin,
                        std::uint64_t key) {
    const std::uint32_t function = FunctionAt(image, origin, key);
    const auto [entry, is_new] =
        frames_.try_emplace(std::uint64_t{caller} << 32 | function, NextNumber(profile_.frames));
    if (is_new) profile_.frames.push_back({caller, function});
    return entry->second;
  }

  std::uint32_t ContextOf(const SelectedFile& file, std::string_view command) {
    const auto event = std::ranges::find(profile_.events, SampledEvent::Of(file));
    StackProfile::Context context{file.image->domain, std::string(command), file.path().tgid,
                                  static_cast<std::uint32_t>(event - profile_.events.begin())};
    if (command.empty() && file.is_dependent()) context.process = BaseName(file.application->name);
    const auto [entry, is_new] =
        contexts_.try_emplace({context.domain, context.process, context.pid, context.event},
                              NextNumber(profile_.contexts));
    if (is_new) profile_.contexts.push_back(std::move(context));
    return entry->second;
  }

  void Count(std::uint32_t context, std::uint32_t frame, std::uint64_t samples) {
    const auto [entry, is_new] =
        stacks_.try_emplace(std::uint64_t{context} << 32 | frame, NextNumber(profile_.stacks));
    if (is_new) profile_.stacks.push_back({context, frame, 0});
    profile_.stacks[entry->second].samples += samples;
  }

  StackProfile Finish() && { return std::move(profile_); }

 private:
  std::uint32_t FunctionAt(const Image& image, const KeyOrigin& origin, std::uint64_t key) {
    std::shared_ptr<Binary>& binary = binaries_[&image];
    if (!binary) binary = symbolizer_.Open(image);
    const std::optional<std::uint64_t> address = binary->AddressOf(key, origin);
    const Symbol* const symbol = address ? binary->SymbolAt(*address) : nullptr;
    const auto [entry, is_new] =
        functions_.try_emplace({&image, symbol}, NextNumber(profile_.functions));
    if (is_new)
      profile_.functions.push_back(DescribeFunction(image, image, *binary, symbol, symbolizer_));
    return entry->second;
  }

  Symbolizer& symbolizer_;
  StackProfile profile_;
  std::map<const Image*, std::shared_ptr<Binary>> binaries_;
  std::map<std::pair<const Image*, const Symbol*>, std::uint32_t> functions_;
  std::unordered_map<std::uint64_t, std::uint32_t> frames_, stacks_;
  std::map<std::tuple<Domain, std::string, std::optional<std::uint32_t>, std::uint32_t>,
           std::uint32_t>
      contexts_;
};

KeyOrigin OriginOf(const SelectedFile& file) {
  return {file.contents.header.is_kernel, file.path().image.start};
}

// Lays one session's recorded stacks over the counts of its selected files.
class SessionStacks {
 public:
  SessionStacks(Selection& selection, const Session& session, StackInterner& interner)
      : selection_(selection),
        session_(session),
        interner_(interner),
        table_(session.ReadStacks()),
        as_caller_(table_.frames().size() + 1, kNoCaller) {}

  void Add() {
    std::map<std::string_view, Unclaimed> files;
    for (const SelectedFile& file : selection_.files()) {
      if (file.session != &session_) continue;
      Unclaimed& unclaimed = files[file.entry->file] = {&file};
      for (const SampleNode& node : file.contents.nodes) unclaimed.samples[node.key] += node.count;
    }
    for (const auto& [key, count] : table_.counts()) {
      const StackSeries series = ParseStackSeries(table_.series()[key.first - 1]);
      if (const auto file = files.find(series.file); file != files.end()) {
        Claim(file->second, series.command, table_.frames()[key.second - 1], count);
      }
    }
    for (const auto& [name, unclaimed] : files) AddWithoutCallers(unclaimed);
  }

 private:
  struct Unclaimed {
    const SelectedFile* file = nullptr;
    std::map<std::uint64_t, std::uint64_t> samples;  // by key
  };
  struct Place {
    const Image* image = nullptr;  // null if its name is damaged
    KeyOrigin origin;
  };

  // A live session's stacks can be ahead of the sample files that were read.
  void Claim(Unclaimed& unclaimed, std::string_view command, const StackTable::Frame& frame,
             std::uint64_t count) {
    std::uint64_t& left = unclaimed.samples[frame.offset];
    count = std::min(count, left);
    if (count == 0) return;
    left -= count;
    const SelectedFile& file = *unclaimed.file;
    const std::uint32_t caller = CallerFrame(frame.caller, file);
    interner_.Count(interner_.ContextOf(file, command),
                    interner_.FrameAt(caller, *file.image, OriginOf(file), frame.offset), count);
  }

  void AddWithoutCallers(const Unclaimed& unclaimed) {
    const SelectedFile& file = *unclaimed.file;
    const std::uint32_t context = interner_.ContextOf(file, "");
    for (const auto& [key, count] : unclaimed.samples) {
      if (count != 0)
        interner_.Count(context, interner_.FrameAt(kNoCaller, *file.image, OriginOf(file), key),
                        count);
    }
  }

  std::uint32_t CallerFrame(std::uint32_t number, const SelectedFile& file) {
    std::vector<std::uint32_t> unknown;
    for (; number != 0 && as_caller_[number] == kNoCaller;
         number = table_.frames()[number - 1].caller) {
      unknown.push_back(number);
    }
    std::uint32_t caller = as_caller_[number];
    for (auto next = unknown.rbegin(); next != unknown.rend(); ++next) {
      const StackTable::Frame& frame = table_.frames()[*next - 1];
      // The call is the instruction before the return address, which may be another function's.
      if (const Place& place = PlaceOf(frame.image, file); place.image != nullptr) {
        caller = interner_.FrameAt(caller, *place.image, place.origin,
                                   frame.offset - (frame.offset != 0 ? 1 : 0));
      }
      as_caller_[*next] = caller;
    }
    return caller;
  }

  const Place& PlaceOf(std::uint32_t image, const SelectedFile& file) {
    const auto [entry, is_new] = places_.try_emplace(image);
    if (!is_new) return entry->second;
    try {
      const ImageName name = ParseImageName(table_.images()[image - 1]);
      return entry->second = {&selection_.ImageOf(session_, file.path().application, name),
                              {IsKernel(name), name.start}};
    } catch (const Error&) {
      return entry->second;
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

  Selection& selection_;
  const Session& session_;
  StackInterner& interner_;
  const StackTable table_;
  std::vector<std::uint32_t> as_caller_;  // by the table's number for a frame
  std::map<std::uint32_t, Place> places_;
};

}  // namespace

std::string StackProfile::EventLabel(std::size_t event) const {
  return events.at(event).LabelAmong({events.begin(), events.end()});
}

StackProfile BuildStackProfile(Selection& selection, Symbolizer& symbolizer,
                               const Feedback& feedback) {
  feedback.progress.Begin("Naming the functions of stacks", 0);
  StackInterner interner(selection, symbolizer);
  for (const Session& session : selection.sessions())
    SessionStacks(selection, session, interner).Add();
  return std::move(interner).Finish();
}

}  // namespace op::report
