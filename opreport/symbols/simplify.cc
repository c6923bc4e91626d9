// SPDX-License-Identifier: GPL-2.0-or-later
#include "opreport/symbols/simplify.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <optional>
#include <vector>

#include "libop/base/text.h"

namespace op::report {
namespace {

using Arguments = std::vector<std::string>;

// Rewrites an instance of a template whose arguments have been simplified already. "$1" to "$3"
// stand for plain types, and "$0" for the template's name.
struct Rule {
  std::string_view templates;  // separated by spaces
  std::string_view arguments;  // separated by "|"
  std::string_view result;
};

constexpr std::string_view kStrings =
    "basic_string basic_stringbuf basic_stringstream basic_istringstream basic_ostringstream";
constexpr std::string_view kStreams =
    "basic_ios basic_streambuf basic_istream basic_ostream basic_iostream basic_filebuf "
    "basic_fstream basic_ifstream basic_ofstream istreambuf_iterator ostreambuf_iterator";

constexpr Rule kRules[] = {
    {"vector list deque _List_base", "$1|allocator<$1>", "$0<$1>"},
    {"stack queue", "$1|deque<$1>", "$0<$1>"},
    {"priority_queue", "$1|vector<$1>|less<$1>", "$0<$1>"},
    {"set multiset", "$1|less<$1>|allocator<$1>", "$0<$1>"},
    {"set multiset", "$1|$2|allocator<$1>", "$0<$1, $2>"},
    {"map multimap", "$1|$2|less<$1>|allocator<pair<$1 const, $2>>", "$0<$1, $2>"},
    {"map multimap", "$1|$2|$3|allocator<pair<$1 const, $2>>", "$0<$1, $2, $3>"},
    {kStrings, "$1|char_traits<$1>|allocator<$1>", "$0<$1>"},
    {kStreams, "$1|char_traits<$1>", "$0<$1>"},
    {"istream_iterator", "$1|char|char_traits<char>|long", "$0<$1>"},
    {"istream_iterator", "$1|char|char_traits<char>|int", "$0<$1>"},
    {"money_get time_get num_get", "$1|istreambuf_iterator<$1>", "$0<$1>"},
    {"money_put time_put num_put", "$1|ostreambuf_iterator<$1>", "$0<$1>"},
    {"fpos", "__mbstate_t", "streampos"},
    {"__normal_iterator", "char const*|string", "string::const_iterator"},
    {"__normal_iterator", "char*|string", "string::iterator"},
    {"__normal_iterator", "wchar_t const*|wstring", "wstring::const_iterator"},
    {"__normal_iterator", "wchar_t*|wstring", "wstring::iterator"},
    {"__normal_iterator", "$1 const*|vector<$1>", "vector<$1>::const_iterator"},
    {"__normal_iterator", "$1*|vector<$1>", "vector<$1>::iterator"},
    {"_Rb_tree", "$1|$1|$1|less<$1>|allocator<$1>", "$0<$1, $1, $1>"},
    {"_Rb_tree", "$1|$1|$1|$2|allocator<$1>", "$0<$1, $1, $1, $2>"},
    {"_Rb_tree", "$1|pair<$1 const, $2>|$1 const|less<$1>|allocator<pair<$1 const, $2>>",
     "$0<$1, pair<$1 const, $2>, $1 const>"},
    {"_Identity", "$1", "$1"},
    {"_Select1st", "pair<$1 const, $2>", "$1 const"},
};

bool IsWordCharacter(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

bool IsQualifiedName(std::string_view text) {
  return !text.empty() && !std::isdigit(static_cast<unsigned char>(text[0])) &&
         std::ranges::all_of(text, [](char c) { return IsWordCharacter(c) || c == ':'; });
}

// The types that OProfile shortened names around. Scripts know the others in their long form.
bool IsPlainType(std::string_view type) {
  constexpr std::array<std::string_view, 8> kLongNames = {
      "unsigned char", "signed char", "unsigned short",     "unsigned int",
      "unsigned long", "long long",   "unsigned long long", "long double"};
  type = type.substr(0, type.find_last_not_of('*') + 1);
  if (std::ranges::count(kLongNames, type) != 0) return true;
  const std::size_t open = type.find('<');
  if (!IsQualifiedName(type.substr(0, open))) return false;
  if (open == std::string_view::npos) return true;
  return type.ends_with('>') &&
         std::ranges::all_of(Split(type.substr(open + 1, type.size() - open - 2), ','),
                             [](std::string_view inner) { return IsQualifiedName(Trim(inner)); });
}

using Bindings = std::array<std::string_view, 4>;

// An unbound variable takes the shortest plain type that lets the rest match.
bool Match(std::string_view pattern, std::string_view text, Bindings& bindings) {
  const std::size_t variable = pattern.find('$');
  if (variable == std::string_view::npos) return pattern == text;
  if (!text.starts_with(pattern.substr(0, variable))) return false;
  text.remove_prefix(variable);
  std::string_view& bound = bindings.at(static_cast<std::size_t>(pattern[variable + 1] - '0'));
  pattern.remove_prefix(variable + 2);
  if (!bound.empty()) {
    return text.starts_with(bound) && Match(pattern, text.substr(bound.size()), bindings);
  }
  for (std::size_t size = pattern.empty() ? text.size() : 1; size <= text.size(); ++size) {
    bound = text.substr(0, size);
    if (text.substr(size).starts_with(pattern.substr(0, 1)) && IsPlainType(bound) &&
        Match(pattern, text.substr(size), bindings)) {
      return true;
    }
  }
  bound = "";
  return false;
}

std::optional<std::string> Apply(const Rule& rule, std::string_view name,
                                 const Arguments& arguments) {
  if (rule.templates.find(name) == std::string_view::npos ||
      std::ranges::count(Split(rule.templates, ' '), name) == 0) {
    return std::nullopt;
  }
  const std::vector<std::string_view> patterns = Split(rule.arguments, '|');
  if (patterns.size() != arguments.size()) return std::nullopt;
  Bindings bindings = {name};
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    if (!Match(patterns[i], arguments[i], bindings)) return std::nullopt;
  }
  std::string result;
  for (std::size_t at = 0; at < rule.result.size(); ++at) {
    if (rule.result[at] == '$') {
      result += bindings.at(static_cast<std::size_t>(rule.result[++at] - '0'));
    } else {
      result += rule.result[at];
    }
  }
  return result;
}

// basic_NAME<char> is known as NAME, and basic_NAME<wchar_t> as wNAME.
std::string WithAlias(std::string instance) {
  constexpr std::string_view kPrefix = "basic_";
  if (!instance.starts_with(kPrefix)) return instance;
  const std::size_t open = instance.find('<');
  const std::string name = instance.substr(kPrefix.size(), open - kPrefix.size());
  const std::string_view argument = std::string_view{instance}.substr(open);
  return argument == "<char>" ? name : argument == "<wchar_t>" ? "w" + name : instance;
}

// Appends "<ARGUMENTS>" to text that ends with a template's name, or rewrites that instance.
void AppendInstance(std::string& text, const Arguments& arguments) {
  const auto name_start = std::find_if_not(text.rbegin(), text.rend(), IsWordCharacter).base();
  const std::string name(name_start, text.end());
  for (const Rule& rule : kRules) {
    const std::optional<std::string> result = Apply(rule, name, arguments);
    if (!result) continue;
    text.erase(name_start, text.end());
    constexpr std::string_view kExtensions = "__gnu_cxx::";
    if (name == "__normal_iterator" && text.ends_with(kExtensions)) {
      text.resize(text.size() - kExtensions.size());
    }
    text += WithAlias(*result);
    return;
  }
  text += '<' + Join(arguments, ", ") + '>';
}

std::string WithoutNoise(std::string_view name) {
  constexpr std::string_view kStd = "std::";
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string result;
  while (!name.empty()) {
    if (name.starts_with(kStd) && (result.empty() || !IsWordCharacter(result.back()))) {
      name.remove_prefix(kStd.size());
    } else if (name.starts_with(kAnonymous)) {
      name.remove_prefix(kAnonymous.size());
    } else {
      if (!name.starts_with(" >")) result += name[0];
      name.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace

// One pass, innermost templates first. An operator such as "<" opens a list that never closes, or
// closes in the wrong place; either way its text is put back as it was.
std::string SimplifyCxxName(std::string_view name) {
  constexpr std::size_t kMaxSize = 1 << 14;  // the work grows with the square of the nesting
  if (name.size() > kMaxSize) return std::string(name);
  const std::string text = WithoutNoise(name);
  std::vector<Arguments> open_lists = {{""}};
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '<') {
      open_lists.push_back({""});
    } else if (text[at] == '>' && open_lists.size() > 1) {
      const Arguments arguments = std::move(open_lists.back());
      open_lists.pop_back();
      AppendInstance(open_lists.back().back(), arguments);
    } else if (text.compare(at, 2, ", ") == 0) {
      open_lists.back().emplace_back();
      ++at;
    } else {
      open_lists.back().back() += text[at];
    }
  }
  Arguments unclosed;
  for (const Arguments& list : open_lists) unclosed.push_back(Join(list, ", "));
  return Join(unclosed, "<");
}

}  // namespace op::report
