#include "plait/ops/norms.h"

#include <cmath>

#include "plait/core/format.h"
#include "plait/ops/floating.h"

namespace plait {
namespace {

// A root is infinitely steep at 0, so it never sees that value.
Tensor root(const Tensor& total, double degree) {
  const Tensor is_zero = equal(total, 0);
  const Tensor positive = where(is_zero, 1, total);
  return where(is_zero, 0, degree == 2 ? sqrt(positive) : power(positive, 1 / degree));
}

Tensor norm_for(std::string_view operation, const Tensor& x, const ReducedAxes& axes, bool keepdims,
                double order) {
  if (!(order >= 1)) fail("{}: expected an order of at least 1, got {}", operation, order);
  const Axes along = axes.resolve(operation, x.rank());
  if (order == 1 || x.size() == 0) return sum(abs(x), along, keepdims);
  if (std::isinf(order)) return max(abs(x), along, keepdims);
  return root(sum(order == 2 ? square(x) : power(abs(x), order), along, keepdims), order);
}

}  // namespace

Tensor norm(const Tensor& x, const ReducedAxes& axes, bool keepdims, double order) {
  return norm_for("norm", floating(x), axes, keepdims, order);
}

Tensor normalize(const Tensor& x, const ReducedAxes& axes, double order, double epsilon) {
  if (!(epsilon > 0)) fail("normalize: expected an epsilon above 0, got {}", epsilon);
  const Tensor values = floating(x);
  return values / maximum(norm_for("normalize", values, axes, /*keepdims=*/true, order), epsilon);
}

Tensor standard_deviation(const Tensor& x, const ReducedAxes& axes, bool keepdims, int64_t ddof) {
  return root(var(x, axes.resolve("std", x.rank()), keepdims, ddof), 2);
}

}  // namespace plait
