#include "plait/io/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <numeric>
#include <vector>

#include "plait/core/format.h"

namespace plait::io {
namespace {

constexpr size_t kLongestQuote = 60;
constexpr size_t kLongestList = 8;
constexpr size_t kLongestRunOfMarks = 100;  // Unicode's stream-safe text has up to 30

const utf8proc_uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const utf8proc_uint8_t*>(text.data());
}

// These move the cursor, or reorder what a terminal shows.
bool is_control(int32_t code_point) {
  return utf8proc_category(code_point) == UTF8PROC_CATEGORY_CC ||
         (code_point >= 0x2028 && code_point <= 0x202E) || (code_point >= 0x2066 && code_point <= 0x2069);
}

// Removes all of the text, or else up to where a run of combining marks gets too long.
std::string_view take_up_to_long_run(std::string_view& text) {
  const std::string_view whole = text;
  for (size_t marks = 0; !text.empty() && marks < kLongestRunOfMarks;) {
    const utf8proc_category_t category = utf8proc_category(take_code_point(text));
    marks = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? marks + 1 : 0;
  }
  return whole.substr(0, whole.size() - text.size());
}

void append_composed(std::string& result, std::string_view text) {
  utf8proc_uint8_t* bytes = nullptr;
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
  const utf8proc_ssize_t size = utf8proc_map(bytes_of(text), std::ssize(text), &bytes, options);
  const std::unique_ptr<void, void (*)(void*)> owner(bytes, std::free);
  if (size < 0) fail("cannot normalize {}: {}", in_quotes(text), utf8proc_errmsg(size));
  result.append(reinterpret_cast<const char*>(bytes), size);
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      const size_t replaced = diagonal + (letter == b[j] ? 0 : 1);
      diagonal = row[j + 1];
      row[j + 1] = std::min({replaced, diagonal + 1, row[j] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string ascii_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

size_t find_invalid_utf8(std::string_view text) {
  for (std::string_view rest = text; !rest.empty();) {
    const size_t position = text.size() - rest.size();
    if (take_code_point(rest) < 0) return position;
  }
  return std::string_view::npos;
}

int32_t take_code_point(std::string_view& text) {
  int32_t code_point = -1;
  const utf8proc_ssize_t size = utf8proc_iterate(bytes_of(text), std::ssize(text), &code_point);
  text.remove_prefix(size > 0 ? size : 1);
  return code_point;
}

void append_code_point(std::string& text, int32_t code_point) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code_point, bytes));
}

int64_t count_code_points(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return (static_cast<unsigned char>(c) & 0xC0) != 0x80; });
}

std::vector<size_t> code_point_starts(std::string_view text) {
  std::vector<size_t> starts = {0};
  for (std::string_view rest = text; !rest.empty();) {
    take_code_point(rest);
    starts.push_back(text.size() - rest.size());
  }
  return starts;
}

std::string composed(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  // The time to order a run of marks grows with the square of its length.
  std::string result;
  while (!text.empty()) append_composed(result, take_up_to_long_run(text));
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const int32_t code_point = take_code_point(text);
    if (code_point >= 0 && !is_control(code_point)) {
      append_code_point(result, code_point);
    } else if (code_point < 0x80) {
      result += formatted("\\x{:02x}", byte);
    } else {
      result += formatted("\\u{:04x}", code_point);
    }
  }
  return result;
}

int64_t display_width(std::string_view text) {
  int64_t width = 0;
  while (!text.empty()) width += utf8proc_charwidth(take_code_point(text));
  return width;
}

std::string in_quotes(std::string_view text) {
  std::string_view rest = text;
  for (size_t i = 0; i < kLongestQuote && !rest.empty(); ++i) take_code_point(rest);
  return formatted("'{}{}'", printable(text.substr(0, text.size() - rest.size())), rest.empty() ? "" : "...");
}

std::string listed(std::span<const std::string> names) {
  if (names.empty()) return "none";
  std::string list = in_quotes(names[0]);
  for (size_t i = 1; i < names.size(); ++i) {
    if (i == kLongestList) return formatted("{} and {} more", list, names.size() - i);
    list += (i + 1 == names.size() ? " and " : ", ") + in_quotes(names[i]);
  }
  return list;
}

std::string with_commas(int64_t count) {
  std::string digits = std::to_string(count);
  for (int64_t position = std::ssize(digits) - 3; position > (count < 0 ? 1 : 0); position -= 3) {
    digits.insert(position, 1, ',');
  }
  return digits;
}

std::string counted(int64_t count, std::string_view noun) {
  return formatted("{} {}{}", with_commas(count), noun, count == 1 ? "" : "s");
}

std::string suggestion(std::string_view name, std::span<const std::string> choices) {
  name = name.substr(0, kLongestQuote);
  // An abbreviation is nearer than its many edits suggest.
  const auto distance = [&](std::string_view candidate) {
    const bool abbreviated = candidate.starts_with(name) || name.starts_with(candidate);
    return 2 * edit_distance(name, candidate) / (abbreviated ? 4 : 1);
  };
  const std::string& nearest = *std::ranges::min_element(choices, {}, distance);
  if (distance(nearest) > std::max(name.size(), nearest.size())) return "the choices are " + listed(choices);
  return formatted("did you mean {}?", in_quotes(nearest));
}

}  // namespace plait::io
