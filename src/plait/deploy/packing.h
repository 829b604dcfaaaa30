#pragma once

#include <cstdint>

#include "plait/deploy/row_graph.h"
#include "plait/kernels/cpu/frozen_weight.h"

namespace plait::deploy {

struct PackingOptions {
  kernels::Precision precision = kernels::Precision::float32;
  int64_t word_keys = 0;  // a word may have a key below this
  // Whether each sequence starts, or ends, with the same marker.
  bool begins_with_marker = false;
  bool ends_with_marker = false;
};

// Packs the weights of products and LSTMs, once. What an input owes to the word alone gets a product of its
// own, which a cache can keep. The operations take the bool constant `wants_markers`, which the caller may
// make an input: while it is false, an LSTM leaves out the step of a marker that nothing else reads.
RowGraph packed(const RowGraph& model, const PackingOptions& options, const Tensor& wants_markers);

// If the operation is a packed LSTM, takes the step of its opening marker ahead of time. `input_of` gives
// that marker's row of one of the operation's inputs, or null if it does not depend on the word alone.
void take_opening_steps(const Operation& operation,
                        FunctionRef<const float*(size_t input, bool at_end)> input_of);

}  // namespace plait::deploy
