#pragma once

#include "plait/kernels/cuda/column_sums.h"
#include "plait/kernels/cuda/softmax.h"

namespace plait::kernels::gpu {

template <class T>
struct RowStatistics {
  T mean, inverse_deviation;

  PLAIT_DEVICE T normalized(T value) const { return (value - mean) * inverse_deviation; }
};

template <class T>
struct SummedRows {
  const T *x, *residual;  // the second may be null
  int64_t width;
  T epsilon;

  PLAIT_DEVICE T at(int64_t row, int64_t column) const {
    const int64_t place = row * width + column;
    return residual != nullptr ? x[place] + residual[place] : x[place];
  }
  template <class Term>
  PLAIT_DEVICE T mean_of(Block block, Lanes<T>& shared, const Term& term) const {
    return block.sum(shared.lanes, width, term) / static_cast<T>(width);
  }
  PLAIT_DEVICE RowStatistics<T> measure(int64_t row, Block block, Lanes<T>& shared) const {
    const T mean = mean_of(block, shared, [&](int64_t i) { return at(row, i); });
    const T variance =
        mean_of(block, shared, [&](int64_t i) { return (at(row, i) - mean) * (at(row, i) - mean); });
    return {mean, 1 / std::sqrt(variance + epsilon)};
  }
};

// A group is one row, here and in the next.
template <class T>
struct NormalizeRows {
  using Shared = Lanes<T>;

  SummedRows<T> rows;
  const T *scale, *bias;
  T* result;

  PLAIT_DEVICE void operator()(int64_t row, Block block, Shared& shared) const {
    const RowStatistics<T> statistics = rows.measure(row, block, shared);
    block.for_each(rows.width, [&](int64_t i) {
      result[row * rows.width + i] = statistics.normalized(rows.at(row, i)) * scale[i] + bias[i];
    });
  }
};

template <class T>
struct NormalizeRowsGradient {
  using Shared = Lanes<T>;

  SummedRows<T> rows;
  const T *scale, *d_result;
  T* d_x;
  RowStatistics<T>* saved;

  PLAIT_DEVICE void operator()(int64_t row, Block block, Shared& shared) const {
    const RowStatistics<T> statistics = rows.measure(row, block, shared);
    const auto scaled = [&](int64_t i) { return d_result[row * rows.width + i] * scale[i]; };
    const auto normalized = [&](int64_t i) { return statistics.normalized(rows.at(row, i)); };
    const T shift = rows.mean_of(block, shared, scaled);
    const T slope = rows.mean_of(block, shared, [&](int64_t i) { return scaled(i) * normalized(i); });
    block.for_each(rows.width, [&](int64_t i) {
      d_x[row * rows.width + i] = (scaled(i) - shift - normalized(i) * slope) * statistics.inverse_deviation;
      if (i == 0) saved[row] = statistics;
    });
  }
};

template <class T>
struct ScaleAndBiasGradient {
  using Shared = SumPairs;

  Bands shape;
  SummedRows<T> rows;
  const RowStatistics<T>* saved;
  const T* d_result;
  T *d_scale_by_band, *d_bias_by_band;

  PLAIT_DEVICE void operator()(int64_t group, Block block, Shared& shared) const {
    sum_band(shape, group, block, shared, d_scale_by_band, d_bias_by_band, [&](int64_t row, int64_t column) {
      const T incoming = d_result[row * shape.width + column];
      return SumPair{incoming * saved[row].normalized(rows.at(row, column)), incoming};
    });
  }
};

}  // namespace plait::kernels::gpu
