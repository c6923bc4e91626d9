// SPDX-License-Identifier: GPL-2.0-or-later
// Feeds made-up samples to the recorder as fast as it takes them, and prints millions a second.
// The time includes writing the session, and making the samples.
// usage: bench-replay SESSION-DIR SAMPLES PROCESSES ADDRESSES-IN-EACH CPUS GUESTS
// Each process has a program, and so a sample file, of its own. With guests, they get half.
#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "libop/base/program.h"
#include "oprofiled/record/recorder.h"

namespace op {
namespace {

struct Load {
  std::uint64_t samples;
  std::uint32_t processes, addresses, cpus, guests;
  bool is_used_up = false;
};

class MadeUpSamples final : public SampleSource {
 public:
  explicit MadeUpSamples(Load& load) : load_(load) {}

  std::string_view name() const override { return "replay"; }
  void Stop() override {}

  void Start(SampleSink& sink) override {
    for (std::uint32_t process = 0; process < load_.processes; ++process) {
      const std::string program = fmt::format("program-{}", process);
      sink.OnExec(kFirstPid + process);
      sink.OnCommand(kFirstPid + process, program);
      sink.OnMapping(kFirstPid + process,
                     {kCode, kCode + 4 * load_.addresses, 0, "/absent/" + program, "aa"});
    }
    for (std::uint32_t id = 1; id <= load_.guests; ++id)
      sink.OnGuest({id, fmt::format("guest-{}", id), std::to_string(id), "pv"});
  }

  // A task keeps its CPU for some samples in a row.
  void Drain(SampleSink& sink, Drained /*how*/) override {
    constexpr int kTurnsInADrain = 8192, kSamplesInATurn = 16;
    // The drain thread never waits, so it would outrun the store, and samples would be lost.
    if (std::this_thread::get_id() != writer_) return;
    const auto now = std::chrono::steady_clock::now();
    for (int turn = 0; turn < kTurnsInADrain && load_.samples != 0; ++turn) {
      Sample sample{.cpu = Below(load_.cpus), .time = now};
      sample.pid = sample.tid = kFirstPid + Below(load_.processes);
      if (load_.guests != 0 && turn % 2 == 0)
        sample.domain = DomainId::Guest(1 + Below(load_.guests));
      for (int taken = 0; taken < kSamplesInATurn && load_.samples != 0; ++taken, --load_.samples) {
        sample.address = kCode + 4 * Below(load_.addresses);
        sink.OnSample(sample);
      }
    }
    load_.is_used_up = load_.samples == 0;
  }

 private:
  static constexpr std::uint32_t kFirstPid = 5000000;  // which no process has
  static constexpr std::uint64_t kCode = 0x400000;

  std::uint32_t Below(std::uint32_t limit) {
    state_ = state_ * 6364136223846793005 + 1442695040888963407;
    return static_cast<std::uint32_t>((state_ >> 32) * limit >> 32);
  }

  Load& load_;
  const std::thread::id writer_ = std::this_thread::get_id();
  std::uint64_t state_ = 1;
};

int Replay(const std::vector<std::string>& arguments) {
  const auto number = [&](std::size_t index) {
    return static_cast<std::uint32_t>(std::stoul(arguments.at(index)));
  };
  Load load{number(2), number(3), number(4), number(5), number(6)};
  Sources sources;
  sources.push_back(std::make_unique<MadeUpSamples>(load));
  Recorder recorder(
      {.session_dir = arguments.at(1), .plan = {{{}}}, .kernel = {.no_vmlinux = true}},
      {.cpu_type = "timer"}, std::move(sources), PrintNotice);
  const auto start = std::chrono::steady_clock::now();
  recorder.Start();
  for (; !load.is_used_up; recorder.Step()) recorder.Drain();
  recorder.Stop();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

  std::uint64_t stored = 0;
  for (const Ledger ledger = recorder.store().ledger();
       const Ledger::Account& account : ledger.accounts)
    stored += account.stored.samples;
  if (stored != number(2)) throw Error(fmt::format("only {} samples were stored", stored));
  fmt::print("{:.2f}\n", static_cast<double>(stored) / time.count());
  return 0;
}

}  // namespace
}  // namespace op

int main(int argc, char** argv) {
  return op::RunProgram("bench-replay", [&] { return op::Replay({argv, argv + argc}); });
}
