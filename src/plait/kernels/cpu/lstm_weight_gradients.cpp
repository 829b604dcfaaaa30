#include "plait/kernels/cpu/lstm_weight_gradients.h"

#include <algorithm>
#include <initializer_list>

#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/repeated_rows.h"
#include "plait/kernels/cpu/thin_product.h"
#include "plait/kernels/reduce.h"

namespace plait::kernels {
namespace {

// Sentences that open with the same words are in the same state, and many do for this many steps.
constexpr int64_t kOpeningSteps = 4;

template <class T>
Matrix<T> rows_of(const Matrix<T>& matrix, int64_t first, int64_t last) {
  return matrix.block(first, 0, last - first, matrix.columns);
}

// The transpose of the parts, taken one below another.
template <class T>
Tensor transpose_of(std::initializer_list<Matrix<T>> parts) {
  const int64_t rows = parts.begin()->columns;
  int64_t columns = 0;
  for (const Matrix<T>& part : parts) columns += part.rows;
  const int64_t stride = padded_stride<T>(columns);
  const Tensor padded = Tensor::empty({{rows, stride}, dtype_of<T>});
  for (T* next = padded.mutable_data<T>(); const Matrix<T>& part : parts) {
    copy_to_rows(part.transposed(), next, stride);
    next += part.rows;
  }
  return padded.view({rows, columns}, padded.strides());
}

template <class T>
Tensor recurrent_gradient(const Matrix<T>& states, int64_t opening, const Tensor& d_gates) {
  const int64_t tokens = states.rows;
  const Matrix<T> slopes = Matrix<T>::of(d_gates);
  const auto alike = RepeatedRows<T>::find(rows_of(states, 0, opening));
  if (!alike) return ThinProduct::lazily(transpose_of({states}), rows_of(slopes, 0, tokens));
  alike->add_up(rows_of(slopes, 0, opening), d_gates.mutable_data<T>() + tokens * slopes.columns);
  return ThinProduct::lazily(transpose_of({rows_of(states, opening, tokens), alike->distinct()}),
                             rows_of(slopes, opening, tokens + alike->distinct().rows));
}

template <class T>
LstmWeightGradients weight_gradients(const TimeMajor& order, const LstmPass& pass, const Tensor& d_gates) {
  const Matrix<T> operands = Matrix<T>::of(pass.operands);
  const int64_t gates = d_gates.shape(1);
  Matrix<T> inputs = operands.block(0, 0, operands.rows, pass.input_weight.shape(0));
  const Matrix<T> states = operands.block(0, inputs.columns, operands.rows, pass.recurrent_weight.shape(0));

  Tensor slopes = d_gates.view({operands.rows, gates}, d_gates.strides());
  const auto words = RepeatedRows<T>::find(inputs);
  if (words) {
    inputs = words->distinct();
    const Tensor sums = Tensor::empty(d_gates.spec().with({inputs.rows, gates}));
    words->add_up(Matrix<T>::of(slopes), sums.mutable_data<T>());
    slopes = sums;
  }
  const Tensor d_bias = Tensor::empty(d_gates.spec().with(Shape{gates}));
  reduce(Reducer::sum, slopes.view({1, inputs.rows, gates}, {0, gates, 1}), d_bias);
  return {ThinProduct::lazily(transpose_of({inputs}), Matrix<T>::of(slopes)),
          recurrent_gradient(states, spare_gate_rows(order), d_gates), d_bias};
}

}  // namespace

int64_t spare_gate_rows(const TimeMajor& order) {
  return order.start(std::min(kOpeningSteps, order.steps()));
}

LstmWeightGradients lstm_weight_gradients(const TimeMajor& order, const LstmPass& pass,
                                          const Tensor& d_gates) {
  return visit_floating(d_gates.dtype(),
                        [&]<class T>() { return weight_gradients<T>(order, pass, d_gates); });
}

}  // namespace plait::kernels
