#pragma once

#include <cstdint>

#include "plait/nn/layer.h"

namespace plait::nn {

// From a sequence of character ids for each word, to one row for each: a convolution over the characters'
// embeddings, the strongest match of each filter, and tanh.
class Spelling final : public Layer {
 public:
  Spelling(int64_t characters, int64_t width, int64_t character_width = 16, int64_t window = 3);
  Ragged operator()(const Ragged& characters, Context& context) const override;

 private:
  LayerPtr embed_;
  LayerPtr convolve_;
};

}  // namespace plait::nn
