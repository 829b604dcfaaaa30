#pragma once

#include <cstdint>

#include "plait/nn/context.h"

namespace plait::nn {

// Adds to each token's row a code of its position in its sequence: sines and cosines of falling frequencies,
// or with `learned` a learned row for each of so many positions. Later tokens then share the last row.
class Positions final : public Layer {
 public:
  explicit Positions(int64_t learned = 0);
  Ragged operator()(const Ragged& x, Context& context) const override;

 private:
  int64_t learned_;
  VariablePtr table_;
};

}  // namespace plait::nn
