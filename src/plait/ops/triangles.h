#pragma once

#include "plait/core/tensor.h"

// For a matrix or a stack of them. Diagonal 0 is the main one, and 1 lies above it.
namespace plait {

// With zeros below that diagonal.
Tensor triu(const Tensor& x, int64_t diagonal = 0);
// With zeros above that diagonal.
Tensor tril(const Tensor& x, int64_t diagonal = 0);

}  // namespace plait
