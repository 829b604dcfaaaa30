#pragma once

#include "plait/kernels/sparse.h"

namespace plait::kernels {

struct Product {
  PatternPtr pattern;
  Tensor values;
};

// Finds both in one pass, with the bits that `pattern_product` and `sparse_times_sparse` give in two.
Product product_with_values(const Compressed& a, const Compressed& b);

}  // namespace plait::kernels
