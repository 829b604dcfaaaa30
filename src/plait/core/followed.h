#pragma once

#include <string_view>

#include "plait/core/tensor.h"

namespace plait {

// Whether a running transform follows `x`, so that handing its values elsewhere would hide work from it.
bool is_followed(const Tensor& x);

// Throws if reading `x` as plain numbers would drop a gradient.
void require_no_gradient(std::string_view operation, const Tensor& x);

}  // namespace plait
