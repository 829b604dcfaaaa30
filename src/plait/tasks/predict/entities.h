#pragma once

#include "plait/tasks/predict/message.h"
#include "plait/tasks/prediction.h"

namespace plait {

// Adds the entities that the model's rules find, and gives each span its canonical value, role and group.
void complete_entities(const Model& model, const Message& message, Prediction& prediction);

}  // namespace plait
