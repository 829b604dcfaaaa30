#include "plait/corpus/parts/head.h"

#include <algorithm>
#include <system_error>
#include <utility>

#include "plait/corpus/parts/values.h"
#include "plait/io/limits.h"

namespace plait::corpus {
namespace {

constexpr size_t kNotFound = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

// Of the string that opens at `start`.
size_t find_closing_quote(std::string_view text, size_t start) {
  for (size_t i = start + 1; i < text.size() && text[i] != '\n'; ++i) {
    if (text[i] == '"') return i;
    if (text[i] == '\\') ++i;
  }
  return kNotFound;
}

char next_mark(std::string_view text, size_t after) {
  const size_t place = text.find_first_not_of(kSpace, after + 1);
  return place == kNotFound ? '\0' : text[place];
}

// A bracket may also be the first token of a file of columns, or start a sentence.
bool opens_as_json(std::string_view text) {
  const size_t quote = text.find_first_not_of("[{ \t\r\n");
  if (quote == 0 || quote == kNotFound || text[quote] != '"') return false;
  const size_t close = find_closing_quote(text, quote);
  return close == kNotFound ? text.find('\n', quote) == kNotFound
                            : next_mark(text, close) == ':' || next_mark(text, close) == ',';
}

JsonOutline outline_of(std::string_view text) {
  JsonOutline outline;
  for (const char c : text.substr(0, std::min(text.find_first_not_of("[{ \t\r\n"), text.size() - 1) + 1)) {
    if (c == '[' || c == '{' || c == '"') outline.opening += c;
  }
  const size_t first_line = text.find('\n');
  int64_t depth = 0;
  size_t objects = 0;
  for (size_t i = 0; i < text.size() && depth <= io::kMaxNesting; ++i) {
    const char c = text[i];
    if (c == '"') {
      const size_t close = find_closing_quote(text, i);
      if (close == kNotFound) break;
      if (objects > 0 && next_mark(text, close) == ':') {
        outline.keys.resize(std::max(outline.keys.size(), objects));
        outline.keys[objects - 1].emplace(text.substr(i + 1, close - i - 1));
      }
      i = close;
    } else if (c == '[' || c == '{') {
      if (depth++ == 0 && i > 0) outline.has_several_values = true;
      objects += c == '{' ? 1 : 0;
      if (c == '[' && depth == 3 && objects == 1 && next_mark(text, i) == '"')
        outline.has_list_of_pairs = true;
      if (c == '[' && objects > 0 && (next_mark(text, i) == '{' || next_mark(text, i) == '['))
        outline.has_list_of_records = true;
    } else if (c == ']' || c == '}') {
      objects -= c == '}' && objects > 0 ? 1 : 0;
      if (--depth == 0 && i < first_line) outline.first_line_is_whole = true;
    }
  }
  return outline;
}

std::string_view whole_lines(std::string_view text, bool is_whole) {
  return is_whole ? text : text.substr(0, text.rfind('\n') + 1);
}

}  // namespace

Head::Head(std::filesystem::path file) : path(std::move(file)), extension(io::extension_of(path)) {
  std::error_code error;  // is told when the file is opened
  is_folder = std::filesystem::is_directory(path, error);
  is_json = !is_folder && (extension == ".json" || extension == ".jsonl" || extension == ".ndjson");
}

Head::Head(std::filesystem::path file, std::string_view first_bytes, bool whole) : Head(std::move(file)) {
  bytes = first_bytes;
  if (io::has_cr_line_ends(bytes)) std::ranges::replace(bytes, '\r', '\n');
  is_whole = whole;
  is_json = is_json || opens_as_json(text());
  if (text().starts_with('{') || text().starts_with('[')) json = outline_of(text());
}

std::string_view Head::text() const {
  std::string_view text = bytes;
  while (text.starts_with(io::kByteOrderMark)) text.remove_prefix(io::kByteOrderMark.size());
  return text.substr(std::min(text.find_first_not_of(kSpace), text.size()));
}

std::vector<std::string_view> Head::lines(size_t most) const {
  std::vector<std::string_view> lines;
  for (std::string_view rest = whole_lines(text(), is_whole); !rest.empty() && lines.size() < most;) {
    const size_t size = std::min(rest.find('\n'), rest.size() - 1) + 1;
    if (const std::string_view line = stripped(rest.substr(0, size)); !line.empty()) lines.push_back(line);
    rest.remove_prefix(size);
  }
  return lines;
}

io::LineReader Head::reader() const {
  return io::LineReader(io::Input(whole_lines(bytes, is_whole), path.string()));
}

}  // namespace plait::corpus
