#pragma once

#include <span>

#include "plait/ops/lstm.h"

namespace plait {

// `lstm`, with less work where the rows of x depend on the word alone, as an embedding's do. `words` has an
// integer for each token. Only the sum over a word's tokens is right in the gradient of x, which is all that
// an embedding needs. So this is for a recipe's network alone, which knows where x comes from.
Ragged lstm_over_words(const Ragged& x, const Tensor& words, std::span<const LstmPass> passes);

}  // namespace plait
