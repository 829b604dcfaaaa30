#include "plait/corpus/parts/markup.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/json.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

constexpr size_t kNone = std::string_view::npos;
// This bounds the search for the end of each, which keeps the time linear.
constexpr size_t kLongestAnnotation = 2048;

bool is_label(std::string_view name) {
  const auto fits = [](char c) {
    return static_cast<unsigned char>(c) >= 0x80 || std::isalnum(c) != 0 || c == '_' || c == '-' ||
           c == '.' || c == '/';
  };
  return !name.empty() && std::ranges::all_of(name, fits) && name.front() != '/' && name.front() != '.' &&
         name.find_first_not_of("0123456789") != kNone;
}

bool is_link(std::string_view target) {
  for (const char* ending : {".com", ".org", ".net", ".md", ".html", ".pdf", ".png", ".jpg"}) {
    if (target.ends_with(ending)) return true;
  }
  return target.find("://") != kNone || target.starts_with("www.") || target.starts_with("mailto:");
}

// The size of the JSON object or list that `text` starts with, or 0.
size_t measure_json(std::string_view text) {
  int depth = 0;
  bool in_text = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (in_text && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_text = !in_text;
    } else if (!in_text && (text[i] == '{' || text[i] == '[')) {
      if (++depth > io::kMaxNesting) return 0;
    } else if (!in_text && (text[i] == '}' || text[i] == ']') && --depth == 0) {
      return i + 1;
    }
  }
  return 0;
}

class MarkupReader {
 public:
  MarkupReader(std::string_view marked, Markup markup) : rest_(marked), markup_(markup) {}

  MarkedText read() {
    for (size_t close = rest_.find(']'); close != kNone; close = rest_.find(']')) {
      const size_t open = rest_.substr(0, close).rfind('[');
      if (open != kNone) append(take(open));
      const std::string_view bracketed = take(close + 1 - (open == kNone ? 0 : open));
      const std::string_view inside = bracketed.substr(1, bracketed.size() - 2);
      if (open == kNone || inside.empty() || !(take_label(inside) || take_json(inside) || read_colon(inside)))
        append(bracketed);
    }
    append(rest_);
    return std::move(result_);
  }

 private:
  std::string_view take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  void append(std::string_view text) {
    result_.text += text;
    length_ += io::count_code_points(text);
  }

  void add(std::string_view text, std::vector<data::Entity> entities) {
    const int64_t start = length_;
    append(text);
    for (data::Entity& entity : entities) {
      entity.start = start;
      entity.end = length_;
      if (entity.value == text) entity.value.clear();
      result_.entities.push_back(std::move(entity));
    }
    if (std::ssize(result_.entities) > io::kMaxSequenceLength)
      fail("the sentence is longer than the limit of {}", io::counted(io::kMaxSequenceLength, "token"));
  }

  bool take_label(std::string_view text) {
    const size_t close = rest_.starts_with('(') ? rest_.substr(0, kLongestAnnotation).find(')') : kNone;
    if (close == kNone) return false;
    const std::string_view target = rest_.substr(1, close - 1);
    const size_t colon = target.find(':');
    const std::string_view label = io::trimmed(target.substr(0, colon));
    if (label.empty() || (markup_ == Markup::wary && (!is_label(label) || is_link(target)))) return false;
    take(close + 1);
    const std::string_view value = colon == kNone ? "" : io::trimmed(target.substr(colon + 1));
    add(text, {{.label = std::string(label), .value = std::string(value)}});
    return true;
  }

  bool take_json(std::string_view text) {
    const bool is_list = rest_.starts_with('[') && io::trimmed(rest_.substr(1, 16)).starts_with('{');
    if (!is_list && !rest_.starts_with('{')) return false;
    const std::string_view near = rest_.substr(0, kLongestAnnotation);
    if (markup_ == Markup::wary && near.substr(0, 200).find("\"entity\"") == kNone) return false;
    const size_t size = measure_json(near);
    if (size == 0)
      fail("the annotation of {} has no end; expected one such as {{\"entity\": \"city\"}}",
           io::in_quotes(text));
    io::Value objects;
    try {
      objects = io::parse_json(take(size), formatted("the annotation of {}", io::in_quotes(text)));
    } catch (const FileError& error) {
      throw Error(error.what());
    }
    if (!is_list) objects = io::Value::List(1, objects);
    std::vector<data::Entity> entities;
    for (const io::Value& object : *objects.as<io::Value::List>()) {
      entities.push_back({.label = text_at(object, "entity"),
                          .value = text_at(object, "value"),
                          .role = text_at(object, "role"),
                          .group = text_at(object, "group")});
      if (entities.back().label.empty())
        fail("the annotation of {} lacks the key 'entity'", io::in_quotes(text));
    }
    add(text, std::move(entities));
    return true;
  }

  bool read_colon(std::string_view inside) {
    const std::string_view joint = markup_ == Markup::wary ? " : " : ":";
    const size_t colon = inside.find(joint);
    if (markup_ == Markup::rasa || colon == kNone) return false;
    const std::string_view label = io::trimmed(inside.substr(0, colon));
    const std::string_view text = io::trimmed(inside.substr(colon + joint.size()));
    if (!is_label(label) || text.empty()) return false;
    add(text, {{.label = std::string(label)}});
    return true;
  }

  std::string_view rest_;
  Markup markup_;
  MarkedText result_;
  int64_t length_ = 0;
};

}  // namespace

MarkedText read_markup(std::string_view marked, Markup markup) { return MarkupReader(marked, markup).read(); }

bool has_mistyped_markup(std::string_view text) {
  if (std::ranges::count(text, '[') != std::ranges::count(text, ']') || text.find(")[") != kNone) return true;
  for (size_t close = text.find(']'); close != kNone; close = text.find(']', close + 1)) {
    const std::string_view after = io::trimmed(text.substr(close + 1, kLongestAnnotation));
    if (after.starts_with('{') || (after.starts_with('(') && !is_link(after.substr(1, after.find(')') - 1))))
      return true;
  }
  return false;
}

}  // namespace plait::corpus
