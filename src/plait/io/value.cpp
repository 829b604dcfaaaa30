#include "plait/io/value.h"

#include <algorithm>
#include <utility>

namespace plait::io {

Value::Value() = default;
Value::Value(bool flag) : content_(flag) {}
Value::Value(int64_t integer) : content_(integer) {}
Value::Value(double number) : content_(number) {}
Value::Value(std::string text) : content_(std::move(text)) {}
Value::Value(Numeral numeral) : content_(std::move(numeral)) {}
Value::Value(List list) : content_(std::move(list)) {}
Value::Value(Table table) : content_(std::move(table)) {}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) = default;
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

const Value* Value::find(std::string_view key) const {
  const auto* table = as<Table>();
  if (table == nullptr) return nullptr;
  const auto member = std::ranges::find(*table, key, &Member::key);
  return member == table->end() ? nullptr : &member->value;
}

Value* Value::find(std::string_view key) { return const_cast<Value*>(std::as_const(*this).find(key)); }

Value& Value::set(std::string_view key, Value value) {
  if (Value* present = find(key)) return *present = std::move(value);
  auto& table = std::get<Table>(content_);
  table.push_back({std::string(key), std::move(value)});
  return table.back().value;
}

void Value::erase(std::string_view key) {
  std::get<Table>(content_).remove_if([&](const Member& member) { return member.key == key; });
}

}  // namespace plait::io
