#pragma once

#include <span>
#include <vector>

#include "plait/core/ragged.h"

namespace plait::kernels {

// One pass of an LSTM, as ops/lstm.h has it. Matrices of weights may have any layout; all other tensors are
// in C order. Those of peepholes and of a projection are undefined in a pass that has none.
struct LstmPass {
  Tensor input_weight, recurrent_weight, bias;
  bool backwards = false;
  double initial_state = 0;
  Tensor peepholes = {}, projection = {};

  // What the forward pass writes for the backward pass, with rows in TimeMajor order.
  Tensor operands = {};     // (tokens, inputs + width + 1): x, the h before it, and on a GPU 1
  Tensor gates = {};        // (tokens, 4 * cell), activated
  Tensor cells = {};        // (tokens, cell)
  Tensor unprojected = {};  // (tokens, cell)

  // What the backward pass writes.
  Tensor d_peepholes = {}, d_projection = {};
};

struct LstmWeightGradients {
  Tensor input_weight, recurrent_weight, bias;
};

// `hidden` receives the passes' outputs side by side. `words` are those of ops/lstm.h, or none.
void lstm_forward(const Tensor& x, const Layout& layout, std::span<const int64_t> words,
                  std::span<const LstmPass> passes, const Tensor& hidden);

// Returns the other gradients of each pass. `d_x` may be undefined, if it is not wanted.
std::vector<LstmWeightGradients> lstm_backward(const Tensor& d_hidden, const Layout& layout,
                                               std::span<const int64_t> words,
                                               std::span<const LstmPass> passes, const Tensor& d_x);

}  // namespace plait::kernels
