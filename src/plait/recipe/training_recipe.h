#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "plait/io/settings.h"
#include "plait/optim/optimizer.h"

namespace plait {

// Chances, drawn anew whenever a sentence is trained on.
struct AugmentRecipe {
  double word_dropout = 0;  // a word seen n times is hidden with the chance word_dropout / (word_dropout + n)
  double swap = 0;
  double value_dropout = 0;
  double lower_case = 0;
};

// How long a run is, once the size of its data is known.
struct Plan {
  int64_t minibatch = 0;
  int64_t epochs = 0;
  int64_t epoch_steps = 0;  // of the first epoch; the others may have a few more or fewer

  int64_t steps() const { return epochs * epoch_steps; }
};

struct TrainingRecipe {
  static constexpr int64_t kMostFolds = 100;

  int64_t seed = 1;
  int64_t minibatch = 200;
  int64_t epochs = 10;
  int64_t epoch_tokens = 0;
  int64_t min_steps = 0;
  int64_t max_epochs = 0;
  int64_t min_epoch_steps = 0;
  int64_t min_tag_steps = 0;
  int64_t max_intent_epochs = 0;
  double hold_out = 0;
  int64_t min_held_out = 0;
  int64_t folds = 0;
  bool keeps_best = false;
  bool calibrates = false;
  AugmentRecipe augment;
  bool schedule_spans_the_run = false;
  std::function<std::unique_ptr<optim::Optimizer>(NamedTensors parameters, const Plan&)> make_optimizer;
};

// Reads the tables [training], [augment] and [optimizer] of a recipe.
TrainingRecipe parse_training(io::Settings& root);

}  // namespace plait
