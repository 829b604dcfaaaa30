#include "plait/nn/basic.h"

#include <string>
#include <utility>

#include "plait/core/format.h"
#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"

namespace plait::nn {
namespace {

Tensor activate(Activation activation, const Tensor& x) {
  switch (activation) {
    case Activation::relu:
      return relu(x);
    case Activation::tanh:
      return tanh(x);
    case Activation::sigmoid:
      return sigmoid(x);
    case Activation::gelu:
      return gelu(x);
    default:
      return x;
  }
}

}  // namespace

Embedding::Embedding(int64_t vocabulary_size, int64_t width, Initializer initializer)
    : shape_{positive("Embedding", "the vocabulary's size", vocabulary_size),
             positive("Embedding", "the width", width)},
      initializer_(std::move(initializer)) {}

Ragged Embedding::operator()(const Ragged& ids, Context& context) const {
  return ids.with(take_rows(context.read(table_, shape_, initializer_), ids.values()));
}

Tensor Embedding::operator()(const sparse::Matrix& features, Context& context) const {
  const Tensor table = context.read(table_, shape_, initializer_);
  return matmul(features.with_values(astype(features.values(), table.dtype())), table);
}

Dense::Dense(int64_t width, Activation activation)
    : width_(positive("Dense", "the width", width)), activation_(activation) {}

Ragged Dense::operator()(const Ragged& x, Context& context) const {
  feature_width("Dense", x);
  return x.with((*this)(x.values(), context));
}

template <class Input>
Tensor Dense::apply(const Input& x, int64_t features, Context& context) const {
  const Tensor weight = context.read(weight_, {features, width_}, glorot_uniform());
  const Tensor bias = context.read(bias_, {width_}, constant(0));
  return activate(activation_, matmul(x, weight) + bias);
}

Tensor Dense::operator()(const Tensor& x, Context& context) const {
  return apply(x, feature_width("Dense", x), context);
}

Tensor Dense::operator()(const sparse::Matrix& x, Context& context) const {
  return apply(x, x.shape(1), context);
}

LayerNorm::LayerNorm(double epsilon) : epsilon_(epsilon) {
  if (!(epsilon > 0)) fail("LayerNorm: expected an epsilon above 0, got {}", epsilon);
}

Ragged LayerNorm::operator()(const Ragged& x, Context& context) const {
  feature_width("LayerNorm", x);
  return x.with((*this)(x.values(), context));
}

Tensor LayerNorm::operator()(const Tensor& x, Context& context) const {
  const Shape shape{feature_width("LayerNorm", x)};
  const Tensor scale = context.read(scale_, shape, constant(1));
  return layer_norm(x, scale, context.read(bias_, shape, constant(0)), epsilon_);
}

Dropout::Dropout(double rate) : rate_(rate) {
  if (!(rate >= 0 && rate <= 1)) fail("Dropout: expected a rate from 0 to 1, got {}", rate);
}

Ragged Dropout::operator()(const Ragged& x, Context& context) const {
  return context.training() && rate_ > 0 ? random::dropout(context.next_key(), x, rate_) : x;
}

Tensor Dropout::operator()(const Tensor& x, Context& context) const {
  return context.training() && rate_ > 0 ? random::dropout(context.next_key(), x, rate_) : x;
}

Ragged Pooling::operator()(const Ragged& x, Context& /*context*/) const {
  return {pool_(x), Layout::uniform(x.layout().sequences(), 1)};
}

First::First() : Pooling(first_rows) {}
Last::Last() : Pooling(last_rows) {}
MaxPool::MaxPool() : Pooling(segment_max) {}
MeanPool::MeanPool() : Pooling(segment_mean) {}

Sequential::Sequential(std::vector<LayerPtr> layers) : layers_(std::move(layers)) {
  for (size_t i = 0; i < layers_.size(); ++i) add_part(std::to_string(i), layers_[i]);
}

Ragged Sequential::operator()(const Ragged& x, Context& context) const {
  Ragged value = x;
  for (const LayerPtr& layer : layers_) value = (*layer)(value, context);
  return value;
}

}  // namespace plait::nn
