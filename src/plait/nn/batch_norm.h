#pragma once

#include "plait/nn/context.h"

namespace plait::nn {

struct BatchNormOptions {
  // In tokens: a minibatch of n tokens has the weight 1 - exp(-n / time_constant) in the running statistics.
  double time_constant = 5000;
  double epsilon = 1e-5;
  // Gives every token seen the same weight, in place of the time constant. Training is the same either way.
  bool corpus = false;
};

// Normalizes over all tokens of the minibatch in training, and by running statistics in inference.
class BatchNorm final : public Layer {
 public:
  explicit BatchNorm(const BatchNormOptions& options = {});
  Ragged operator()(const Ragged& x, Context& context) const override;

 private:
  BatchNormOptions options_;
  VariablePtr scale_ = add_variable("scale", Role::norm);
  VariablePtr bias_ = add_variable("bias", Role::bias);
  VariablePtr mean_ = add_variable("mean", /*learned=*/false);
  VariablePtr variance_ = add_variable("variance", /*learned=*/false);
  VariablePtr tokens_seen_ = add_variable("tokens_seen", /*learned=*/false);
};

}  // namespace plait::nn
