#pragma once

#include "plait/core/operation.h"
#include "plait/kernels/elementwise.h"

namespace plait {

// An operation that applies one formula to broadcast inputs, which is what `compile` can fuse.
class FormulaOperation : public Operation {
 public:
  virtual kernels::Formula formula() const = 0;
};

// The formula that `gelu` is made of.
Tensor normal_cdf(const Tensor& x);

}  // namespace plait
