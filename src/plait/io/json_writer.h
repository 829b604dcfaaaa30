#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "plait/io/json.h"

namespace plait::io {

// Writes JSON from left to right, for callers to whom building a Value first would cost too much.
class JsonWriter {
 public:
  explicit JsonWriter(JsonStyle style = JsonStyle::one_line) : indented_(style == JsonStyle::indented) {}

  JsonWriter& open_object() { return open('{'); }
  JsonWriter& close_object() { return close('}'); }
  JsonWriter& open_list() { return open('['); }
  JsonWriter& close_list() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& text(std::string_view text);
  JsonWriter& integer(int64_t integer);
  // One that is not finite becomes null.
  JsonWriter& number(double number);
  JsonWriter& value(const Value& value);

  std::string take() { return std::move(json_); }

 private:
  // What the next item follows.
  enum class Place : uint8_t { key, opening, item };

  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& item(std::string_view json);
  void break_line();

  bool indented_;
  size_t depth_ = 0;
  Place place_ = Place::key;
  std::string json_;
};

}  // namespace plait::io
