#pragma once

#include <algorithm>

#include "plait/kernels/cuda/batch_norm.h"

// For passes over a matrix that also add up its rows. Each band gets sums of its own, which `reduce` adds up.
namespace plait::kernels::gpu {

inline Bands bands_for(int64_t rows, int64_t width) {
  constexpr int64_t kRows = 16 * Bands::kLanes;
  return {rows, width, kRows, std::max<int64_t>(divide_up(rows, kRows), 1),
          divide_up(width, Bands::kColumns)};
}

// Sums `terms(row, column)` down a group's strip, into (bands, width) matrices. `second` may be null.
template <class T, class Terms>
PLAIT_DEVICE void sum_band(const Bands& shape, int64_t group, Block block, SumPairs& shared, T* first,
                           T* second, const Terms& terms) {
  shape.for_each_lane(group, block, [&](int64_t item, int64_t column, int64_t row, int64_t end) {
    SumPair total{};
    PLAIT_UNROLL_BY_4
    for (; row < end; row += Bands::kLanes) total += terms(row, column);
    shared.lanes[item] = total;
  });
  shape.for_each_lane(group, block, [&](int64_t item, int64_t column, int64_t /*row*/, int64_t /*end*/) {
    if (item >= Bands::kColumns) return;
    const SumPair total = shared.total_for(item);
    const int64_t at = group / shape.strips * shape.width + column;
    first[at] = static_cast<T>(total.first);
    if (second != nullptr) second[at] = static_cast<T>(total.second);
  });
}

}  // namespace plait::kernels::gpu
