#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "plait/core/error.h"
#include "plait/core/profile.h"
#include "plait/tasks/tagger.h"
#include "plait/train/progress.h"

namespace plait {

// Known values of spans, in memory or one on each line of a file. A second column has their canonical forms.
struct Values {
  std::vector<std::string> labels;
  std::variant<std::filesystem::path, std::vector<std::string>> values;
  std::vector<std::string> canonical_forms;  // one for each value in memory, or none
};

// The options of `plait train`.
struct TrainOptions {
  CorpusContent train;
  std::optional<CorpusContent> dev;
  std::optional<std::filesystem::path> out;     // without it, nothing is saved
  std::optional<std::filesystem::path> config;  // without it, the default recipe
  corpus::ReadOptions reading;                  // of `train` and `dev`
  bool overwrite = false;
  Device device = Device::cpu;

  // These replace the recipe's values.
  std::optional<int64_t> seed;
  std::optional<int64_t> epochs;
  std::optional<int64_t> minibatch;
  std::optional<int64_t> folds;

  // Streams the corpus, and shuffles it within this many tokens; 0 holds it in memory. Without it, a large
  // corpus streams.
  std::optional<int64_t> window;

  bool resume = false;                        // goes on from the checkpoint in `out`
  std::optional<std::filesystem::path> init;  // a saved model, to train further
  std::optional<std::string> encoder;         // a pretrained one to fine-tune: a folder, or a name on the hub
  std::vector<Values> values;
  std::optional<std::filesystem::path> vectors;      // pretrained word vectors
  std::optional<std::filesystem::path> tensorboard;  // a folder for the logs
  int64_t checkpoint_seconds = 30;                   // the time between two checkpoints
  bool profile = false;                              // measures where the time goes

  Progress* progress = nullptr;  // without it, training is silent
  // Is asked after each step. Once it says so, `train` saves a checkpoint and throws Interrupted.
  std::function<bool()> interrupted;
};

struct Interrupted : Error {
  using Error::Error;
};

// Of the steps that trained a model's layers.
struct RunFigures {
  int64_t epochs = 0;
  int64_t kept_epoch = 0;  // the one that the model is from
  Tally last_epoch;
  int64_t ranks = 1;
  int64_t bytes_per_step = 0;      // that this rank handed to MPI
  int64_t steps = 0;               // since the start or the checkpoint
  std::optional<Profile> profile;  // of those steps
};

struct TrainResult : RunFigures {
  Tagger tagger;
  int64_t parameters = 0;
  // Without dev data, the scores are out of so many folds, or else on so many sequences before they were
  // learned.
  int64_t folds = 0;
  int64_t held_out = 0;
  std::optional<Evaluation> dev;
  std::vector<std::string> warnings;
};

// Checks the recipe, the place to save and all the files before it takes the first step. Under mpirun every
// rank calls it with the same options, and gets the same model.
TrainResult train(const TrainOptions& options);

}  // namespace plait
