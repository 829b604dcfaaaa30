#pragma once

#include <span>

#include "plait/core/ragged.h"

namespace plait {

// One pass of an LSTM over each sequence. The gates are stacked in the order i, g, f, o. The cell is as wide
// as the output, unless there is a projection.
struct LstmPass {
  Tensor input_weight;      // (inputs, 4 * cell)
  Tensor recurrent_weight;  // (width, 4 * cell)
  Tensor bias;              // (4 * cell)
  bool backwards = false;
  double initial_state = 0;  // fills both h and c
  Tensor peepholes = {};     // optional, (3, cell): i and f see the cell before the step, and o the new one
  Tensor projection = {};    // optional, (cell, width)
};

// The outputs of the passes, side by side. They run at the same time where there are cores for it.
Ragged lstm(const Ragged& x, std::span<const LstmPass> passes);

// The same function in plain operations: what `lstm` becomes under a second transform.
Ragged lstm_twin(const Ragged& x, std::span<const LstmPass> passes);

}  // namespace plait
