#include "plait/kernels/cpu/side_product.h"

#include <algorithm>
#include <memory>

#include "plait/core/side_work.h"
#include "plait/core/storage.h"
#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {
namespace {

// Whole panels of any width.
constexpr int64_t kColumnsPerChunk = 64;

template <class T>
class SideProduct final : public Storage::Source {
 public:
  SideProduct(const Tensor& left, const Tensor& right)
      : size_(left.shape(0) * right.shape(1)),
        values_(size_),
        work_(divide_up(right.shape(1), kColumnsPerChunk), [left, right, to = values_.data()](int64_t chunk) {
          const int64_t first = chunk * kColumnsPerChunk;
          const int64_t columns = std::min(kColumnsPerChunk, right.shape(1) - first);
          multiply(Matrix<T>::of(left), Matrix<T>::of(right).columns_of(first, columns),
                   Destination<T>{to + first, right.shape(1)});
        }) {}

  const std::byte* in_place() const override {
    work_.finish();
    return reinterpret_cast<const std::byte*>(values_.data());
  }
  void write_to(std::byte* bytes) const override { std::copy_n(in_place(), size_ * sizeof(T), bytes); }

 private:
  int64_t size_;
  Buffer<T> values_;
  mutable SideWork work_;
};

}  // namespace

Tensor side_product(const Tensor& left, const Tensor& right) {
  const TensorSpec spec = left.spec().with({left.shape(0), right.shape(1)});
  return visit_floating(spec.dtype, [&]<class T>() -> Tensor {
    return {spec, contiguous_strides(spec.shape),
            std::make_shared<Storage>(element_count(spec.shape) * size_of(spec.dtype),
                                      std::make_unique<SideProduct<T>>(left, right))};
  });
}

}  // namespace plait::kernels
