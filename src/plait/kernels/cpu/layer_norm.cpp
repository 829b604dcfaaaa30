#include "plait/kernels/layer_norm.h"

#include <array>
#include <cmath>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/column_sums.h"
#include "plait/kernels/cpu/denormals.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/layer_norm.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

// The mean of `term(position)` along a row, whose padding must give zeros. Several accumulators hide the
// latency of each addition.
template <class T, class Term>
HWY_INLINE T mean_of(int64_t width, const Term& term) {
  constexpr int64_t kChains = 4;
  Vector<T> chains[kChains];
  for (Vector<T>& chain : chains) chain = hn::Zero(kTag<T>);
  int64_t index = 0;
  for (; index + kChains * kLanes<T> <= width; index += kChains * kLanes<T>) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kChains; ++i) chains[i] += term(Position<T, false>{index + i * kLanes<T>});
  }
  Vector<T> total = (chains[0] + chains[1]) + (chains[2] + chains[3]);
  for_each_vector<T>(width - index, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.index += index;
    total += term(at);
  });
  return hn::ReduceSum(kTag<T>, total) / static_cast<T>(width);
}

template <class T>
struct Statistics {
  T mean, inverse_deviation;
};

// Also leaves x + residual in `sums`, where the passes that follow find it in the L1 cache.
template <class T>
HWY_NOINLINE Statistics<T> measure(const T* x, const T* residual, int64_t width, T epsilon, T* sums) {
  const T mean = mean_of<T>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> sum = residual != nullptr ? at.load(x) + at.load(residual) : at.load(x);
    at.store(sum, sums);
    return sum;
  });
  const T variance = mean_of<T>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> centred = at.load(sums, mean) - hn::Set(kTag<T>, mean);
    return centred * centred;
  });
  return {mean, 1 / std::sqrt(variance + epsilon)};
}

template <class T>
void normalize_row(const T* x, const T* residual, const T* scale, const T* bias, int64_t width, T epsilon,
                   T* result) {
  const Statistics<T> statistics = measure(x, residual, width, epsilon, result);
  const Vector<T> mean = hn::Set(kTag<T>, statistics.mean);
  const Vector<T> inverse = hn::Set(kTag<T>, statistics.inverse_deviation);
  for_each_vector<T>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.store(hn::MulAdd((at.load(result) - mean) * inverse, at.load(scale), at.load(bias)), result);
  });
}

// Adds to the gradients of the scale and the bias.
template <class T>
void pull_row_back(const T* x, const T* residual, const T* scale, const T* d_result, int64_t width, T epsilon,
                   T* d_x, T* d_scale, T* d_bias) {
  const Statistics<T> statistics = measure(x, residual, width, epsilon, d_x);
  const Vector<T> mean = hn::Set(kTag<T>, statistics.mean);
  const Vector<T> inverse = hn::Set(kTag<T>, statistics.inverse_deviation);
  Vector<T> shift = hn::Zero(kTag<T>);
  Vector<T> slope = shift;
  for_each_vector<T>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> normalized = (at.load(d_x, statistics.mean) - mean) * inverse;
    const Vector<T> incoming = at.load(d_result);
    const Vector<T> scaled = incoming * at.load(scale);
    shift += scaled;
    slope = hn::MulAdd(scaled, normalized, slope);
    at.store(normalized, d_x);
    at.store(hn::MulAdd(incoming, normalized, at.load(d_scale)), d_scale);
    at.store(incoming + at.load(d_bias), d_bias);
  });
  shift = hn::Set(kTag<T>, hn::ReduceSum(kTag<T>, shift) / static_cast<T>(width));
  slope = hn::Set(kTag<T>, hn::ReduceSum(kTag<T>, slope) / static_cast<T>(width));
  for_each_vector<T>(width, [&](auto at) PLAIT_VECTOR_LAMBDA {
    at.store(hn::NegMulAdd(at.load(d_x), slope, at.load(d_result) * at.load(scale) - shift) * inverse, d_x);
  });
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

void cpu::layer_norm(const LayerNorm& job, const Tensor& bias, const Tensor& result) {
  if (result.size() == 0) return;
  const int64_t width = bias.size();
  visit_floating(result.dtype(), [&]<class T>() {
    static const auto normalize = PLAIT_FOR_TARGET(normalize_row<T>);
    const T* x = job.x.data<T>();
    const T* residual = job.residual ? job.residual.data<T>() : nullptr;
    const T* scale = job.scale.data<T>();
    const T* shift = bias.data<T>();
    T* output = result.mutable_data<T>();
    parallel_ranges(result.size() / width, rows_per_chunk(width), [&](int64_t first, int64_t last) {
      const FlushDenormals flush;
      for (int64_t at = first * width; at < last * width; at += width) {
        normalize(x + at, residual != nullptr ? residual + at : nullptr, scale, shift, width,
                  static_cast<T>(job.epsilon), output + at);
      }
    });
  });
}

void cpu::layer_norm_gradient(const LayerNorm& job, const Tensor& d_result, const Tensor& d_x,
                              const Tensor& d_scale, const Tensor& d_bias) {
  const int64_t width = d_bias.size();
  if (width == 0) return;
  visit_floating(d_x.dtype(), [&]<class T>() {
    const auto pull_back = PLAIT_FOR_TARGET(pull_row_back<T>);
    const T* x = job.x.data<T>();
    const T* residual = job.residual ? job.residual.data<T>() : nullptr;
    const T* scale = job.scale.data<T>();
    const T* incoming = d_result.data<T>();
    T* outgoing = d_x.mutable_data<T>();
    sum_over_bands<T>(
        d_x.size() / width, std::array{d_scale, d_bias}, [&](int64_t first, int64_t last, const auto& sums) {
          for (int64_t at = first * width; at < last * width; at += width) {
            pull_back(x + at, residual != nullptr ? residual + at : nullptr, scale, incoming + at, width,
                      static_cast<T>(job.epsilon), outgoing + at, sums[0], sums[1]);
          }
        });
  });
}

}  // namespace plait::kernels
#endif
