#include "plait/io/json_writer.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace plait::io {

JsonWriter& JsonWriter::item(std::string_view json) {
  if (place_ == Place::item) json_ += ',';
  if (place_ == Place::item && !indented_) json_ += ' ';
  if (place_ != Place::key) break_line();
  json_ += json;
  place_ = Place::item;
  return *this;
}

void JsonWriter::break_line() {
  if (indented_) json_.append(1, '\n').append(2 * depth_, ' ');
}

JsonWriter& JsonWriter::open(char bracket) {
  item({&bracket, 1});
  ++depth_;
  place_ = Place::opening;
  return *this;
}

JsonWriter& JsonWriter::close(char bracket) {
  --depth_;
  if (place_ == Place::item) break_line();
  json_ += bracket;
  place_ = Place::item;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  text(name);
  json_ += ": ";
  place_ = Place::key;
  return *this;
}

JsonWriter& JsonWriter::text(std::string_view text) {
  // Most keys and words need no escapes, and setting up the library's writer takes ten times as long as
  // copying. File names need not be UTF-8.
  if (!std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }))
    return item(nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
  item("\"");
  json_.append(text) += '"';
  return *this;
}

JsonWriter& JsonWriter::integer(int64_t integer) {
  std::array<char, 24> room{};
  return item({room.data(), std::to_chars(room.begin(), room.end(), integer).ptr});
}

// The fewest digits that read back as the same number, and as one that is no integer.
JsonWriter& JsonWriter::number(double number) {
  if (!std::isfinite(number)) return item("null");
  const bool is_plain = number == 0 || (std::abs(number) >= 1e-4 && std::abs(number) < 1e15);
  const std::chars_format form = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::array<char, 32> room{};
  item({room.data(), std::to_chars(room.begin(), room.end(), number, form).ptr});
  if (is_plain && number == std::trunc(number)) json_ += ".0";
  return *this;
}

JsonWriter& JsonWriter::value(const Value& value) {
  if (const auto* list = value.as<Value::List>()) {
    open_list();
    for (const Value& each : *list) this->value(each);
    return close_list();
  }
  if (const auto* table = value.as<Value::Table>()) {
    open_object();
    for (const Value::Member& member : *table) key(member.key).value(member.value);
    return close_object();
  }
  if (const auto* held = value.as<std::string>()) return text(*held);
  if (const auto* held = value.as<double>()) return number(*held);
  if (const auto* held = value.as<int64_t>()) return integer(*held);
  if (const auto* flag = value.as<bool>()) return item(*flag ? "true" : "false");
  if (const auto* numeral = value.as<Value::Numeral>()) return item(numeral->text);
  return item("null");
}

}  // namespace plait::io
