#include "plait/corpus/parts/json_records.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/names.h"
#include "plait/io/json.h"
#include "plait/io/json_items.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using TopObjects = io::JsonItems::TopObjects;

class JsonLines final : public Items {
 public:
  explicit JsonLines(io::LineReader lines) : lines_(std::move(lines)) {}

  bool next(io::Value& item) override {
    for (std::string_view line; lines_.next(line);) {
      if (io::trimmed(line).empty()) continue;
      item = io::parse_json(line, formatted("{}:{}", lines_.name(), lines_.line_number()),
                            io::kMaxValuesOnALine);
      return true;
    }
    return false;
  }
  int64_t line() const override { return lines_.line_number(); }
  io::Place place() const override { return lines_.place(); }

 private:
  io::LineReader lines_;
};

class JsonList final : public Items {
 public:
  JsonList(io::Input input, TopObjects top_objects, std::string_view wanted)
      : items_(std::move(input), top_objects), wanted_(wanted) {}

  bool next(io::Value& item) override {
    while (items_.next(item)) {
      if (items_.keys().empty()) return true;
      if (is_in_the_list(items_.keys().back(), item)) return true;
    }
    if (!wanted_.empty() && !taken_ && !passed_.empty())
      fail<FileError>("{}: there is no list {}; {}", items_.name(), io::in_quotes(wanted_),
                      io::suggestion(wanted_, passed_));
    return false;
  }
  int64_t line() const override { return items_.line(); }
  io::Place place() const override { return {items_.position()}; }
  bool can_resume() const override { return false; }

  void tell(Account& account) const override {
    if (taken_)
      account.notes.push_back(formatted("took the records from the list {}", io::in_quotes(*taken_)));
  }

 private:
  // Lists of plain values, such as the names of the labels, hold no records.
  bool is_in_the_list(const std::string& key, const io::Value& item) {
    constexpr size_t kMostNames = 100;
    if (key == taken_) return true;
    if (item.as<io::Value::Table>() == nullptr && item.as<io::Value::List>() == nullptr) return false;
    if (!wanted_.empty() && key != wanted_) {
      if (passed_.size() < kMostNames && (passed_.empty() || passed_.back() != key)) passed_.push_back(key);
      return false;
    }
    if (taken_) {
      io::reject_line(items_.name(), line(),
                      formatted("both the lists {} and {} could hold the records; pass --fields list={}",
                                io::in_quotes(*taken_), io::in_quotes(key), io::in_quotes(*taken_)));
    }
    taken_ = key;
    return true;
  }

  io::JsonItems items_;
  std::string wanted_;
  std::optional<std::string> taken_;
  std::vector<std::string> passed_;
};

bool is_named_as_lines(const Head& head) { return head.extension == ".jsonl" || head.extension == ".ndjson"; }

}  // namespace

bool wraps_its_records(const Head& head) {
  const JsonOutline& json = head.json;
  if (!json.opening.starts_with('{') || json.has_several_values || !json.has_list_of_records ||
      is_named_as_lines(head))
    return false;
  if (json.has(1, "result") && json.has(0, "annotations")) return false;
  return json.keys.empty() || std::ranges::none_of(json.keys[0], [](const std::string& key) {
           const Meaning meaning = meaning_of(key);
           return std::min({meaning.text, meaning.tokens, meaning.markup}) <= Rank::plain;
         });
}

bool is_json_lines(const Head& head) {
  const JsonOutline& json = head.json;
  if (json.opening.empty()) return true;
  if (json.opening.starts_with('[') && json.opening != "[\"") return false;
  if (wraps_its_records(head)) return false;
  const std::vector<std::string_view> first = head.lines(1);
  return json.first_line_is_whole || first.empty() || (is_named_as_lines(head) && first[0].size() > 1);
}

std::unique_ptr<Reader> read_json_records(Source& source, const Tool& tool) {
  const std::string_view list = field_of(source.options, "list");
  if (source.start.layout.has_value() || is_json_lines(source.head))
    return read_objects(source, std::make_unique<JsonLines>(source.take_lines()), tool);
  const TopObjects top_objects =
      wraps_its_records(source.head) || !list.empty() ? TopObjects::entered : TopObjects::whole;
  return read_objects(source, std::make_unique<JsonList>(std::move(*source.input), top_objects, list), tool);
}

}  // namespace plait::corpus
