#pragma once

#include <cstdint>
#include <type_traits>

#include "plait/kernels/cpu/tile_kernels.h"

namespace plait::kernels {

// Adds one row to another with the processor's widest vectors, which a plain loop is not compiled for.
template <class T>
class RowAdder {
 public:
  void operator()(T* sums, const T* values, int64_t count) const {
    if constexpr (std::is_floating_point_v<T>) {
      const void* operands[] = {sums, values};
      add_(operands, sums, count);
    } else {
      for (int64_t i = 0; i < count; ++i) sums[i] = static_cast<T>(sums[i] + values[i]);
    }
  }

 private:
  TileKernel add_ = tile_kernel(Formula::add, dtype_of<T>, dtype_of<T>);
};

}  // namespace plait::kernels
