#pragma once

#include "plait/core/tensor.h"

namespace plait::kernels {

// Works along the last axis of x + residual. All are in C order, and the residual may be undefined.
struct LayerNorm {
  Tensor x, residual, scale;
  double epsilon;
};

void layer_norm(const LayerNorm& job, const Tensor& bias, const Tensor& result);
// Works the statistics out again. `d_x` is also the residual's gradient.
void layer_norm_gradient(const LayerNorm& job, const Tensor& d_result, const Tensor& d_x,
                         const Tensor& d_scale, const Tensor& d_bias);

}  // namespace plait::kernels
