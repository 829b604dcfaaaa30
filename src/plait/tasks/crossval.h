#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plait/tasks/train.h"

namespace plait {

// What answering only from some confidence on would give.
struct Threshold {
  double threshold = 0;
  double answered = 0;             // the share of the predictions
  std::optional<double> accuracy;  // of those, if there are any
};

struct CrossValidation {
  static constexpr int64_t kUsualFolds = 5;

  int64_t folds = 0;
  Evaluation evaluation;  // of each sequence by a model that had not learned it
  // The rest is about this head: that of the intents, or else the first.
  size_t head = 0;
  std::vector<Threshold> thresholds;
  std::vector<Mistake> suspects;  // of any head; the likeliest to be mislabelled first
};

// Trains a model for each fold as `train` would, and saves none. It has no use for `dev`, `out` and the
// options that go with them.
CrossValidation cross_validate(TrainOptions options);

}  // namespace plait
