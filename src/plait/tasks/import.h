#pragma once

#include <string>

#include "plait/tasks/tagger.h"

namespace plait {

// A classifier of tokens or of sentences that was fine-tuned with Transformers, from a folder or by its name
// on the hub. Throws a FileError if the checkpoint is no such classifier.
Tagger import_tagger(const std::string& name);

}  // namespace plait
