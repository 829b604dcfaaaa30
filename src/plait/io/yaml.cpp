#include "plait/io/yaml.h"

#include <yaml.h>

#include <algorithm>
#include <map>
#include <new>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::io {
namespace {

// libyaml compares each of these with all before it.
constexpr int64_t kMaxDirectives = 1000;

std::string_view view_of(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

class Events {
 public:
  Events(std::string_view text, const std::string& file) : text_(text), file_(file) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text.data()), text.size());
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
  }
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  const yaml_event_t& next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_;
    if (parser_.error == YAML_MEMORY_ERROR) throw std::bad_alloc();
    const int64_t lines_before = parser_.error == YAML_READER_ERROR
                                     ? std::ranges::count(text_.substr(0, parser_.problem_offset), '\n')
                                     : static_cast<int64_t>(parser_.problem_mark.line);
    const std::string context = parser_.context != nullptr ? formatted(" {}", parser_.context) : "";
    reject_line(file_, lines_before + 1, formatted("expected YAML: {}{}", parser_.problem, context));
  }

 private:
  std::string_view text_;
  const std::string& file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

class DocumentBuilder {
 public:
  DocumentBuilder(std::string_view text, const std::string& file) : events_(text, file), file_(file) {}

  std::vector<Value> documents() {
    std::vector<Value> documents;
    for (advance(); event_->type != YAML_STREAM_END_EVENT; advance()) {
      if (event_->type != YAML_DOCUMENT_START_EVENT) continue;
      advance();
      documents.push_back(node(0));
    }
    return documents;
  }

 private:
  struct Size {
    int64_t values = 0, bytes = 0;
  };
  struct Anchored {
    Value value;
    Size size;
    int height = 0;
  };

  void advance() { event_ = &events_.next(); }
  int64_t line() const { return static_cast<int64_t>(event_->start_mark.line) + 1; }
  [[noreturn]] void reject(std::string_view problem) const { reject_line(file_, line(), problem); }

  void spend(Size size) {
    spent_.values += size.values;
    spent_.bytes += size.bytes;
    if (spent_.values > kMaxYamlValues || spent_.bytes > kMaxYamlBytes) {
      reject(formatted("with its aliases written out, the file is past the limit of {} or {} MiB",
                       counted(kMaxYamlValues, "value"), kMaxYamlBytes >> 20));
    }
  }

  void reach(int depth) {
    if (depth > kMaxNesting) reject(formatted("nested deeper than the limit of {} levels", kMaxNesting));
    deepest_ = std::max(deepest_, depth);
  }

  Value node(int depth) {
    if (event_->type == YAML_ALIAS_EVENT) return alias(depth);
    const Size before = spent_;
    const int deepest_outside = std::exchange(deepest_, 0);
    reach(depth);
    spend({.values = 1});
    int64_t first_line = line();
    std::string anchor;
    Value value;
    if (event_->type == YAML_SCALAR_EVENT) {
      const yaml_scalar_style_t style = event_->data.scalar.style;
      if (style == YAML_LITERAL_SCALAR_STYLE || style == YAML_FOLDED_SCALAR_STYLE) ++first_line;
      anchor = view_of(event_->data.scalar.anchor);
      value = scalar();
    } else if (event_->type == YAML_SEQUENCE_START_EVENT) {
      anchor = view_of(event_->data.sequence_start.anchor);
      value = list(depth);
    } else {
      anchor = view_of(event_->data.mapping_start.anchor);
      value = table(depth);
    }
    value.set_line(first_line);
    if (!anchor.empty()) {
      const Size size{spent_.values - before.values, spent_.bytes - before.bytes};
      spend(size);
      anchors_[anchor] = {value, size, deepest_ - depth};
    }
    deepest_ = std::max(deepest_, deepest_outside);
    return value;
  }

  Value alias(int depth) {
    const std::string name(view_of(event_->data.alias.anchor));
    const auto found = anchors_.find(name);
    if (found == anchors_.end()) reject(formatted("the alias {} has no anchor before it", in_quotes(name)));
    spend(found->second.size);
    reach(depth + found->second.height);
    return found->second.value;
  }

  Value scalar() {
    const auto& scalar = event_->data.scalar;
    const std::string_view text(reinterpret_cast<const char*>(scalar.value), scalar.length);
    spend({.bytes = std::ssize(text)});
    const bool is_null =
        scalar.style == YAML_PLAIN_SCALAR_STYLE && (text.empty() || text == "~" || text == "null");
    return is_null ? Value() : Value(text);
  }

  Value list(int depth) {
    Value::List items;
    for (advance(); event_->type != YAML_SEQUENCE_END_EVENT; advance()) items.push_back(node(depth + 1));
    return items;
  }

  Value table(int depth) {
    Value::Table members;
    std::set<std::string_view> keys;
    Value::List merged;
    for (advance(); event_->type != YAML_MAPPING_END_EVENT; advance()) {
      Value key = node(depth + 1);
      if (!key.is_null() && key.as<std::string>() == nullptr) reject("expected a key that is text");
      std::string name = key.is_null() ? "null" : std::move(*key.as<std::string>());
      if (keys.contains(name)) reject(formatted("the key {} stands twice in one mapping", in_quotes(name)));
      advance();
      Value value = node(depth + 1);
      if (name == "<<") {
        merged = value.as<Value::List>() ? std::move(*value.as<Value::List>()) : Value::List(1, value);
      } else {
        keys.insert(members.emplace_back(Value::Member{std::move(name), std::move(value)}).key);
      }
    }
    for (Value& other : merged) {
      if (other.as<Value::Table>() == nullptr) reject("expected a mapping after '<<'");
      for (Value::Member& member : *other.as<Value::Table>()) {
        if (!keys.contains(member.key)) keys.insert(members.emplace_back(std::move(member)).key);
      }
    }
    return members;
  }

  Events events_;
  const std::string& file_;
  const yaml_event_t* event_ = nullptr;
  std::map<std::string, Anchored> anchors_;
  Size spent_;
  int deepest_ = 0;  // within the node that is being built
};

}  // namespace

std::vector<Value> read_yaml(LineReader lines) {
  std::string text;
  int64_t directives = 0;
  for (std::string_view line; lines.next(line);) {
    if (std::ssize(text) + std::ssize(line) > kMaxYamlBytes)
      lines.reject(formatted("the file is larger than the limit of {} MiB for YAML", kMaxYamlBytes >> 20));
    for (size_t at = line.find("%TAG"); at != std::string_view::npos; at = line.find("%TAG", at + 1)) {
      if (++directives > kMaxDirectives)
        lines.reject(formatted("more than the limit of {}", counted(kMaxDirectives, "%TAG directive")));
    }
    text.append(line).push_back('\n');
  }
  return DocumentBuilder(text, lines.name()).documents();
}

}  // namespace plait::io
