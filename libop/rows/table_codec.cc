// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/rows/table_codec.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace op {
namespace {

using wire::Column;
using wire::ColumnReader;
using wire::Message;
using wire::MessageReader;
using Numbers = std::vector<std::uint32_t>;

// Of frames, and of rows. The largest batch of a recorder has half as many.
constexpr std::uint32_t kMaxEntries = 1 << 24;
// A month of the fastest rate at one address.
constexpr std::uint64_t kMaxWeight = std::uint64_t{1} << 40;

// The numbers of a table's items in sorted order, and each item's place in that order.
struct Order {
  template <typename Table, typename Key>
  Order(const Table& table, Key key) : sorted(table.size()), place(table.size()) {
    std::vector<std::pair<decltype(key(table[0])), std::uint32_t>> keyed;
    keyed.reserve(table.size());
    for (const auto& item : table) keyed.emplace_back(key(item), keyed.size());
    std::sort(keyed.begin(), keyed.end());
    for (std::uint32_t at = 0; at < keyed.size(); ++at) place[sorted[at] = keyed[at].second] = at;
  }

  Numbers sorted, place;
};

// Lists the numbers of items by group, in their order within each.
class Groups {
 public:
  template <typename GroupOf>
  Groups(std::uint32_t groups, std::uint32_t items, GroupOf group_of)
      : starts_(groups + 2), members_(items) {
    for (std::uint32_t item = 0; item < items; ++item) ++starts_[group_of(item) + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::uint32_t item = 0; item < items; ++item)
      members_[starts_[group_of(item) + 1]++] = item;
  }

  std::span<std::uint32_t> Of(std::uint32_t group) {
    return std::span(members_).subspan(starts_[group], starts_[group + 1] - starts_[group]);
  }

 private:
  Numbers starts_, members_;
};

std::string EncodeImage(const RowTable::Image& image) {
  const ImageFacts& facts = image.facts;
  Message message;
  message.Add(
      Column().Add(facts.is_kernel).Add(facts.name_is_taken).Add(image.guest).Add(facts.mtime));
  message.Add(FormatImageName(facts.name));
  for (const std::string* text : {&facts.identity, &facts.path, &facts.build_id, &image.symbols})
    message.Add(*text);
  return message.bytes();
}

RowTable::Image DecodeImage(std::string_view bytes, std::uint32_t guests) {
  MessageReader message(bytes);
  RowTable::Image image;
  ImageFacts& facts = image.facts;
  ColumnReader numbers = message.TakeColumn();
  facts.is_kernel = numbers.Take() != 0;
  facts.name_is_taken = numbers.Take() != 0;
  image.guest = numbers.TakeBelow(guests + 1);
  facts.mtime = numbers.Take();
  facts.name = ParseImageName(message.TakeBytes());
  for (std::string* text : {&facts.identity, &facts.path, &facts.build_id, &image.symbols})
    *text = message.TakeBytes();
  if (image.symbols.find('/') != std::string::npos || image.symbols == ".." ||
      facts.build_id.find_first_not_of("0123456789abcdef") != std::string::npos) {
    throw Error("an image in it is malformed");
  }
  return image;
}

std::string EncodeEvent(const RowTable::Event& event) {
  std::vector<std::byte> header(LayoutOf(event.header.version).size);
  EncodeHeader(event.header, header);
  return Message()
      .Add(Column().Add(event.name.count).Add(event.name.unit_mask))
      .Add(event.name.name)
      .Add(AsText(header))
      .bytes();
}

RowTable::Event DecodeEvent(std::string_view bytes) {
  MessageReader message(bytes);
  RowTable::Event event;
  ColumnReader numbers = message.TakeColumn();
  event.name.count = numbers.TakeBelow();
  event.name.unit_mask = numbers.TakeBelow();
  event.name.name = message.TakeBytes();
  event.header = DecodeHeader(AsBytes(message.TakeBytes()));
  return event;
}

template <typename Table, typename Encode>
std::vector<std::string> EncodeEach(const Table& table, Encode encode) {
  std::vector<std::string> all;
  for (const auto& item : table) all.push_back(encode(item));
  return all;
}

// Stacks are nearly all of a table. They are written as a walk through their tree, in which a call
// is mostly a small number: few places are ever called from one place.
class TableEncoder {
 public:
  explicit TableEncoder(const RowTable& table)
      : table_(table),
        times_(table.times, [](const Stretch& time) { return time; }),
        contexts_(table.contexts, [](const RowTable::Context& context) { return context; }),
        first_times_(table.contexts.size(), table.times.size()) {
    for (const RowTable::Key& key : table.keys)
      first_times_[key.context] = std::min(first_times_[key.context], times_.place[key.time]);
  }

  Message Encode() && {
    message_.AddEach(EncodeEach(table_.guests, wire::EncodeGuest))
        .AddEach(EncodeEach(table_.images, EncodeImage))
        .AddEach(EncodeEach(table_.events, EncodeEvent))
        .AddEach(table_.commands);
    Column codes, times;
    for (const RowTable::Code& code : table_.codes) codes.Add(code.image).Add(code.application);
    for (std::uint64_t last = 0; const std::uint32_t time : times_.sorted)
      times.Add(table_.times[time], last);
    message_.Add(codes).Add(times);
    WriteContexts();
    WritePlaces();
    WalkStacks();
    for (const Column* column : {&shapes_, &calls_, &new_calls_, &row_counts_, &row_contexts_,
                                 &row_times_, &time_steps_, &weights_}) {
      message_.Add(*column);
    }
    // These come last, and are left out from the end as far as they say nothing.
    const bool has_threads = !std::ranges::all_of(table_.threads, &std::string::empty);
    const bool has_reasons =
        has_threads ||
        std::ranges::any_of(table_.reasons, [](const Reason& one) { return one != Reason(); });
    if (has_reasons || !std::ranges::all_of(table_.cgroups, &std::string::empty))
      WriteNames(table_.cgroups, &RowTable::Context::cgroup);
    if (has_reasons) WriteReasons();
    if (has_threads) WriteNames(table_.threads, &RowTable::Context::thread);
    return std::move(message_);
  }

 private:
  void WriteContexts() {
    Column kinds, pids, first_times;
    std::uint64_t last_pid = 0, last_time = 0;
    for (const std::uint32_t number : contexts_.sorted) {
      const RowTable::Context& context = table_.contexts[number];
      kinds.Add(context.guest).Add(context.serves).Add(context.event).Add(context.command);
      kinds.Add(static_cast<std::uint64_t>(context.layer));
      for (const auto* part : {&context.tgid, &context.tid, &context.cpu})
        kinds.Add(*part ? **part + std::uint64_t{1} : 0);
      pids.AddStep(static_cast<std::uint64_t>(context.pid), last_pid);
      first_times.AddStep(first_times_[number], last_time);
    }
    message_.Add(kinds).Add(pids).Add(first_times);
  }

  void WriteNames(const InternTable<std::string, RowTable::Hash>& names,
                  std::uint32_t RowTable::Context::*part) {
    Column numbers;
    for (const std::uint32_t number : contexts_.sorted) numbers.Add(table_.contexts[number].*part);
    message_.AddEach(names).Add(numbers);
  }

  void WriteReasons() {
    std::vector<std::string_view> states, causes;
    Column marks, numbers;
    for (const Reason& reason : table_.reasons) {
      states.push_back(reason.state);
      causes.push_back(reason.cause);
      marks.Add(2 * (reason.vcpu ? std::uint64_t{*reason.vcpu} + 1 : 0) +
                (reason.is_estimate ? 1 : 0));
    }
    for (const std::uint32_t number : contexts_.sorted) numbers.Add(table_.contexts[number].reason);
    message_.AddEach(states).AddEach(causes).Add(marks).Add(numbers);
  }

  // A place is a frame without its caller. They are numbered from 1, in order.
  void WritePlaces() {
    InternTable<Frame, RowTable::Hash> places;
    const bool has_callers =
        std::ranges::any_of(table_.frames, [](const Frame& frame) { return frame.caller != 0; });
    for (const Frame& frame : table_.frames)
      place_of_.push_back(has_callers ? places.Intern({0, frame.image, frame.offset})
                                      : static_cast<std::uint32_t>(place_of_.size() - 1));
    const auto& distinct = has_callers ? places : table_.frames;
    const Order order(distinct, [](const Frame& one) { return std::pair(one.image, one.offset); });
    for (std::uint32_t& place : std::span(place_of_).subspan(1)) place = order.place[place] + 1;

    Numbers counts(table_.codes.size());
    Column sizes, offsets;
    std::uint64_t last = 0;
    for (const std::uint32_t number : order.sorted) {
      const Frame& place = distinct[number];
      if (counts[place.image]++ == 0) last = 0;
      offsets.Add(place.offset - std::exchange(last, place.offset));
    }
    for (const std::uint32_t count : counts) sizes.Add(count);
    message_.Add(sizes).Add(offsets);
    callers_.resize(distinct.size() + 1);
    for (std::uint32_t place = 0; place < callers_.size(); ++place) callers_[place].last = place;
  }

  void WalkStacks() {
    const std::uint32_t frames = table_.frames.size();
    Groups callees(frames + 1, frames, [&](std::uint32_t at) { return table_.frames[at].caller; });
    Groups rows(frames + 1, table_.keys.size(),
                [&](std::uint32_t row) { return table_.keys[row].stack; });
    for (Numbers pending = {0}; !pending.empty();) {
      const std::uint32_t frame = pending.back();
      pending.pop_back();
      if (frame != 0) WriteCall(place_of_[table_.frame(frame).caller], place_of_[frame]);
      const std::span<std::uint32_t> next = callees.Of(frame), own = rows.Of(frame);
      shapes_.Add(2 * next.size() + (own.empty() ? 0 : 1));
      if (!own.empty()) WriteRows(own);
      std::ranges::sort(next, std::greater(), [&](std::uint32_t at) { return place_of_[at + 1]; });
      for (const std::uint32_t at : next) pending.push_back(at + 1);
    }
  }

  void WriteCall(std::uint32_t from, std::uint32_t to) {
    Caller& caller = callers_[from];
    // No place is the outermost twice.
    if (from != 0) {
      const std::uint32_t call = known_calls_.Intern({from, to});
      if (call < ranks_.size()) return static_cast<void>(calls_.Add(ranks_[call]));
      ranks_.push_back(++caller.calls);
    }
    calls_.Add(0);
    new_calls_.AddStep(to, caller.last);
  }

  void WriteRows(std::span<std::uint32_t> rows) {
    const auto order_of = [&](std::uint32_t row) {
      const RowTable::Key& key = table_.keys[row];
      return std::pair(contexts_.place[key.context], times_.place[key.time]);
    };
    std::ranges::sort(rows, {}, order_of);
    row_counts_.Add(rows.size());
    std::uint32_t last_time = 0;
    for (const std::uint32_t& row : rows) {
      const auto [context, time] = order_of(row);
      if (&row != rows.data() && context == last_context_) {
        time_steps_.Add(time - last_time);
      } else {
        row_times_.Add(time - first_times_[table_.keys[row].context]);
      }
      last_time = time;
      row_contexts_.AddStep(context, last_context_);
      weights_.Add(table_.weights[row]);
    }
  }

  struct Caller {
    std::uint32_t calls = 0;
    std::uint64_t last = 0;  // the place of its latest new call
  };

  const RowTable& table_;
  const Order times_, contexts_;
  Numbers first_times_;          // of each context
  Numbers place_of_ = {0};       // of each frame
  std::vector<Caller> callers_;  // by place
  InternTable<RowTable::Code, RowTable::Hash> known_calls_;
  Numbers ranks_;  // of each of those among the calls from its place
  std::uint64_t last_context_ = 0;
  Message message_;
  Column shapes_, calls_, new_calls_, row_counts_, row_contexts_, row_times_, time_steps_, weights_;
};

class TableDecoder {
 public:
  explicit TableDecoder(std::string_view bytes) : message_(bytes) {}

  RowTable Decode() && {
    for (const std::string_view guest : message_.TakeEach())
      table_.guests.Append(wire::DecodeGuest(guest));
    for (const std::string_view image : message_.TakeEach())
      table_.images.Append(DecodeImage(image, table_.guests.size()));
    for (const std::string_view event : message_.TakeEach())
      table_.events.Append(DecodeEvent(event));
    for (const std::string_view command : message_.TakeEach())
      table_.commands.Append(std::string(command));
    for (ColumnReader codes = TakeLimited(2); !codes.at_end();) {
      const std::uint32_t images = table_.images.size();
      table_.codes.Append({codes.TakeBelow(images), codes.TakeBelow(images)});
    }
    std::uint64_t last = 0;
    for (ColumnReader times = TakeLimited(2); !times.at_end();)
      table_.times.Append(times.TakeStretch(last));
    ReadContexts();
    ReadPlaces();
    WalkStacks();
    ReadNames(table_.cgroups, &RowTable::Context::cgroup);
    ReadReasons();
    ReadNames(table_.threads, &RowTable::Context::thread);
    for (const RowTable::Context& context : contexts_) table_.contexts.Append(context);
    return std::move(table_);
  }

 private:
  struct RowColumns {
    ColumnReader counts, contexts, times, time_steps, weights;
  };
  struct Place {
    std::uint32_t code = 0;
    std::uint64_t offset = 0;
    Numbers calls;
  };

  // For a column that has `width` numbers for each entry, after `first` others.
  ColumnReader TakeLimited(std::size_t width = 1, std::size_t first = 0) {
    const ColumnReader column = message_.TakeColumn();
    if (column.CountRest() > width * kMaxEntries + first) throw Error("it has too many entries");
    return column;
  }

  void ReadContexts() {
    constexpr auto kLayers = static_cast<std::uint32_t>(Layer::kIdle) + 1;
    ColumnReader kinds = message_.TakeColumn(), pids = TakeLimited(),
                 first_times = message_.TakeColumn();
    for (std::uint64_t last_pid = 0, last_time = 0; !kinds.at_end();) {
      RowTable::Context context{.guest = kinds.TakeBelow(table_.guests.size() + 1),
                                .serves = kinds.TakeBelow(table_.guests.size() + 1),
                                .event = kinds.TakeBelow(table_.events.size()),
                                .command = kinds.TakeBelow(table_.commands.size()),
                                .pid = static_cast<std::int64_t>(pids.TakeStep(last_pid)),
                                .layer = static_cast<Layer>(kinds.TakeBelow(kLayers))};
      for (auto* part : {&context.tgid, &context.tid, &context.cpu}) {
        if (const std::uint64_t number = kinds.Take())
          *part = static_cast<std::uint32_t>(number - 1);
      }
      contexts_.push_back(context);
      first_times_.push_back(first_times.TakeStep(last_time));
    }
  }

  void ReadNames(InternTable<std::string, RowTable::Hash>& names,
                 std::uint32_t RowTable::Context::*part) {
    for (const std::string_view name : message_.TakeEach()) names.Append(std::string(name));
    ColumnReader numbers = message_.TakeColumn();
    for (RowTable::Context& context : contexts_) {
      if (!numbers.at_end() && names.size() != 0) context.*part = numbers.TakeBelow(names.size());
    }
  }

  void ReadReasons() {
    const std::vector<std::string_view> states = message_.TakeEach(), causes = message_.TakeEach();
    ColumnReader marks = message_.TakeColumn(), numbers = message_.TakeColumn();
    for (std::size_t at = 0; at < std::min(states.size(), causes.size()); ++at) {
      const std::uint64_t mark = marks.Take();
      Reason reason{std::string(states[at]), std::string(causes[at]), {}, mark % 2 != 0};
      if (mark / 2 != 0) reason.vcpu = static_cast<std::uint32_t>(mark / 2 - 1);
      table_.reasons.Append(reason);
    }
    for (RowTable::Context& context : contexts_) {
      if (!numbers.at_end() && table_.reasons.size() != 0)
        context.reason = numbers.TakeBelow(table_.reasons.size());
    }
  }

  void ReadPlaces() {
    ColumnReader sizes = message_.TakeColumn(), offsets = TakeLimited();
    for (std::uint32_t code = 0; code < table_.codes.size(); ++code) {
      for (std::uint64_t left = sizes.Take(), offset = 0; left != 0; --left)
        places_.push_back({code, offset += offsets.Take()});
    }
  }

  void WalkStacks() {
    struct Caller {
      std::uint32_t frame, place;
      std::uint64_t calls_left;
    };
    ColumnReader shapes = TakeLimited(1, 1), calls = message_.TakeColumn(),
                 new_calls = message_.TakeColumn();
    RowColumns rows{message_.TakeColumn(), message_.TakeColumn(), message_.TakeColumn(),
                    message_.TakeColumn(), TakeLimited()};
    for (std::vector<Caller> stack = {{0, 0, shapes.Take() / 2}}; !stack.empty();) {
      Caller& caller = stack.back();
      if (caller.calls_left == 0) {
        stack.pop_back();
        continue;
      }
      --caller.calls_left;
      Numbers& known = places_[caller.place].calls;
      const std::uint32_t rank = calls.TakeBelow(known.size() + 1);
      if (rank == 0) {
        std::uint64_t last = known.empty() ? caller.place : known.back();
        known.push_back(ColumnReader::Below(new_calls.TakeStep(last) - 1, places_.size() - 1) + 1);
      }
      const std::uint32_t place = rank == 0 ? known.back() : known[rank - 1];
      table_.frames.Append({caller.frame, places_[place].code, places_[place].offset});
      const std::uint64_t shape = shapes.Take();
      if (shape % 2 != 0) ReadRows(table_.frames.size(), rows);
      stack.push_back({table_.frames.size(), place, shape / 2});
    }
  }

  void ReadRows(std::uint32_t frame, RowColumns& rows) {
    for (std::uint64_t row = 0, count = rows.counts.Take(), time = 0; row < count; ++row) {
      const std::uint64_t before = last_context_;
      const std::uint32_t context =
          ColumnReader::Below(rows.contexts.TakeStep(last_context_), contexts_.size());
      time = row != 0 && context == before ? time + rows.time_steps.Take()
                                           : first_times_[context] + rows.times.Take();
      table_.keys.Append({frame, context, ColumnReader::Below(time, table_.times.size())});
      table_.weights.push_back(rows.weights.Take());
      if (table_.weights.back() > kMaxWeight) throw Error("a weight in it is out of range");
    }
  }

  MessageReader message_;
  RowTable table_;
  std::vector<RowTable::Context> contexts_;
  std::vector<std::uint64_t> first_times_;
  std::vector<Place> places_ = std::vector<Place>(1);
  std::uint64_t last_context_ = 0;
};

}  // namespace

Message EncodeTable(const RowTable& table) { return TableEncoder(table).Encode(); }

RowTable DecodeTable(std::string_view bytes) { return TableDecoder(bytes).Decode(); }

}  // namespace op
