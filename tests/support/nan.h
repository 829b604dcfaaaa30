#pragma once

#include "support/tensors.h"

namespace plait::testing {

// `Near` fails on any NaN, so that two broken results cannot agree. Here NaN matches NaN.
::testing::AssertionResult NearWithNaN(const Tensor& actual, const Tensor& expected,
                                       double tolerance = 1e-10);
::testing::AssertionResult NearWithNaN(const Tensor& actual, const std::vector<double>& expected,
                                       double tolerance = 1e-10);

}  // namespace plait::testing
