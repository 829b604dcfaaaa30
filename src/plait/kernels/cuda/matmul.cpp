#include "plait/kernels/cuda/matmul.h"

#include <optional>

#include "plait/core/cuda/queue.h"
#include "plait/core/strided.h"
#include "plait/kernels/cuda/host.h"

namespace plait::kernels {
namespace gpu {
namespace {

// cuBLAS reads a matrix in C order as its transpose. It needs one axis to be contiguous, the other to step
// over the whole of that, and the matrices of a stack to be evenly spaced.
std::optional<cuda::Gemm::Operand> transpose_of(const Tensor& x) {
  const int axis = x.rank() - 2;
  Shape stack = x.shape().sub(0, axis);
  Strides between = x.strides().sub(0, axis);
  merge_axes(stack, {&between, 1});
  if (stack.size() > 1 || between[0] < 0) return std::nullopt;
  for (const bool transposed : {false, true}) {
    const int along = transposed ? axis : axis + 1;
    const int across = transposed ? axis + 1 : axis;
    const int64_t leading = x.shape(across) == 1 ? x.shape(along) : x.strides()[across];
    if ((x.shape(along) == 1 || x.strides()[along] == 1) && leading >= x.shape(along)) {
      return cuda::Gemm::Operand{cuda::address_of(x, x.dtype()), leading, stack[0] == 1 ? 0 : between[0],
                                 transposed};
    }
  }
  return std::nullopt;
}

Tensor readable(const Tensor& x) { return transpose_of(x) ? x : x.compact(); }

}  // namespace
}  // namespace gpu

void gpu::matmul(const Tensor& a, const Tensor& b, const Tensor& result) {
  if (result.size() == 0) return;
  const int64_t rows = result.shape(-2);
  const int64_t columns = result.shape(-1);
  const int64_t depth = a.shape(-1);
  if (!is_floating(a.dtype()) || depth == 0) {
    return visit(a.dtype(), [&, left = a.compact(), right = b.compact()]<class T>() {
      if constexpr (!std::is_same_v<T, bool>)
        launch(PlainProduct<T>{in<T>(left), in<T>(right), out<T>(result), rows, depth, columns},
               result.size());
    });
  }
  const Tensor left = readable(a);
  const Tensor right = readable(b);
  // The transpose of the result is that of b times that of a.
  cuda::queue().multiply({.dtype = a.dtype(),
                          .m = columns,
                          .n = rows,
                          .k = depth,
                          .batches = result.size() / (rows * columns),
                          .a = transpose_of(right).value(),
                          .b = transpose_of(left).value(),
                          .c = cuda::mutable_address_of(result, a.dtype()),
                          .tf32 = tf32_allowed()});
}

}  // namespace plait::kernels
