#pragma once

#include "plait/tasks/training/setup.h"

namespace plait {

// Gives a model the roles and the groups of the setup's examples, but for those in `left_out`. They add to
// those of --init or of a teacher.
void fit_roles(const Setup& setup, Model& model, const data::Corpus* left_out = nullptr);

}  // namespace plait
