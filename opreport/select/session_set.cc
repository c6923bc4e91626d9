// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/select/session_set.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <boost/filesystem/directory.hpp>
#include <fmt/core.h>

#include "libop/base/paths.h"
#include "libop/base/text.h"
#include "libop/session/access.h"
#include "opreport/select/losses.h"

namespace op::report {
namespace {

struct TimeSpan {
  std::int64_t start, end;  // seconds since 1970
};

// Without a timeline, only the times of the last writes are known, and the recorders of one run are
// not stopped at the same moment.
std::optional<TimeSpan> SpanOf(const Session& session) {
  constexpr std::int64_t kSlack = 300;
  std::optional<TimeSpan> span;
  const auto extend = [&](std::int64_t start, std::int64_t end) {
    span = span ? TimeSpan{std::min(span->start, start), std::max(span->end, end)}
                : TimeSpan{start, end};
  };
  for (const TimelineEntry& entry : session.timeline()) {
    extend(entry.time, entry.time + entry.seconds);
  }
  if (span) return span;
  for (const Session::Entry& entry : session.entries()) {
    struct stat status {};
    if (::stat((session.paths().root / entry.file).c_str(), &status) == 0) {
      extend(status.st_mtime - kSlack, status.st_mtime + kSlack);
    }
  }
  return span;
}

// A stranger's archive must not make its reader open, quote or copy the files of this machine.
void RefuseLinksOut(const SessionDirPaths& dir, const std::string& session,
                    const std::string& archive) {
  const auto check = [&](const fs::path& path) {
    if (!Exists(path.string()) || RealPath(path.string()).starts_with(archive + '/')) return;
    throw Error(path.string() + " leads out of the archive through a link", "remove the link");
  };
  for (const fs::path& path :
       {fs::path(session), dir.abi(), dir.log(), dir.samples() / "operf.log"}) {
    check(path);
  }
  boost::system::error_code error;
  for (fs::recursive_directory_iterator
           entry(session, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    // A guest's files are opened within their own root.
    if (entry->path().string().ends_with("/meta/files")) entry.disable_recursion_pending();
    if (fs::is_symlink(entry->symlink_status())) check(entry->path());
  }
}

// A session directory that lies just beside the folders in which no samples were found, or "".
std::string NearbySessionDir(const SessionDirPaths& given, const Words& empty_sessions) {
  std::vector<fs::path> candidates(empty_sessions.begin(), empty_sessions.end());
  candidates.push_back(given.root / kOperfDir);
  // The folder "samples" was given, or a session in it.
  candidates.push_back(given.root.parent_path());
  candidates.push_back(given.root.parent_path().parent_path());
  for (const fs::path& candidate : candidates) {
    if (!ListSessions(SessionDirPaths{candidate}).empty()) return candidate.string();
  }
  return "";
}

}  // namespace

SessionSet::SessionSet(const ProfileSpec& spec, const SelectOptions& options,
                       const Feedback& feedback)
    : feedback_(feedback), wanted_(spec.domains) {
  for (const std::string& archive : spec.archives) OpenArchive(archive, spec, options);
  if (spec.archives.empty()) OpenArchive("", spec, options);
  if (spec.archives.size() > 1) WarnIfApartInTime();

  const bool reads_guests = options.guest_detail != GuestDetail::kNever &&
                            (options.guest_detail != GuestDetail::kWhereNamed || !wanted_.empty());
  for (std::size_t index = 0, hosts = sessions_.size(); reads_guests && index < hosts; ++index) {
    for (const Domain& guest : sessions_[index].Guests()) {
      if (Wants(guest)) OpenGuest(sessions_[index], guest, options);
    }
  }
  RequireSamples(options);
  CheckNames(options);
}

void SessionSet::OpenArchive(const std::string& archive, const ProfileSpec& spec,
                             const SelectOptions& options) {
  const Locator& locator = locators_.emplace_back(archive, options.root, options.image_paths);
  const SessionDirPaths& session_dir = session_dirs_.emplace_back(
      LocateSessionDir(options.session_dir, locator.archive(), feedback_.notify));
  std::set<std::string> folders;
  for (const std::string& name : spec.sessions) {
    if (std::ranges::count(spec.excluded_sessions, name) != 0) continue;
    const bool is_path = name.starts_with('/') || name.starts_with('.');
    const std::string folder = RealPath(is_path ? name : (session_dir.samples() / name).string());
    if (!is_path && !locator.archive().empty())
      RefuseLinksOut(session_dir, folder, locator.archive());
    folders.insert(folder);
  }
  if (folders.empty()) throw Error("session-exclude: leaves no session", Describe());

  // There is one host. A later archive that does not say whose it is goes by its folder's name.
  Session::Origin origin{&locator};
  const auto is_host = [](const Session& one) { return one.owner().label == kHost.Label(); };
  if (std::ranges::any_of(sessions_, is_host)) {
    origin.owner = {std::nullopt, locator.archive(), std::string(BaseName(locator.archive()))};
  }
  for (const std::string& folder : folders) {
    const auto is_it = [&](const Session& one) { return one.paths().root == folder; };
    if (std::ranges::any_of(sessions_, is_it)) continue;
    ReportLosses(*this, sessions_.emplace_back(folder, origin, feedback_), feedback_.notify);
  }
}

void SessionSet::OpenGuest(const Session& host, const Domain& guest, const SelectOptions& options) {
  const SessionPaths paths = host.paths().guest(guest.label);
  if (::access(paths.root.c_str(), R_OK | X_OK) != 0) {
    if (errno != EACCES) return;
    feedback_.notify(
        fmt::format("warning: only the totals of {} are at hand: what ran in it is for "
                    "root and the group {} to see",
                    guest.name, kOperatorGroup));
    return;
  }
  Words roots;
  if (const std::string archived = ArchivedGuestFiles(paths);
      RealPath(archived) == archived && IsDirectory(archived)) {
    roots.push_back(archived);
  }
  for (const auto& [word, folder] : options.domain_roots) {
    if (guest.IsCalled(word)) roots.push_back(folder);
  }
  const Locator& guest_files = locators_.emplace_back(host.locator().ForGuest(roots));
  sessions_.emplace_back(paths.root.string(), Session::Origin{&host.locator(), &guest_files, guest},
                         feedback_);
  if (options.guest_detail != GuestDetail::kAlways) replaced_.emplace(&host, guest.label);
}

void SessionSet::RequireSamples(const SelectOptions& options) const {
  Words empty;
  bool has_any = false;
  for (const Session& session : sessions_) {
    if (!session.entries().empty() || (options.may_be_empty && session.ledger())) {
      has_any = true;
    } else if (!session.is_guests_own()) {
      empty.push_back(session.paths().root.string());
    }
  }
  if (!has_any) {
    const std::string nearby =
        locators_.front().archive().empty() ? NearbySessionDir(session_dirs_.front(), empty) : "";
    const std::string remedy =
        nearby.empty()
            ? "record some and run opcontrol --dump, or choose with --session-dir and session:"
            : "there are some for --session-dir=" + nearby;
    throw NoSamplesError("No sample file found: there is none in " + Join(empty, " or "),
                         remedy + "; " + Describe());
  }
  if (!wanted_.empty()) return;
  for (const std::string& folder : empty) feedback_.notify("warning: no samples in " + folder);
}

std::set<Domain> SessionSet::KnownDomains() const {
  std::set<Domain> known;
  for (const Session& session : sessions_) {
    known.insert(session.owner());
    if (!session.is_guests_own()) known.merge(session.Guests());
  }
  return known;
}

void SessionSet::CheckNames(const SelectOptions& options) const {
  if (wanted_.empty() && options.domain_roots.empty()) return;
  const std::set<Domain> known = KnownDomains();
  const auto exists = [&](const std::string& word) {
    return std::ranges::any_of(known, [&](const Domain& one) { return one.IsCalled(word); });
  };
  Words names;
  for (const Domain& domain : known) {
    names.push_back(domain.id ? fmt::format("{} ({})", *domain.id, domain.name) : domain.name);
  }
  for (const std::string& word : wanted_) {
    if (exists(word)) continue;
    throw Error(fmt::format("the session has no domain \"{}\"", word), "it has " + Listing(names));
  }
  for (const auto& [word, folder] : options.domain_roots) {
    const auto is_of_kvm = [&word = word](const Domain& one) {
      return one.IsCalled(word) && one.type == "kvm";
    };
    if (std::ranges::any_of(known, is_of_kvm)) {
      feedback_.notify(fmt::format(
          "warning: --domain-roots has no effect for {}: a KVM guest's programs are one row",
          word));
    }
    if (exists(word)) continue;
    feedback_.notify(fmt::format("warning: --domain-roots names \"{}\", but the session has {}",
                                 word, Listing(names)));
  }
}

void SessionSet::WarnIfApartInTime() const {
  const Session& first = sessions_.front();
  const std::optional<TimeSpan> reference = SpanOf(first);
  for (const Session& other : sessions_) {
    const std::optional<TimeSpan> span = SpanOf(other);
    if (!reference || !span || other.owner() == first.owner()) continue;
    if (span->start < reference->end && reference->start < span->end) continue;
    feedback_.notify(
        fmt::format("warning: the sessions of {} and {} do not overlap in time, by their own "
                    "clocks, so they may not be of one run",
                    first.owner().name, other.owner().name));
  }
}

bool SessionSet::is_joined() const {
  const Domain* seen = nullptr;
  return std::ranges::any_of(sessions_, [&](const Session& session) {
    if (!Wants(session.owner())) return false;
    const Domain* const previous = std::exchange(seen, &session.owner());
    return previous != nullptr && *previous != *seen;
  });
}

Domain SessionSet::DomainCalled(const Session& session, DomainId id) const {
  Domain domain = session.DomainCalled(id);
  // An active guest knows more about itself than dom0 has recorded.
  for (const Session& other : sessions_) {
    const Domain& owner = other.owner();
    if (owner.id && owner.id != 0U && owner.id == domain.id && !other.is_guests_own() &&
        (domain.uuid.empty() || owner.IsCalled(domain.uuid))) {
      return owner;
    }
  }
  return domain;
}

Domain SessionSet::DomainOf(const Session& session, const ImageName& image) const {
  const std::optional<GuestRow> row = ParseGuestRow(image, session.RecordOf(image));
  return row ? DomainCalled(session, row->guest) : session.owner();
}

bool SessionSet::Wants(const Domain& domain) const {
  return wanted_.empty() || std::ranges::any_of(wanted_, [&](const std::string& word) {
           return domain.IsCalled(word);
         });
}

bool SessionSet::Takes(const Session& session, const Domain& domain) const {
  return Wants(domain) && !replaced_.contains({&session, domain.label});
}

std::string SessionSet::Describe() const {
  Words lines;
  for (const SessionDirPaths& dir : session_dirs_) {
    lines.push_back(
        fmt::format("sessions in {}: {}", dir.samples().string(), Listing(ListSessions(dir))));
  }
  return Join(lines, "; ");
}

std::string Listing(const Words& items) {
  constexpr std::size_t kMaxListed = 40;
  if (items.size() <= kMaxListed) return items.empty() ? "none" : Join(items, ", ");
  return fmt::format("{} and {} more", Join({items.begin(), items.begin() + kMaxListed}, ", "),
                     items.size() - kMaxListed);
}

}  // namespace op::report
