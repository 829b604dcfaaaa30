#include "plait/kernels/cpu/lstm_weight_gradients.h"

#include <initializer_list>

#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/side_product.h"
#include "plait/kernels/cpu/thin_product.h"
#include "plait/kernels/reduce.h"

namespace plait::kernels {
namespace {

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
Tensor transposed_inputs(const Matrix<T>& inputs, const RowGroups* equal) {
  if (equal == nullptr) return transpose_of({inputs});
  const Buffer<T> distinct(equal->size() * inputs.columns);
  return transpose_of({equal->distinct(inputs, distinct.data())});
}

template <class T>
Tensor transposed_states(const Matrix<T>& states, const TimeMajor& order, const LstmRepeats& repeats) {
  const int64_t width = states.columns;
  const Buffer<T> distinct(repeats.opening_states() * width);
  for (int64_t step = 0; step < repeats.opening_steps(); ++step) {
    repeats.states(step)->distinct(states.rows_of(order.start(step), order.live(step)),
                                   &distinct[repeats.states_before(step) * width]);
  }
  const int64_t opening = order.start(repeats.opening_steps());
  return transpose_of({states.rows_of(opening, states.rows - opening),
                       Matrix<T>{distinct.data(), repeats.opening_states(), width, width}});
}

}  // namespace

LstmWeightGradients lstm_weight_gradients(const TimeMajor& order, const LstmPass& pass,
                                          const LstmRepeats& repeats, const GateGradients& d_gates,
                                          bool has_helpers) {
  const Tensor& by_input = d_gates.by_input;
  const Tensor d_bias = Tensor::empty(pass.bias.spec());
  reduce(Reducer::sum, by_input.compact(Shape{1} + by_input.shape()), d_bias);
  return visit_floating(d_bias.dtype(), [&]<class T>() -> LstmWeightGradients {
    const Matrix<T> inputs = Matrix<T>::of(pass.operands).columns_of(0, pass.input_weight.shape(0));
    const Matrix<T> states =
        Matrix<T>::of(pass.operands).columns_of(inputs.columns, pass.recurrent_weight.shape(0));
    const auto product = [&](const Tensor& left, const Tensor& right) {
      if (ThinProduct::pays(left, right)) return ThinProduct::lazily(left, Matrix<T>::of(right));
      if (has_helpers) return side_product(left, right);
      Tensor result = Tensor::empty(left.spec().with({left.shape(0), right.shape(1)}));
      multiply(Matrix<T>::of(left), Matrix<T>::of(right),
               Destination<T>{result.mutable_data<T>(), right.shape(1)});
      return result;
    };
    return {product(transposed_inputs(inputs, repeats.inputs()), by_input),
            product(transposed_states(states, order, repeats), d_gates.by_state), d_bias};
  });
}

}  // namespace plait::kernels
