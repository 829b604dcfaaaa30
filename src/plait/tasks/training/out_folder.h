#pragma once

#include <string>

#include "plait/tasks/training/checkpoint.h"

// Sees to it that a run harms nothing in its folder.
namespace plait {

// Whether there is a run to resume. Throws if the run would be lost, or could not be saved.
bool check_folder(const TrainOptions& options);

// The same for all lengths of one run, and for no other run.
std::string run_name(const Setup& setup, const std::string& origin);

// Throws unless the options are those of the checkpoint's run, but for its length.
void require_same_run(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint,
                      const Setup& setup);

// Whether the folder holds a model that this run has saved.
bool holds_result_of(const std::filesystem::path& folder, const Model& resumed, const Checkpoint& checkpoint);
// Throws if resuming would replace a model that came to the folder from elsewhere since the run began.
void require_no_newer_model(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint);

}  // namespace plait
