#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/value.h"

// Reads the files of a checkpoint's tokenizer, within the limits.
namespace plait::text::subwords {

std::string read_limited(const std::filesystem::path& path);
// Numbers that are no integers stay as they are written.
io::Value read_json(const std::filesystem::path& path);

// A place in a JSON file, which may be empty. Null counts as absent, and unknown keys are passed over, as
// by `tokenizers`. Errors name the file and the keys that lead there. The value and the name must outlive it.
class Field {
 public:
  Field(const io::Value& root, std::string_view file) : value_(&root), file_(file) {}

  bool absent() const { return value_ == nullptr || value_->is_null(); }
  bool is_table() const { return !absent() && value_->as<io::Value::Table>() != nullptr; }
  Field operator[](std::string_view key) const;
  // The same without the search, for a loop over `table`.
  Field member(std::string_view key, const io::Value* value) const;

  // Each throws if the value has another type, or is absent and has no fallback.
  bool flag(std::optional<bool> fallback = {}) const;
  int64_t integer(std::optional<int64_t> fallback = {}) const;
  std::string_view text(std::optional<std::string_view> fallback = {}) const;
  const io::Value::List& list() const;
  const io::Value::Table& table() const;
  // Of a list. None if it is absent.
  std::vector<Field> items() const;

  [[noreturn]] void expected(std::string_view what) const;
  // For something that is valid, and that plait does not implement.
  [[noreturn]] void refuse(std::string_view what) const;

 private:
  Field(const io::Value* value, std::string_view file, std::string keys)
      : value_(value), file_(file), keys_(std::move(keys)) {}

  template <class T>
  const T& as(std::string_view what) const;

  const io::Value* value_;
  std::string_view file_;
  std::string keys_;
};

}  // namespace plait::text::subwords
