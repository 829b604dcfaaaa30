#pragma once

#include <span>
#include <variant>

#include "plait/core/tensor.h"

namespace plait::kernels {

// In each rule, g is the gradient times gradient_scale.

// With g clamped to ±clip:  v = decay v + (1 - decay) g²;
// m = momentum m + (1 - momentum) g min(10, sqrt(smoothed_tokens / v));  p = p - learning_rate m.
struct FSAdagradRule {
  double gradient_scale, learning_rate, momentum, decay, smoothed_tokens, clip;

  friend bool operator==(const FSAdagradRule&, const FSAdagradRule&) = default;
};

// m = beta1 m + (1 - beta1) g;  v = beta2 v + (1 - beta2) g²;
// p = shrink p - step_size m / (sqrt(v) + epsilon). The bias corrections are folded into the last two.
struct AdamRule {
  double gradient_scale, beta1, beta2, shrink, step_size, epsilon;

  friend bool operator==(const AdamRule&, const AdamRule&) = default;
};

// m = momentum m + g;  p = p - gradient_rate g - moment_rate m. It has no second moment.
struct SGDRule {
  double gradient_scale, momentum, gradient_rate, moment_rate;

  friend bool operator==(const SGDRule&, const SGDRule&) = default;
};

using UpdateRule = std::variant<FSAdagradRule, AdamRule, SGDRule>;

// Tensors of one shape and floating type. All but the gradient are in C order. The second moment and the
// average may be undefined.
struct UpdateTarget {
  UpdateRule rule;
  Tensor parameter, gradient, first_moment, second_moment, average;
  bool lazy = false;  // the gradient is a RowSet, and only its rows are touched
  // With both that and an average: for each of those rows, a float64 decay on the CPU. It is applied to the
  // average before the step, and stands for the steps that the row has missed.
  Tensor missed_decays;
};

struct Update {
  double average_decay;  // after the rule, a = average_decay a + (1 - average_decay) p
  double max_norm;       // all the gradients together are first scaled down to this, unless it is 0
};

// The targets are on one device.
void update(const Update& job, std::span<const UpdateTarget> targets);

}  // namespace plait::kernels
