#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/recipe/recipe.h"
#include "plait/tasks/training/notes.h"

namespace plait {

// A text with entities, in a corpus where some have roles or groups.
struct RoleExample {
  std::shared_ptr<const data::RawText> text;  // the corpus's own, by which it is known in a fold
  std::string intent;
};

// Keeps what a corpus says of its entities beyond their tags, from the whole or from chunk after chunk.
class EntityNotes {
 public:
  // How often each label and text has each canonical value.
  using ValueCounts = std::map<std::tuple<std::string, std::string, std::string>, int64_t>;

  explicit EntityNotes(const Recipe& recipe) : intents_(recipe.first_target(Per::sequence)) {}

  void observe(const data::Corpus& corpus);

  const data::Glossary& glossary() const { return glossary_; }
  const ValueCounts& values() const { return values_; }
  // Of a large corpus, an even sample.
  const std::vector<RoleExample>& role_examples() const { return examples_; }
  void report_roles(Notes& notes) const;

 private:
  void observe(const data::RawText& text);
  void offer(RoleExample example);

  std::optional<size_t> intents_;
  data::Glossary glossary_;
  ValueCounts values_;
  data::Vocabulary roles_, groups_;
  std::vector<RoleExample> examples_;
  int64_t offered_ = 0;
  int64_t stride_ = 1;  // between the examples that are kept
};

}  // namespace plait
