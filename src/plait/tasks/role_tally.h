#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>

#include "plait/data/corpus.h"
#include "plait/tasks/prediction.h"
#include "plait/text/tokenizer.h"
#include "plait/train/metrics.h"

namespace plait {

// Scores roles and groups. One is right only if the label and both ends of its span are too.
class RoleTally {
 public:
  void add(const data::RawText& gold, std::span<const text::Token> tokens, std::span<const Span> predicted);

  // None unless the texts had some.
  std::optional<TagScores> roles() const { return scores_of(roles_); }
  std::optional<TagScores> groups() const { return scores_of(groups_); }

 private:
  using Counts = std::map<std::string, Matches>;

  static std::optional<TagScores> scores_of(const Counts& counts);

  Counts roles_, groups_;
};

}  // namespace plait
