#pragma once

#include <memory>

#include "plait/nn/basic.h"

// In both layers `heads` must divide `width`, and in training `dropout` acts on the attention's weights.
namespace plait::nn {

// Multi-head self-attention within each sequence, with its input and output projections.
class SelfAttention final : public Layer {
 public:
  // With `causal`, a token sees none after it.
  SelfAttention(int64_t width, int64_t heads, bool causal = false, double dropout = 0);
  Ragged operator()(const Ragged& x, Context& context) const override;

 private:
  int64_t heads_;
  bool causal_;
  double dropout_;
  std::shared_ptr<Dense> input_;  // queries, keys and values, side by side
  std::shared_ptr<Dense> output_;
};

// Multi-head attention from each sequence to the same sequence of another batch, with its projections.
class CrossAttention final : public Layer {
 public:
  CrossAttention(int64_t width, int64_t heads, double dropout = 0);
  // `memory` has lengths and a width of its own. Where it is empty, the result is the output's bias.
  Ragged operator()(const Ragged& x, const Ragged& memory, Context& context) const;
  // With `x` as its own memory.
  Ragged operator()(const Ragged& x, Context& context) const override { return (*this)(x, x, context); }

 private:
  int64_t heads_;
  double dropout_;
  std::shared_ptr<Dense> query_;
  std::shared_ptr<Dense> memory_;  // keys and values, side by side
  std::shared_ptr<Dense> output_;
};

}  // namespace plait::nn
