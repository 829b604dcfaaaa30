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

// The same for --init. `origin` is the id of its model.
void require_same_origin(const Lineage& lineage, const std::string& origin);

// Whether the run went on from the model in its own folder, and has saved its result there.
bool has_replaced_its_origin(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint);
// Throws if resuming would replace a model that came to the folder from elsewhere since the run began.
void require_no_newer_model(const TrainOptions& options, const Model& resumed, const Checkpoint& checkpoint);

}  // namespace plait
