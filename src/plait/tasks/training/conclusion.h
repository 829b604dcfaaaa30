#pragma once

#include <memory>
#include <optional>
#include <span>

#include "plait/tasks/training/calibration.h"
#include "plait/tasks/training/setup.h"

namespace plait {

struct Conclusion {
  std::shared_ptr<Model> model;
  std::optional<Evaluation> scores;  // on sequences that had not been learned
};

// What follows once the layers have trained for so many epochs: n-grams, calibration, scores, and learning
// what was held out.
Conclusion conclude(Setup& setup, int64_t epochs, const TrainOptions& options, Notes& notes);

// Calibrates the probes as the recipe asks, and scores them together.
Evaluation score_probes(const Setup& setup, std::span<const Probe> probes,
                        const EvaluateOptions& options = {});

}  // namespace plait
