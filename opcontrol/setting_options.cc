// SPDX-License-Identifier: GPL-2.0-or-later
#include "opcontrol/setting_options.h"

#include <memory>

#include <fmt/core.h>

#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/elf/kernel_image.h"
#include "libop/settings/table.h"

namespace op {
namespace {

using Text = const std::string&;
using Change = std::function<void(Settings&)>;

// The daemon, and the next call, run in other folders.
std::string SavedPath(Text option, Text value) {
  return CheckedText(option, AbsolutePath(CheckedText(option, value)).string());
}

Separation ParseSeparation(Text option, Text value) {
  Separation separate;
  for (const std::string& item : SplitList(CheckedText(option, value))) {
    if (item == "lib" || item == "library") {
      separate.library = true;
    } else if (item == "kernel") {
      separate.library = separate.kernel = true;
    } else if (item == "thread") {
      separate.thread = true;
    } else if (item == "cpu") {
      separate.cpu = true;
    } else if (item == "all" || item == "none") {
      const bool all = item == "all";
      separate = {all, all, all, all};
    } else {
      throw Error("invalid --separate= argument: " + item,
                  "use none, lib, kernel, thread, cpu or all");
    }
  }
  return separate;
}

// A bare name that is no file here may be a module's, or no-vmlinux.
std::string ParseImageFilter(Text option, Text value) {
  if (CheckedText(option, value) == "all") return "";
  std::vector<std::string> images = SplitList(value);
  for (std::string& image : images) {
    if (image.find('/') != std::string::npos || ::access(image.c_str(), F_OK) == 0) {
      image = SavedPath(option, image);
    }
  }
  return Join(images, ",");
}

std::string ParseVmlinux(Text option, Text value) {
  if (value == "auto") return "";
  return value == Settings::kNone ? value : SavedPath(option, value);
}

std::string ParseXenImage(Text option, Text value) {
  if (value == Settings::kNone) return value;
  std::string path = SavedPath(option, value);
  if (::access(path.c_str(), F_OK) != 0) {
    throw Error(fmt::format("The specified XenImage file \"{}\" does not exist.", value),
                "give the xen-syms file of the hypervisor's debug package, or leave out --xen, "
                "as Xen can supply its own symbols");
  }
  try {
    ReadKernelImage(path);
  } catch (const Error& error) {
    throw Error(
        fmt::format("The specified file {} does not seem to be valid ({})", value, error.what()),
        "give the uncompressed xen-syms file of the hypervisor's debug package");
  }
  return path;
}

std::string ParseRange(Text option, Text value) {
  ParseAddressRange(CheckedText(option, value), option);
  return value;
}

void ApplyRow(std::size_t index, std::string_view text, Settings& settings) {
  const Setting row = SettingsTable(settings).at(index);
  if (row.reset_word != nullptr && text == row.reset_word) {
    Settings initial;
    return row.Parse(row.key, SettingsTable(initial).at(index).Format());
  }
  if (std::holds_alternative<std::string*>(row.value))
    row.check(fmt::format("--{}", row.option), text);
  row.ParseOption(text);
}

void AddOptionsOfTable(std::vector<Option>& options, std::vector<Change>& changes) {
  Settings unused;
  for (std::size_t index = 0; const Setting& row : SettingsTable(unused)) {
    const auto apply = [index = index++, &changes](std::string_view text) {
      Settings trial;
      ApplyRow(index, text, trial);  // so that a bad value is refused before anything is done
      changes.emplace_back([index, value = std::string(text)](Settings& settings) {
        ApplyRow(index, value, settings);
      });
    };
    if (row.option != nullptr)
      options.push_back({row.option, '\0', row.value_name, row.help, apply});
  }
}

}  // namespace

std::vector<Option> SettingOptions(std::vector<Change>& changes) {
  // `parse` checks the value at once; `field` says where in the settings it will go.
  const auto setting = [&changes](const char* name, char letter, const char* value_name,
                                  const char* help, auto parse, auto field) {
    return Option{name, letter, value_name, help, [=, &changes](std::string_view text) {
                    const auto value = parse(fmt::format("--{}", name), std::string(text));
                    changes.emplace_back([=](Settings& s) { std::invoke(field, s) = value; });
                  }};
  };
  const auto events = std::make_shared<std::vector<std::string>>();
  const auto add_event = [events](Text option, Text value) {
    events->push_back(CheckedText(option, value));
    return *events;
  };
  std::vector<Option> options = {
      setting("event", 'e', "SPEC", "NAME:COUNT[:MASK[:KERNEL[:USER]]] or default; may be repeated",
              add_event, &Settings::events),
      setting("separate", 'p', "LIST", "count apart: none, lib, kernel, thread, cpu or all",
              ParseSeparation, &Settings::separate),
      setting(
          "callgraph", 'c', "DEPTH", "callers to record for each sample; 0 for none",
          [](Text option, Text value) { return ParseSetting(option, value); },
          &Settings::callgraph_depth),
      setting("image", 'i', "PATHS", "keep only the samples of these images, or all",
              ParseImageFilter, &Settings::image_filter),
      setting("session-dir", '\0', "DIR", "where the samples go (/var/lib/oprofile)", SavedPath,
              &Settings::session_dir),
      setting("vmlinux", '\0', "FILE", "the kernel's image, or auto for its own symbol table",
              ParseVmlinux, &Settings::vmlinux),
      setting(
          "no-vmlinux", '\0', nullptr, "count the kernel as one row, with no symbols",
          [](Text, Text) { return Settings::kNone; }, &Settings::vmlinux),
      setting("kernel-range", '\0', "START,END", "where the kernel runs, if kallsyms hides that",
              ParseRange, &Settings::kernel_range),
      setting("xen", '\0', "FILE", "the hypervisor's image with symbols, or none", ParseXenImage,
              &Settings::xen_image),
  };
  AddOptionsOfTable(options, changes);
  return options;
}

}  // namespace op
