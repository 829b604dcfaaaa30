#include "plait/ops/log_space.h"

#include "plait/ops/floating.h"

namespace plait {

Tensor logaddexp(const Operand& a, const Operand& b) {
  // `maximum` and `minimum` would lose the second derivative where the two are equal.
  const Tensor rises = less(a, b);
  const Tensor high = floating(where(rises, b, a));
  const Tensor low = floating(where(rises, a, b));
  return high + softplus(low - where(isinf(low), 0, high));
}

Tensor log_sigmoid(const Tensor& x) { return -softplus(-floating(x)); }

}  // namespace plait
