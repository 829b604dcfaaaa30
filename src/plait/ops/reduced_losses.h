#pragma once

#include "plait/ops/losses.h"

namespace plait {

// `mask`, if given, is shaped like the losses, which are 0 where it is false. It may have stayed on the CPU.
Tensor reduced_losses(const Tensor& losses, Reduction reduction, const Tensor& mask);

}  // namespace plait
