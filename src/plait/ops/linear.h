#pragma once

#include "plait/core/tensor.h"
#include "plait/kernels/activation.h"

namespace plait {

// activation(x weight + bias) along the last axis of x, as one operation. The bias may be undefined. Types
// promote as in a sum.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              Activation activation = Activation::none);

// The element-wise operation that an activation stands for.
Tensor activate(Activation activation, const Tensor& x);

}  // namespace plait
