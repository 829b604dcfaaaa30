#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "plait/core/ragged.h"
#include "plait/ops/sparse.h"

namespace plait {

// What a layer can read of the words.
enum class Feature : uint8_t { word, shape, characters, vector, value_marks, none };
inline constexpr size_t kFeatureCount = static_cast<size_t>(Feature::none);
// As the inputs of a served model are called.
inline constexpr std::array<const char*, kFeatureCount> kFeatureNames = {"words", "shapes", "characters",
                                                                         "vectors", "value_marks"};

// The features of some sequences of words that a network reads. All but the value marks are ids.
struct Batch {
  Layout layout;
  // A row for each token, but for the characters: those have a sequence for each token, or with `spellings`
  // one for each distinct word.
  std::array<std::optional<Ragged>, kFeatureCount> features;
  Tensor spellings;                     // for each token, the place of its word among those
  std::vector<sparse::Matrix> streams;  // the recipe's, with a row for each token or each sequence

  std::optional<Ragged>& operator[](Feature feature) { return features[static_cast<size_t>(feature)]; }
  const std::optional<Ragged>& operator[](Feature feature) const {
    return features[static_cast<size_t>(feature)];
  }
};

}  // namespace plait
