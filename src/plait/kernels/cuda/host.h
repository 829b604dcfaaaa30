#pragma once

#include "plait/core/cuda/launch.h"
#include "plait/core/cuda/queue.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cuda/math.h"

// What the host's half of every CUDA kernel uses.
namespace plait::kernels::gpu {

using cuda::in;
using cuda::launch;
using cuda::out;
using cuda::scratch;

// Indices and keys may arrive on the CPU.
inline Tensor uploaded(const Tensor& x) {
  if (!x) return x;
  return x.device() == Device::cpu ? cuda::queue().upload_briefly(x) : x.compact();
}

class UploadedLayout {
 public:
  explicit UploadedLayout(const Layout& layout) : tensor_(uploaded(layout.offsets())) {}
  Offsets offsets() const { return {in<int64_t>(tensor_), tensor_.size() - 1}; }

 private:
  Tensor tensor_;
};

}  // namespace plait::kernels::gpu
