#include "plait/io/json_items.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/line_reader.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

bool is_space(char c) { return is_blank(c) || c == '\n' || c == '\r'; }

}  // namespace

JsonItems::JsonItems(Input input, TopObjects top_objects)
    : input_(std::move(input)), top_objects_(top_objects) {}

bool JsonItems::next(Value& item) {
  while (true) {
    if (!in_list_ && keys_.empty()) {
      if (peek() == kEnd) return false;
      if (input_.peek(kByteOrderMark.size()) == kByteOrderMark) {
        input_.take(kByteOrderMark.size());
      } else if (peek() == '{' && top_objects_ == TopObjects::whole) {
        item = take_item();
        return true;
      } else {
        if (peek() != '{' && peek() != '[') expect('[', "a list or an object");
        enter_or_pass();
      }
      continue;
    }
    if (peek() == (in_list_ ? ']' : '}')) {
      input_.take(1);
      if (!std::exchange(in_list_, false)) keys_.pop_back();
      is_first_ = false;
      continue;
    }
    if (!std::exchange(is_first_, false)) expect(',', in_list_ ? "',' or ']'" : "',' or '}'");
    if (in_list_) {
      item = take_item();
      return true;
    }
    if (peek() != '"') expect('"', "a key in double quotes");
    keys_.back() = *take_value(line_).as<std::string>();
    expect(':', "':'");
    enter_or_pass();
  }
}

// The next byte that is not white space.
int JsonItems::peek() {
  while (!input_.unread().empty() || input_.read_more()) {
    const char c = input_.unread().front();
    if (!is_space(c)) return static_cast<unsigned char>(c);
    line_ += c == '\n' ? 1 : 0;
    input_.take(1);
  }
  return kEnd;
}

void JsonItems::expect(char wanted, std::string_view description) {
  if (peek() == wanted) return input_.take(1);
  const std::string_view rest = input_.peek(20);
  reject_line(name(), line_,
              formatted("expected JSON: {}, got {}", description,
                        rest.empty() ? "the end of the file" : in_quotes(rest.substr(0, rest.find('\n')))));
}

void JsonItems::enter_or_pass() {
  const int opening = peek();
  if (opening != '[' && opening != '{') {
    take_value(line_);
    return;
  }
  if (keys_.size() == kMaxNesting)
    reject_line(name(), line_, formatted("nested deeper than the limit of {} levels", kMaxNesting));
  input_.take(1);
  in_list_ = opening == '[';
  if (!keys_.empty()) items_ = 0;
  if (!in_list_) keys_.emplace_back();
  is_first_ = true;
}

// Only finds where the value ends. Whether it is JSON is for the parser to say.
size_t JsonItems::measure_value() {
  int64_t depth = 0;
  bool in_text = false;
  size_t size = 0;
  do {
    for (const std::string_view bytes = input_.unread().substr(0, kMaxLineBytes + 1); size < bytes.size();
         ++size) {
      const char c = bytes[size];
      if (in_text) {
        if (c == '\\') ++size;
        in_text = c != '"';
        if (!in_text && depth == 0) return size + 1;
      } else if (c == '"') {
        in_text = true;
      } else if (c == '[' || c == '{') {
        if (++depth > kMaxNesting) return size + 1;
      } else if (depth == 0 && (c == ']' || c == '}' || c == ',' || is_space(c))) {
        return std::max<size_t>(size, 1);
      } else if ((c == ']' || c == '}') && --depth == 0) {
        return size + 1;
      }
    }
    if (size > kMaxLineBytes) {
      reject_line(
          name(), line_,
          formatted("the item that starts here is longer than the limit of {} MiB", kMaxLineBytes >> 20));
    }
  } while (input_.read_more());
  return input_.unread().size();
}

Value JsonItems::take_value(int64_t line) {
  const size_t size = measure_value();
  const std::string_view text = input_.unread().substr(0, size);
  Value value = parse_json(text, formatted("{}:{}", name(), line), kMaxValuesOnALine);
  line_ += std::ranges::count(text, '\n');
  input_.take(size);
  return value;
}

Value JsonItems::take_item() {
  peek();
  ++items_;
  item_line_ = line_ == 1 ? items_ : line_;
  return take_value(item_line_);
}

}  // namespace plait::io
