#include "plait/ops/categorical.h"

#include <bit>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait::random {
namespace {

constexpr std::string_view kName = "random.categorical";

// Passes on each row's largest logit. As an operation, it also checks under `compile` and `vmap`.
class CheckPeaks final : public Operation {
 public:
  std::string_view name() const override { return kName; }
  Traits traits() const override { return {.makes_results = true, .constant = true}; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    if (!all(isfinite(inputs[0])).item<bool>())
      fail("{}: expected some finite logit at each position, and none that is NaN or +inf", kName);
    results[0] = inputs[0];
  }
  Tensors batch(const Lanes& lanes) const override { return {dispatch_one(*this, {lanes.inputs[0]})}; }
};

// For each of a row's points, how many of its rising bounds are at most that. The last bound is above them
// all.
Tensor bisect(const Tensor& bounds, const Tensor& points) {
  const int64_t last = bounds.shape(1) - 1;
  Tensor below = zeros(points.shape(), DType::int64, points.device());
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(last))); step > 0; step /= 2) {
    const Tensor bound = gather_unchecked(bounds, minimum(below + (step - 1), last), 1);
    below = where(less_equal(bound, points), below + step, below);
  }
  return below;
}

}  // namespace

// One pass over the logits serves any number of draws, where Gumbel noise would cost a pass for each.
Tensor categorical(const Tensor& key, const Tensor& logits, const Shape& shape, int axis) {
  require_floating(kName, "the logits", logits);
  require_spec(kName, "the key", key, {{2}, DType::int64, key.device()});
  axis = resolve_axis(kName, axis, logits.rank());
  const int64_t classes = logits.shape(axis);
  if (classes == 0)
    fail("{}: axis {} of the shape {} has no classes", kName, axis, to_string(logits.shape()));
  const Shape positions = logits.shape().without(axis);
  const int64_t count = element_count(positions);
  const Tensor rows = reshape(moveaxis(stop_gradient(logits), axis, -1), {count, classes});
  const Tensor peaks = dispatch_one(CheckPeaks(), {max(rows, 1, true)});
  const Tensor bounds = cumsum(astype(exp(rows - peaks), DType::float64), 1);
  const Tensor shares =
      to_device(uniform(key, {element_count(shape), count}, 0, 1, DType::float64), rows.device());
  const Tensor points = matrix_transpose(shares) * slice(bounds, 1, classes - 1, classes);
  return reshape(matrix_transpose(bisect(bounds, points)), shape + positions);
}

}  // namespace plait::random
