#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "plait/data/corpus.h"
#include "plait/text/pattern.h"

namespace plait {

// How the matches of a pattern agree with the entities that a corpus marks.
struct PatternEvidence {
  std::string label;
  text::Pattern pattern;
  int64_t marked = 0;    // with that label and just those ends
  int64_t unmarked = 0;  // any others, but for those inside a longer entity of another label
  std::string first_unmarked;

  // One in ten may be a slip.
  bool is_refuted() const { return 9 * unmarked > marked; }
};

// Counts the matches in the corpus's raw texts.
void gather_evidence(const data::Corpus& corpus, std::span<PatternEvidence> patterns);

}  // namespace plait
