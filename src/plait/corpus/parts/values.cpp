#include "plait/corpus/parts/values.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::Value;

// Takes a Python string from `rest`, which starts with its quote, and appends it as JSON.
bool translate_string(std::string_view& rest, std::string& json) {
  const char quote = rest.front();
  json += '"';
  for (size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == quote) {
      rest.remove_prefix(i + 1);
      json += '"';
      return true;
    }
    if (rest[i] != '\\' || i + 1 == rest.size()) {
      json += rest[i] == '"' ? "\\\"" : rest.substr(i, 1);
    } else if (rest[++i] == 'U') {
      const std::string digits(rest.substr(i + 1, 8));
      io::append_code_point(
          json, static_cast<int32_t>(std::min(std::strtoul(digits.c_str(), nullptr, 16), 0x10FFFFUL)));
      i += digits.size();
    } else {
      json += rest[i] == '\'' ? "'" : rest[i] == 'x' ? "\\u00" : rest.substr(i - 1, 2);
    }
  }
  return false;
}

bool translate_word(std::string_view& rest, std::string& json) {
  const std::string_view word = rest.substr(0, rest.find_first_of(" \t\n,:])}"));
  rest.remove_prefix(word.size());
  const std::string lower = word == "None" ? "null" : io::ascii_lower(word);
  json += lower;
  return lower == "null" || lower == "true" || lower == "false" || io::parse_double(word);
}

// Commas are written anew, since NumPy prints none and Python allows one too many.
std::optional<std::string> python_as_json(std::string_view rest) {
  std::string json;
  while (!(rest = rest.substr(std::min(rest.find_first_not_of(" \t\n,"), rest.size()))).empty()) {
    const char c = rest.front();
    const bool follows_value =
        !json.empty() && json.back() != '[' && json.back() != '{' && json.back() != ':';
    if (follows_value && std::string_view("])}:").find(c) == std::string_view::npos) json += ',';
    if (std::string_view("[]{}():").find(c) != std::string_view::npos) {
      json += c == '(' ? '[' : c == ')' ? ']' : c;
      rest.remove_prefix(1);
    } else if (!(c == '\'' || c == '"' ? translate_string(rest, json) : translate_word(rest, json))) {
      return std::nullopt;
    }
  }
  return json;
}

}  // namespace

const Value* find_any(const Value& object, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const Value* value = object.find(key); value != nullptr && !value->is_null()) return value;
  }
  return nullptr;
}

std::string text_of(const Value& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  return value.is_null() ? "" : io::to_json(value);
}

std::string text_at(const Value& object, std::string_view key) {
  const Value* value = object.find(key);
  return value != nullptr ? text_of(*value) : "";
}

std::optional<int64_t> integer_of(const Value& value) {
  constexpr double kLargestExact = 0x1p53;
  if (const auto* integer = value.as<int64_t>()) return *integer;
  std::optional<double> number;
  if (const auto* text = value.as<std::string>()) number = io::parse_double(io::trimmed(*text));
  if (const auto* real = value.as<double>()) number = *real;
  if (!number || *number != std::floor(*number) || std::abs(*number) > kLargestExact) return std::nullopt;
  return static_cast<int64_t>(*number);
}

std::span<const Value> list_at(const Value& object, std::string_view key) {
  const Value* value = find_any(object, {key});
  if (value == nullptr) return {};
  if (value->as<Value::List>() == nullptr) fail("{} must be a list", io::in_quotes(key));
  return *value->as<Value::List>();
}

std::vector<std::string> texts_at(const Value& object, std::string_view key) {
  std::vector<std::string> texts;
  for (const Value& item : list_at(object, key)) {
    if (!item.is_null()) texts.push_back(text_of(item));
  }
  return texts;
}

std::optional<Value> parse_literal(std::string_view cell) {
  cell = stripped(cell);
  if (!(cell.starts_with('[') && cell.ends_with(']')) && !(cell.starts_with('{') && cell.ends_with('}')))
    return std::nullopt;
  const std::optional<std::string> json = python_as_json(cell);
  try {
    return json ? std::optional(io::parse_json(*json, "", io::kMaxValuesOnALine)) : std::nullopt;
  } catch (const FileError&) {
    return std::nullopt;
  }
}

std::optional<Value> list_in(const Value* value) {
  if (value == nullptr) return std::nullopt;
  const auto* text = value->as<std::string>();
  std::optional<Value> list = text != nullptr ? parse_literal(*text) : *value;
  if (list && list->as<Value::List>() == nullptr) list.reset();
  return list;
}

bool is_class_vector(const Value& value) {
  const auto* items = value.as<Value::List>();
  return items != nullptr && items->size() > 1 && std::ranges::all_of(*items, [](const Value& item) {
           const std::optional<double> number = io::parse_double(text_of(item));
           return item.as<bool>() != nullptr || (number && *number >= 0 && *number <= 1);
         });
}

int64_t count_words(std::string_view text) {
  int64_t count = 0;
  while (!io::take_word(text).empty()) ++count;
  return count;
}

std::string_view stripped(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

void split_words(std::string_view text, std::vector<std::string>& words) {
  size_t count = 0;
  for (std::string_view word = io::take_word(text); !word.empty(); word = io::take_word(text)) {
    if (count == io::kMaxSequenceLength)
      fail("the sentence is longer than the limit of {}", io::counted(io::kMaxSequenceLength, "token"));
    if (count == words.size()) words.emplace_back();
    words[count++] = word;
  }
  words.resize(count);
}

}  // namespace plait::corpus
