#pragma once

#include <cstdint>

// The element-wise part of an LSTM step, for one token.
namespace plait::kernels {

template <class T>
struct CellForward {
  int64_t width;
  const T* peepholes;
  const T *from_input, *from_state;  // the two products, which other tokens may share
  T* gates;                          // their sum, activated; it may take the place of either
  const T* cell_before;
  T* cell;
  T* hidden;
};

template <class T>
struct CellBackward {
  int64_t width;
  const T* peepholes;
  const T* gates;
  const T* cell_before;
  const T* cell;
  const T* d_output;  // of h as the layer's output
  const T* d_hidden;  // of h as the next step's input
  T* d_cell;          // comes in for `cell`, and leaves for `cell_before`
  T* d_gates;
};

// Keeps no gates.
struct CellInference {
  int64_t width;
  const float* peepholes;
  const float *from_input, *from_state;
  const float* cell_before;
  float* cell;
  float* hidden;
};

template <class T>
struct LstmCell {
  void (*forward)(CellForward<T> token);
  void (*backward)(CellBackward<T> token);
};

template <class T>
LstmCell<T> lstm_cell(bool peepholes);
auto lstm_cell_for_inference(bool peepholes) -> void (*)(const CellInference& token);

}  // namespace plait::kernels
