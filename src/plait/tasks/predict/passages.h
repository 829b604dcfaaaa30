#pragma once

#include <span>
#include <vector>

#include "plait/tasks/inference/engine.h"
#include "plait/tasks/predict/message.h"
#include "plait/tasks/prediction.h"

namespace plait {

// One sequence for the model.
struct Passage {
  const Message* message = nullptr;
  std::span<const size_t> tokens;  // among the message's
  size_t start = 0;                // in the message's `shown`
  bool wants_tags = true;
};

// What one head makes of a passage.
struct Judgement {
  std::vector<int32_t> tags;
  std::vector<TokenSpan> spans;
  std::vector<double> confidences;    // of the spans
  std::vector<double> probabilities;  // of each label, at each token if the options ask, or for the whole
  std::vector<CrfPath> best_paths;
};

// Runs a model on minibatches of passages of similar length, a minibatch to a thread. The result has a
// judgement of each head for one passage after another. Without an engine it runs the model's layers.
std::vector<Judgement> judge_passages(const Model& model, const inference::Engine* engine,
                                      const PredictOptions& options, std::span<const Passage> passages);

// The spans that `tags` mark in a passage, cut at the message's breaks.
std::vector<TokenSpan> spans_of(const TagScheme& scheme, const Passage& passage,
                                std::span<const int32_t> tags);

}  // namespace plait
