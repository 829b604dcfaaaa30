#pragma once

#include <cstdint>

#include "plait/core/function_ref.h"
#include "plait/core/number_format.h"
#include "plait/core/shared_bytes.h"
#include "plait/core/storage.h"
#include "plait/core/tensor.h"

// A narrow tensor is a float32 tensor on the CPU whose values are held in int8, float16 or bfloat16.
// Look-ups, frozen weights and saving read that form. Anyone else gets float32, which is then kept with the
// storage. No transform sees these calls.
namespace plait::kernels {

// False once it has been written to, and for a view of a part of it.
bool is_narrow(const Tensor& x);
// The tensor itself, or for a narrow one a dense copy that is not kept with its storage.
Tensor widened(const Tensor& x);
// The rows from `first` up to `last`, without a copy. They are narrow if the matrix is.
Tensor rows_between(const Tensor& matrix, int64_t first, int64_t last);

// The values of an int8 matrix that share a scale.
enum class ScalePer : uint8_t { row, column };

// A float32 tensor with its values rounded to the nearest of the format. In int8, which takes matrices only,
// the largest of each row or column becomes 127 steps. Rounding the result again changes nothing. Throws if
// the format has no room for a value.
Tensor narrowed(const Tensor& x, NumberFormat format, ScalePer per = ScalePer::column);

// `values` fill the shape in C order. An int8 matrix may have float32 `scales`, of the shape (rows, 1) or
// (1, columns).
Tensor narrow_tensor(const Shape& shape, NumberFormat format, SharedBytes values, const Tensor& scales = {});

// Takes a tensor that lies in a mapped file out of this process's memory, until it is read again.
void evict(const Tensor& x);
// Calls `body(first, last)` on all threads, for ranges of rows that start at multiples of `kSweptRows`. Of a
// mapped file only the part in hand is in memory.
void sweep_rows(const Tensor& x, FunctionRef<void(int64_t, int64_t)> body);
inline constexpr int64_t kSweptRows = 16;

// Part of a narrow matrix. It has scales for its rows, for its columns, or neither.
struct NarrowBlock {
  NumberFormat format;
  const std::byte* values;
  int64_t rows, columns;
  int64_t stride;  // between rows, in values
  const float* row_scales = nullptr;
  const float* column_scales = nullptr;

  NarrowBlock block(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {format,
            values + (row * stride + column) * size_of(format),
            height,
            width,
            stride,
            row_scales == nullptr ? nullptr : row_scales + row,
            column_scales == nullptr ? nullptr : column_scales + column};
  }
};

class Narrow final : public Storage::Source {
 public:
  Narrow(const Shape& shape, NumberFormat format, SharedBytes values, const Tensor& scales);

  // Null unless `x` is the whole of a tensor that is held in this form.
  static const Narrow* of(const Tensor& x);

  NumberFormat format() const { return matrix_.format; }
  const SharedBytes& values() const { return values_; }
  const Tensor& scales() const { return scales_; }
  // With a row for each place of the first axis.
  const NarrowBlock& matrix() const { return matrix_; }

  // Writes the rows from `first` up to `last` in float32, on this thread.
  void widen_rows(int64_t first, int64_t last, float* destination) const;
  void write_to(std::byte* bytes) const override;

 private:
  Shape shape_;
  SharedBytes values_;
  Tensor scales_;
  NarrowBlock matrix_;
};

}  // namespace plait::kernels
