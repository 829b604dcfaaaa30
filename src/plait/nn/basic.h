#pragma once

#include <cstdint>

#include "plait/kernels/activation.h"
#include "plait/nn/context.h"
#include "plait/ops/sparse.h"

namespace plait::nn {

// Looks up a row for each integer id. The id kNoRow (-1) stands for an unknown word, and gives zeros.
class Embedding final : public Layer {
 public:
  Embedding(int64_t vocabulary_size, int64_t width, Initializer initializer = glorot_uniform());
  // Starts from a copy of a floating matrix, in its type and on its device, and needs no building.
  explicit Embedding(const Tensor& table);
  Ragged operator()(const Ragged& ids, Context& context) const override;
  // For each row of weighted features, the weighted sum of their rows.
  Tensor operator()(const sparse::Matrix& features, Context& context) const;

 private:
  Shape shape_;
  Initializer initializer_;
  VariablePtr table_ = add_variable("table", Role::table);
};

using plait::Activation;

// activation(x W + b), or without `bias` activation(x W).
class Dense final : public Layer {
 public:
  explicit Dense(int64_t width, Activation activation = Activation::none, bool bias = true);
  Ragged operator()(const Ragged& x, Context& context) const override;
  // Along the last axis of a plain tensor.
  Tensor operator()(const Tensor& x, Context& context) const;
  // The weight's gradient holds only the rows that the entries of `x` name.
  Tensor operator()(const sparse::Matrix& x, Context& context) const;

 private:
  int64_t width_;
  Activation activation_;
  VariablePtr weight_ = add_variable("weight", Role::weight);
  VariablePtr bias_;  // null if it has none
};

// Normalizes each token's row, with a learned scale and bias.
class LayerNorm final : public Layer {
 public:
  explicit LayerNorm(double epsilon = 1e-5);
  Ragged operator()(const Ragged& x, Context& context) const override;
  // Along the last axis of a plain tensor.
  Tensor operator()(const Tensor& x, Context& context) const;
  // These normalize x + residual, in one pass.
  Ragged operator()(const Ragged& x, const Ragged& residual, Context& context) const;
  Tensor operator()(const Tensor& x, const Tensor& residual, Context& context) const;

 private:
  double epsilon_;
  VariablePtr scale_ = add_variable("scale", Role::norm);
  VariablePtr bias_ = add_variable("bias", Role::bias);
};

// In training, zeroes values with the probability `rate` and scales the others up. It draws from the
// context's key.
class Dropout final : public Layer {
 public:
  explicit Dropout(double rate);
  Ragged operator()(const Ragged& x, Context& context) const override;
  Tensor operator()(const Tensor& x, Context& context) const;

 private:
  double rate_;
};

// Turns each sequence into one of a single row, which is zeros if it was empty.
class Pooling : public Layer {
 public:
  Ragged operator()(const Ragged& x, Context& context) const final;

 protected:
  explicit Pooling(Tensor (*pool)(const Ragged&)) : pool_(pool) {}

 private:
  Tensor (*pool_)(const Ragged&);
};

struct First final : Pooling {
  First();
};
struct Last final : Pooling {
  Last();
};
struct MaxPool final : Pooling {
  MaxPool();
};
struct MeanPool final : Pooling {
  MeanPool();
};

// Runs layers in turn. Their names are their positions.
class Sequential final : public Layer {
 public:
  explicit Sequential(std::vector<LayerPtr> layers);
  Ragged operator()(const Ragged& x, Context& context) const override;

 private:
  std::vector<LayerPtr> layers_;
};

}  // namespace plait::nn
