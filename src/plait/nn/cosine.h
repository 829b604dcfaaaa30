#pragma once

#include <cstdint>

#include "plait/nn/context.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/norms.h"

namespace plait::nn {

// Scores each row by the cosine of its angle to each of `count` learned centroids, times `scale`.
class Cosine final : public Layer {
 public:
  Cosine(int64_t count, double scale) : count_(count), scale_(scale) {}

  Ragged operator()(const Ragged& x, Context& context) const override {
    const Tensor centroids = context.read(centroids_, {x.values().shape(1), count_}, glorot_uniform());
    return x.with(linear(normalize(x.values()), normalize(centroids, 0) * Scalar(scale_)));
  }

  // A column for each.
  const Tensor& centroids() const { return centroids_->value; }

 private:
  int64_t count_;
  double scale_;
  VariablePtr centroids_ = add_variable("centroids");
};

}  // namespace plait::nn
