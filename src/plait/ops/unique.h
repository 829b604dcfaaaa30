#pragma once

#include "plait/core/tensor.h"

namespace plait {

// Positions count the elements in C order. All but the values are int64.
struct Unique {
  Tensor values;   // in rising order
  Tensor indices;  // where each first stands
  Tensor inverse;  // shaped like the input: the place of each element among `values`
  Tensor counts;
};

// The distinct elements, of which all NaNs are one. Their number depends on the values, so this works under
// neither `compile` nor `vmap`.
Unique unique(const Tensor& x);

}  // namespace plait
