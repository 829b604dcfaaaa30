#pragma once

#include <cstdint>

#include "plait/nn/context.h"

namespace plait::nn {

// Scores each row by its cosine to each of `count` learned centroids, times `scale`. In inference, the scores
// of a row whose best cosine is below `familiar` shrink towards 0, so that it gets little confidence.
class Cosine final : public Layer {
 public:
  Cosine(int64_t count, double scale, double familiar = 0);
  Ragged operator()(const Ragged& x, Context& context) const override;

  // A column for each.
  const Tensor& centroids() const { return centroids_->value; }

 private:
  int64_t count_;
  double scale_;
  double familiar_;
  VariablePtr centroids_ = add_variable("centroids");
};

}  // namespace plait::nn
