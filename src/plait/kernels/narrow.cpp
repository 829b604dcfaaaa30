#include "plait/kernels/narrow.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <mutex>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/kernels/cpu/narrow_loops.h"

namespace plait::kernels {
namespace {

constexpr int64_t kBandBytes = 2 << 20;

int64_t rows_of(const Shape& shape) { return shape.empty() ? 1 : shape[0]; }
int64_t columns_of(const Shape& shape) { return shape.empty() ? 1 : element_count(shape.without(0)); }

// `stored` may be empty.
void sweep(const Shape& shape, const SharedBytes& stored, FunctionRef<void(int64_t, int64_t)> body) {
  if (element_count(shape) == 0) return;
  const int64_t rows = rows_of(shape);
  const int64_t grain = round_up(rows_per_chunk(columns_of(shape)), kSweptRows);
  const int64_t row_bytes = stored.size() / rows;
  const int64_t band = row_bytes == 0 ? rows : round_up(divide_up(kBandBytes, row_bytes), grain);
  for (int64_t start = 0; start < rows; start += band) {
    const int64_t count = std::min(band, rows - start);
    parallel_ranges(count, grain, [&](int64_t first, int64_t last) { body(start + first, start + last); });
    stored.part(start * row_bytes, count * row_bytes).evict();
  }
}

SharedBytes stored_bytes(const Tensor& x) {
  const Narrow* narrow = Narrow::of(x);
  return narrow != nullptr ? narrow->values() : bytes_in_place(x);
}

Shape shape_of_scales(const Shape& matrix, ScalePer per) { return matrix.with(per == ScalePer::row, 1); }

Tensor scales_of(const Tensor& matrix, ScalePer per) {
  const float* values = matrix.data<float>();
  const int64_t columns = matrix.shape(1);
  std::vector<float> scales(matrix.shape(per == ScalePer::row ? 0 : 1));
  std::mutex mutex;
  sweep_rows(matrix, [&](int64_t first, int64_t last) {
    if (per == ScalePer::row) {
      for (int64_t row = first; row < last; ++row)
        scales[row] = largest_magnitude(values + row * columns, columns);
      return;
    }
    std::vector<float> largest(columns);
    for (int64_t row = first; row < last; ++row) raise_magnitudes(values + row * columns, largest);
    const std::lock_guard lock(mutex);
    raise_magnitudes(largest.data(), scales);
  });
  for (float& scale : scales) {
    if (!std::isfinite(scale)) fail("cannot round values to int8: some are not finite");
    // With 16 significant bits a scale times 127 is exact, so the largest value gives the same scale again.
    scale = std::max(scale / kHighestLevel, std::numeric_limits<float>::min());
    scale = std::bit_cast<float>(std::bit_cast<uint32_t>(scale) & ~uint32_t{0xFF});
  }
  return asarray(scales, shape_of_scales(matrix.shape(), per));
}

Tensor in_int8(const Tensor& matrix, ScalePer per) {
  const Tensor scales = scales_of(matrix, per);
  const int64_t columns = matrix.shape(1);
  Block block = allocate(matrix.size());
  sweep_rows(matrix, [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      const float* values = matrix.data<float>() + row * columns;
      const std::span levels(static_cast<int8_t*>(block.get()) + row * columns, columns);
      if (per == ScalePer::row) {
        round_to_levels(values, scales.data<float>()[row], levels);
      } else {
        round_to_levels(values, scales.data<float>(), levels);
      }
    }
  });
  return narrow_tensor(matrix.shape(), NumberFormat::int8, {std::move(block), matrix.size()}, scales);
}

Tensor in_16_bits(const Tensor& x, NumberFormat format) {
  const int64_t columns = columns_of(x.shape());
  const int64_t bytes = x.size() * size_of(format);
  Block block = allocate(bytes);
  sweep_rows(x, [&](int64_t first, int64_t last) {
    const std::span halves(static_cast<uint16_t*>(block.get()) + first * columns, (last - first) * columns);
    if (!round_to_halves(x.data<float>() + first * columns, format, halves))
      fail("cannot round values to {}: some are too large", to_string(format));
  });
  return narrow_tensor(x.shape(), format, {std::move(block), bytes});
}

}  // namespace

Narrow::Narrow(const Shape& shape, NumberFormat format, SharedBytes values, const Tensor& scales)
    : shape_(shape),
      values_(std::move(values)),
      scales_(scales ? widened(scales).compact_on(Device::cpu) : scales),
      matrix_{format, values_.data(), rows_of(shape), columns_of(shape), columns_of(shape)} {
  if (format == NumberFormat::float32 || values_.size() != element_count(shape) * size_of(format)) {
    fail("narrow_tensor: {} bytes of {} make no narrow tensor of the shape {}", values_.size(),
         to_string(format), to_string(shape));
  }
  if (!scales_) return;
  const auto fit = [&](ScalePer per) {
    return format == NumberFormat::int8 && shape.size() == 2 && scales.shape() == shape_of_scales(shape, per);
  };
  if (!fit(ScalePer::column) && !fit(ScalePer::row)) {
    fail("expected a scale for each row or column of an int8 matrix, got {} for {} in {}",
         to_string(scales.shape()), to_string(shape), to_string(format));
  }
  (fit(ScalePer::column) ? matrix_.column_scales : matrix_.row_scales) = scales_.data<float>();
}

const Narrow* Narrow::of(const Tensor& x) {
  if (!x || !x.has_values() || !x.is_contiguous()) return nullptr;
  const auto* narrow = dynamic_cast<const Narrow*>(x.storage().source());
  return narrow != nullptr && x.shape() == narrow->shape_ ? narrow : nullptr;
}

void Narrow::widen_rows(int64_t first, int64_t last, float* destination) const {
  NarrowBlock rows = matrix_.block(first, 0, last - first, matrix_.columns);
  if (!scales_) rows.columns *= std::exchange(rows.rows, 1);
  widen(rows, rows.columns, 0, destination);
}

void Narrow::write_to(std::byte* bytes) const {
  sweep(shape_, values_, [&](int64_t first, int64_t last) {
    widen_rows(first, last, reinterpret_cast<float*>(bytes) + first * matrix_.columns);
  });
}

Tensor narrow_tensor(const Shape& shape, NumberFormat format, SharedBytes values, const Tensor& scales) {
  auto narrow = std::make_unique<Narrow>(shape, format, std::move(values), scales);
  return {{shape, DType::float32},
          contiguous_strides(shape),
          std::make_shared<Storage>(element_count(shape) * size_of(DType::float32), std::move(narrow))};
}

bool is_narrow(const Tensor& x) { return Narrow::of(x) != nullptr; }

Tensor widened(const Tensor& x) {
  const Narrow* narrow = Narrow::of(x);
  if (narrow == nullptr) return x;
  Tensor dense = Tensor::empty(x.spec());
  narrow->write_to(dense.mutable_bytes());
  return dense;
}

Tensor rows_between(const Tensor& matrix, int64_t first, int64_t last) {
  if (matrix.rank() == 0 || first < 0 || last < first || last > matrix.shape(0)) {
    fail<IndexError>("rows_between: the shape {} has no rows from {} up to {}", to_string(matrix.shape()),
                     first, last);
  }
  const Shape shape = matrix.shape().with(0, last - first);
  if (shape == matrix.shape()) return matrix;
  const Narrow* narrow = Narrow::of(matrix);
  if (narrow == nullptr) return matrix.view(shape, matrix.strides(), first * matrix.strides()[0]);
  const int64_t row_bytes = narrow->matrix().columns * size_of(narrow->format());
  const bool by_row = narrow->matrix().row_scales != nullptr;
  return narrow_tensor(shape, narrow->format(),
                       narrow->values().part(first * row_bytes, shape[0] * row_bytes),
                       by_row ? rows_between(narrow->scales(), first, last) : narrow->scales());
}

Tensor narrowed(const Tensor& x, NumberFormat format, ScalePer per) {
  const bool int8 = format == NumberFormat::int8;
  if (x.dtype() != DType::float32 || (int8 && x.rank() != 2)) {
    fail<TypeError>("cannot round {} to {}: expected a float32 {}", to_string(x.spec()), to_string(format),
                    int8 ? "matrix" : "tensor");
  }
  if (const Narrow* narrow = Narrow::of(x); narrow != nullptr && narrow->format() == format) {
    if (!int8 || (narrow->scales() && narrow->scales().shape() == shape_of_scales(x.shape(), per))) return x;
  }
  Tensor dense = widened(x).compact_on(Device::cpu);
  if (format == NumberFormat::float32) return dense;
  return int8 ? in_int8(dense, per) : in_16_bits(dense, format);
}

void evict(const Tensor& x) { stored_bytes(x).evict(); }

void sweep_rows(const Tensor& x, FunctionRef<void(int64_t, int64_t)> body) {
  sweep(x.shape(), stored_bytes(x), body);
}

}  // namespace plait::kernels
