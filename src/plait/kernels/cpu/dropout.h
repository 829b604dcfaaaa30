#pragma once

#include <cstdint>

#include "plait/kernels/draws.h"

namespace plait::kernels {

inline Key key_in(const Tensor& key) {
  const auto* halves = key.data<int64_t>();
  return {static_cast<uint64_t>(halves[0]), static_cast<uint64_t>(halves[key.strides()[0]])};
}

// Writes the scales of `count` values of a sequence, from the place `start` on, which begins a block of bits.
template <class T>
using DrawScales = void (*)(Key key, DropoutRule<T> rule, int64_t sequence, int64_t start, int64_t count,
                            T* scales);

template <class T>
DrawScales<T> scale_drawer();

}  // namespace plait::kernels
