// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <chrono>
#include <map>
#include <memory>

#include "oprofiled/source/perf/perf_config.h"
#include "oprofiled/source/sample_source.h"
#include "oprofiled/source/xenoprof/rings.h"

namespace op {

// The xenoprof samples of the domain that the recorder runs in: dom0, or an active PV guest.
// As a source, it hands on what comes while it is started. Whether any does is for dom0 to decide.
class OwnRings : public SampleSource {
 public:
  struct Config {
    std::map<std::uint32_t, Event> events;  // by index in the SourcePlan
    // A guest cannot give its rings back unless it has joined and dom0 has stopped, and Xen does
    // not say again where they are. So it notes that in this file.
    fs::path address_note;
    std::uint32_t callgraph_depth = 0;  // dom0's
  };

  // Read from user space, which cannot tell whose they are.
  static std::unique_ptr<OwnRings> ThroughPrivcmd(std::shared_ptr<Hypervisor> xen, Config config);
  // Read by oprofile.ko, with their task. It samples the events of `perf` too, as only one reader
  // may follow the processes. Throws Error.
  static std::unique_ptr<OwnRings> ThroughModule(Config config, PerfConfig perf,
                                                 const Notify& notify);

  // Asks Xen for the rings. Throws Error.
  void Take();
  // Wakes the recorder often enough for rings of this many entries too, until the next Take.
  void MindRingsOf(std::size_t entries);
  // Unmaps them, if they are mapped. Xen shares no ring again while a mapping of it exists.
  virtual void Drop() = 0;
  // For a guest that dom0 has listed. Join throws Error; Leave also drops the rings.
  virtual void Join() = 0;
  virtual void Leave() = 0;

  std::string_view name() const override { return "xenoprof"; }
  void Start(SampleSink& sink) override;
  void Stop() override;
  void Drain(SampleSink& sink, Drained how) override;
  std::vector<int> WakeupDescriptors() const override { return {ticker_.get()}; }
  std::vector<std::string> Status() const override { return {"Source: xenoprof"}; }
  std::vector<std::string> Warnings() const override { return decoder_.Warnings(); }

  XenoprofDecoder& decoder() { return decoder_; }

 protected:
  explicit OwnRings(Config config);

  bool is_started() const { return is_started_; }
  // `noted` is where they were last, or zeros. Returns where they are.
  virtual xenoprof::Rings Map(const xenoprof::Rings& noted) = 0;
  // With no sink, it discards.
  virtual void Read(SampleSink* sink, MappedRings::Writer writer) = 0;

 private:
  void Hurry(std::chrono::nanoseconds interval, std::chrono::nanoseconds shortest);
  void SetTicker();

  fs::path address_note_;
  XenoprofDecoder decoder_;
  double most_entries_a_second_ = 0;
  std::chrono::nanoseconds drain_interval_{};
  UniqueFd ticker_;
  bool is_started_ = false;
  bool has_last_words_ = false;  // it was stopped, and not drained since
};

}  // namespace op
