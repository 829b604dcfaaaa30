#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace plait::data {

struct Entity {
  int64_t start = 0;  // in code points of the text
  int64_t end = 0;
  std::string label;
  // Each of these is empty if there is none.
  std::string value;  // the canonical form, where that is not the entity's own text
  std::string role;
  std::string group;

  friend bool operator==(const Entity&, const Entity&) = default;
};

// What a corpus says of its entities apart from any sentence.
struct Glossary {
  // What a tool says that a look-up table or a pattern is. In Rasa the sentences tell.
  enum class Use : uint8_t { untold, feature, entity };

  struct Entry {
    std::string name;
    std::vector<std::string> texts;
    Use use = Use::untold;
    std::string table;  // of synonyms that belong to one look-up table
    std::string where;  // the file and the line of a pattern

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  std::vector<Entry> synonyms;  // a canonical form, and the texts that stand for it
  std::vector<Entry> lookups;   // a name, which is most often a label, and known values
  std::vector<Entry> patterns;  // a name, and regular expressions
  std::vector<Entry> slots;     // the name of a look-up table, and the labels that take its values

  bool empty() const { return synonyms.empty() && lookups.empty() && patterns.empty(); }
  void append(const Glossary& other) {
    for (const auto kind : {&Glossary::synonyms, &Glossary::lookups, &Glossary::patterns, &Glossary::slots})
      (this->*kind).insert((this->*kind).end(), (other.*kind).begin(), (other.*kind).end());
  }
};

// What a line of JSON Lines holds: `tokens` with their `tags`, or else `text` with its `entities`. A sentence
// without either kind of label teaches only its intent, and one without an intent only its tags.
struct LabelledSentence {
  std::vector<std::string> tokens;
  std::optional<std::vector<std::string>> tags;
  std::string text;
  std::optional<std::vector<Entity>> entities;
  std::optional<std::string> intent;
};

}  // namespace plait::data
