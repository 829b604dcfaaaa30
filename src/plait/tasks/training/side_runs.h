#pragma once

#include <memory>
#include <vector>

#include "plait/tasks/training/calibration.h"
#include "plait/tasks/training/setup.h"

// Short runs beside the main one. They save nothing, and depend on the setup alone, so a resumed run
// takes them again.
namespace plait {

// For each fold, a model that has learned the other sequences for so many epochs.
std::vector<Probe> train_folds(const Setup& setup, int64_t epochs, const TrainOptions& options, Notes& notes);

// The setup's model, which has trained for so many epochs, after it has also learned the sequences that were
// held out.
std::shared_ptr<Model> catch_up(const Setup& setup, int64_t epochs, const TrainOptions& options);

}  // namespace plait
