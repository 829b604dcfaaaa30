#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "plait/core/selection.h"
#include "plait/io/settings.h"
#include "plait/nn/layer.h"
#include "plait/optim/optimizer.h"

namespace plait {

// Chances, drawn anew whenever a sentence is trained on.
struct AugmentRecipe {
  double word_dropout = 0;  // a word seen n times is hidden with the chance word_dropout / (word_dropout + n)
  double swap = 0;
  double value_dropout = 0;
  double lower_case = 0;
  bool swap_needs_intents = false;  // or else known values
};

// How long a run is, once the size of its data is known.
struct Plan {
  int64_t minibatch = 0;
  int64_t epochs = 0;
  int64_t epoch_steps = 0;  // of the first epoch; the others may have a few more or fewer

  int64_t steps() const { return epochs * epoch_steps; }
};

// Names of variables in a recipe, which can be checked only once the network is made.
struct Mention {
  std::string where;
  Selection selection;
};

struct TrainingRecipe {
  static constexpr int64_t kMostFolds = 100;

  int64_t seed = 1;
  int64_t minibatch = 200;
  int64_t epochs = 10;
  int64_t epoch_tokens = 0;
  int64_t min_steps = 0;
  std::optional<int64_t> min_steps_without_intents;
  int64_t max_epochs = 0;
  int64_t min_epoch_steps = 0;
  int64_t min_tag_steps = 0;
  int64_t max_intent_epochs = 0;
  double hold_out = 0;
  int64_t min_held_out = 0;
  int64_t folds = 0;
  bool one_fold_for_tags = false;
  bool keeps_best = false;
  bool calibrates = false;
  AugmentRecipe augment;
  bool schedule_spans_the_run = false;
  std::function<std::unique_ptr<optim::Optimizer>(NamedTensors parameters, const Plan&, NamedRoles roles)>
      make_optimizer;
  Mention frozen;                        // with no names, nothing is
  std::optional<int64_t> frozen_layers;  // of a pretrained encoder
  std::vector<Mention> groups;

  // Throws a FileError for a name that the network lacks, or if nothing is left to train.
  void require_fits(const nn::Module& network) const;
};

// Reads the tables [training], [augment] and [optimizer] of a recipe.
TrainingRecipe parse_training(io::Settings& root);

}  // namespace plait
