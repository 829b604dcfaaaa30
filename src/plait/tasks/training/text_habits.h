#pragma once

#include <optional>

#include "plait/data/corpus.h"
#include "plait/recipe/recipe.h"
#include "plait/tasks/training/entity_notes.h"
#include "plait/tasks/training/notes.h"
#include "plait/text/splitting_learner.h"

namespace plait {

// Learns from a corpus, whole or chunk after chunk, how a model of it must read raw text.
class TextHabits {
 public:
  explicit TextHabits(const Recipe& recipe) : tags_(recipe.first_target(Per::token)), entities_(recipe) {}

  void observe(const data::Corpus& corpus);

  bool has_raw_text() const { return has_raw_text_; }
  text::Splitting splitting(const text::Splitting& earlier) const { return learner_.learned(earlier); }
  // Once `known` has the corpus's words.
  void update_span_openers(Vocabularies& known) const;
  void report(Notes& notes) const;
  const EntityNotes& entities() const { return entities_; }

 private:
  void observe_tokens(const data::Corpus& corpus, int64_t sequence, const TagScheme* scheme);

  std::optional<size_t> tags_;
  EntityNotes entities_;
  text::SplittingLearner learner_;
  data::Vocabulary openers_, followers_;
  int64_t sampled_tokens_ = 0;
  bool has_raw_text_ = false;
};

}  // namespace plait
