#include "plait/io/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/json_writer.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

using Json = nlohmann::json;

class Builder final : public nlohmann::json_sax<Json> {
 public:
  Builder(std::string_view file, int64_t most_values, JsonNumbers numbers)
      : file_(file), most_values_(most_values), as_written_(numbers == JsonNumbers::as_written) {}

  Value take() { return std::move(root_); }

  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t integer) override { return add(integer); }
  bool number_unsigned(uint64_t count) override {
    if (std::in_range<int64_t>(count)) return add(static_cast<int64_t>(count));
    return number_float(static_cast<double>(count), std::to_string(count));
  }
  bool number_float(double number, const std::string& text) override {
    return as_written_ ? add(Value::Numeral{text}) : add(number);
  }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }

  bool start_array(size_t /*size*/) override { return open(Value::List()); }
  bool start_object(size_t /*size*/) override { return open(Value::Table()); }
  bool key(std::string& name) override {
    open_.back().as<Value::Table>()->push_back({std::move(name), {}});
    return true;
  }
  bool end_array() override { return close(); }
  bool end_object() override {
    std::vector<std::string_view> keys;
    for (const Value::Member& member : *open_.back().as<Value::Table>()) keys.emplace_back(member.key);
    std::ranges::sort(keys);
    if (const auto twice = std::ranges::adjacent_find(keys); twice != keys.end()) {
      fail<FileError>("{}: the key {} stands twice in one object", file_, in_quotes(*twice));
    }
    return close();
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const Json::exception& error) override {
    constexpr size_t kLongestMessage = 200;  // it quotes the last token, however long
    const std::string_view message = error.what();
    fail<FileError>("{}: expected JSON: {}", file_,
                    printable(message.substr(message.find(' ') + 1, kLongestMessage)));
  }

 private:
  bool add(Value value) {
    if (++values_ > most_values_)
      fail<FileError>("{}: more than the limit of {}", file_, counted(most_values_, "value"));
    if (open_.empty()) {
      root_ = std::move(value);
    } else if (auto* list = open_.back().as<Value::List>()) {
      list->push_back(std::move(value));
    } else {
      open_.back().as<Value::Table>()->back().value = std::move(value);
    }
    return true;
  }

  bool open(Value container) {
    if (open_.size() == kMaxNesting) {
      fail<FileError>("{}: nested deeper than the limit of {} levels", file_, kMaxNesting);
    }
    open_.push_back(std::move(container));
    return true;
  }

  bool close() {
    Value container = std::move(open_.back());
    open_.pop_back();
    return add(std::move(container));
  }

  std::string_view file_;
  int64_t most_values_;
  bool as_written_;
  int64_t values_ = 0;
  Value root_;
  std::vector<Value> open_;
};

}  // namespace

Value parse_json(std::string_view text, std::string_view file, int64_t most_values, JsonNumbers numbers) {
  Builder builder(file, most_values, numbers);
  Json::sax_parse(text, &builder);
  return builder.take();
}

std::string to_json(const Value& value, JsonStyle style) { return JsonWriter(style).value(value).take(); }

}  // namespace plait::io
