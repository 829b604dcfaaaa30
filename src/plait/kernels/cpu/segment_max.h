#pragma once

#include "plait/core/ragged.h"

namespace plait::kernels {

// The largest of each column in each sequence of the floating rows `x`, which are in C order. NaN wins, and
// an empty sequence gives zeros.
void segment_max(const Tensor& x, const Layout& layout, const Tensor& result);

}  // namespace plait::kernels
