#include "plait/io/settings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

std::string describe(const Value& value) {
  if (value.as<Value::List>() != nullptr) return "a list";
  if (value.as<Value::Table>() != nullptr) return "a table";
  if (const auto* text = value.as<std::string>()) return formatted("the text {}", in_quotes(*text));
  if (const auto* number = value.as<double>(); number != nullptr && !std::isfinite(*number)) {
    return formatted("{}", *number);
  }
  return to_json(value);
}

std::string describe(IntegerRange range) {
  if (range.most == IntegerRange().most) return formatted("a whole number of at least {}", range.least);
  return formatted("a whole number from {} to {}", range.least, range.most);
}

std::string describe(NumberRange range) {
  std::string text = "a number";
  if (std::isfinite(range.least))
    text += formatted(" {} {}", range.open_below ? "above" : "of at least", range.least);
  if (std::isfinite(range.most))
    text += formatted(" and {} {}", range.open_above ? "below" : "at most", range.most);
  return text;
}

bool holds(IntegerRange range, const Value& value) {
  const auto* integer = value.as<int64_t>();
  return integer != nullptr && *integer >= range.least && *integer <= range.most;
}

bool holds(NumberRange range, double number) {
  return std::isfinite(number) && (range.open_below ? number > range.least : number >= range.least) &&
         (range.open_above ? number < range.most : number <= range.most);
}

std::string place(std::string_view file, const Value& value) {
  return value.line() > 0 ? formatted("{}:{}", file, value.line()) : std::string(file);
}

}  // namespace

Settings::Settings(Value& table, std::string file, std::string title)
    : table_(&table), file_(std::move(file)), title_(std::move(title)) {
  if (table.as<Value::Table>() == nullptr) {
    reject({}, formatted("{} must be a table of settings, got {}", title_, describe(table)));
  }
}

void Settings::allow(const Names& keys) const {
  for (const Value::Member& member : *table_->as<Value::Table>()) {
    if (std::ranges::find(keys, member.key) != keys.end()) continue;
    reject(member.key, formatted("{}: {}", title_, unknown_name("key", member.key, keys)));
  }
}

Names Settings::keys() const {
  Names keys;
  for (const Value::Member& member : *table_->as<Value::Table>()) keys.push_back(member.key);
  return keys;
}

bool Settings::flag(std::string_view key, bool fallback) {
  const Value& value = get(key, fallback);
  if (value.as<bool>() == nullptr) reject_value(key, value, "true or false");
  return *value.as<bool>();
}

int64_t Settings::integer(std::string_view key, IntegerRange range, std::optional<int64_t> fallback) {
  const Value& value = get(key, fallback);
  if (!holds(range, value)) reject_value(key, value, describe(range));
  return *value.as<int64_t>();
}

double Settings::number(std::string_view key, NumberRange range, std::optional<double> fallback) {
  const Value& value = get(key, fallback);
  double number = std::nan("");
  if (const auto* real = value.as<double>()) number = *real;
  if (const auto* integer = value.as<int64_t>()) number = static_cast<double>(*integer);
  if (!holds(range, number)) reject_value(key, value, describe(range));
  return number;
}

std::string Settings::text(std::string_view key, const std::optional<std::string>& fallback) {
  const Value& value = get(key, fallback);
  const auto* text = value.as<std::string>();
  if (text == nullptr || text->empty()) reject_value(key, value, "some text in quotes");
  return *text;
}

size_t Settings::choice(std::string_view key, const Names& names,
                        const std::optional<std::string>& fallback) {
  const std::string name = text(key, fallback);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reject(key, unknown_name(key, name, names));
  return found - names.begin();
}

Names Settings::texts(std::string_view key, const std::optional<std::string>& fallback) {
  const auto* list = get(key, fallback).as<Value::List>();
  if (list == nullptr) return {text(key)};
  Names texts;
  for (const Value& item : *list) {
    if (item.as<std::string>() == nullptr) reject_value(key, item, "a list of texts in quotes");
    texts.push_back(*item.as<std::string>());
  }
  return texts;
}

std::vector<int64_t> Settings::integers(std::string_view key, IntegerRange range) {
  const Value& value = get(key, std::nullopt);
  if (value.as<Value::List>() == nullptr) reject_value(key, value, "a list");
  std::vector<int64_t> integers;
  for (const Value& item : *value.as<Value::List>()) {
    if (!holds(range, item)) reject_value(key, item, formatted("a list, each item {}", describe(range)));
    integers.push_back(*item.as<int64_t>());
  }
  return integers;
}

Settings Settings::table(std::string_view key) { return {get(key, Value::Table()), file_, in_quotes(key)}; }

std::vector<Settings> Settings::tables(std::string_view key) {
  Value& value = get(key, std::nullopt);
  if (value.as<Value::List>() == nullptr) {
    reject_value(key, value, formatted("a list of tables, each headed [[{}]]", key));
  }
  std::vector<Settings> tables;
  for (Value& item : *value.as<Value::List>()) {
    tables.emplace_back(item, file_, formatted("item {} of {}", tables.size() + 1, in_quotes(key)));
  }
  return tables;
}

std::vector<std::pair<std::string, Settings>> Settings::members() {
  std::vector<std::pair<std::string, Settings>> members;
  for (auto& [key, value] : *table_->as<Value::Table>()) {
    members.emplace_back(key, Settings(value, file_, in_quotes(key)));
  }
  return members;
}

std::string Settings::where(std::string_view key) const {
  const Value* value = table_->find(key);
  return place(file_, value != nullptr && value->line() > 0 ? *value : *table_);
}

void Settings::reject(std::string_view key, std::string_view problem) const {
  fail<FileError>("{}: {}", where(key), problem);
}

Value& Settings::get(std::string_view key, const std::optional<Value>& fallback) {
  if (Value* value = table_->find(key)) return *value;
  if (!fallback) reject(key, formatted("{} lacks the key {}", title_, in_quotes(key)));
  return table_->set(key, *fallback);
}

void Settings::reject_value(std::string_view key, const Value& value, std::string_view expected) const {
  reject(key, formatted("{} must be {}, got {}", in_quotes(key), expected, describe(value)));
}

std::string unknown_name(std::string_view what, std::string_view name, const Names& known) {
  if (known.empty()) return formatted("unknown {} {}", what, in_quotes(name));
  return formatted("unknown {} {}; {}", what, in_quotes(name), suggestion(name, known));
}

}  // namespace plait::io
