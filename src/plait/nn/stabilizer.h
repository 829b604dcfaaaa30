#pragma once

#include "plait/nn/context.h"

namespace plait::nn {

// Multiplies by one learned, positive number, ln(1 + exp(4 a)) / 4, which starts at 1.
class Stabilizer final : public Layer {
 public:
  Ragged operator()(const Ragged& x, Context& context) const override;
  // That number, as a scalar.
  Tensor factor(Context& context) const;

 private:
  VariablePtr scale_ = add_variable("scale", Role::norm);
};

}  // namespace plait::nn
