#pragma once

#include <unordered_map>

#include "plait/core/tensor.h"

namespace plait {

// Keeps a tape's constants as they were when it met them. Writes of another library raise no version, so
// what lies in shared memory is copied: once, for as long as it stays the same.
class FrozenConstants {
 public:
  // `constant` itself, unless another library may write to it.
  Tensor frozen(const Tensor& constant);

 private:
  std::unordered_map<const void*, Tensor> latest_;  // by the address of the original
};

}  // namespace plait
