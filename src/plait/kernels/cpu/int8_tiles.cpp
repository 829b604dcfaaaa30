// This file alone gains from VNNI.
#define HWY_WANT_AVX3_DL

#include "plait/kernels/cpu/int8_tiles.h"

#include <algorithm>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "plait/kernels/cpu/int8_tiles.cpp"
#include <hwy/foreach_target.h>

#include "plait/kernels/cpu/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace plait::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kVectors = 4;
constexpr int64_t kMostRows = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t kPanelWidth = kVectors * kLanes<float>;

void pack_rows(const NarrowBlock& rows, int64_t panel_stride, int8_t* panels) {
  static_assert(kPanelWidth == kLanes<int8_t>);
  const auto* const weights = reinterpret_cast<const int8_t*>(rows.values);
  for (int64_t column = 0; column < rows.columns; column += kPanelWidth, panels += panel_stride) {
    const auto load = [&](int64_t row) PLAIT_VECTOR_LAMBDA {
      if (row >= rows.rows) return hn::Zero(kTag<int8_t>);
      return hn::LoadN(kTag<int8_t>, weights + row * rows.stride + column,
                       std::min(kPanelWidth, rows.columns - column));
    };
    for (int64_t row = 0; row < rows.rows; row += kQuad) {
      hn::StoreInterleaved4(load(row), load(row + 1), load(row + 2), load(row + 3), kTag<int8_t>,
                            panels + row * kPanelWidth);
    }
  }
}

RowGrid round_row(const float* row, int64_t count, uint8_t* levels) {
  using M = VectorMath<float>;
  Vector<float> lows = M::constant(row[0]);
  Vector<float> highs = lows;
  for_each_vector<float>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    lows = hn::Min(lows, at.load(row, row[0]));
    highs = hn::Max(highs, at.load(row, row[0]));
  });
  const float low = hn::ReduceMin(kTag<float>, lows);
  const float step = (hn::ReduceMax(kTag<float>, highs) - low) / kHighestLevel;
  const Vector<float> per_step = M::constant(step >= std::numeric_limits<float>::min() ? 1 / step : 0);
  const hn::Rebind<uint8_t, hn::ScalableTag<float>> bytes;
  for_each_vector<float>(count, [&](auto at) PLAIT_VECTOR_LAMBDA {
    const auto rounded = hn::NearestInt((at.load(row, low) - M::constant(low)) * per_step);
    hn::StoreU(hn::DemoteTo(bytes, rounded), bytes, levels + at.index);
  });
  return {low, step};
}

HWY_INLINE Vector<int32_t> add_quads(Vector<uint8_t> levels, Vector<int8_t> weights, Vector<int32_t> sums) {
#if HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3_DL && HWY_TARGET <= HWY_AVX2
  const auto pairs = hn::SatWidenMulPairwiseAdd(kTag<int16_t>, levels, weights);
  return sums + hn::WidenMulPairwiseAdd(kTag<int32_t>, pairs, hn::Set(kTag<int16_t>, 1));
#else
  return hn::SumOfMulQuadAccumulate(kTag<int32_t>, levels, weights, sums);
#endif
}

// Out of line, and with sums that leave through memory, so that they all stay in registers.
template <int64_t kRows>
HWY_NOINLINE void sum_tile(const uint8_t* levels, int64_t quads, const int8_t* panel, int32_t* tile) {
  Vector<int32_t> sums[kRows][kVectors];
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(kTag<int32_t>);
  for (int64_t quad = 0; quad < quads; ++quad, panel += kQuad * kPanelWidth) {
    Vector<uint8_t> held[kRows];
#pragma GCC unroll 4
    for (int64_t i = 0; i < kRows; ++i) {
      int32_t four = 0;
      std::memcpy(&four, levels + (i * quads + quad) * kQuad, kQuad);
      held[i] = hn::BitCast(kTag<uint8_t>, hn::Set(kTag<int32_t>, four));
    }
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) {
      const Vector<int8_t> weights = hn::Load(kTag<int8_t>, panel + j * kLanes<int8_t>);
#pragma GCC unroll 4
      for (int64_t i = 0; i < kRows; ++i) sums[i][j] = add_quads(held[i], weights, sums[i][j]);
    }
  }
#pragma GCC unroll 16
  for (int64_t i = 0; i < kRows * kVectors; ++i)
    hn::Store(sums[i / kVectors][i % kVectors], kTag<int32_t>, tile + i * kLanes<int32_t>);
}

template <int64_t kRows>
void multiply_panel(const Int8Rows& a, int64_t row, const Int8Panels& b, int64_t column,
                    const Destination<float>& c) {
  using M = VectorMath<float>;
  for (; row + kRows <= a.rows; row += kRows) {
    alignas(64) int32_t tile[kRows][kPanelWidth];
    sum_tile<kRows>(a.levels + row * a.quads * kQuad, a.quads, b.weights + column * a.quads * kQuad, tile[0]);
    for (int64_t i = 0; i < kRows; ++i) {
      const RowGrid grid = a.grids[row + i];
      const Destination<float> part = c.from(row + i, column);
      for_each_vector<float>(std::min(kPanelWidth, b.columns - column), [&](auto at) PLAIT_VECTOR_LAMBDA {
        const Vector<float> sums = hn::ConvertTo(kTag<float>, hn::Load(kTag<int32_t>, tile[i] + at.index));
        const Vector<float> addend = part.addend == nullptr ? M::constant(0) : at.load(part.addend);
        const Vector<float> base = M::fma(M::constant(grid.low), at.load(b.totals + column), addend);
        at.store(M::fma(sums, M::constant(grid.step) * at.load(b.scales + column), base), part.data);
      });
    }
  }
  if constexpr (kRows > 1) multiply_panel<kRows / 2>(a, row, b, column, c);
}

// A panel stays in the L1 cache while all rows meet it.
void multiply_panels(const Int8Rows& a, const Int8Panels& b, const Destination<float>& c, Sweep sweep) {
  const int64_t panels = divide_up(b.columns, kPanelWidth);
  for (int64_t i = 0; i < panels; ++i)
    multiply_panel<kMostRows>(a, 0, b, (sweep == Sweep::left_to_right ? i : panels - 1 - i) * kPanelWidth, c);
}

Int8Tiles describe_int8_tiles() { return {kPanelWidth, pack_rows, round_row, multiply_panels}; }

}  // namespace
}  // namespace plait::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace plait::kernels {

const Int8Tiles& int8_tiles() {
  static const Int8Tiles tiles = PLAIT_FOR_TARGET(describe_int8_tiles)();
  return tiles;
}

}  // namespace plait::kernels
#endif
