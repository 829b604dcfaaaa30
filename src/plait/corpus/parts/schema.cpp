#include "plait/corpus/parts/schema.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/key_survey.h"
#include "plait/corpus/parts/markup.h"
#include "plait/corpus/parts/values.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::in_quotes;
using io::Value;
using Keys = Schema::Keys;

constexpr std::array kRoleNames = {"text", "tokens", "text with its entities", "tags", "entities", "intents"};
constexpr std::array kRoleFields = {"text", "text", "entities", "tags", "entities", "intent"};

std::string_view field_for(Role role) { return kRoleFields[static_cast<size_t>(role)]; }

struct Claim {
  Role role = Role::none;
  Rank rank = Rank::none;
};

// What a key's labels would be, if it holds any.
Claim claim_of(const KeySurvey& key, bool has_tokens) {
  const Meaning& name = key.meaning;
  const auto as = [](Role role, Rank rank) { return Claim{role, std::min(rank, Rank::possible)}; };
  if (name.intent == Rank::own) return {Role::intent, Rank::own};
  if (key.count(Shape::entities) > 0 && !key.name.starts_with("pred") && name.tokens == Rank::none)
    return as(Role::entities, name.entities);
  if (name.tags == Rank::own && has_tokens) return {Role::tags, Rank::own};
  const bool is_aligned = key.is_aligned();
  // A key such as "labels" may list intents, whose count matches that of the words by chance.
  const bool could_be_tags =
      name.intent == Rank::none || key.items.contains("O") || (has_tokens && key.words > key.filled);
  if (key.mostly(Shape::span_tags) && (is_aligned || (name.tags != Rank::none && could_be_tags)))
    return name.tags == Rank::faint ? Claim{Role::tags, name.tags} : as(Role::tags, name.tags);
  if (name.tags != Rank::none && is_aligned && could_be_tags) return {Role::tags, name.tags};
  if (name.entities == Rank::own) return {Role::entities, Rank::own};
  if (name.entities != Rank::none && (key.filled == 0 ? key.lists > 0 : key.mostly(Shape::slots)))
    return {has_tokens && name.tags != Rank::none ? Role::tags : Role::entities, name.entities};
  if (name.intent != Rank::none && !key.mostly(Shape::other) && !key.mostly(Shape::slots))
    return {Role::intent, name.intent};
  // It has the name of labels and the shape of none, so reading it will say what is wrong.
  if (name.tags <= Rank::plain && key.filled > 0) return {Role::tags, name.tags};
  return {};
}

std::vector<std::string> words_in(const Value* value) {
  std::vector<std::string> words;
  if (const std::optional<Value> list = list_in(value)) {
    for (const Value& item : *list->as<Value::List>()) words.push_back(text_of(item));
  } else if (value != nullptr && value->as<std::string>() != nullptr) {
    for (std::string_view rest = io::trimmed(*value->as<std::string>()); !rest.empty();)
      words.emplace_back(io::take_word(rest));
  }
  return words;
}

class SchemaFinder {
 public:
  SchemaFinder(std::span<const Value* const> sample, Keys keys, const ReadOptions& options)
      : sample_(sample), kind_(keys), options_(options), keys_(survey_keys(sample)) {
    for (const KeySurvey& key : keys_) schema_.roles[key.name] = Role::none;
  }

  Schema find() {
    take_given();
    find_closing_intents();
    choose_words();
    require_tokens();
    count_aligned(keys_, sample_, names_of(Role::tokens), names_of(Role::text));
    choose_labels();
    find_markup();
    guess_intent();
    find_class_vectors();
    find_token_spans();
    find_spelling();
    describe();
    schema_.has_entities = has(Role::entities);
    return std::move(schema_);
  }

 private:
  using Candidates = std::vector<const KeySurvey*>;

  bool is_table() const { return kind_ == Keys::header || kind_ == Keys::numbers; }
  bool is_given(Role role) const { return !field_of(options_, field_for(role)).empty(); }
  Role role_of(const KeySurvey& key) const { return schema_.roles.at(key.name); }
  void take(const KeySurvey& key, Role role) { schema_.roles[key.name] = role; }

  Candidates select(const std::function<bool(const KeySurvey&)>& fits) const {
    Candidates found;
    for (const KeySurvey& key : keys_) {
      if (fits(key)) found.push_back(&key);
    }
    return found;
  }

  Candidates free_keys(const std::function<bool(const KeySurvey&)>& fits) const {
    return select([&](const KeySurvey& key) { return role_of(key) == Role::none && fits(key); });
  }

  std::vector<std::string> names_of(Role role) const {
    std::vector<std::string> names;
    for (const KeySurvey& key : keys_) {
      if (role_of(key) == role) names.push_back(key.name);
    }
    return names;
  }

  bool has(Role role) const { return !names_of(role).empty(); }
  bool has_spans() const {
    return has(Role::tags) || has(Role::entities) || has(Role::markup) || schema_.has_markup_in_text;
  }

  std::string title(const KeySurvey& key) const {
    if (kind_ == Keys::numbers) return "column " + key.name;
    return formatted("the {} {}", is_table() ? "column" : "key", in_quotes(key.name));
  }

  std::string option(Role role, const KeySurvey& key) const {
    const bool is_plain =
        !key.name.empty() && key.name.size() < 60 && key.name.find_first_of(" ,=#'\"") == std::string::npos;
    if (!is_plain && is_table()) return formatted("--fields {}={}", field_for(role), &key - keys_.data() + 1);
    return formatted("--fields {}={}", field_for(role),
                     is_plain ? io::printable(key.name) : in_quotes(key.name));
  }

  [[noreturn]] void refuse_tie(Role role, const KeySurvey& one, const KeySurvey& other) const {
    fail("both {} and {} could hold the {}; pass {} or {}", title(one), title(other),
         kRoleNames[static_cast<size_t>(role)], option(role, one), option(role, other));
  }

  const KeySurvey& find_key(std::string_view field) const {
    std::vector<std::string> names;
    for (const KeySurvey& key : keys_) names.push_back(key.name);
    if (is_table())
      return keys_[find_column(field, kind_ == Keys::header ? names : std::span<std::string>(),
                               names.size())];
    const auto found = std::ranges::find(names, field);
    if (found != names.end()) return keys_[found - names.begin()];
    fail("--fields names the key {}, but the first records have {}", in_quotes(field), io::listed(names));
  }

  void take_given() {
    for (const Role role : {Role::text, Role::tags, Role::entities, Role::intent}) {
      const std::string_view field = field_of(options_, field_for(role));
      if (field.empty() || field == kNoField) continue;
      const KeySurvey& key = find_key(field);
      if (role == Role::entities && key.mostly(Shape::words) && role_of(key) != Role::tags) {
        take(key, Role::markup);
        continue;
      }
      if (role_of(key) != Role::none) fail("--fields names {} twice", title(key));
      take(key, role == Role::text && key.holds_lists() ? Role::tokens : role);
    }
  }

  // As in "O O B-city atis_flight". Tags without prefixes may end so too, so an EOS or a prefix must show it.
  bool ends_in_intents(const KeySurvey& key, bool has_eos) const {
    const auto is_prefixed = [](const std::string& tag) { return tag.starts_with("B-"); };
    if (key.meaning.may_be_words() ||
        !(has_eos ? key.items.contains("O") : is_table() && std::ranges::any_of(key.items, is_prefixed)))
      return false;
    const int64_t fitting = std::ranges::count_if(sample_, [&](const Value* object) {
      const std::vector<std::string> tags = words_in(object->find(key.name));
      return tags.size() > 1 && !looks_like_span_tag(tags.back()) &&
             std::all_of(tags.begin(), tags.end() - 1, looks_like_span_tag);
    });
    return 10 * fitting >= 9 * key.filled;
  }

  void find_closing_intents() {
    const bool has_eos =
        std::ranges::any_of(keys_, [](const KeySurvey& key) { return key.items.contains("EOS"); });
    const Role role = has(Role::tags) ? Role::tags : Role::none;
    const Candidates found =
        select([&](const KeySurvey& key) { return role_of(key) == role && ends_in_intents(key, has_eos); });
    if (found.empty()) return;
    if (found.size() > 1) refuse_tie(Role::tags, *found[0], *found[1]);
    take(*found[0], Role::tags);
    schema_.tags_end_in_intent = true;
  }

  // Takes the best of the keys. Others serve too if no record has two of them.
  void choose(Role role, Candidates candidates, const std::function<Rank(const KeySurvey&)>& rank_of) {
    constexpr size_t kMostCandidates = 16;
    // Names come before their numbers, and values before none.
    const auto order = [&](const KeySurvey* key) {
      const bool is_numbers = key->mostly(Shape::numbers);
      return std::tuple(key->filled == 0, is_numbers ? std::max(rank_of(*key), Rank::usual) : rank_of(*key),
                        is_numbers);
    };
    std::ranges::stable_sort(candidates, {}, order);
    candidates.resize(std::min(candidates.size(), kMostCandidates));
    Candidates chosen;
    for (const KeySurvey* key : candidates) {
      const auto rival =
          std::ranges::find_if(chosen, [&](const KeySurvey* other) { return key->meets(*other); });
      if (rival == chosen.end() && (chosen.empty() || rank_of(*key) <= Rank::usual)) {
        chosen.push_back(key);
        take(*key, role);
      } else if (rival != chosen.end() && key->filled > 0 && key->mirrors(**rival)) {
        twins_.insert(key);
      } else if (rival != chosen.end() && key->filled > 0 && order(key) == order(*rival)) {
        refuse_tie(role, **rival, *key);
      }
    }
  }

  void choose_words() {
    if (is_given(Role::text)) return;
    const auto is_text = [](const KeySurvey& key) {
      return !key.holds_lists() && !key.mostly(Shape::other) && !key.mostly(Shape::entities);
    };
    choose(Role::tokens, free_keys([&](const KeySurvey& key) {
             if (key.meaning.tokens == Rank::none) return key.meaning.text != Rank::none && key.holds_lists();
             return key.holds_lists() || key.filled == 0 || key.mostly(Shape::words) ||
                    key.mostly(Shape::span_tags);
           }),
           [](const KeySurvey& key) { return std::min(key.meaning.tokens, Rank::usual); });
    choose(Role::text, free_keys([&](const KeySurvey& key) {
             return key.meaning.text == Rank::own ||
                    (key.meaning.text != Rank::none && is_text(key) && !key.mostly(Shape::numbers));
           }),
           [](const KeySurvey& key) { return key.meaning.text; });
    if (!is_given(Role::entities)) {
      choose(Role::markup, free_keys([&](const KeySurvey& key) {
               return key.meaning.markup != Rank::none && is_text(key);
             }),
             [](const KeySurvey& key) { return key.meaning.markup; });
    }
    if (!has(Role::text) && !has(Role::tokens) && !has(Role::markup)) guess_text();
  }

  // Sentences are longer than labels and ids, and seldom repeat.
  void guess_text() {
    Candidates found = free_keys([](const KeySurvey& key) {
      return key.mostly(Shape::words) && !key.meaning.may_be_labels() && !key.meaning.is_bookkeeping;
    });
    if (found.empty()) return;
    const KeySurvey& first = *found[0];
    std::erase_if(found, [](const KeySurvey* key) { return key->meaning.is_reply; });
    if (found.empty()) {
      fail("{} looks like replies; if it has the text, pass {}", title(first), option(Role::text, first));
    }
    const auto weight = [](const KeySurvey* key) { return key->weight(); };
    std::ranges::stable_sort(found, std::greater(), weight);
    if (found.size() > 1 && 4 * weight(found[1]) > 3 * weight(found[0]))
      refuse_tie(Role::text, *found[0], *found[1]);
    take(*found[0], found[0]->holds_lists() ? Role::tokens : Role::text);
  }

  void require_tokens() const {
    for (const KeySurvey& key : keys_) {
      if (role_of(key) == Role::tokens && key.meaning.tokens == Rank::none && 3 * key.phrases > key.words)
        fail("{} holds a list of sentences; write a record with 'text' and 'intent' for each", title(key));
    }
  }

  void choose_labels() {
    const bool has_tokens = has(Role::tokens);
    for (const KeySurvey* key : free_keys([](const KeySurvey&) { return true; }))
      claims_[key] = claim_of(*key, has_tokens);
    const auto choose_up_to = [&](Role role, Rank worst) {
      const bool spans_are_given =
          role != Role::intent && (is_given(Role::tags) || is_given(Role::entities)) && has_spans();
      if (is_given(role) || spans_are_given || has(role)) return;
      choose(role, free_keys([&](const KeySurvey& key) {
               return claims_[&key].role == role && claims_[&key].rank <= worst;
             }),
             [&](const KeySurvey& key) { return claims_[&key].rank; });
    };
    // SLURP gives its entities twice, and the list counts tokens.
    const Candidates marked = select([&](const KeySurvey& key) { return role_of(key) == Role::markup; });
    for (auto& [key, claim] : claims_) {
      if (marked.empty() || !key->meets(*marked[0]) ||
          (claim.role != Role::entities && claim.role != Role::tags))
        continue;
      twins_.insert(key);
      claim = {};
    }
    choose_up_to(Role::entities, Rank::possible);
    choose_up_to(Role::tags, Rank::possible);
    // Beside other labels, a key such as "topic" may only say where the text is from.
    choose_up_to(Role::intent, has_spans() && kind_ != Keys::tool ? Rank::usual : Rank::possible);
    for (const Role role : {Role::intent, Role::tags}) {
      if (!has_spans() && !has(Role::intent)) choose_up_to(role, Rank::faint);
    }
  }

  void find_markup() {
    if (has(Role::markup) || is_given(Role::entities) || has(Role::entities) || has(Role::tags)) return;
    const std::vector<std::string> names = names_of(Role::text);
    schema_.has_markup_in_text = std::ranges::any_of(sample_, [&](const Value* object) {
      return std::ranges::any_of(names,
                                 [&](const std::string& name) { return has_markup(text_at(*object, name)); });
    });
  }

  static bool has_markup(std::string_view text) {
    try {
      return text.find('[') != std::string_view::npos && !read_markup(text, Markup::wary).entities.empty();
    } catch (const Error&) {
      return true;  // and its own line will be refused
    }
  }

  void guess_intent() {
    if (has(Role::intent) || is_given(Role::intent) || schema_.tags_end_in_intent ||
        !(has(Role::text) || has(Role::tokens) || has(Role::markup)))
      return;
    Candidates found = free_keys([](const KeySurvey& key) { return key.could_be_classes(); });
    if (std::ranges::any_of(found, &KeySurvey::repeats))
      std::erase_if(found, [](const KeySurvey* key) { return !key->repeats(); });
    const auto is_constant = [](const KeySurvey* key) { return key->distinct == 1; };
    if (!std::ranges::all_of(found, is_constant)) std::erase_if(found, is_constant);
    if (found.empty()) return;
    if (has_spans() && kind_ != Keys::numbers) {
      if (kind_ != Keys::json && found[0]->repeats()) claims_[found[0]] = {Role::intent, Rank::faint};
      return;
    }
    if (found.size() > 1) refuse_tie(Role::intent, *found[0], *found[1]);
    if (kind_ == Keys::json)
      fail("no key is known to hold labels; if {} has the intents, pass {}", title(*found[0]),
           option(Role::intent, *found[0]));
    take(*found[0], Role::intent);
  }

  void find_class_vectors() {
    std::set<size_t> sizes;
    for (const std::string& name : names_of(Role::intent)) {
      for (const Value* object : sample_) {
        const std::optional<Value> list = list_in(object->find(name));
        if (!list || list->as<Value::List>()->empty()) continue;
        if (!is_class_vector(*list)) return;
        sizes.insert(list->as<Value::List>()->size());
      }
    }
    if (sizes.size() != 1) return;
    schema_.classes = *sizes.begin();
    if (!options_.intent_names.empty() && options_.intent_names.size() != schema_.classes)
      fail("the intents are lists of {} flags, but --intent-names gives {}", schema_.classes,
           io::counted(std::ssize(options_.intent_names), "name"));
  }

  void find_token_spans() {
    if (!has(Role::tokens) || has(Role::text) || has(Role::markup) || has(Role::tags)) return;
    const Candidates found =
        select([&](const KeySurvey& key) { return role_of(key) == Role::entities && key.filled > 0; });
    if (!found.empty())
      schema_.token_end = find_token_end(sample_, names_of(Role::tokens)[0], found[0]->name, options_);
  }

  void find_spelling() {
    TagSet tags;
    for (const KeySurvey* key : select([&](const KeySurvey& any) { return role_of(any) == Role::tags; })) {
      if (key->mostly(Shape::numbers) && (key->has_numbers || kind_ != Keys::json || key->name != "tags") &&
          options_.tag_names.empty()) {
        fail("the tags of {} are numbers; name them in their order, as in --tag-names O,B-PER,I-PER",
             title(*key));
      }
      tags.insert(key->items.begin(), key->items.end());
    }
    if (schema_.tags_end_in_intent)
      std::erase_if(tags, [](const std::string& tag) { return !looks_like_span_tag(tag); });
    schema_.spelling = TagSpelling(tags, options_.tag_names);
  }

  void describe() {
    std::vector<std::string> taken;
    bool is_plain = kind_ == Keys::json && !schema_.has_markup_in_text;
    for (const KeySurvey& key : keys_) {
      if (const Role role = role_of(key); role != Role::none) {
        const Role shown = role == Role::text && schema_.has_markup_in_text ? Role::markup : role;
        const std::string_view name = kRoleNames[static_cast<size_t>(shown)];
        taken.push_back(formatted("the {} from {}", name, title(key)));
        is_plain = is_plain && (key.name == name || key.name == "intent");
      }
    }
    if (!is_plain && !taken.empty()) schema_.account.notes.push_back("took " + enumerated(taken));
    std::vector<std::string>& notes = schema_.account.notes;
    if (schema_.tags_end_in_intent) notes.emplace_back("took the last of each sentence's tags as its intent");
    if (schema_.classes > 0) notes.emplace_back("took each place in the lists of intents as a class, from 0");
    if (schema_.token_end) {
      notes.push_back(
          formatted("the entities count tokens, and an end is {}",
                    schema_.token_end == TokenEnd::last ? "the last token" : "the token after the last"));
    }
    schema_.spelling.tell(schema_.account);
    for (const KeySurvey& key : keys_) {
      if (role_of(key) == Role::intent && key.mostly(Shape::numbers) && options_.intent_names.empty())
        schema_.account.notes.emplace_back("the intents are numbers; --intent-names gives them names");
      if (role_of(key) == Role::none && key.filled > 0 && !twins_.contains(&key)) warn_if_labels(key);
    }
  }

  void warn_if_labels(const KeySurvey& key) {
    constexpr size_t kMostWarnings = 10;
    std::vector<std::string>& warnings = schema_.account.warnings;
    const Role role = claims_[&key].role;
    if (warnings.size() == kMostWarnings ||
        (role == Role::none ? !key.meaning.may_be_labels() : is_given(role)))
      return;
    warnings.push_back(
        formatted("{} looks like labels, and is not used{}", title(key),
                  role == Role::none ? "" : formatted("; {} would take it", option(role, key))));
  }

  std::span<const Value* const> sample_;
  Keys kind_;
  const ReadOptions& options_;
  std::vector<KeySurvey> keys_;
  std::map<const KeySurvey*, Claim> claims_;
  std::set<const KeySurvey*> twins_;  // which say again what another key does
  Schema schema_;
};

}  // namespace

Schema find_schema(std::span<const Value* const> sample, Keys keys, const ReadOptions& options) {
  return sample.empty() ? Schema() : SchemaFinder(sample, keys, options).find();
}

std::optional<Role> role_of_late_key(const Value& object, const Value::Member& member,
                                     const ReadOptions& options) {
  const Meaning name = meaning_of(member.key);
  if (name.text == Rank::own || name.tokens == Rank::own || name.markup == Rank::own) {
    if (!field_of(options, "text").empty()) return std::nullopt;
    return name.text == Rank::own ? Role::text : name.tokens == Rank::own ? Role::tokens : Role::markup;
  }
  if (!name.may_be_labels()) return std::nullopt;
  const Value alone = Value::Table{member};
  const std::array sample = {&alone};
  const auto [role, rank] = claim_of(survey_keys(sample)[0], object.find("tokens") != nullptr);
  if (role == Role::none || rank > Rank::usual) return Role::none;
  return field_of(options, field_for(role)).empty() ? std::optional(role) : std::nullopt;
}

}  // namespace plait::corpus
