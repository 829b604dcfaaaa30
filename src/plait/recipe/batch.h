#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "plait/core/ragged.h"
#include "plait/data/per.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sparse.h"

namespace plait {

// What a layer can read of the words.
enum class Feature : uint8_t {
  word,
  shape,
  characters,
  vector,
  value_marks,
  pieces,
  first_piece,
  subwords,
  none
};
inline constexpr size_t kFeatureCount = static_cast<size_t>(Feature::none);
// As the inputs of a served model are called.
inline constexpr std::array<const char*, kFeatureCount> kFeatureNames = {
    "words", "shapes", "characters", "vectors", "value_marks", "pieces", "first_pieces", "subwords"};

// How to join the results of overlapping windows into those of the sequences that they were cut from.
struct Stitching {
  Layout sequences;  // their tokens
  Layout windows;    // the windows of each
  Tensor rows;       // for each token, its row in the window where it stands nearest the middle

  // Rows for whole windows are averaged.
  Ragged operator()(const Ragged& of_windows, Per per) const {
    if (per == Per::token) return {take_rows(of_windows.values(), rows), sequences};
    return {segment_mean({of_windows.values(), windows}), Layout::uniform(windows.sequences(), 1)};
  }
};

// The features of some sequences of words that a network reads. All but the value marks are ids.
struct Batch {
  Layout layout;
  // A row for each token, but for the characters: those have a sequence for each token, or with `spellings`
  // one for each distinct word. The pieces of a sequence have a layout of their own, and the first piece of a
  // token is a position among them. The subwords have a sequence for each token.
  std::array<std::optional<Ragged>, kFeatureCount> features;
  Tensor spellings;                     // for each token, the place of its word among those
  std::vector<sparse::Matrix> streams;  // the recipe's, with a row for each token or each sequence
  std::optional<Stitching> stitching;   // if the batch's sequences are windows of longer ones

  std::optional<Ragged>& operator[](Feature feature) { return features[static_cast<size_t>(feature)]; }
  const std::optional<Ragged>& operator[](Feature feature) const {
    return features[static_cast<size_t>(feature)];
  }
};

}  // namespace plait
