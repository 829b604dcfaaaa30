#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "plait/recipe/recipe.h"
#include "plait/tasks/training/notes.h"
#include "plait/train/spans.h"

namespace plait {

// Rewrites span tags in legal order, for the heads that need it, in a whole corpus or chunk after chunk.
class TagOrder {
 public:
  // `known` is empty for a new model, which takes the notation of the first chunk that has spans.
  TagOrder(const Recipe& recipe, const Vocabularies& known);

  // A chunk has the vocabularies of all chunks so far.
  void apply(data::Corpus& corpus);
  void report(Notes& notes) const;

 private:
  struct Target {
    size_t field = 0;
    std::string name;
    bool rewrites = false;
    std::optional<Notation> known_notation;
    std::optional<Notation> notation;  // once tags have been rewritten
    bool has_spans = false;
    std::vector<std::string> strays;
    int64_t changed = 0;
  };

  std::vector<Target> targets_;
};

}  // namespace plait
