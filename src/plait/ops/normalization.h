#pragma once

#include "plait/core/tensor.h"

namespace plait {

struct BatchNormResult {
  Tensor values;
  Tensor mean;      // of each column; no gradient flows through the two statistics
  Tensor variance;  // biased
};

// Normalizes each column of a matrix over its rows, then scales and shifts it.
BatchNormResult batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon = 1e-5);
// Throws unless `batch_norm` takes these.
void require_batch_norm_arguments(const Tensor& x, const Tensor& scale, const Tensor& bias);

// Normalizes x, or x + residual, along the last axis, then scales and shifts.
Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon = 1e-5,
                  const Tensor& residual = {});

}  // namespace plait
