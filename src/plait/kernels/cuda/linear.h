#pragma once

#include "plait/kernels/activation.h"
#include "plait/kernels/cuda/column_sums.h"

namespace plait::kernels::gpu {

#define PLAIT_INLINE PLAIT_DEVICE inline
#include "plait/kernels/activations.inc"
#undef PLAIT_INLINE

// One pass after the product. cuBLASLt could do it within, but has only an approximation of GELU.
template <class T>
struct BiasAndActivate {
  const T* bias;  // may be null, as may `slopes`
  T *values, *slopes;
  int64_t width;
  Activation activation;

  PLAIT_DEVICE void operator()(int64_t at) const {
    int64_t row = at;
    const T sum = bias != nullptr ? values[at] + bias[take_remainder(row, width)] : values[at];
    if (slopes != nullptr) slopes[at] = gelu_slope<ScalarMath<T>>(sum);
    visit_activation(activation, [&]<Activation kActivation>() {
      values[at] = activated<ScalarMath<T>, kActivation>(sum);
    });
  }
};

template <class T>
struct ActivationGradient {
  using Shared = SumPairs;

  Bands shape;
  const T *saved, *d_result;
  T *d_sums, *d_bias_by_band;
  Activation activation;

  PLAIT_DEVICE T gradient(int64_t at) const {
    T found = 0;
    visit_activation(activation, [&]<Activation kActivation>() {
      found = pulled_back<ScalarMath<T>, kActivation>(saved[at], d_result[at]);
    });
    return found;
  }

  PLAIT_DEVICE void operator()(int64_t group, Block block, Shared& shared) const {
    sum_band<T>(shape, group, block, shared, d_bias_by_band, nullptr, [&](int64_t row, int64_t column) {
      const int64_t at = row * shape.width + column;
      return SumPair{d_sums[at] = gradient(at), 0};
    });
  }
};

}  // namespace plait::kernels::gpu
