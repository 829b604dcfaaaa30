#pragma once

#include <type_traits>
#include <typeinfo>

#include "plait/core/cuda/block.h"
#include "plait/core/tensor.h"

namespace plait::cuda {

int find_kernel(const std::type_info& type, size_t size);
void launch_kernel(int kernel, const void* body, size_t size, int64_t count, int64_t blocks, int threads);

// Starts `body` on `count` indices or groups. `work` is about how many threads a group can keep busy.
template <class Body>
void launch(const Body& body, int64_t count, int64_t work = kBlockThreads) {
  static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) < 4000,
                "a body travels as a kernel's argument");
  static const int kernel = find_kernel(typeid(Body), sizeof(Body));
  const int threads = std::max(power_of_two_for(work, kBlockThreads), 32);
  if (count > 0)
    launch_kernel(kernel, &body, sizeof body, count, Cooperative<Body> ? count : divide_up(count, threads),
                  threads);
}

// For tests: every launch then has this size, which must change no result. Zeros restore the default.
void force_launch_size(int blocks, int threads);

// A tensor's first element in the device's memory; null if the tensor is undefined.
const void* address_of(const Tensor& x, DType dtype);
void* mutable_address_of(const Tensor& x, DType dtype);

template <Element T>
const T* in(const Tensor& x) {
  return static_cast<const T*>(address_of(x, dtype_of<T>));
}

template <Element T>
T* out(const Tensor& x) {
  return static_cast<T*>(mutable_address_of(x, dtype_of<T>));
}

inline Tensor scratch(const Shape& shape, DType dtype) { return Tensor::empty({shape, dtype, Device::cuda}); }

}  // namespace plait::cuda
