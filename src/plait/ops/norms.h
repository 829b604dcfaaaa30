#pragma once

#include "plait/ops/reductions.h"

// Integers give float64. Where a norm or a deviation is 0, so is its gradient.
namespace plait {

// (Σ |x|^order)^(1 / order) over the axes, which count as one vector. The order is from 1 to INFINITY.
Tensor norm(const Tensor& x, const ReducedAxes& axes = {}, bool keepdims = false, double order = 2);
// x over the larger of its norm and `epsilon`.
Tensor normalize(const Tensor& x, const ReducedAxes& axes = -1, double order = 2, double epsilon = 1e-12);

// The square root of `var`.
Tensor standard_deviation(const Tensor& x, const ReducedAxes& axes = {}, bool keepdims = false,
                          int64_t ddof = 0);

}  // namespace plait
