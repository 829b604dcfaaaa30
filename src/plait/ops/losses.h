#pragma once

#include "plait/core/ragged.h"

namespace plait {

enum class Reduction : uint8_t { none, sum, mean };

struct CrossEntropyOptions {
  Tensor weights;  // one for each class
  Tensor mask;     // bool, true where a position counts; nothing that is masked out affects a result
  int axis = -1;   // along which the classes lie
  Reduction reduction = Reduction::mean;  // the mean is over the positions that count, and 0 if none does
  double label_smoothing = 0;             // each target becomes (1 - this) t + this / classes
};

// Targets that name only the classes whose value is not zero.
struct SparseTargets {
  Ragged classes;  // a sequence of ids for each position, in C order
  Tensor values;   // one for each id
};

// -Σ w t ln y, for probabilities that are used as given. `targets` holds an integer class for each position,
// or is floating and shaped like the probabilities. A zero target adds 0, even where y is 0.
Tensor cross_entropy(const Tensor& probabilities, const Tensor& targets,
                     const CrossEntropyOptions& options = {});
Tensor cross_entropy(const Tensor& probabilities, const SparseTargets& targets,
                     const CrossEntropyOptions& options = {});

// The same for y = softmax(logits), fused and stable.
Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& targets,
                             const CrossEntropyOptions& options = {});
Tensor softmax_cross_entropy(const Tensor& logits, const SparseTargets& targets,
                             const CrossEntropyOptions& options = {});

// Σ w t ln(t / y), for y = softmax(logits) and targets that are probabilities, shaped like the logits.
// Log-probabilities are logits too.
Tensor kl_divergence(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

}  // namespace plait
