#include "plait/ops/linear.h"

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/linear.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/reductions.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

[[noreturn]] void fail_unknown(Activation activation) {
  fail("no activation has the number {}", static_cast<int>(activation));
}

// From what the forward pass saved and the result's gradient, to the gradients of the sums and the bias.
class ActivationGradient final : public Operation {
 public:
  explicit ActivationGradient(Activation activation) : activation_(activation) {}

  std::string_view name() const override { return "linear_gradient"; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec(), inputs[0].spec().with({inputs[0].shape(1)})};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::activation_gradient(activation_, inputs[0].compact(), inputs[1].compact(), results[0],
                                 results[1]);
  }

 private:
  Activation activation_;
};

// Takes a matrix, the weight, and the bias if there is one.
class Linear final : public Operation {
 public:
  explicit Linear(Activation activation, bool saves_slopes = false)
      : activation_(activation), saves_slopes_(saves_slopes) {}

  std::string_view name() const override { return "linear"; }
  Traits traits() const override {
    return {.keeps_inputs = true, .keeps_results = activation_ != Activation::none, .fused = true};
  }
  Attributes attributes() const override { return {{"activation", static_cast<double>(activation_)}}; }
  Specs infer(Inputs inputs) const override {
    return Specs(saves_slopes_ ? 2 : 1, inputs[0].spec().with({inputs[0].shape(0), inputs[1].shape(1)}));
  }
  void run(Inputs inputs, Results results) const override {
    kernels::linear({inputs[0], inputs[1], inputs.size() > 2 ? inputs[2].compact() : Tensor(), activation_},
                    results[0], saves_slopes_ ? results[1] : Tensor());
  }
  OperationPtr saving(const std::vector<bool>& /*wanted*/) const override {
    return activation_ == Activation::gelu ? std::make_shared<Linear>(activation_, true) : nullptr;
  }
  Tensors gradient(const Backward& backward) const override {
    const Tensor& x = backward.inputs[0];
    const Tensor& weight = backward.inputs[1];
    Tensors gradients(backward.inputs.size());
    const bool wants_bias = gradients.size() > 2 && backward.wanted[2];
    Tensor g = backward.gradients[0];
    if (activation_ != Activation::none) {
      const Tensors parts =
          dispatch(std::make_shared<ActivationGradient>(activation_), Tensors{backward.results.back(), g});
      g = parts[0];
      if (wants_bias) gradients[2] = parts[1];
    } else if (wants_bias) {
      gradients[2] = sum(g, 0);
    }
    if (backward.wanted[0]) gradients[0] = matmul(g, matrix_transpose(weight));
    if (!backward.wanted[1]) return gradients;
    // A weight that every step of a loop uses gets one large product instead of many thin ones.
    if (x.size() + g.size() < weight.size()) {
      backward.add(1, {Term::Form::product, g, x});
    } else {
      gradients[1] = matmul(matrix_transpose(x), g);
    }
    return gradients;
  }
  Tensors twin(Inputs inputs) const override {
    const Tensor product = matmul(inputs[0], inputs[1]);
    return {activate(activation_, inputs.size() > 2 ? product + inputs[2] : product)};
  }

 private:
  Activation activation_;
  bool saves_slopes_;
};

}  // namespace

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::none:
      return x;
    case Activation::relu:
      return relu(x);
    case Activation::tanh:
      return tanh(x);
    case Activation::sigmoid:
      return sigmoid(x);
    case Activation::gelu:
      return gelu(x);
  }
  fail_unknown(activation);
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias, Activation activation) {
  if (activation > Activation::gelu) fail_unknown(activation);
  require_floating("linear", "the weight", weight);
  if (x.rank() == 0 || weight.rank() != 2 || x.shape(-1) != weight.shape(0)) {
    fail("linear: expected the shapes (..., k) and (k, n), got {} and {}", to_string(x.shape()),
         to_string(weight.shape()));
  }
  if (bias && bias.shape() != Shape{weight.shape(1)}) {
    fail("linear: expected a bias of the shape ({}), got {}", weight.shape(1), to_string(bias.shape()));
  }
  const DType dtype = promote(promote(x.dtype(), weight.dtype()), bias ? bias.dtype() : weight.dtype());
  const Shape rows = x.shape().without(x.rank() - 1);
  Tensors inputs{reshape(astype(x, dtype), {element_count(rows), x.shape(-1)}), astype(weight, dtype)};
  if (bias) inputs.push_back(astype(bias, dtype));
  return reshape(dispatch(std::make_shared<Linear>(activation), inputs)[0], rows + Shape{weight.shape(1)});
}

}  // namespace plait
