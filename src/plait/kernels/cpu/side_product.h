#pragma once

#include "plait/core/tensor.h"

namespace plait::kernels {

// A product that idle threads work out while the caller goes on. Whoever reads it first finishes it. The
// factors must not change, and `left` must have contiguous rows.
Tensor side_product(const Tensor& left, const Tensor& right);

}  // namespace plait::kernels
