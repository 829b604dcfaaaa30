#include "plait/tasks/training/glossary_use.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/tasks/training/growth.h"
#include "plait/tasks/training/pattern_evidence.h"
#include "plait/tasks/training/synonym_learning.h"

namespace plait {
namespace {

using data::Glossary;
using io::counted;
using io::in_quotes;
using text::ValueList;
using Use = Glossary::Use;

constexpr const char* kAnyCase = "(?i)";
constexpr int64_t kMostTables = 1000;

// Entries with one name, from any number of blocks and files.
struct Table {
  Use use = Use::untold;
  data::Vocabulary texts;
};

std::map<std::string, Table> by_name(std::span<const Glossary::Entry> entries, bool trims) {
  std::map<std::string, Table> tables;
  for (const Glossary::Entry& entry : entries) {
    Table& table = tables[io::composed(io::trimmed(entry.name))];
    table.use = std::max(table.use, entry.use);
    for (const std::string& text : entry.texts) {
      if (!io::trimmed(text).empty()) table.texts.add(io::composed(trims ? io::trimmed(text) : text));
    }
  }
  return tables;
}

ValueList& list_named(std::vector<ValueList>& lists, const std::string& name) {
  const auto list = std::ranges::find(lists, name, &ValueList::name);
  return list != lists.end() ? *list : lists.emplace_back(ValueList{.name = name});
}

void add_distinct(std::vector<std::string>& list, std::span<const std::string> more) {
  data::Vocabulary distinct;
  for (const std::string& text : list) distinct.add(text);
  for (const std::string& text : more) distinct.add(text);
  list = distinct.names();
}

// Values are found by their words alone, which would take "C" for "C++".
bool has_a_sign(std::string_view value, const text::Tokenizer& tokenizer) {
  return text::loose_form(value) != text::loose_form(tokenizer.bare_words(value));
}

// A few expressions that match such values as they are written, the longest first.
std::vector<std::string> expressions_for(std::vector<std::string> values) {
  constexpr size_t kBytesOfOne = 8000;
  std::ranges::stable_sort(values, std::greater(), &std::string::size);
  const auto edge = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 ? "\\b" : ""; };
  std::vector<std::string> expressions;
  for (const std::string& value : values) {
    if (expressions.empty() || expressions.back().size() > kBytesOfOne) {
      expressions.emplace_back(kAnyCase);
    } else {
      expressions.back() += '|';
    }
    expressions.back() += edge(value.front()) + text::literal_expression(value) + edge(value.back());
  }
  return expressions;
}

class GlossaryUser {
 public:
  GlossaryUser(const Recipe& recipe, const TrainingCorpus& corpus, Vocabularies& known, Notes& notes,
               bool adds_features)
      : recipe_(recipe),
        corpus_(corpus),
        glossary_(corpus.habits().entities().glossary()),
        known_(known),
        notes_(notes),
        adds_features_(adds_features) {}

  void run() {
    if (const auto problems = problems_with_patterns(glossary_); !problems.empty())
      throw FileError(problems[0]);
    text::overlay(known_.synonyms, learn_synonyms(corpus_.habits().entities(), notes_));
    const std::map<std::string, Table> patterns = by_name(glossary_.patterns, /*trims=*/false);
    const std::map<std::string, Table> tables = by_name(glossary_.lookups, /*trims=*/true);
    if (std::ssize(tables) > kMostTables)
      fail<FileError>("{}: more than the limit of {}", corpus_.name(), counted(kMostTables, "look-up table"));
    add_patterns(patterns);
    for (const auto& [name, table] : tables) add_table(name, table);
    std::erase_if(known_.entity_rules,
                  [](const ValueList& rule) { return rule.values.empty() && rule.patterns.empty(); });
    if (unused_.empty()) return;
    notes_.warn(formatted("no layer of the model reads tables or patterns, so it makes no use of {}",
                          io::listed(unused_)));
  }

 private:
  bool has_label(Per per, const std::string& name) const {
    const std::optional<size_t> field = recipe_.first_target(per);
    if (!field) return false;
    const data::Vocabulary& names = known_.fields[*field];
    if (per == Per::sequence) return names.find(name) != data::kNoId;
    return marks_spans(names) && TagScheme(names).labels().find(name) != data::kNoId;
  }

  void add_table(const std::string& name, const Table& table) {
    const text::Tokenizer tokenizer(known_.splitting);
    std::vector<std::string> values = table.texts.names();
    if (table.use == Use::entity) {
      const auto with_signs = std::ranges::stable_partition(
          values, [&](const std::string& value) { return !has_a_sign(value, tokenizer); });
      ValueList& rule = list_named(known_.entity_rules, name);
      add_distinct(rule.values, std::span(values.begin(), with_signs.begin()));
      add_distinct(rule.patterns, expressions_for({with_signs.begin(), with_signs.end()}));
      notes_.note(formatted("the list {} finds entities by itself", in_quotes(name)));
    }
    if (!adds_features_) {
      if (table.use != Use::entity) unused_.push_back(name);
      return;
    }
    std::vector<std::string> labels = slots_of(glossary_, name);
    if (labels.empty()) labels = {name};
    std::erase_if(labels, [&](const std::string& label) { return !has_label(Per::token, label); });
    for (const std::string& label : labels)
      add_tags_for_any_length(label, known_.fields[recipe_.first_target(Per::token).value()]);
    std::erase_if(values, [&](const std::string& value) { return tokenizer.bare_words(value).empty(); });
    ValueList& list = list_named(known_.value_lists, name);
    add_distinct(list.labels, labels);
    add_distinct(list.values, values);
    if (labels.empty() && table.use == Use::entity) return;
    const std::string count = counted(std::ssize(list.values), "known value");
    notes_.note(!labels.empty() ? formatted("{} for {}", count, io::listed(labels))
                                : formatted("{} in {}, which names no label and so is only a hint", count,
                                            in_quotes(name)));
  }

  void add_patterns(const std::map<std::string, Table>& patterns) {
    // For each expression: in any case, as Rasa finds entities, and then as it is written.
    std::vector<PatternEvidence> evidence;
    for (const auto& [name, table] : patterns) {
      for (const std::string& expression : table.texts.names()) {
        for (const std::string& each : {kAnyCase + expression, expression})
          evidence.push_back({name, text::named_pattern(name, each)});
      }
    }
    // No format that has patterns can stream.
    if (const auto* whole = std::get_if<data::Corpus>(&corpus_.content)) gather_evidence(*whole, evidence);
    std::span<const PatternEvidence> rest = evidence;
    for (const auto& [name, table] : patterns) {
      add_pattern(name, table, rest);
      rest = rest.subspan(2 * table.texts.names().size());
    }
  }

  void add_pattern(const std::string& name, const Table& table, std::span<const PatternEvidence> evidence) {
    const bool is_a_hint =
        table.use == Use::feature ||
        (table.use == Use::untold && has_label(Per::sequence, name) && !has_label(Per::token, name));
    std::vector<std::string> features, rules;
    for (const std::string& expression : table.texts.names()) {
      const PatternEvidence& in_any_case = evidence[2 * features.size()];
      const PatternEvidence& as_written = evidence[2 * features.size() + 1];
      const bool ignores_case = table.use != Use::untold || (!is_a_hint && !in_any_case.is_refuted());
      features.push_back(ignores_case ? kAnyCase + expression : expression);
      std::string verdict = "finds entities";
      if (is_a_hint) {
        verdict = "is only a hint";
      } else if (!ignores_case && as_written.is_refuted()) {
        verdict = formatted("is only a hint, since {} is not marked as {}", as_written.first_unmarked,
                            in_quotes(name));
      } else {
        rules.push_back(features.back());
        if (!ignores_case) verdict += ", in just that case";
      }
      notes_.note(formatted("the pattern {}, {}, {}", in_quotes(name), in_quotes(expression), verdict));
    }
    if (!adds_features_ && rules.empty()) unused_.push_back(name);
    if (adds_features_) list_named(known_.value_lists, name).patterns = std::move(features);
    list_named(known_.entity_rules, name).patterns = std::move(rules);
  }

  const Recipe& recipe_;
  const TrainingCorpus& corpus_;
  const Glossary& glossary_;
  Vocabularies& known_;
  Notes& notes_;
  bool adds_features_;
  std::vector<std::string> unused_;
};

}  // namespace

void add_glossary(const Recipe& recipe, const TrainingCorpus& corpus, Vocabularies& known, Notes& notes) {
  GlossaryUser(recipe, corpus, known, notes, recipe.reads(Feature::value_marks)).run();
}

void resume_glossary(const Recipe& recipe, const TrainingCorpus& corpus, Vocabularies& known, Notes& notes) {
  const std::vector<ValueList> had = known.value_lists;
  // Up to format version 5, a run took nothing from a glossary.
  const bool took_some = std::ranges::any_of(had, [](const ValueList& list) { return !list.name.empty(); });
  GlossaryUser(recipe, corpus, known, notes, took_some).run();
  if (known.value_lists != had)
    fail("cannot resume with other settings: the run had other look-up tables or patterns");
}

std::vector<std::string> problems_with_patterns(const Glossary& glossary) {
  std::vector<std::string> problems;
  int64_t count = 0;
  for (const Glossary::Entry& entry : glossary.patterns) {
    try {
      for (const std::string& expression : entry.texts) {
        if (++count > text::KnownValues::kMostPatterns)
          fail("more than the limit of {}", counted(text::KnownValues::kMostPatterns, "pattern"));
        text::named_pattern(entry.name, expression);
      }
    } catch (const Error& error) {
      problems.push_back(formatted("{}: {}", entry.where, error.what()));
    }
    if (count > text::KnownValues::kMostPatterns) break;
  }
  return problems;
}

}  // namespace plait
