#include "plait/corpus/parts/object_parser.h"

#include <algorithm>
#include <set>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/markup.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::in_quotes;
using io::Value;

// A cell of a table holds its list as text.
void unpack(Value& value) {
  const auto* text = value.as<std::string>();
  if (std::optional<Value> literal = text != nullptr ? parse_literal(*text) : std::nullopt)
    value = std::move(*literal);
}

void take_texts(Value::Member& member, std::vector<std::string>& texts) {
  unpack(member.value);
  if (const auto* text = member.value.as<std::string>()) return split_words(*text, texts);
  auto* items = member.value.as<Value::List>();
  if (items == nullptr) fail("{} must be a list of texts in quotes", in_quotes(member.key));
  texts.resize(items->size());
  for (size_t i = 0; i < texts.size(); ++i) {
    Value& item = (*items)[i];
    if (auto* text = item.as<std::string>()) {
      texts[i].swap(*text);
    } else if (const std::optional<int64_t> number = integer_of(item)) {
      texts[i] = std::to_string(*number);
    } else {
      fail("{} must be a list of texts in quotes, but holds {}", in_quotes(member.key),
           in_quotes(item.is_null() ? "null" : text_of(item)));
    }
  }
}

std::string take_text(Value::Member& member) {
  if (auto* text = member.value.as<std::string>()) return std::move(*text);
  if (member.value.as<int64_t>() == nullptr) fail("{} must be some text in quotes", in_quotes(member.key));
  return text_of(member.value);
}

bool holds_numbers(const Value& value) {
  const auto* items = value.as<Value::List>();
  return items != nullptr && !items->empty() && items->front().as<std::string>() == nullptr;
}

bool is_chosen(const Value& score) {
  constexpr double kThreshold = 0.5;
  if (const auto* flag = score.as<bool>()) return *flag;
  if (const std::optional<double> number = io::parse_double(text_of(score))) return *number >= kThreshold;
  if (!score.is_null()) fail("expected a number or a flag for each class, got {}", in_quotes(text_of(score)));
  return false;
}

}  // namespace

void require_object(const Value& value) {
  if (value.as<Value::Table>() == nullptr)
    fail("expected an object with 'tokens' and 'tags', or with 'text' and 'entities'");
}

ObjectParser::ObjectParser(const Schema& schema, const ReadOptions& options, EntityReader& entities)
    : schema_(schema),
      options_(options),
      entities_(entities),
      may_have_markup_(field_of(options, "entities").empty()) {}

void ObjectParser::parse(Value& object, int64_t line, data::LabelledSentence& sentence) {
  find_members(object);
  has_own_entities_ = false;
  const bool has_entities = member(Role::entities) != nullptr || member(Role::markup) != nullptr;
  sentence.intent.reset();
  if (schema_.token_end && member(Role::tokens) != nullptr && member(Role::tags) == nullptr) {
    parse_token_spans(line, sentence);
  } else if (member(Role::tags) != nullptr || (member(Role::tokens) != nullptr && !has_entities)) {
    parse_tokens(sentence);
  } else {
    parse_text(line, sentence);
  }
  if (member(Role::intent) == nullptr) return;
  std::string intents;
  parse_intents(*member(Role::intent), intents);
  if (!intents.empty()) sentence.intent = std::move(intents);
}

void ObjectParser::find_members(Value& object) {
  members_ = {};
  unused_keys_.clear();
  std::vector<Member*> late;
  for (Member& found : *object.as<Value::Table>()) {
    // Exports write null for a label that was never given.
    if (found.value.is_null()) continue;
    const auto known = schema_.roles.find(found.key);
    if (known == schema_.roles.end()) {
      late.push_back(&found);
    } else if (known->second != Role::none && std::exchange(member(known->second), &found) != nullptr) {
      unused_keys_.push_back(found.key);
    }
  }
  for (Member* found : late) {
    const std::optional<Role> role = role_of_late_key(object, *found, options_);
    if (role && role != Role::none && member(*role) == nullptr) {
      member(*role) = found;
    } else if (role) {
      unused_keys_.push_back(found->key);
    }
  }
}

void ObjectParser::parse_tokens(data::LabelledSentence& sentence) {
  sentence.text.clear();
  sentence.entities.reset();
  Member* tags = member(Role::tags);
  if (tags == nullptr) {
    sentence.tags.reset();
  } else {
    take_texts(*tags, sentence.tags ? *sentence.tags : sentence.tags.emplace());
    if (holds_numbers(tags->value) && options_.tag_names.empty())
      fail("the tags are numbers; name them in their order, as in --tag-names O,B-PER,I-PER");
  }
  if (member(Role::tokens) != nullptr) {
    take_texts(*member(Role::tokens), sentence.tokens);
  } else if (member(Role::text) != nullptr) {
    split_words(take_text(*member(Role::text)), sentence.tokens);
  } else {
    sentence.tokens.clear();
  }
  if (tags == nullptr) return;
  if (schema_.tags_end_in_intent)
    sentence.intent =
        intent_named(take_closing_intent(sentence.tokens, *sentence.tags), options_.intent_names);
  for (std::string& tag : *sentence.tags) schema_.spelling.respell(tag);
  if (member(Role::tokens) == nullptr &&
      (member(Role::text) == nullptr || sentence.tokens.size() != sentence.tags->size())) {
    fail("{} has {}, but the text has {} between spaces; 'tags' go with 'tokens', and 'entities' with 'text'",
         in_quotes(tags->key), io::counted(std::ssize(*sentence.tags), "tag"),
         io::counted(std::ssize(sentence.tokens), "word"));
  }
  if (schema_.tags_end_in_intent && field_of(options_, "tags") == kNoField) sentence.tags.reset();
}

void ObjectParser::parse_token_spans(int64_t line, data::LabelledSentence& sentence) {
  sentence.tags.reset();
  take_texts(*member(Role::tokens), sentence.tokens);
  // Without a text to measure, the offsets come back as they are written.
  sentence.entities =
      member(Role::entities) != nullptr ? parse_entities("", line) : std::vector<data::Entity>();
  join_tokens(sentence, *schema_.token_end);
}

void ObjectParser::parse_text(int64_t line, data::LabelledSentence& sentence) {
  sentence.tokens.clear();
  sentence.tags.reset();
  sentence.entities.reset();
  if (Member* markup = member(Role::markup)) {
    MarkedText marked = read_markup(take_text(*markup), Markup::any);
    sentence.text = std::move(marked.text);
    sentence.entities = std::move(marked.entities);
    return;
  }
  if (member(Role::text) == nullptr)
    fail("the sentence lacks the key 'text'; --fields text=KEY names another");
  sentence.text = take_text(*member(Role::text));
  if (member(Role::entities) != nullptr) {
    sentence.entities = parse_entities(sentence.text, line);
    has_own_entities_ = member(Role::entities)->key == "entities";
    return;
  }
  if (schema_.has_markup_in_text) sentence.entities.emplace();
  if (!may_have_markup_ || sentence.text.find('[') == std::string::npos) return;
  if (MarkedText marked = read_markup(sentence.text, Markup::wary); !marked.entities.empty()) {
    sentence.text = std::move(marked.text);
    sentence.entities = std::move(marked.entities);
  }
}

std::vector<data::Entity> ObjectParser::parse_entities(std::string_view text, int64_t line) {
  auto& [key, value] = *member(Role::entities);
  unpack(value);
  if (auto* slots = value.as<Value::Table>()) {
    Value::List items;
    for (auto& [label, own_text] : *slots) {
      if (!own_text.is_null())
        items.emplace_back(Value::Table{{"label", label}, {"text", std::move(own_text)}});
    }
    value = std::move(items);
  }
  if (value.as<Value::List>() == nullptr) fail("{} must be a list", in_quotes(key));
  return entities_.read(*value.as<Value::List>(), text, line);
}

void ObjectParser::parse_intents(Member& found, std::string& intents) const {
  unpack(found.value);
  const auto* list = found.value.as<Value::List>();
  if (list == nullptr || list->empty()) return append_intents(found.value, intents);
  if (schema_.classes == 0) {
    std::set<std::string> seen;
    const auto is_repeated = [&](const Value& item) {
      return item.as<std::string>() == nullptr && io::parse_double(text_of(item)) &&
             !seen.insert(text_of(item)).second;
    };
    if (std::ranges::any_of(*list, is_repeated)) {
      fail(
          "{} repeats a number, so it lists no intents; lists of 0 and 1 need one length, and tags need "
          "--fields tags=NAME and --tag-names",
          in_quotes(found.key));
    }
    return append_intents(found.value, intents);
  }
  if (list->size() != schema_.classes || !is_class_vector(found.value))
    fail("expected {} flags in {}, as in the first records, got {}", schema_.classes, in_quotes(found.key),
         in_quotes(text_of(found.value)));
  for (int64_t place = 0; place < std::ssize(*list); ++place) {
    if (is_chosen((*list)[place])) append_intents(place, intents);
  }
}

void ObjectParser::append_intents(const Value& value, std::string& intents) const {
  const auto append = [&](std::string_view name) {
    if (!io::trimmed(name).empty()) intents.append(intents.empty() ? "" : "#").append(name);
  };
  if (const auto* list = value.as<Value::List>()) {
    for (const Value& item : *list) append_intents(item, intents);
  } else if (const auto* table = value.as<Value::Table>()) {
    if (const Value* named = find_any(value, {"name", "choices"})) return append_intents(*named, intents);
    for (const auto& [name, score] : *table) {
      if (is_chosen(score)) append(name);
    }
  } else if (const auto* text = value.as<std::string>(); text != nullptr && options_.intent_names.empty()) {
    append(*text);
  } else if (const std::optional<int64_t> number = integer_of(value)) {
    // Hugging Face gives -1 to a sentence without a label.
    if (options_.intent_names.empty()) return append(std::to_string(*number));
    if (*number != -1) append(name_of(*number, options_.intent_names, "--intent-names"));
  } else {
    append(text_of(value));
  }
}

}  // namespace plait::corpus
