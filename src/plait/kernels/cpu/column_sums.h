#pragma once

#include <algorithm>
#include <array>

#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/denormals.h"

namespace plait::kernels {

// For a pass over rows that also adds them up, as the gradient of a bias does. Calls `body(first, last,
// sums)` in parallel on bands of rows, with zeroed sums of the band's own, and adds those up into `totals`.
template <class T, size_t kTotals, class Body>
void sum_over_bands(int64_t rows, const std::array<Tensor, kTotals>& totals, const Body& body) {
  constexpr int64_t kLeastRows = 32;
  const int64_t width = totals[0].size();
  const int64_t band = std::max(rows_per_chunk(width), kLeastRows);
  const int64_t bands = std::max<int64_t>(divide_up(rows, band), 1);
  std::array<Tensor, kTotals> parts;
  std::array<T*, kTotals> starts;
  for (size_t i = 0; i < kTotals; ++i) {
    parts[i] = bands == 1 ? totals[i] : Tensor::empty({{1, bands, width}, dtype_of<T>});
    starts[i] = parts[i].template mutable_data<T>();
  }
  parallel_for(bands, [&](int64_t index) {
    const FlushDenormals flush;
    std::array<T*, kTotals> sums = starts;
    for (T*& row : sums) std::fill_n(row += index * width, width, T{0});
    body(index * band, std::min(rows, (index + 1) * band), sums);
  });
  for (size_t i = 0; i < kTotals && bands > 1; ++i) cpu::reduce(Reducer::sum, parts[i], totals[i]);
}

}  // namespace plait::kernels
