#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "plait/train/progress.h"

namespace plait {

// Tells the user what a run does. Warnings are also kept for the result, in case nobody listens.
struct Notes {
  Progress* progress = nullptr;  // null if nobody does
  std::vector<std::string> warnings;
  std::optional<std::vector<std::string>> held;

  void note(std::string_view line) {
    if (held) {
      held->emplace_back(line);
    } else if (progress != nullptr) {
      progress->note(line);
    }
  }
  void warn(const std::string& line) {
    note("warning: " + line);
    warnings.push_back(line);
  }

  // While input is still being checked, so that an error stands alone.
  void hold() { held.emplace(); }
  void release() {
    const std::vector<std::string> lines = std::exchange(held, std::nullopt).value();
    for (const std::string& line : lines) note(line);
  }
};

}  // namespace plait
