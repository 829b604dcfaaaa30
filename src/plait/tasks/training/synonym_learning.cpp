#include "plait/tasks/training/synonym_learning.h"

#include <algorithm>
#include <set>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait {
namespace {

using io::in_quotes;

std::string tidied(std::string_view text) { return io::composed(io::trimmed(text)); }

class SynonymLearner {
 public:
  void add_lists(const data::Glossary& glossary) {
    std::map<std::string, std::vector<std::string>> slots;  // of each table
    for (const data::Glossary::Entry& entry : glossary.synonyms) {
      const auto [own, is_new] = slots.try_emplace(entry.table);
      if (is_new) own->second = slots_of(glossary, entry.table);
      const std::string value = tidied(entry.name);
      for (const std::string& given : entry.texts) {
        const std::string text = tidied(given);
        if (text.empty()) continue;
        for (const std::string& label : own->second) set(table_[label], text, value);
        if (own->second.empty())
          set(entry.table.empty() ? table_[""] : offers_[tidied(entry.table)], text, value);
      }
    }
  }

  // The commonest value of a text wins.
  void add_entities(const EntityNotes::ValueCounts& counts) {
    std::vector<const EntityNotes::ValueCounts::value_type*> order;
    for (const auto& entry : counts) order.push_back(&entry);
    std::ranges::stable_sort(order, {}, [](const auto* entry) { return entry->second; });
    for (const auto* entry : order) {
      const auto& [label, text, value] = entry->first;
      set(offers_[label], text, value);
    }
  }

  text::SynonymTable finish(Notes& notes) {
    if (!doubts_.empty()) {
      const auto& [text, values] = *doubts_.begin();
      notes.warn(formatted(
          "{} stands for both {} and {}, and gets the second{}", in_quotes(text), in_quotes(values.first),
          in_quotes(values.second),
          doubts_.size() > 1 ? formatted(" ({} in all)", io::counted(std::ssize(doubts_), "text")) : ""));
    }
    for (const auto& [label, entries] : offers_) {
      for (const auto& [text, value] : entries) {
        if (table_[""].emplace(text, value).first->second != value) table_[label][text] = value;
      }
    }
    // A label's own entry also covers other spellings, so those that it has must stand beside it.
    for (const auto& [label, entries] : offers_) {
      if (const auto own = table_.find(label); own != table_.end())
        own->second.insert(entries.begin(), entries.end());
    }
    return std::move(table_);
  }

 private:
  void set(std::map<std::string, std::string>& entries, const std::string& text, const std::string& value) {
    const auto [entry, is_new] = entries.try_emplace(text, value);
    if (entry->second != value) doubts_[text] = {std::exchange(entry->second, value), value};
  }

  text::SynonymTable table_;
  text::SynonymTable offers_;  // what was said of one label, and may serve the others too
  std::map<std::string, std::pair<std::string, std::string>> doubts_;
};

}  // namespace

text::SynonymTable learn_synonyms(const EntityNotes& entities, Notes& notes) {
  SynonymLearner learner;
  learner.add_lists(entities.glossary());
  learner.add_entities(entities.values());
  return learner.finish(notes);
}

std::vector<std::string> slots_of(const data::Glossary& glossary, std::string_view table) {
  std::set<std::string> labels;
  for (const data::Glossary::Entry& entry : glossary.slots) {
    if (entry.name != table) continue;
    for (const std::string& label : entry.texts) labels.insert(tidied(label));
  }
  return {labels.begin(), labels.end()};
}

}  // namespace plait
