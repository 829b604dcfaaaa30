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
  struct Entry {
    std::string name;
    std::vector<std::string> texts;

    friend bool operator==(const Entry&, const Entry&) = default;
  };

  std::vector<Entry> synonyms;  // a canonical form, and the texts that stand for it
  std::vector<Entry> lookups;   // a label, and its known values
  std::vector<Entry> patterns;  // a name, and regular expressions

  bool empty() const { return synonyms.empty() && lookups.empty() && patterns.empty(); }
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
