#include "plait/nn/spelling.h"

#include "plait/nn/basic.h"
#include "plait/nn/convolution.h"
#include "plait/ops/elementwise.h"

namespace plait::nn {

Spelling::Spelling(int64_t characters, int64_t width, int64_t character_width, int64_t window)
    : embed_(add_part("characters", std::make_shared<Embedding>(characters, character_width, normal(1)))),
      convolve_(add_part("filters", std::make_shared<Conv1d>(width, window))) {}

Ragged Spelling::operator()(const Ragged& characters, Context& context) const {
  const Ragged strongest = MaxPool()((*convolve_)((*embed_)(characters, context), context), context);
  return strongest.with(tanh(strongest.values()));
}

}  // namespace plait::nn
