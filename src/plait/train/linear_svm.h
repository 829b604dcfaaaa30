#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plait/core/tensor.h"

namespace plait {

struct SparseEntry {
  int32_t index = 0;
  float value = 0;
};
using SparseVector = std::vector<SparseEntry>;

// Adds to `scores` the rows of `table` that `x` names, each times its value. A row is as wide as `scores`.
void add_weighted_rows(std::span<const SparseEntry> x, const float* table, std::span<float> scores);

struct SvmExample {
  SparseVector x;
  int32_t label = 0;
  float cost = 1;  // of missing the margin
};

// Fits the multiclass support vector machine of Crammer and Singer, with no bias, by dual coordinate descent.
// `table` is float32, with a row for each index and a column for each label. Its values on entry are what the
// regularizer pulls towards.
void fit_linear_svm(std::span<const SvmExample> examples, const Tensor& table, const Tensor& key);

}  // namespace plait
