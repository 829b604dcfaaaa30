#pragma once

#include "plait/kernels/cpu/lstm_repeats.h"
#include "plait/kernels/lstm.h"
#include "plait/kernels/time_major.h"

namespace plait::kernels {

// The gradient of a pass's gates before their activations, as each of the two products sees it.
struct GateGradients {
  Tensor by_input;  // a row for each distinct input
  Tensor by_state;  // a row for each token after the opening steps, then one for each state of those
};

// With `has_helpers`, other threads may finish the products while the backward pass goes on.
LstmWeightGradients lstm_weight_gradients(const TimeMajor& order, const LstmPass& pass,
                                          const LstmRepeats& repeats, const GateGradients& d_gates,
                                          bool has_helpers);

}  // namespace plait::kernels
