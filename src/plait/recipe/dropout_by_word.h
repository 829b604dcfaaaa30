#pragma once

#include "plait/nn/basic.h"
#include "plait/recipe/batch.h"

namespace plait {

// Dropout that gives all tokens of a word the same mask in a minibatch. Each token still loses its values
// with the same chance, but equal rows stay equal, so an LSTM above multiplies them once.
class DropoutByWord final : public nn::Layer {
 public:
  explicit DropoutByWord(double rate) : dropout_(rate) {}

  // Without the words, each row has a mask of its own.
  Ragged operator()(const Ragged& x, nn::Context& context) const override { return dropout_(x, context); }
  // `x` has a row for each token of the batch.
  Ragged operator()(const Ragged& x, const Batch& batch, nn::Context& context) const;

 private:
  nn::Dropout dropout_;
};

}  // namespace plait
