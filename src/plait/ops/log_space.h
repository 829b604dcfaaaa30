#pragma once

#include "plait/ops/elementwise.h"

// Element-wise arithmetic on logarithms, in which nothing overflows. Integers give float64.
namespace plait {

// ln(exp(a) + exp(b)). Its gradients stay finite where both are -inf.
Tensor logaddexp(const Operand& a, const Operand& b);
Tensor log_sigmoid(const Tensor& x);

}  // namespace plait
