#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "plait/core/function_ref.h"
#include "plait/core/memory.h"
#include "plait/core/tensor.h"

// The matrix product. Each element of a result is one chain of multiply-adds in the order of the inner index,
// so neither blocking, nor threads, nor the other rows of a batch change a bit of it.
namespace plait::kernels {

template <class T>
struct Matrix {
  const T* data;
  int64_t rows, columns;
  int64_t row_stride;
  int64_t column_stride = 1;

  static Matrix of(const Tensor& x) {
    return {x.data<T>(), x.shape(0), x.shape(1), x.strides()[0], x.strides()[1]};
  }
  Matrix transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  Matrix block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {data + row * row_stride + column * column_stride, height, width, row_stride, column_stride};
  }
  Matrix rows_of(int64_t first, int64_t count) const { return block(first, 0, count, columns); }
  Matrix columns_of(int64_t first, int64_t count) const { return block(0, first, rows, count); }
  const T* row(int64_t index) const { return data + index * row_stride; }
  friend bool operator==(const Matrix&, const Matrix&) = default;
};

// Where a product goes, and what it is added to: nothing, a bias (stride 0), or the destination itself.
template <class T>
struct Destination {
  T* data;
  int64_t stride;
  const T* addend = nullptr;
  int64_t addend_stride = 0;

  Destination accumulating() const { return {data, stride, data, stride}; }
  Destination from(int64_t row, int64_t column) const {
    return {data + row * stride + column, stride,
            addend == nullptr ? nullptr : addend + row * addend_stride + column, addend_stride};
  }
};

// A right-hand side cut into panels as wide as the register tile, each of which is one run of memory.
template <class T>
struct PackedMatrix {
  explicit PackedMatrix(const Matrix<T>& matrix);

  // The packed copy that is kept with a matrix from its second use without a write in between; else null.
  static std::shared_ptr<const PackedMatrix> kept_with(const Tensor& matrix);

  int64_t rows, columns;
  Buffer<T> panels;
  mutable std::atomic<bool> last_swept_forwards = true;
};

// An odd number of cache lines, which keeps the rows of a tile out of each other's cache sets.
template <class T>
constexpr int64_t padded_stride(int64_t columns) {
  constexpr int64_t kLine = 64 / sizeof(T);
  return (divide_up(columns, kLine) | 1) * kLine;
}

// Copies a matrix in any layout to rows that are `stride` apart.
template <class T>
void copy_to_rows(const Matrix<T>& source, T* destination, int64_t stride);

// The order in which a product reads the panels. Starting where the last one stopped finds that end of a
// large matrix still in the L2 cache.
enum class Sweep : uint8_t { left_to_right, right_to_left };

template <class T>
void multiply(const Matrix<T>& a, const PackedMatrix<T>& b, const Destination<T>& c, Sweep sweep);
// Sweeps the other way than last time.
template <class T>
void multiply(const Matrix<T>& a, const PackedMatrix<T>& b, const Destination<T>& c);

// Packs `b` block by block, as it goes.
template <class T>
void multiply(const Matrix<T>& a, const Matrix<T>& b, const Destination<T>& c);

// Whichever of the two serves `b` better.
template <class T>
void multiply(const Matrix<T>& a, const Tensor& b, const Destination<T>& c);

// Is handed each block of a result once it is complete, while it is in the cache of the thread that made it.
template <class T>
using Finish = FunctionRef<void(T* block, int64_t rows, int64_t columns)>;

template <class T>
void multiply(const Matrix<T>& a, const Tensor& b, const Destination<T>& c, Finish<T> finish);

}  // namespace plait::kernels
