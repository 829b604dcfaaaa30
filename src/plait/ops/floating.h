#pragma once

#include "plait/ops/elementwise.h"

namespace plait {

// Bools and integers become float64, as in NumPy.
inline Tensor floating(const Tensor& x) { return is_floating(x.dtype()) ? x : astype(x, DType::float64); }

}  // namespace plait
