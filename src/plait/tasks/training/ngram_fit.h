#pragma once

#include <memory>

#include "plait/tasks/corpus/dataset.h"

namespace plait {

inline constexpr int64_t kMostTokensForNgrams = 300'000;

// Fits the n-gram path of a model to the intents of a dataset, or to a sample of a large one. It goes on from
// that of `origin`, if there is one. Null if the recipe has no n-grams.
std::shared_ptr<const NgramPath> fit_ngrams(const Model& model, const Dataset& dataset, const Model* origin);

// For each label, what one of its examples counts for. That is 1 unless the label is far commoner than most.
std::vector<float> example_weights(std::span<const int64_t> counts);

}  // namespace plait
