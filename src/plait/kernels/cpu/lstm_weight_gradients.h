#pragma once

#include "plait/kernels/lstm.h"
#include "plait/kernels/time_major.h"

namespace plait::kernels {

// The rows of scratch space that must follow the tokens' own in `d_gates`.
int64_t spare_gate_rows(const TimeMajor& order);

// `d_gates` is the gradient of the gates before their activations.
LstmWeightGradients lstm_weight_gradients(const TimeMajor& order, const LstmPass& pass,
                                          const Tensor& d_gates);

}  // namespace plait::kernels
