#include "plait/nn/basic.h"

#include <string>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/level.h"
#include "plait/nn/checks.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"

namespace plait::nn {

Embedding::Embedding(int64_t vocabulary_size, int64_t width, Initializer initializer)
    : shape_{positive("Embedding", "the vocabulary's size", vocabulary_size),
             positive("Embedding", "the width", width)},
      initializer_(std::move(initializer)) {}

Embedding::Embedding(const Tensor& table) : shape_(table.shape()) {
  require_no_transform("Embedding");
  require_floating("Embedding", "the table", table);
  if (table.rank() != 2 || table.size() == 0)
    fail("Embedding: expected a table with rows and columns, got the shape {}", to_string(shape_));
  table_->value = copy(table);
}

Ragged Embedding::operator()(const Ragged& ids, Context& context) const {
  return ids.with(take_rows(context.read(table_, shape_, initializer_), ids.values()));
}

Tensor Embedding::operator()(const sparse::Matrix& features, Context& context) const {
  const Tensor table = context.read(table_, shape_, initializer_);
  return matmul(features.with_values(astype(features.values(), table.dtype())), table);
}

Dense::Dense(int64_t width, Activation activation, bool bias)
    : width_(positive("Dense", "the width", width)),
      activation_(activation),
      bias_(bias ? add_variable("bias", Role::bias) : nullptr) {}

Ragged Dense::operator()(const Ragged& x, Context& context) const {
  feature_width("Dense", x);
  return x.with((*this)(x.values(), context));
}

Tensor Dense::operator()(const Tensor& x, Context& context) const {
  const Tensor weight = context.read(weight_, {feature_width("Dense", x), width_}, glorot_uniform());
  return linear(x, weight, bias_ ? context.read(bias_, {width_}, constant(0)) : Tensor(), activation_);
}

Tensor Dense::operator()(const sparse::Matrix& x, Context& context) const {
  const Tensor product = matmul(x, context.read(weight_, {x.shape(1), width_}, glorot_uniform()));
  return activate(activation_, bias_ ? product + context.read(bias_, {width_}, constant(0)) : product);
}

LayerNorm::LayerNorm(double epsilon) : epsilon_(epsilon) {
  if (!(epsilon > 0 && epsilon < 1))
    fail("LayerNorm: expected an epsilon between 0 and 1, got {}; the width comes from the input", epsilon);
}

Ragged LayerNorm::operator()(const Ragged& x, Context& context) const {
  feature_width("LayerNorm", x);
  return x.with((*this)(x.values(), context));
}

Ragged LayerNorm::operator()(const Ragged& x, const Ragged& residual, Context& context) const {
  feature_width("LayerNorm", x);
  if (residual.layout() != x.layout()) fail("LayerNorm: expected a residual with the lengths of x");
  return x.with((*this)(x.values(), residual.values(), context));
}

Tensor LayerNorm::operator()(const Tensor& x, Context& context) const {
  return (*this)(x, Tensor(), context);
}

Tensor LayerNorm::operator()(const Tensor& x, const Tensor& residual, Context& context) const {
  const Shape shape{feature_width("LayerNorm", x)};
  const Tensor scale = context.read(scale_, shape, constant(1));
  return layer_norm(x, scale, context.read(bias_, shape, constant(0)), epsilon_, residual);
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
