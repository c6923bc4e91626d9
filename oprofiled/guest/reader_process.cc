// SPDX-License-Identifier: GPL-2.0-or-later
#include "oprofiled/guest/reader_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>

#include "libop/base/unique_fd.h"

namespace op {
namespace {

using Clock = std::chrono::steady_clock;

// Debian's kernels need some 4000 frames, and answer with 10 MiB.
constexpr std::size_t kMaxFrames = 128 << 10;
constexpr std::size_t kMaxAnswer = 128 << 20;
// The reader limits its own CPU time. This is for one that hangs, and spares a host that is busy.
constexpr std::chrono::minutes kMaxTime(5);
constexpr int kCancelCheckMs = 20;

class Reader {
 public:
  Reader(const std::string& program, std::stop_token cancelled) : cancelled_(std::move(cancelled)) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      const int cause = errno;
      throw SystemError(cause, "cannot make a socket for its reader");
    }
    socket_.Reset(ends[0]);
    // Room for the pages of one call: on a busy host, each turn between the two costs a time slice.
    const int room = 2 * kFramesPerCall * kGuestPageSize;
    for (const int end : ends) ::setsockopt(end, SOL_SOCKET, SO_SNDBUF, &room, sizeof room);
    Spawn(program, UniqueFd(ends[1]));
  }
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() {
    if (::waitpid(pid_, nullptr, WNOHANG) != 0) return;  // its number may be another's by now
    ::kill(pid_, SIGKILL);
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) continue;
  }

  void Send(Bytes bytes) {
    while (!bytes.empty()) {
      Await(POLLOUT);
      bytes = bytes.subspan(
          Moved(::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL)));
    }
  }
  void Receive(std::span<std::byte> bytes) {
    while (!bytes.empty()) {
      Await(POLLIN);
      bytes = bytes.subspan(Moved(::recv(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT)));
    }
  }

 private:
  void Spawn(const std::string& program, const UniqueFd& its_end) {
    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, its_end.get(), STDIN_FILENO);
    for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
      ::posix_spawn_file_actions_addopen(&actions, output, "/dev/null", O_WRONLY, 0);
    }
    std::string name = kReaderProgram;
    const std::array<char*, 2> arguments = {name.data()};
    // Of the environment, it gets only what it may need to start.
    const char* const libraries = std::getenv("LD_LIBRARY_PATH");
    std::string setting = libraries != nullptr ? std::string("LD_LIBRARY_PATH=") + libraries : "";
    const std::array<char*, 2> environment = {libraries != nullptr ? setting.data() : nullptr};
    const int cause = ::posix_spawn(&pid_, program.c_str(), &actions, nullptr, arguments.data(),
                                    environment.data());
    ::posix_spawn_file_actions_destroy(&actions);
    if (cause != 0) throw SystemError(cause, "cannot run " + program);
  }

  void Await(short event) {
    pollfd wanted{socket_.get(), event, 0};
    do {
      if (cancelled_.stop_requested()) throw Error("its reading was cancelled");
      if (Clock::now() > deadline_) throw Error("reading its kernel's tables took too long");
    } while (::poll(&wanted, 1, kCancelCheckMs) <= 0);
  }
  static std::size_t Moved(ssize_t result) {
    if (result > 0) return static_cast<std::size_t>(result);
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    throw Error("the reader of its kernel's tables ended with no answer");
  }

  const std::stop_token cancelled_;
  const Clock::time_point deadline_ = Clock::now() + kMaxTime;
  UniqueFd socket_;
  pid_t pid_ = 0;
};

std::vector<std::byte> Serve(Reader& reader, const FramesReader& read) {
  std::vector<std::uint64_t> frames;
  std::vector<GuestPage> pages;
  for (std::size_t served = 0; served < kMaxFrames; served += frames.size()) {
    ReaderMessage message;
    reader.Receive(std::as_writable_bytes(std::span(&message, 1)));
    if (message.kind == ReaderMessage::Kind::kAnswer) {
      if (message.size > kMaxAnswer) break;
      std::vector<std::byte> answer(message.size);
      reader.Receive(answer);
      return answer;
    }
    const std::size_t count = message.size / sizeof(std::uint64_t);
    if (count == 0 || count > kFramesPerCall) break;
    frames.resize(count);
    pages.resize(count);
    reader.Receive(std::as_writable_bytes(std::span(frames)));
    read(frames, pages);
    reader.Send(std::as_bytes(std::span(pages)));
  }
  throw Error("its kernel's tables are too large");
}

}  // namespace

std::vector<std::byte> AskReader(const std::string& program, const ReaderRequest& request,
                                 const FramesReader& read, const std::stop_token& cancelled) {
  Reader reader(program, cancelled);
  reader.Send(std::as_bytes(std::span(&request, 1)));
  return Serve(reader, read);
}

GuestKernel RunReader(const std::string& program, const ReaderRequest& request,
                      const FramesReader& read, const std::stop_token& cancelled) {
  try {
    return ParseAnswer(AskReader(program, request, read, cancelled));
  } catch (const Error& error) {
    return {.problem = error.what()};
  }
}

}  // namespace op
