#pragma once

#include "plait/deploy/row_graph.h"

namespace plait::deploy {

// Moves constant factors and shifts, such as a batch norm's, into the weights of the products that follow
// them. Those of a word's own rows stay: the engine applies them once for each word, which is less work than
// a copy of the weight.
RowGraph with_scales_folded(const RowGraph& model);

// Hands a sum that only a layer norm reads to that, as its residual.
RowGraph with_residuals_fused(const RowGraph& model);

}  // namespace plait::deploy
