#pragma once

#include "plait/nn/context.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/views.h"

namespace plait::nn {

// A learned gate chooses, for each value, between keeping it and replacing it.
class Highway final : public Layer {
 public:
  Ragged operator()(const Ragged& x, Context& context) const override {
    const Tensor& rows = x.values();
    const int64_t width = rows.shape(1);
    const Tensor weight = context.read(weight_, {width, 2 * width}, glorot_uniform());
    const Tensor bias = context.read(bias_, {2 * width}, constant(0));
    const Tensors halves = split(linear(rows, weight, bias), 2, /*axis=*/1);
    return x.with(rows + sigmoid(halves[0]) * (relu(halves[1]) - rows));
  }

 private:
  VariablePtr weight_ = add_variable("weight", Role::weight);
  VariablePtr bias_ = add_variable("bias", Role::bias);
};

}  // namespace plait::nn
