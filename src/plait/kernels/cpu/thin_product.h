#pragma once

#include <atomic>
#include <utility>
#include <variant>

#include "plait/core/storage.h"
#include "plait/core/tensor.h"
#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {

// A matrix that is held as its two factors, as a weight's gradient is after a small minibatch. An optimizer
// works it out tile by tile, so it never travels through memory.
class ThinProduct final : public Storage::Source {
 public:
  // Whether the factors are much smaller than their product.
  static bool pays(const Tensor& left, const Tensor& right);
  // The product in this form. It keeps `left`, which must have contiguous rows and must not change.
  template <class T>
  static Tensor lazily(const Tensor& left, const Matrix<T>& right);

  // Null unless `matrix` is the whole of a tensor that is held in this form alone.
  static const ThinProduct* of(const Tensor& matrix);

  template <class T>
  ThinProduct(Tensor left, const Matrix<T>& right)
      : left_(std::move(left)),
        shape_{left_.shape(0), right.columns},
        right_(std::in_place_type<PackedMatrix<T>>, right) {}

  const Tensor& left() const { return left_; }
  template <class T>
  const PackedMatrix<T>& right() const {
    return std::get<PackedMatrix<T>>(right_);
  }

  void write_to(std::byte* bytes) const override;

 private:
  Tensor left_;
  Shape shape_;
  std::variant<PackedMatrix<float>, PackedMatrix<double>> right_;
  mutable std::atomic<bool> written_out_ = false;
};

}  // namespace plait::kernels
