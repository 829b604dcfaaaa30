#pragma once

#include <string_view>

#include "plait/core/tensor.h"

namespace plait {

// Sums of products in NumPy's notation, as in "bqd,bkd->bqk". Letters name the axes, and those that the
// result lacks are summed. A letter that one operand repeats takes its diagonal. "..." stands for the other
// axes. Without "->", the result has those axes, and then the letters that occur once, in the order of ASCII.
// Operands broadcast and promote, and are multiplied two at a time, in a cheap order.
Tensor einsum(std::string_view subscripts, const Tensors& operands);

}  // namespace plait
