#include "plait/kernels/cpu/thin_product.h"

#include <memory>

namespace plait::kernels {
namespace {

// Deeper tiles would not stay in the L1 cache.
constexpr int64_t kMaxDepth = 256;

}  // namespace

bool ThinProduct::pays(const Tensor& left, const Tensor& right) {
  return right.shape(0) <= kMaxDepth && 2 * (left.size() + right.size()) < left.shape(0) * right.shape(1);
}

template <class T>
Tensor ThinProduct::lazily(const Tensor& left, const Matrix<T>& right) {
  const TensorSpec spec = left.spec().with({left.shape(0), right.columns});
  return {spec, contiguous_strides(spec.shape),
          std::make_shared<Storage>(element_count(spec.shape) * size_of(spec.dtype),
                                    std::make_unique<ThinProduct>(left, right))};
}

template Tensor ThinProduct::lazily(const Tensor&, const Matrix<float>&);
template Tensor ThinProduct::lazily(const Tensor&, const Matrix<double>&);

const ThinProduct* ThinProduct::of(const Tensor& matrix) {
  if (!matrix.has_values() || !matrix.is_contiguous()) return nullptr;
  const auto* product = dynamic_cast<const ThinProduct*>(matrix.storage().source());
  return product != nullptr && !product->written_out_ && matrix.shape() == product->shape_ ? product
                                                                                           : nullptr;
}

void ThinProduct::write_to(std::byte* bytes) const {
  visit_floating(left_.dtype(), [&]<class T>() {
    multiply(Matrix<T>::of(left_), right<T>(), Destination<T>{reinterpret_cast<T*>(bytes), shape_[1]},
             Sweep::left_to_right);
  });
  written_out_ = true;
}

}  // namespace plait::kernels
