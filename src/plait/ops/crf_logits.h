#pragma once

#include "plait/core/ragged.h"

namespace plait {

// A row for each token, whose softmax is `crf_marginals` of the same arguments. Gradients flow through it,
// and it holds probabilities far too small for float32. A tag gets -inf where no path has it, or where the
// tokens on one side leave it less than exp(-300).
Ragged crf_logits(const Ragged& scores, const Tensor& transitions);

}  // namespace plait
