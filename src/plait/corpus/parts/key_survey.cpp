#include "plait/corpus/parts/key_survey.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "plait/corpus/parts/entities.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/limits.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::Value;

constexpr size_t kMostItems = 2000;
// Any further keys count as those that come after the sample.
constexpr size_t kMostKeys = io::kMaxCells;

class ItemCounter {
 public:
  explicit ItemCounter(KeySurvey& key) : key_(key) {}

  void add(std::string_view item) {
    ++items_;
    tags_ += looks_like_span_tag(item) ? 1 : 0;
    marks_ += item == "O" || (item.size() > 2 && looks_like_span_tag(item)) ? 1 : 0;
    numbers_ += io::parse_integer(item) ? 1 : 0;
    key_.bytes += std::ssize(item);
    hash_ = hash_ * 31 + std::hash<std::string_view>()(item);
    if (key_.items.size() < kMostItems && !key_.items.contains(item)) key_.items.emplace(item);
  }

  Shape shape() const {
    if (numbers_ == items_) return Shape::numbers;
    return marks_ > 0 && 4 * tags_ > 3 * items_ ? Shape::span_tags : Shape::words;
  }
  int64_t items() const { return items_; }
  size_t hash() const { return hash_; }

 private:
  KeySurvey& key_;
  int64_t items_ = 0, tags_ = 0, marks_ = 0, numbers_ = 0;
  size_t hash_ = 0;
};

bool is_nested(const Value& value) {
  return value.as<Value::List>() != nullptr || value.as<Value::Table>() != nullptr;
}

Shape shape_of_object(const Value& object) {
  const auto all = [&](const auto& fits) {
    return std::ranges::all_of(*object.as<Value::Table>(), fits, &Value::Member::value);
  };
  if (find_any(object, {"name", "choices"}) != nullptr) return Shape::scores;
  if (all([](const Value& value) {
        return value.as<std::string>() != nullptr && !io::parse_double(*value.as<std::string>());
      }))
    return Shape::slots;
  return all([](const Value& value) { return !is_nested(value); }) ? Shape::scores : Shape::other;
}

void add_value(KeySurvey& key, const Value& value, size_t object) {
  ItemCounter counter(key);
  std::optional<Shape> shape;
  if (const auto* text = value.as<std::string>()) {
    if (const std::optional<Value> literal = parse_literal(*text)) return add_value(key, *literal, object);
    for (std::string_view rest = io::trimmed(*text); !rest.empty();) counter.add(io::take_word(rest));
  } else if (const auto* list = value.as<Value::List>()) {
    ++key.lists;
    if (!list->empty() && is_nested(list->front()))
      shape = looks_like_entity(list->front()) ? Shape::entities : Shape::other;
    for (const Value& item : shape ? std::span<const Value>() : *list) {
      const auto* word = item.as<std::string>();
      key.phrases += word != nullptr && count_words(*word) > 1 ? 1 : 0;
      key.has_numbers = key.has_numbers || word == nullptr;
      counter.add(word != nullptr ? *word : text_of(item));
    }
  } else if (const auto* table = value.as<Value::Table>()) {
    if (!table->empty()) shape = shape_of_object(value);
  } else if (value.as<double>() != nullptr && !integer_of(value)) {
    shape = Shape::other;
  } else if (!value.is_null()) {
    counter.add(text_of(integer_of(value) ? Value(*integer_of(value)) : value));
  }
  KeySurvey::Cell& cell = key.cells.emplace_back(KeySurvey::Cell{object, counter.items()});
  if (!shape && counter.items() == 0) return;
  cell.hash = (shape ? std::hash<std::string>()(text_of(value)) : counter.hash()) | 1;
  ++key.filled;
  key.words += counter.items();
  ++key.shapes[static_cast<size_t>(shape.value_or(counter.shape()))];
}

// Calls `use` with the two cells of each object that has both keys.
template <class Use>
void for_each_pair(const KeySurvey& one, const KeySurvey& other, const Use& use) {
  auto second = other.cells.begin();
  for (const KeySurvey::Cell& first : one.cells) {
    while (second != other.cells.end() && second->object < first.object) ++second;
    if (second != other.cells.end() && second->object == first.object) use(first, *second);
  }
}

}  // namespace

bool KeySurvey::could_be_classes() const {
  constexpr int64_t kMostWords = 5;
  constexpr int64_t kFewValues = 3;
  if (meaning.is_bookkeeping || meaning.may_be_words() || filled == 0 || words > kMostWords * filled)
    return false;
  if (mostly(Shape::numbers)) return repeats() || (filled <= kFewValues && items.contains("0"));
  const bool are_fractions =
      std::ranges::all_of(items, [](const std::string& item) { return io::parse_double(item).has_value(); });
  return (mostly(Shape::words) && !are_fractions) || mostly(Shape::scores);
}

double KeySurvey::weight() const {
  constexpr int64_t kBytesOfAWord = 8;
  return static_cast<double>((bytes + kBytesOfAWord * (words - filled)) * distinct) /
         static_cast<double>(filled);
}

bool KeySurvey::meets(const KeySurvey& other) const {
  bool met = false;
  for_each_pair(*this, other, [&](const Cell&, const Cell&) { met = true; });
  return met;
}

bool KeySurvey::mirrors(const KeySurvey& other) const {
  const bool is_numbering = mostly(Shape::numbers) && !other.mostly(Shape::numbers);
  std::unordered_map<size_t, size_t> names;
  bool same = true;
  for_each_pair(*this, other, [&](const Cell& own, const Cell& others) {
    same =
        same && others.hash == (is_numbering ? names.emplace(own.hash, others.hash).first->second : own.hash);
  });
  return same;
}

std::vector<KeySurvey> survey_keys(std::span<const Value* const> sample) {
  std::vector<KeySurvey> keys;
  std::unordered_map<std::string_view, size_t> places;
  for (size_t object = 0; object < sample.size(); ++object) {
    for (const auto& [name, value] : *sample[object]->as<Value::Table>()) {
      if (!places.contains(name)) {
        if (keys.size() == kMostKeys) continue;
        places.emplace(name, keys.size());
        keys.push_back({name, meaning_of(name)});
      }
      add_value(keys[places[name]], value, object);
    }
  }
  for (KeySurvey& key : keys) {
    std::set<size_t> hashes = {0};
    for (const KeySurvey::Cell& cell : key.cells) hashes.insert(cell.hash);
    key.distinct = std::ssize(hashes) - 1;
  }
  return keys;
}

void count_aligned(std::span<KeySurvey> keys, std::span<const Value* const> sample,
                   std::span<const std::string> token_keys, std::span<const std::string> text_keys) {
  std::vector<int64_t> lengths(sample.size());
  for (const std::span<const std::string> names : {text_keys, token_keys}) {
    for (const KeySurvey& key : keys) {
      if (std::ranges::find(names, key.name) == names.end()) continue;
      for (const KeySurvey::Cell& cell : key.cells)
        lengths[cell.object] = cell.items > 0 ? cell.items : lengths[cell.object];
    }
  }
  for (KeySurvey& key : keys) {
    key.aligned = std::ranges::count_if(key.cells, [&](const KeySurvey::Cell& cell) {
      return cell.items > 0 && cell.items == lengths[cell.object];
    });
  }
}

}  // namespace plait::corpus
