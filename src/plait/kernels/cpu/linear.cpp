#include "plait/kernels/linear.h"

#include <array>

#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/activate.h"
#include "plait/kernels/cpu/column_sums.h"
#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/scalar_math.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/linear.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

#include "plait/kernels/activations.inc"

template <class T, Activation kActivation>
void activate_row(T* values, T* slopes, int64_t count) {
  if constexpr (kActivation == Activation::gelu && sizeof(T) == 8) {
    // The vector form of the normal distribution has float32's accuracy.
    for (int64_t i = 0; i < count; ++i) {
      if (slopes != nullptr) slopes[i] = gelu_slope<ScalarMath<T>>(values[i]);
      values[i] = activated<ScalarMath<T>, kActivation>(values[i]);
    }
  } else {
    for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
      const Vector<T> sum = at.load(values);
      at.store(activated<VectorMath<T>, kActivation>(sum), values);
      if constexpr (kActivation == Activation::gelu) {
        if (slopes != nullptr) at.store(gelu_slope<VectorMath<T>>(sum), slopes);
      }
    });
  }
}

template <class T, Activation kActivation>
void pull_row_back(const T* saved, const T* d_result, int64_t count, T* d_sums, T* d_bias) {
  for_each_vector<T>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const Vector<T> gradient = pulled_back<VectorMath<T>, kActivation>(at.load(saved), at.load(d_result));
    at.store(gradient, d_sums);
    at.store(at.load(d_bias) + gradient, d_bias);
  });
}

template <class T>
auto row_activator(Activation activation) {
  void (*found)(T*, T*, int64_t) = nullptr;
  visit_activation(activation, [&]<Activation kActivation>() { found = activate_row<T, kActivation>; });
  return found;
}

template <class T>
auto row_puller(Activation activation) {
  void (*found)(const T*, const T*, int64_t, T*, T*) = nullptr;
  visit_activation(activation, [&]<Activation kActivation>() { found = pull_row_back<T, kActivation>; });
  return found;
}

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

void activate(Activation activation, float* values, int64_t count) {
  static const auto find = PLAIT_FOR_TARGET(row_activator<float>);
  if (activation != Activation::none) find(activation)(values, nullptr, count);
}

void cpu::linear(const Linear& job, const Tensor& result, const Tensor& slopes) {
  // Loading checks a model on no rows, which must not widen a narrow weight.
  if (result.size() == 0) return;
  visit_floating(result.dtype(), [&]<class T>() {
    const Matrix<T> x = Matrix<T>::of(job.x);
    // The bias starts each chain of multiply-adds.
    const Destination<T> sums{result.mutable_data<T>(), result.shape(1),
                              job.bias ? job.bias.data<T>() : nullptr};
    if (job.activation == Activation::none) return multiply(x, job.weight, sums);
    static const auto find = PLAIT_FOR_TARGET(row_activator<T>);
    const auto activate_row = find(job.activation);
    T* first_slope = slopes ? slopes.mutable_data<T>() : nullptr;
    multiply<T>(x, job.weight, sums, [&](T* row, int64_t rows, int64_t columns) {
      for (; rows > 0; --rows, row += sums.stride)
        activate_row(row, first_slope != nullptr ? first_slope + (row - sums.data) : nullptr, columns);
    });
  });
}

void cpu::activation_gradient(Activation activation, const Tensor& saved, const Tensor& d_result,
                              const Tensor& d_sums, const Tensor& d_bias) {
  const int64_t width = d_bias.size();
  visit_floating(d_sums.dtype(), [&]<class T>() {
    const auto pull_back = PLAIT_FOR_TARGET(row_puller<T>)(activation);
    const T* kept = saved.data<T>();
    const T* incoming = d_result.data<T>();
    T* outgoing = d_sums.mutable_data<T>();
    sum_over_bands<T>(d_sums.shape(0), std::array{d_bias},
                      [&](int64_t first, int64_t last, const auto& sums) {
                        for (int64_t at = first * width; at < last * width; at += width)
                          pull_back(kept + at, incoming + at, width, outgoing + at, sums[0]);
                      });
  });
}

}  // namespace plait::kernels
#endif
