#pragma once

#include <cstdint>

#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/narrow_loops.h"

// The integer matrix product. Inputs have seven bits and weights eight, so that AVX2's paired products cannot
// saturate: every instruction set finds the same sums.
namespace plait::kernels {

// A lane sums so many products at a time.
inline constexpr int64_t kQuad = 4;

// A transformer's rows have a few values that are many times larger than the rest, and would leave those
// only a few levels. So a value beyond this many times the row's root mean square stays in float32.
inline constexpr int64_t kOutlierRatio = 6;

constexpr int64_t most_outliers(int64_t count) { return count / (kOutlierRatio * kOutlierRatio) + 1; }

// Its level is 0.
struct Outlier {
  int32_t index;
  float excess;  // over the grid's `low`
};

// A value of the row is `low + step * level`.
struct RowGrid {
  float low, step;
  const Outlier* outliers;
  int64_t outlier_count;
};

struct Int8Rows {
  const uint8_t* levels;
  const RowGrid* grids;
  int64_t rows, quads;
};

// A panel holds, for each quad of rows, those four weights of each of its columns. The weights are padded
// with zeros to whole panels.
struct Int8Panels {
  const int8_t* weights;
  const uint16_t* orders;  // of each panel, if the instruction set has them
  const float* scales;
  const float* totals;  // of each column's scaled weights
  int64_t columns;
};

struct Int8Tiles {
  bool uses_dot_products;  // VNNI on x86
  int64_t panel_width;
  // Writes some rows of int8 weights, from the start of a quad on, into panels that lie so far apart.
  void (*pack)(const NarrowBlock& rows, int64_t panel_stride, int8_t* panels);
  // Null but for x86 without VNNI. Most quads have weights so small that two can share their 16-bit sums,
  // which saves a quarter of the multiplications. This lists a panel's in `quads` + 1 places: the number of
  // such pairs, the first quad of each, and from the end backwards the other quads.
  void (*order)(const int8_t* panel, int64_t quads, uint16_t* order);
  // Writes whole vectors, so `levels` needs 64 bytes to spare.
  RowGrid (*round_row)(const float* row, int64_t count, uint8_t* levels, Outlier* outliers);
  // With `gelu` it goes on to that, within 0.0003, which is far less than the inputs have lost.
  void (*multiply)(const Int8Rows& a, const Int8Panels& b, const Destination<float>& c, Sweep sweep,
                   bool gelu);
};

const Int8Tiles& int8_tiles();

}  // namespace plait::kernels
