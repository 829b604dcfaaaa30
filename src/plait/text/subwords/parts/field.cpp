#include "plait/text/subwords/parts/field.h"

#include "plait/core/format.h"
#include "plait/io/file.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/limits.h"

namespace plait::text::subwords {

std::string read_limited(const std::filesystem::path& path) {
  const io::File file = io::File::open(path);
  const int64_t size = file.size();
  if (size > kMaxFileBytes)
    fail<FileError>("{}: larger than the limit of {} MiB", file.name(), kMaxFileBytes >> 20);
  return file.read_exactly(size);
}

io::Value read_json(const std::filesystem::path& path) {
  return io::parse_json(read_limited(path), path.string(), kMaxJsonValues, io::JsonNumbers::as_written);
}

template <class T>
const T& Field::as(std::string_view what) const {
  const T* content = absent() ? nullptr : value_->as<T>();
  if (content == nullptr) expected(what);
  return *content;
}

Field Field::operator[](std::string_view key) const {
  if (!absent() && !is_table()) expected("an object");
  return member(key, absent() ? nullptr : value_->find(key));
}

Field Field::member(std::string_view key, const io::Value* value) const {
  return {value, file_, keys_.empty() ? std::string(key) : formatted("{}.{}", keys_, key)};
}

bool Field::flag(std::optional<bool> fallback) const {
  return absent() && fallback ? *fallback : as<bool>("true or false");
}

int64_t Field::integer(std::optional<int64_t> fallback) const {
  return absent() && fallback ? *fallback : as<int64_t>("an integer");
}

std::string_view Field::text(std::optional<std::string_view> fallback) const {
  return absent() && fallback ? *fallback : as<std::string>("text");
}

const io::Value::List& Field::list() const { return as<io::Value::List>("a list"); }
const io::Value::Table& Field::table() const { return as<io::Value::Table>("an object"); }

std::vector<Field> Field::items() const {
  std::vector<Field> fields;
  if (absent()) return fields;
  for (const io::Value& item : list()) fields.push_back({&item, file_, keys_});
  return fields;
}

void Field::expected(std::string_view what) const {
  fail<FileError>("{}: expected {} to be {}", file_, keys_.empty() ? "the file" : io::printable(keys_), what);
}

void Field::refuse(std::string_view what) const {
  fail<FileError>("{}: {}{}plait does not implement {}", file_, io::printable(keys_),
                  keys_.empty() ? "" : ": ", what);
}

}  // namespace plait::text::subwords
