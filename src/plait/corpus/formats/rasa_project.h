#pragma once

#include <filesystem>
#include <vector>

#include "plait/corpus/parts/remarks.h"

namespace plait::corpus {

struct RasaProject {
  std::vector<std::filesystem::path> files;  // with training data, in the order of their paths
  Account account;
};

// Leaves out test data, and what is hidden or installed there.
RasaProject find_rasa_files(const std::filesystem::path& folder);

}  // namespace plait::corpus
