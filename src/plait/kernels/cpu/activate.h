#pragma once

#include <cstdint>

#include "plait/kernels/activation.h"

namespace plait::kernels {

// In place, on this thread, with the formulas of `linear`.
void activate(Activation activation, float* values, int64_t count);

}  // namespace plait::kernels
