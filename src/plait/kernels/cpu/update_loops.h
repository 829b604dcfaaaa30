#pragma once

#include <cstdint>

#include "plait/kernels/cpu/gemm_tiles.h"
#include "plait/kernels/update.h"

namespace plait::kernels {

// A place in a parameter, and the same place in what is kept beside it. The last two may be null.
template <class T>
struct Learning {
  T *parameter, *first_moment, *second_moment, *average;

  Learning operator+(int64_t offset) const {
    return {parameter + offset, first_moment + offset, second_moment ? second_moment + offset : nullptr,
            average ? average + offset : nullptr};
  }
};

// What a step does to each element of one parameter.
struct ElementUpdate {
  UpdateRule rule;
  double average_decay;
};

// The parts of an optimizer's step that depend on the instruction set. Each runs on one thread.
template <class T>
struct UpdateLoops {
  void (*apply)(const ElementUpdate& job, const T* gradient, const Learning<T>& to, int64_t count);
  // The gradient is `left` times `right`.
  void (*apply_product)(const ElementUpdate& job, const Matrix<T>& left, const PackedMatrix<T>& right,
                        const Learning<T>& to);
  // Moves the average towards the parameter.
  void (*decay_average)(double decay, const Learning<T>& to, int64_t count);
  double (*sum_of_squares)(const T* values, int64_t count);
};

template <class T>
const UpdateLoops<T>& update_loops();

}  // namespace plait::kernels
