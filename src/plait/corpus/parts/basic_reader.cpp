#include "plait/corpus/parts/basic_reader.h"

#include <algorithm>
#include <iterator>
#include <tuple>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/names.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::corpus {

BasicReader::BasicReader(const Source& source, Unit usual_unit)
    : format_(source.format),
      options_(source.options),
      entities_(options_, usual_unit),
      name_(source.head.path.string()),
      file_(name_),
      line_(source.start.place.lines + 1),
      saw_the_start_(source.start.place.bytes == 0),
      drops_spans_(field_of(options_, "entities") == kNoField),
      drops_intent_(field_of(options_, "intent") == kNoField) {}

bool BasicReader::next(Record& record) {
  if (at_end_) return false;
  at_end_ = !located([&] { return read(record); });
  if (at_end_) {
    if (const auto doubt = entities_.doubt(); doubt && saw_the_start_)
      io::reject_line(file_, doubt->line, doubt->problem);
    return false;
  }
  ++records_;
  record.line = line_;
  finish(record.sentence);
  return true;
}

io::Bookmark BasicReader::bookmark() const {
  io::Bookmark bookmark{.at_end = at_end_};
  mark(bookmark);
  if (bookmark.format.empty()) bookmark.records = records_;
  return bookmark;
}

Findings BasicReader::findings() const {
  Remarks remarks = remarks_;
  if (const std::string note = entities_.note(); !note.empty()) remarks.note(name_, note);
  std::vector<std::string> found;
  const auto count = [&](int64_t number, std::string_view noun) {
    if (number > 0) found.push_back(io::counted(number, noun));
  };
  count(values_, "entity value");
  count(roles_, "role");
  count(groups_, "group");
  count(std::ssize(glossary_.synonyms), "synonym");
  count(std::ssize(glossary_.lookups), "look-up");
  count(std::ssize(glossary_.patterns), "pattern");
  if (!found.empty()) remarks.note(name_, "found " + enumerated(found));
  Findings findings{.format = format_, .glossary = glossary_};
  remarks.add_to(findings);
  return findings;
}

void BasicReader::keep_longest(std::vector<data::Entity>& entities) {
  for (int64_t dropped = drop_overlaps(entities); dropped > 0; --dropped) warn(kNestedEntity);
}

void BasicReader::add_entry(std::vector<data::Glossary::Entry> data::Glossary::* kind,
                            data::Glossary::Entry entry) {
  if (entry.texts.empty()) return;
  if (io::trimmed(entry.name).empty())
    return warn("a synonym, look-up table or pattern without a name is skipped");
  if ((glossary_texts_ += std::ssize(entry.texts)) > io::kMaxGlossaryEntries)
    fail("more than the limit of {} synonyms, known values and patterns",
         io::with_commas(io::kMaxGlossaryEntries));
  if (drops_spans_) entry.use = data::Glossary::Use::feature;
  if (kind == &data::Glossary::patterns) entry.where = formatted("{}:{}", file_, line_);
  const auto heading = [](const data::Glossary::Entry& each) {
    return std::tie(each.name, each.use, each.table, each.where);
  };
  std::vector<data::Glossary::Entry>& entries = glossary_.*kind;
  if (entries.empty() || heading(entries.back()) != heading(entry)) {
    entries.push_back(std::move(entry));
  } else {
    std::ranges::move(entry.texts, std::back_inserter(entries.back().texts));
  }
}

void BasicReader::add_value(const std::string& table, data::Glossary::Use use, const std::string& value,
                            std::vector<std::string> synonyms) {
  synonyms.insert(synonyms.begin(), value);
  add_entry(&data::Glossary::lookups, {table, synonyms, use});
  add_entry(&data::Glossary::synonyms, {.name = value, .texts = std::move(synonyms), .table = table});
}

void BasicReader::finish(data::LabelledSentence& sentence) {
  if (drops_intent_) sentence.intent.reset();
  if (drops_spans_) sentence.entities.reset();
  if (!sentence.entities) return;
  drop_duplicates(*sentence.entities);
  for (const data::Entity& entity : *sentence.entities) {
    values_ += entity.value.empty() ? 0 : 1;
    roles_ += entity.role.empty() ? 0 : 1;
    groups_ += entity.group.empty() ? 0 : 1;
  }
}

}  // namespace plait::corpus
