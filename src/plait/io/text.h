#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// UTF-8 text, and its safe use in messages.
namespace plait::io {

// What separates the values on a line.
constexpr bool is_blank(char c) { return c == ' ' || c == '\t'; }

constexpr std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

// Removes the first run of characters that are not blank, and returns it. Empty if there is none.
constexpr std::string_view take_word(std::string_view& text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  size_t size = 0;
  while (size < text.size() && !is_blank(text[size])) ++size;
  const std::string_view word = text.substr(0, size);
  text.remove_prefix(size);
  return word;
}

// With A to Z in lower case, for names that are matched whatever their case.
std::string ascii_lower(std::string_view text);
bool is_ascii(std::string_view text);

// The position of the first byte that is not UTF-8, or npos.
size_t find_invalid_utf8(std::string_view text);

// Removes the first code point of `text`, which is not empty, and returns it; -1 for a byte that is not
// UTF-8.
int32_t take_code_point(std::string_view& text);
void append_code_point(std::string& text, int32_t code_point);
int64_t count_code_points(std::string_view text);
// The byte at which each code point starts, and then the size of the text.
std::vector<size_t> code_point_starts(std::string_view text);

// Unicode's form NFC, in which an accented letter has one spelling.
std::string composed(std::string_view text);

// With control characters and broken bytes written as escapes, so that a terminal shows them as text.
std::string printable(std::string_view text);
// The columns that printable text takes on a terminal.
int64_t display_width(std::string_view text);
// For a message: printable, in quotes, and cut short if it is long.
std::string in_quotes(std::string_view text);
// As in "'a', 'b' and 'c'", cut short if there are many.
std::string listed(std::span<const std::string> names);
// As in "1,302,879".
std::string with_commas(int64_t count);
// As in "1 token" and "1,000 tokens".
std::string counted(int64_t count, std::string_view noun);

// "did you mean 'width'?" if a few edits make a choice of `name`, or else the list of them. There must be
// one.
std::string suggestion(std::string_view name, std::span<const std::string> choices);

}  // namespace plait::io
