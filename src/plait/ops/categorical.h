#pragma once

#include "plait/ops/random.h"

namespace plait::random {

// int64 classes, drawn with the probabilities softmax(logits) along `axis`; never one whose logit is -inf.
// The result has `shape`, for repeated draws, and then the other axes of the logits, and is on their device.
Tensor categorical(const Tensor& key, const Tensor& logits, const Shape& shape = {}, int axis = -1);

}  // namespace plait::random
