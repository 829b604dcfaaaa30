#pragma once

#include "plait/ops/losses.h"

// Losses with a term for each element. The targets have the shape of the first argument, and any type.
namespace plait {

// The tensors broadcast to the shape of the first argument.
struct LossOptions {
  Tensor weights;
  Tensor mask;  // bool, true where an element counts; nothing that is masked out affects a result
  Reduction reduction = Reduction::mean;  // the mean is over the elements that count, and 0 if none does
};

// (prediction - target)².
Tensor squared_error(const Tensor& predictions, const Tensor& targets, const LossOptions& options = {});

// -p t ln y - (1 - t) ln(1 - y), for y = sigmoid(logit), and stable. p is `positive_weights`, or else 1.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LossOptions& options = {}, const Tensor& positive_weights = {});

}  // namespace plait
