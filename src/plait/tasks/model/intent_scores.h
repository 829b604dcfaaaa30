#pragma once

#include <span>
#include <string>
#include <vector>

#include "plait/tasks/model/features.h"

// Joins the scores of a model's layers with those of its n-grams.
namespace plait {

// Finds the n-grams of sequences of forms, without the markers.
class NgramReader {
 public:
  // Both must outlive this.
  NgramReader(const Model& model, const Forms& forms) : model_(model), forms_(forms), words_(forms.size()) {}

  // Valid until the next call.
  const text::Ngrams& operator()(std::span<const int32_t> sequence);

 private:
  const Model& model_;
  const Forms& forms_;
  std::vector<std::string> words_;  // normalized, once they are needed
  text::Ngrams ngrams_;
};

// The parts of the intents' scores, each with a row for each sequence and shrunk for unfamiliar text.
struct ScoreParts {
  std::vector<float> layers, ngrams, excess;
  std::vector<float> factors;  // that each row was shrunk by

  float mixed(const Mix& mix, size_t place) const {
    return static_cast<float>(mix.layers * layers[place] + mix.ngrams * ngrams[place] -
                              mix.excess * excess[place]);
  }
};

// Applies a mix's `power` to one row of scores, as if before they were shrunk by `factor`. The best score and
// the order stay.
void raise_gaps(std::span<float> scores, double power, float factor);

// The model has n-grams. `scores` are what its layers gave for all heads.
ScoreParts score_parts(const Model& model, const Forms& forms, const data::Sequences& words,
                       std::span<const Ragged> scores);
// Replaces the scores of the intents by the mix, if the model has n-grams.
void mix_in_ngrams(const Model& model, const Forms& forms, const data::Sequences& words,
                   std::span<Ragged> scores);

}  // namespace plait
