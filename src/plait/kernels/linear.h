#pragma once

#include "plait/core/tensor.h"
#include "plait/kernels/activation.h"

namespace plait::kernels {

struct Linear {
  Tensor x, weight;  // matrices in any layout
  Tensor bias;       // in C order, or undefined
  Activation activation;
};

// `slopes`, if defined, receives GELU's derivative. The other activations' follow from the result.
void linear(const Linear& job, const Tensor& result, const Tensor& slopes);

// The gradient of the sums before an activation, and the total of its rows. `saved` is GELU's slopes, or else
// the result. All are in C order.
void activation_gradient(Activation activation, const Tensor& saved, const Tensor& d_result,
                         const Tensor& d_sums, const Tensor& d_bias);

}  // namespace plait::kernels
