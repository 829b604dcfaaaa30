#include "plait/corpus/parts/entities.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/tags.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"

namespace plait::corpus {

using io::in_quotes;
using io::Value;

// An entity as its file gives it.
struct EntityReader::Mention {
  data::Entity entity;
  std::optional<std::string> text;
  bool is_placed = false;  // by plait, and so in code points
};

namespace {

using Mention = EntityReader::Mention;

constexpr std::array kUnits = {Unit::code_points, Unit::utf16, Unit::utf8, Unit::composed};
constexpr std::array kUnitOptions = {"code-points", "utf-16", "utf-8", "nfc"};
constexpr std::array kUnitNames = {"code points", "UTF-16 units", "bytes", "composed characters"};
// Each search reads the whole text.
constexpr int64_t kMostSearches = 100;
constexpr size_t kMostPadding = 100;  // of white space around an entity

constexpr size_t index_of(Unit unit) { return static_cast<size_t>(unit); }

const Value* start_of(const Value& item) {
  return find_any(item, {"start", "start_offset", "startPos", "startCharIndex", "start_char", "startIndex",
                         "start_index", "begin", "offset"});
}

const Value* label_of(const Value& item) {
  return find_any(item, {"label", "entity", "labels", "type", "slot", "slot_name", "entityName",
                         "entity_type", "entity_group", "tag", "category", "name"});
}

int64_t offset_of(const Value* value, std::string_view key) {
  constexpr int64_t kFarthest = int64_t{1} << 40;
  if (value == nullptr) fail("an entity lacks the key '{}'", key);
  const std::optional<int64_t> offset = integer_of(*value);
  if (!offset || *offset < 0 || *offset > kFarthest)
    fail("an entity's '{}' must be a whole number of at least 0, got {}", key, in_quotes(text_of(*value)));
  return *offset;
}

int64_t end_of(const Value& item, int64_t start) {
  // LUIS names the last character.
  if (const Value* last = find_any(item, {"endPos", "endCharIndex"})) return offset_of(last, "endPos") + 1;
  const Value* end =
      find_any(item, {"end", "end_offset", "end_char", "endIndex", "end_index", "exclusive_end"});
  if (const Value* length = find_any(item, {"length"}); length != nullptr && end == nullptr)
    return start + offset_of(length, "length");
  return offset_of(end, "end");
}

// Label Studio gives one entity several labels.
void add_labelled(Mention mention, const Value* label, const ReadOptions& options,
                  std::vector<Mention>& all) {
  if (label == nullptr) fail("an entity lacks the key 'label'");
  const auto* list = label->as<Value::List>();
  for (const Value& name : list != nullptr && !list->empty() ? *list : std::span(label, 1)) {
    if (name.as<Value::List>() != nullptr || name.as<Value::Table>() != nullptr)
      fail("an entity's label must be text, got {}", in_quotes(text_of(name)));
    const auto* number = name.as<int64_t>();
    mention.entity.label = number != nullptr && !options.tag_names.empty()
                               ? name_of(*number, options.tag_names, "--tag-names")
                               : text_of(name);
    all.push_back(mention);
    // Only one label can stay, so the others need no copies of the rest.
    mention = {{mention.entity.start, mention.entity.end}, {}, mention.is_placed};
  }
}

void place_by_search(Mention& mention, std::string_view text) {
  const std::string sought = mention.text.value_or(mention.entity.value);
  if (sought.empty()) fail("an entity lacks the key 'start'");
  const size_t place = text.find(sought);
  if (place == std::string_view::npos || text.find(sought, place + 1) != std::string_view::npos) {
    fail(
        "the entity {} has no 'start' and 'end', and stands {} in the text; give its offsets, or pass "
        "--fields "
        "entities=none",
        in_quotes(sought), place == std::string_view::npos ? "nowhere" : "more than once");
  }
  mention.entity.start = io::count_code_points(text.substr(0, place));
  mention.entity.end = mention.entity.start + io::count_code_points(sought);
  mention.is_placed = true;
}

std::vector<Mention> parse_mentions(std::span<const Value> items, std::string_view text,
                                    const ReadOptions& options) {
  std::vector<Mention> mentions;
  int64_t searches = 0;
  for (const Value& item : items) {
    if (const auto* list = item.as<Value::List>();
        list != nullptr && (list->size() == 3 || list->size() == 4)) {
      add_labelled({{offset_of(list->data(), "start"), offset_of(&(*list)[1], "end")}}, &(*list)[2], options,
                   mentions);
      continue;
    }
    if (item.as<Value::Table>() == nullptr) {
      fail("expected an entity as [start, end, label] or as an object with those keys, got {}",
           in_quotes(text_of(item)));
    }
    Mention mention{
        {.value = text_at(item, "value"), .role = text_at(item, "role"), .group = text_at(item, "group")}};
    if (const Value* own = find_any(item, {"text"})) mention.text = text_of(*own);
    if (start_of(item) == nullptr && ++searches <= kMostSearches) {
      place_by_search(mention, text);
    } else {
      mention.entity.start = offset_of(start_of(item), "start");
      mention.entity.end = end_of(item, mention.entity.start);
    }
    add_labelled(std::move(mention), label_of(item), options, mentions);
  }
  return mentions;
}

bool is_space(int32_t c) {
  return c == '\t' || c == '\n' || c == '\r' || utf8proc_category(c) == UTF8PROC_CATEGORY_ZS;
}

// Where entities seldom end inside a word. From Thai on, most scripts have no spaces or join their particles.
bool is_in_spaced_word(int32_t c) {
  const utf8proc_category_t category = utf8proc_category(c);
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_ND) &&
         (c < 0x0E00 || (c >= 0x1E00 && c < 0x2000));
}

// A mark, or a vowel or final consonant of Hangul.
bool joins_the_last(int32_t c) {
  const utf8proc_category_t category = utf8proc_category(c);
  return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_MC || (c >= 0x1160 && c < 0x1200);
}

}  // namespace

// Measures one text in each unit.
class EntityReader::Ruler {
 public:
  struct Span {
    int64_t start = 0, end = 0;

    friend bool operator==(const Span&, const Span&) = default;
  };

  explicit Ruler(std::string_view text) : text_(text), bytes_(io::code_point_starts(text)) {
    if (io::is_ascii(text)) return;
    pairs_ = {0};
    for (size_t i = 1; i < bytes_.size(); ++i)
      pairs_.push_back(pairs_.back() + (bytes_[i] - bytes_[i - 1] == 4 ? 2 : 1));
    // Each letter with its marks is measured by itself.
    composed_.resize(bytes_.size());
    const int64_t length = std::ssize(bytes_) - 1;
    for (int64_t start = 0, end = 1; start < length; start = end++) {
      while (end < length && joins_the_last(at(end))) ++end;
      const int64_t count = end - start == 1 ? 1 : io::count_code_points(io::composed(slice({start, end})));
      std::fill_n(&composed_[start], end - start, composed_[start]);
      composed_[end] = composed_[start] + count;
    }
  }

  bool has_one_unit() const { return pairs_.empty(); }

  // In code points. Empty unless both ends fall between characters of the text.
  std::optional<Span> place(const Mention& mention, Unit unit) const {
    Span span{mention.entity.start, mention.entity.end};
    if (unit != Unit::code_points && !has_one_unit() && !mention.is_placed) {
      const std::vector<size_t>& starts = unit == Unit::utf16  ? pairs_
                                          : unit == Unit::utf8 ? bytes_
                                                               : composed_;
      for (int64_t* offset : {&span.start, &span.end}) {
        const auto found = std::ranges::lower_bound(starts, static_cast<size_t>(*offset));
        if (found == starts.end() || std::cmp_not_equal(*found, *offset)) return std::nullopt;
        *offset = found - starts.begin();
      }
    }
    return span.start < span.end && span.end < std::ssize(bytes_) ? std::optional(span) : std::nullopt;
  }

  std::string_view slice(Span span) const {
    return text_.substr(bytes_[span.start], bytes_[span.end] - bytes_[span.start]);
  }

  bool spells(const Mention& mention, Unit unit, std::string_view expected) const {
    const std::optional<Span> span = place(mention, unit);
    return span && slice(*span).size() <= expected.size() + kMostPadding &&
           stripped(slice(*span)) == stripped(expected);
  }

  // Whether a person could have marked this: it has no space at its ends, and cuts no word.
  bool is_clean(const std::optional<Span>& span) const {
    return span && !is_space(at(span->start)) && !is_space(at(span->end - 1)) && !cuts(span->start) &&
           !cuts(span->end);
  }

 private:
  int32_t at(int64_t place) const {
    std::string_view rest = text_.substr(bytes_[place]);
    return io::take_code_point(rest);
  }

  bool cuts(int64_t place) const {
    if (place == 0 || place + 1 == std::ssize(bytes_)) return false;
    return joins_the_last(at(place)) || (is_in_spaced_word(at(place - 1)) && is_in_spaced_word(at(place)));
  }

  std::string_view text_;
  std::vector<size_t> bytes_;     // at which each code point starts
  std::vector<size_t> pairs_;     // the same in UTF-16
  std::vector<size_t> composed_;  // and in NFC
};

std::optional<Unit> unit_named(std::string_view name) {
  if (name.empty()) return std::nullopt;
  const io::Names names(kUnitOptions.begin(), kUnitOptions.end());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) fail("--offsets: {}", io::unknown_name("unit", name, names));
  return kUnits[found - names.begin()];
}

bool looks_like_entity(const Value& item) {
  if (item.as<Value::List>() != nullptr) return has_offsets(item);
  return label_of(item) != nullptr && (has_offsets(item) || find_any(item, {"text", "value"}) != nullptr);
}

bool has_offsets(const Value& item) {
  const auto* list = item.as<Value::List>();
  if (list == nullptr) return start_of(item) != nullptr;
  return (list->size() == 3 || list->size() == 4) && integer_of((*list)[0]) && integer_of((*list)[1]);
}

EntityReader::EntityReader(const ReadOptions& options, Unit usual)
    : options_(options), given_(unit_named(options.offsets)), usual_(usual) {}

std::vector<data::Entity> EntityReader::read(std::span<const Value> items, std::string_view text,
                                             int64_t line) {
  if (items.empty()) return {};
  std::vector<Mention> mentions = parse_mentions(items, text, options_);
  const Ruler ruler(text);
  const Unit unit = given_ ? *given_ : choose_unit(mentions, ruler, line);
  std::vector<data::Entity> entities;
  entities.reserve(mentions.size());
  for (Mention& mention : mentions) {
    data::Entity& entity = mention.entity;
    if (const std::optional<Ruler::Span> span = ruler.place(mention, unit)) {
      if (mention.text && !ruler.spells(mention, unit, *mention.text)) {
        fail("the {} from {} up to {} are {}, not {}", kUnitNames[index_of(unit)], entity.start, entity.end,
             in_quotes(ruler.slice(*span)), in_quotes(*mention.text));
      }
      if (entity.value == ruler.slice(*span)) entity.value.clear();
      entity.start = span->start;
      entity.end = span->end;
    } else if (unit != Unit::code_points && !ruler.has_one_unit()) {
      fail("the {} from {} up to {} are not whole characters of the text; --offsets says what offsets count",
           kUnitNames[index_of(unit)], entity.start, entity.end);
    }
    entities.push_back(std::move(entity));
  }
  return entities;
}

Unit EntityReader::choose_unit(std::span<const Mention> mentions, const Ruler& ruler, int64_t line) {
  if (ruler.has_one_unit()) return Unit::code_points;
  // A value is most often the entity's own text too.
  const auto count_spelled = [&](Unit unit) {
    return std::ranges::count_if(mentions, [&](const Mention& mention) {
      return (mention.text || !mention.entity.value.empty()) &&
             ruler.spells(mention, unit, mention.text ? *mention.text : mention.entity.value);
    });
  };
  const auto count_clean = [&](Unit unit) {
    return std::ranges::count_if(
        mentions, [&](const Mention& mention) { return ruler.is_clean(ruler.place(mention, unit)); });
  };
  Unit best = usual_;
  for (const Unit unit : kUnits) best = count_spelled(unit) > count_spelled(best) ? unit : best;
  if (best != usual_) proven_ = best;
  if (count_spelled(best) == std::ssize(mentions) || best != usual_) return best;
  // Saving a file in another normal form moves its text under the offsets.
  if (count_clean(Unit::composed) == std::ssize(mentions) &&
      count_clean(Unit::code_points) < std::ssize(mentions) &&
      count_clean(Unit::utf16) < std::ssize(mentions)) {
    proven_ = Unit::composed;
    return Unit::composed;
  }
  // Scripts write the tool's format too, and count as their own language does.
  if (usual_ != Unit::code_points)
    return count_clean(Unit::code_points) > count_clean(usual_) ? Unit::code_points : usual_;
  for (const Unit unit : {Unit::utf16, Unit::utf8}) weigh(mentions, ruler, unit, line);
  return usual_;
}

void EntityReader::weigh(std::span<const Mention> mentions, const Ruler& ruler, Unit unit, int64_t line) {
  Evidence& evidence = evidence_[index_of(unit)];
  for (const Mention& mention : mentions) {
    const auto plain = ruler.place(mention, Unit::code_points);
    const auto other = ruler.place(mention, unit);
    if (ruler.is_clean(plain) == ruler.is_clean(other)) continue;
    if (ruler.is_clean(plain)) {
      ++evidence.against;
      continue;
    }
    const bool is_unreadable = !plain || ruler.spells(mention, Unit::code_points, "");
    if (++evidence.in_favour > 1 && !is_unreadable) continue;
    const std::string problem = formatted(
        "the offsets seem to count {}: from {} up to {} is then {}, but {} in code points; pass --offsets "
        "{}{}",
        kUnitNames[index_of(unit)], mention.entity.start, mention.entity.end, in_quotes(ruler.slice(*other)),
        plain ? in_quotes(ruler.slice(*plain)) : "past the end", kUnitOptions[index_of(unit)],
        is_unreadable ? "" : ", or --offsets code-points if they are right");
    if (evidence.in_favour == 1) evidence.first = {line, problem};
    if (is_unreadable && evidence.in_favour > evidence.against) fail("{}", problem);
  }
}

std::optional<EntityReader::Doubt> EntityReader::doubt() const {
  const auto margin = [](const Evidence& evidence) { return evidence.in_favour - 2 * evidence.against; };
  const Evidence& strongest = *std::ranges::max_element(evidence_, {}, margin);
  return margin(strongest) > 0 ? std::optional(strongest.first) : std::nullopt;
}

std::string EntityReader::note() const {
  return proven_ ? formatted("the entities show that offsets count {}", kUnitNames[index_of(*proven_)]) : "";
}

void drop_duplicates(std::vector<data::Entity>& entities) {
  const auto overlap = [](const data::Entity& a, const data::Entity& b) { return b.start < a.end; };
  if (std::ranges::adjacent_find(entities, overlap) == entities.end()) return;
  std::set<std::tuple<int64_t, int64_t, std::string>> seen;
  std::erase_if(entities, [&](const data::Entity& entity) {
    return !seen.emplace(entity.start, entity.end, entity.label).second;
  });
}

int64_t drop_overlaps(std::vector<data::Entity>& entities) {
  drop_duplicates(entities);
  if (entities.size() < 2) return 0;
  std::ranges::stable_sort(entities, std::greater(),
                           [](const data::Entity& entity) { return entity.end - entity.start; });
  std::map<int64_t, int64_t> taken;  // from each end to its start
  const auto dropped = std::erase_if(entities, [&](const data::Entity& entity) {
    const auto next = taken.upper_bound(entity.start);
    if (next != taken.end() && next->second < entity.end) return true;
    taken.emplace(entity.end, entity.start);
    return false;
  });
  std::ranges::stable_sort(entities, {}, &data::Entity::start);
  return static_cast<int64_t>(dropped);
}

}  // namespace plait::corpus
