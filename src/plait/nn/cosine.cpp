#include "plait/nn/cosine.h"

#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/norms.h"

namespace plait::nn {
namespace {

// Above 0, so that the scores keep their order.
constexpr double kLeastFamiliarity = 0.1;

}  // namespace

Cosine::Cosine(int64_t count, double scale, double familiar)
    : count_(positive("Cosine", "the number of centroids", count)), scale_(scale), familiar_(familiar) {}

Ragged Cosine::operator()(const Ragged& x, Context& context) const {
  const Tensor centroids = context.read(centroids_, {feature_width("Cosine", x), count_}, glorot_uniform());
  const Tensor scores = linear(normalize(x.values()), normalize(centroids, 0) * Scalar(scale_));
  if (context.training() || familiar_ == 0) return x.with(scores);
  const Tensor familiarity = max(scores, 1, /*keepdims=*/true) / Scalar(scale_ * familiar_);
  // Among few labels, scores must shrink further before the best one loses its confidence.
  const double steepness = 2 + 4 / static_cast<double>(count_);
  return x.with(scores * power(clip(familiarity, kLeastFamiliarity, 1.0), steepness));
}

}  // namespace plait::nn
