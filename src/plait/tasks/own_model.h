#pragma once

#include <functional>
#include <optional>

#include "plait/core/named.h"
#include "plait/tasks/tagger.h"
#include "plait/tasks/text_corpus.h"

namespace plait {

// Scores before any softmax, with a column for each of the corpus's labels. Either may be undefined.
struct TextScores {
  Tensor tags;     // a row for each token
  Tensor intents;  // a row for each sentence
};

// A model that a program has written and trained itself. docs/own-models.md says what it may use.
class OwnModel {
 public:
  // In inference mode. The batch has no labels.
  std::function<TextScores(const TextBatch&)> scores;
  // Those of its CRF, as ops/crf.h lays them out. Without them each token gets its best tag.
  Tensor transitions;
  // Its weights keep these names in the saved file.
  NamedTensors state;

  // Records its operations, and copies its weights. `corpus` is the one that it was trained on. With `dev`,
  // which it must not have learned, confidences are calibrated. Throws, and names the operation, if one
  // cannot be served.
  Tagger to_tagger(const TextCorpus& corpus, const std::optional<CorpusSource>& dev = {}) const;
};

}  // namespace plait
