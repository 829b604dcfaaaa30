#pragma once

#include <cstdint>
#include <list>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace plait::io {

// A document or a part of one. JSON and TOML both read into this, so one checker serves both.
class Value {
 public:
  struct Member;
  using List = std::vector<Value>;
  using Table = std::list<Member>;  // in the document's order; adding a member moves no other
  // A number as it was written, where a double would print it back otherwise.
  struct Numeral {
    std::string text;
  };

  // NOLINTBEGIN(google-explicit-constructor)
  Value();
  Value(bool flag);
  Value(int64_t integer);
  Value(int integer) : Value(int64_t{integer}) {}
  Value(double number);
  Value(std::string text);
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(Numeral numeral);
  Value(List list);
  Value(Table table);
  // NOLINTEND(google-explicit-constructor)

  // Out of line, because they are large and recursive.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <class Range>
  static Value list_of(const Range& items) {
    return List(items.begin(), items.end());
  }

  bool is_null() const { return as<std::monostate>() != nullptr; }
  // Null unless the value is a T: bool, int64_t, double, std::string, Numeral, List or Table.
  template <class T>
  const T* as() const {
    return std::get_if<T>(&content_);
  }
  template <class T>
  T* as() {
    return std::get_if<T>(&content_);
  }

  // Null unless this is a table that has the key.
  const Value* find(std::string_view key) const;
  Value* find(std::string_view key);
  // These two are for tables.
  Value& set(std::string_view key, Value value);
  void erase(std::string_view key);

  // Where it stands in its file; 0 if that is not known.
  int64_t line() const { return line_; }
  void set_line(int64_t line) { line_ = line; }

 private:
  std::variant<std::monostate, bool, int64_t, double, std::string, Numeral, List, Table> content_;
  int64_t line_ = 0;
};

struct Value::Member {
  std::string key;
  Value value;
};

}  // namespace plait::io
