#include "plait/ops/normalization.h"

#include <algorithm>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/batch_norm.h"
#include "plait/kernels/layer_norm.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// From x, scale, mean, variance and the gradient of y, to the gradients of x, scale and bias.
class BatchNormGradient final : public Operation {
 public:
  explicit BatchNormGradient(double epsilon) : epsilon_(epsilon) {}

  std::string_view name() const override { return "batch_norm_gradient"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec(), inputs[1].spec(), inputs[1].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::batch_norm_gradient(kernels::BatchNormBackward{inputs[0].compact(), inputs[1].compact(),
                                                            inputs[2], inputs[3], inputs[4].compact(),
                                                            epsilon_, results[0], results[1], results[2]});
  }

 private:
  double epsilon_;
};

// From x, scale and bias, to y, mean and variance.
class BatchNorm final : public Operation {
 public:
  explicit BatchNorm(double epsilon) : epsilon_(epsilon) {}

  std::string_view name() const override { return "batch_norm"; }
  Traits traits() const override { return {.keeps_inputs = true, .keeps_results = true, .fused = true}; }
  Specs infer(Inputs inputs) const override {
    const TensorSpec column = inputs[1].spec();
    return {inputs[0].spec(), column, column};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::batch_norm(kernels::BatchNormForward{inputs[0].compact(), inputs[1].compact(),
                                                  inputs[2].compact(), epsilon_, results[0], results[1],
                                                  results[2]});
  }
  Tensors gradient(const Backward& backward) const override {
    return dispatch(std::make_shared<BatchNormGradient>(epsilon_),
                    Tensors{backward.inputs[0], backward.inputs[1], backward.results[1], backward.results[2],
                            backward.gradients[0]});
  }
  Tensors twin(Inputs inputs) const override {
    const int64_t count = std::max<int64_t>(inputs[0].shape(0), 1);
    const Tensor average = sum(inputs[0], 0) / count;
    const Tensor centred = inputs[0] - average;
    const Tensor variance = sum(centred * centred, 0) / count;
    return {centred * (inputs[1] / sqrt(variance + epsilon_)) + inputs[2], average, variance};
  }

 private:
  double epsilon_;
};

// Both operations take x, the scale, a third tensor, and the residual if there is one.
kernels::LayerNorm layer_norm_job(Inputs inputs, double epsilon) {
  return {inputs[0].compact(), inputs.size() > 3 ? inputs[3].compact() : Tensor(), inputs[1].compact(),
          epsilon};
}

// The third is the result's gradient. Gives those of x, the scale and the bias.
class LayerNormGradient final : public Operation {
 public:
  explicit LayerNormGradient(double epsilon) : epsilon_(epsilon) {}

  std::string_view name() const override { return "layer_norm_gradient"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec(), inputs[1].spec(), inputs[1].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::layer_norm_gradient(layer_norm_job(inputs, epsilon_), inputs[2].compact(), results[0],
                                 results[1], results[2]);
  }

 private:
  double epsilon_;
};

// The third is the bias.
class LayerNorm final : public Operation {
 public:
  explicit LayerNorm(double epsilon) : epsilon_(epsilon) {}

  std::string_view name() const override { return "layer_norm"; }
  Traits traits() const override { return {.keeps_inputs = true, .fused = true}; }
  Attributes attributes() const override { return {{"epsilon", epsilon_}}; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::layer_norm(layer_norm_job(inputs, epsilon_), inputs[2].compact(), results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    Tensors operands(backward.inputs.begin(), backward.inputs.end());
    operands[2] = backward.gradients[0];
    Tensors gradients = dispatch(std::make_shared<LayerNormGradient>(epsilon_), operands);
    if (operands.size() > 3) gradients.push_back(gradients[0]);
    return gradients;
  }
  Tensors twin(Inputs inputs) const override {
    const Tensor x = inputs.size() > 3 ? inputs[0] + inputs[3] : inputs[0];
    const Tensor centred = x - mean(x, -1, true);
    return {centred * (1 / sqrt(mean(square(centred), -1, true) + epsilon_)) * inputs[1] + inputs[2]};
  }

 private:
  double epsilon_;
};

}  // namespace

void require_batch_norm_arguments(const Tensor& x, const Tensor& scale, const Tensor& bias) {
  require_floating("batch_norm", "x", x);
  if (x.rank() != 2) fail("batch_norm: expected a matrix, got the shape {}", to_string(x.shape()));
  require_spec("batch_norm", "the scale", scale, x.spec().with({x.shape(1)}));
  require_spec("batch_norm", "the bias", bias, scale.spec());
}

BatchNormResult batch_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon) {
  require_batch_norm_arguments(x, scale, bias);
  const Tensors results = dispatch(std::make_shared<BatchNorm>(epsilon), Tensors{x, scale, bias});
  return {results[0], stop_gradient(results[1]), stop_gradient(results[2])};
}

Tensor layer_norm(const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon,
                  const Tensor& residual) {
  require_floating("layer_norm", "x", x);
  if (x.rank() == 0) fail("layer_norm: expected at least one axis, got a scalar");
  require_spec("layer_norm", "the scale", scale, x.spec().with({x.shape(-1)}));
  require_spec("layer_norm", "the bias", bias, scale.spec());
  if (!residual) return dispatch_one(LayerNorm(epsilon), {x, scale, bias});
  require_spec("layer_norm", "the residual", residual, x.spec());
  return dispatch_one(LayerNorm(epsilon), {x, scale, bias, residual});
}

}  // namespace plait
