#pragma once

#include "plait/core/cuda/launch.h"
#include "plait/kernels/cuda/math.h"
#include "plait/kernels/draws.h"

namespace plait::kernels::gpu {

// A key in the device's memory, or else among the arguments.
struct KeySource {
  const int64_t* halves;
  Key given;

  PLAIT_DEVICE Key get() const {
    return halves == nullptr ? given
                             : Key{static_cast<uint64_t>(halves[0]), static_cast<uint64_t>(halves[1])};
  }
};

// `key` is in C order.
inline KeySource source_of(const Tensor& key) {
  if (key.device() == Device::cuda) return {cuda::in<int64_t>(key)};
  const auto* halves = key.data<int64_t>();
  return {nullptr, {static_cast<uint64_t>(halves[0]), static_cast<uint64_t>(halves[1])}};
}

template <class T>
struct Draw {
  KeySource key;
  Distribution distribution;
  T* result;

  PLAIT_DEVICE void operator()(int64_t index) const {
    Words words = words_for<T>(key.get(), distribution, index);
    result[index] = draw<T>(distribution, words);
  }
};

// Each swap depends on those before, so one thread makes them all.
struct Shuffle {
  KeySource key;
  int64_t* order;
  int64_t count;

  PLAIT_DEVICE void operator()(int64_t /*only*/) const { shuffle(key.get(), order, count); }
};

template <class T>
struct DropoutScales {
  KeySource key;
  DropoutRule<T> rule;
  Offsets layout;
  int64_t width;
  T* result;

  PLAIT_DEVICE void operator()(int64_t index) const {
    const int64_t sequence = layout.sequence_of(index / width);
    const int64_t place = index - layout.starts[sequence] * width;
    result[index] = rule.scale(DropoutRule<T>::bits(key.get(), sequence, place));
  }
};

}  // namespace plait::kernels::gpu
